#include <gtest/gtest.h>

#include <algorithm>

#include "runtime/macs.hpp"
#include "support/networks.hpp"
#include "tenon/backend/buffer_table.hpp"
#include "tenon/runtime/model.hpp"

namespace tenon::testing {
namespace {

using Positions = std::vector<size_t>;

double macs_of(const Operator& op, const std::vector<Shape>& shapes) {
  Builder builder;
  std::vector<ValueId> inputs;
  inputs.reserve(shapes.size());
  for (const Shape& shape : shapes) inputs.push_back(builder.input(std::to_string(inputs.size()), float_info(shape)));
  builder.output("y", builder.add_many(op, inputs)[0]);
  const Graph graph = builder.finish();
  return count_macs(graph, graph.nodes[0]);
}

TEST(Macs, FollowTheDefinitions) {
  EXPECT_EQ(macs_of(op::Conv{{}, 2}, {{2, 7, 7, 6}, {10, 3, 3, 3}}), 2 * 5 * 5 * 10 * 27);
  EXPECT_EQ(macs_of(op::ConvTranspose{{.strides = {2, 2}}}, {{1, 7, 7, 6}, {10, 2, 2, 6}}), 14 * 14 * 10 * 6);
  EXPECT_EQ(macs_of(op::MatMul{true}, {{4, 3, 5}, {7, 5}}), 4 * 3 * 7 * 5);
  EXPECT_EQ(macs_of(op::Attention{}, {{2, 3, 5}, {2, 7, 5}, {2, 7, 11}}), 2 * (3 * 7 * 5 + 3 * 11 * 7));
  EXPECT_EQ(macs_of(op::Recurrent{}, {{9, 2, 12}, {12, 3}, {2, 3}, {2, 3}}), 9 * 2 * 12 * 3);
  EXPECT_EQ(macs_of(op::Softmax{}, {{9}}), 0);
}

/// abs, neg, Reshape, Slice and sqrt, in a row.
Graph with_views() {
  Builder builder;
  ValueId value = builder.add(op::Unary{UnaryFunction::abs}, {builder.input("x", float_info({12}))});
  value = builder.add(op::Reshape{{3, 4}}, {builder.add(op::Unary{UnaryFunction::neg}, {value})});
  value = builder.add(op::Slice{{1, 2}, {1, 1}, {2, 2}}, {value});
  builder.output("y", builder.add(op::Unary{UnaryFunction::sqrt}, {value}));
  return builder.finish();
}

bool strides_anything(const Node& /*node*/, ValueId /*value*/, std::span<const int64_t> /*strides*/) { return true; }

TEST(BufferTable, FindsWindowsAndEachStepsNodes) {
  const Graph graph = with_views();
  const ValueId window = graph.nodes[3].output();
  MemoryGroup memory(host_factory());
  BufferTable buffers(graph, memory.factory(), strides_anything);
  buffers.add_step(graph.nodes[0].inputs, graph.nodes[1].outputs);
  buffers.add_step(graph.nodes[4].inputs, graph.nodes[4].outputs);
  buffers.manage(memory);
  memory.plan([](std::span<const Lifetime> /*buffers*/) { return Positions{128}; });

  EXPECT_EQ(buffers.locate(window).offset, 128 + 6 * sizeof(float));
  EXPECT_EQ(buffers.aliases().strides(graph, window), (Strides{16, 4}));
  EXPECT_TRUE(std::ranges::is_permutation(buffers.steps().at(0).nodes, Positions{0, 1}));
  EXPECT_EQ(buffers.steps().at(1).nodes, Positions{4});
}

TEST(BufferTable, MakesNoWindowsInMemoryWithoutSubTensors) {
  const Graph graph = with_views();
  const BufferTable buffers(graph, fake_factory("rigid", {.sub_tensors = false}), strides_anything);
  EXPECT_TRUE(buffers.is_alias(graph.nodes[2]));
  EXPECT_FALSE(buffers.is_alias(graph.nodes[3]));
}

TEST(Profile, CountsEachCallOfALoopsBody) {
  constexpr int64_t rounds = 1000;
  const TensorInfo matrix = float_info({2, 2});
  Builder body;
  body.input("iteration", {DataType::int64});
  const ValueId carried = body.input("x", matrix);
  body.output("goes_on", body.scalar(1, DataType::boolean));
  body.output("y", body.add(op::MatMul{}, {carried, carried}));
  Builder builder;
  const op::Loop loop{.body = std::make_shared<const Graph>(body.finish()), .carried = 1};
  const std::vector operands{builder.scalar(rounds, DataType::int64), builder.scalar(1, DataType::boolean),
                             builder.input("x", matrix)};
  builder.output("y", builder.add_many(loop, operands)[0]);

  const Tensor identity({2, 2}, Floats{1, 0, 0, 1});
  Session session = load(builder.finish()).session();
  session.bind_input(0, identity);
  const Profile::Step product = std::ranges::max(session.profile(3).steps, {}, &Profile::Step::macs);
  EXPECT_EQ(product.calls, rounds);
  EXPECT_EQ(product.macs, rounds * 8);
  EXPECT_GT(product.seconds, 0);
  EXPECT_EQ(contents(session.output(0)), contents(identity));
}

}  // namespace
}  // namespace tenon::testing
