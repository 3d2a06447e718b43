// What the cpu backend saves by sharing bytes. The conformance cases check that the results stay right.
#include <gtest/gtest.h>

#include "cpu/cpu.hpp"
#include "graph/liveness.hpp"
#include "tenon/graph/builder.hpp"

namespace tenon {
namespace {

const TensorInfo picture{DataType::float32, {1, 16, 16, 32}};

size_t pool_bytes(const Graph& graph, int threads = 1) {
  const std::unique_ptr<Backend> backend = cpu::make_backend({threads});
  MemoryGroup memory(backend->factory());
  const std::unique_ptr<Program> program = backend->compile(graph, memory);
  memory.plan();
  return memory.pool_bytes();
}

ValueId conv(Builder& builder, ValueId x, int64_t channels, int64_t size = 1, int64_t groups = 1) {
  const Shape weights{channels, size, size, builder.info(x).shape.back() / groups};
  return builder.add(op::Conv{{.padding = PaddingRule::same_upper}, groups},
                     {x, builder.constant(Tensor({DataType::float32, weights}))});
}

TEST(CpuMemory, ConvolutionsWriteStraightIntoTheirConcat) {
  Builder builder;
  const ValueId x = builder.input("x", picture);
  builder.output("y", builder.add(op::Concat{3}, {conv(builder, x, 24), conv(builder, x, 8)}));
  EXPECT_EQ(pool_bytes(builder.finish()), 0);
}

TEST(CpuMemory, AConvolutionReadsASliceInPlace) {
  Builder builder;
  const ValueId half =
      builder.add(op::Slice{{0, 0, 0, 16}, {1, 1, 1, 1}, {1, 16, 16, 16}}, {builder.input("x", picture)});
  builder.output("y", conv(builder, half, 8));
  EXPECT_EQ(pool_bytes(builder.finish()), 0);
}

TEST(CpuMemory, ASlicesPaddingIsNoWiderThanItsOwnPixels) {
  Builder builder;
  const ValueId wide = builder.input("x", {DataType::float32, {1, 20, 20, 4096}});
  builder.output("y",
                 conv(builder, builder.add(op::Slice{{0, 0, 0, 0}, {1, 1, 1, 1}, {1, 20, 20, 16}}, {wide}), 16, 3, 16));
  EXPECT_LT(pool_bytes(builder.finish()), 64 << 10);
}

TEST(CpuMemory, ASliceIsCopiedForAKernelThatCannotStride) {
  Builder builder;
  const ValueId half =
      builder.add(op::Slice{{0, 0, 0, 16}, {1, 1, 1, 1}, {1, 16, 16, 16}}, {builder.input("x", picture)});
  builder.output("y", builder.add(op::Reduce{op::Reduce::Function::product, {1}}, {half}));
  EXPECT_EQ(pool_bytes(builder.finish()), picture.byte_count() / 2);
}

TEST(CpuMemory, ElementwiseResultsOverwriteSpentInputs) {
  Builder builder;
  ValueId x = builder.add(op::Transpose{{0, 2, 1, 3}}, {builder.input("x", picture)});
  for (int count = 0; count < 3; ++count) x = builder.add(op::Binary{BinaryFunction::mul}, {x, x});
  builder.output("y", builder.add(op::Transpose{{0, 2, 1, 3}}, {x}));
  EXPECT_EQ(pool_bytes(builder.finish()), picture.byte_count());
}

TEST(CpuMemory, AnExpandedTensorNeverExistsWhole) {
  Builder builder;
  const ValueId x = builder.input("x", {DataType::float32, {1, 112, 112, 16}});
  builder.output("y", conv(builder, conv(builder, conv(builder, x, 96), 96, 3, 96), 16));
  const Graph graph = builder.finish();
  EXPECT_LT(pool_bytes(graph, 2), unfused_peak_bytes(graph) / 8);
}

TEST(CpuMemory, ReadsPaddedRowsUnlessAKernelNeedsThemDense) {
  const std::vector<int64_t> strides{16 * 4096, 4096, 128, 4};
  for (const bool reshaped : {false, true}) {
    Builder builder;
    const ValueId x = builder.input("x", picture);
    builder.output("y", reshaped ? builder.add(op::Reshape{{256, 32}}, {x}) : conv(builder, x, 8, 3));
    EXPECT_EQ(cpu::make_backend({})->reads_strided(builder.finish(), 0, strides), !reshaped);
  }
}

TEST(CpuMemory, ANarrowConvolutionReadsPaddedPlanesWithoutTransposing) {
  Builder builder;
  const ValueId x =
      builder.add(op::Transpose{{0, 2, 3, 1}}, {builder.input("x", {DataType::float32, {1, 3, 200, 96}})});
  builder.output("y", builder.add(op::Transpose{{0, 3, 1, 2}}, {conv(builder, x, 4, 3)}));
  const Graph graph = builder.finish();
  EXPECT_TRUE(cpu::make_backend({})->reads_strided(graph, 0, std::vector<int64_t>{600 * 512, 200 * 512, 512, 4}));
  EXPECT_LT(pool_bytes(graph), 32 << 10);
}

}  // namespace
}  // namespace tenon
