// What the generator makes for devices that need not be here. Nothing is compiled.
#include <gtest/gtest.h>

#include "opencl/generator/fusion.hpp"
#include "opencl/generator/lowering.hpp"
#include "opencl/generator/program_source.hpp"
#include "opencl/networks.hpp"
#include "support/errors.hpp"

namespace tenon::opencl {
namespace {

using testing::fails_with;

const Traits large_gpu = {.compute_units = 132,
                          .group_size = 512,
                          .registers = 88,
                          .local_bytes = 49088,
                          .parameter_bytes = 32764,
                          .allocation_bytes = 1ULL << 34,
                          .fast_local_memory = true,
                          .ptx = true};

/// A graph on its way through the generator.
struct Lowered {
  explicit Lowered(Graph given, const Traits& device = large_gpu) : graph(std::move(given)), traits(device) {}

  Graph graph;
  Traits traits;
  Aliases aliases{graph, host_factory(), [](const Node&, ValueId, std::span<const int64_t>) { return true; }};
  Fusion fusion = fuse(graph, aliases, traits.most_arguments());
  Scene scene{traits, graph, graph, aliases, fusion.inlined};
  std::vector<Job> jobs = find_jobs(scene, fusion.blocks);
  std::vector<Wave> waves = make_waves(scene, jobs, default_verdicts(jobs));
};

Graph one_node(Operator op, const std::vector<TensorInfo>& inputs) {
  Builder builder;
  std::vector<ValueId> operands;
  operands.reserve(inputs.size());
  for (const TensorInfo& info : inputs) operands.push_back(builder.input(std::to_string(operands.size()), info));
  builder.output("y", builder.add(std::move(op), operands));
  return builder.finish();
}

TEST(Fusion, TakesActivationsResidualsAndGatesIntoTheLayers) {
  EXPECT_EQ(Lowered(inverted_residual(false).graph).fusion.blocks.size(), 3);
  EXPECT_EQ(Lowered(squeeze_and_excite(true).graph).fusion.blocks.size(), 4);
}

TEST(Fusion, TakesAnEpilogueThatBranchesUnlessOthersReadIt) {
  for (const bool exposed : {false, true}) {
    Network net;
    const ValueId x = net.conv(net.input({1, 4, 4, 4}), 4);
    const ValueId y = net.apply(BinaryFunction::mul, x, net.apply(UnaryFunction::sigmoid, x));
    EXPECT_EQ(Lowered(net.finish(exposed ? std::vector{x, y} : std::vector{y}).graph).fusion.blocks.size(),
              exposed ? 2 : 1);
  }
}

TEST(Fusion, MakesOneRoutineOfElementwiseAndMovementNodes) {
  Network net;
  ValueId x = net.builder().add(op::Transpose{{1, 0}}, {net.apply(UnaryFunction::exp, net.input({6, 8}))});
  x = net.builder().add(op::Pad{{1, 0}, {0, 2}}, {net.apply(BinaryFunction::add, x, net.input({6}))});
  EXPECT_EQ(Lowered(net.finish({x}).graph).fusion.blocks.size(), 1);
}

TEST(Fusion, CopiesNothingForAConcatOrASlice) {
  Network net;
  const ValueId x = net.input({1, 4, 4, 8});
  const ValueId both = net.builder().add(op::Concat{3}, {net.conv(x, 4), net.conv(x, 8, 3)});
  const ValueId part = net.builder().add(op::Slice{{0, 0, 0, 2}, {1, 1, 1, 1}, {1, 4, 4, 6}}, {both});
  const Lowered lowered(net.finish({net.conv(part, 4)}).graph);
  EXPECT_EQ(lowered.fusion.blocks.size(), 3);
  ASSERT_EQ(lowered.waves.size(), 2);
  EXPECT_EQ(lowered.waves.front().routines.size(), 2);
}

/// Layers whose epilogues each have many operands, which are sums of many inputs themselves.
Graph many_operands(bool quantized) {
  Network net(quantized);
  ValueId x = net.input({1, 4, 4, 8});
  for (const int64_t groups : {1, 8, 1}) {
    x = net.conv(x, 8, groups == 1 ? 1 : 3, 1, groups);
    for (int factor = 0; factor < 8; ++factor) {
      ValueId sum = net.input({8});
      for (int term = 0; term < 5; ++term) sum = net.apply(BinaryFunction::sub, sum, net.input({8}));
      x = net.apply(BinaryFunction::mul, x, sum);
    }
  }
  return net.finish({x}).graph;
}

TEST(Fusion, KeepsEveryRoutineWithinTheLimitOnParameters) {
  for (const int64_t bytes : {256, 512, 1024}) {
    Traits traits = large_gpu;
    traits.parameter_bytes = bytes;
    for (const bool quantized : {false, true}) {
      const Lowered lowered(many_operands(quantized), traits);
      size_t most = 0;
      for (const Job& job : lowered.jobs) most = std::max(most, job.choices.front().make().arguments().size());
      EXPECT_LE(most, traits.most_arguments()) << bytes;
      EXPECT_GT(most, traits.most_arguments() / 2) << bytes;
    }
  }
}

TEST(HalfStorage, IsForWhatFollowsAProductAndIsNoOutput) {
  Network net;
  const ValueId before = net.apply(UnaryFunction::exp, net.input({1, 2, 2, 4}));
  const ValueId between = net.conv(before, 4);
  const ValueId last = net.conv(between, 4);
  const Graph storage = with_half_storage(net.finish({net.builder().add(op::Reshape{{16}}, {last})}).graph);
  EXPECT_EQ(storage.info(before).type, DataType::float32);
  EXPECT_EQ(storage.info(between).type, DataType::float16);
  EXPECT_EQ(storage.info(last).type, DataType::float32);
}

TEST(Launches, SplitASmallLayerOnALargeDevice) {
  Network net;
  EXPECT_GT(Lowered(net.finish({net.conv(net.input({1, 1, 1, 1280}), 1001)}).graph).waves.front().groups(), 50);
}

TEST(Launches, AreChainsOnlyWhereGroupsCanWaitForOneAnother) {
  const Lowered lowered(squeeze_and_excite(false).graph);
  ASSERT_GT(lowered.waves.size(), 1);
  EXPECT_EQ(launch_length(large_gpu, lowered.waves), lowered.waves.size());
  Traits portable = large_gpu;
  portable.ptx = false;
  EXPECT_EQ(launch_length(portable, lowered.waves), 1);
}

TEST(Launches, LeaveALongWaveUnchained) {
  Network net;
  const Lowered lowered(net.finish({net.conv(net.conv(net.input({1, 14, 14, 512}), 512, 3), 512, 3)}).graph);
  ASSERT_EQ(lowered.waves.size(), 2);
  EXPECT_LE(lowered.waves.front().groups(), 2 * large_gpu.compute_units);
  EXPECT_EQ(launch_length(large_gpu, lowered.waves), 1);
}

TEST(Launches, HaveSlimGroupsOnlyForLongProductsAndShareThemWithNoOthers) {
  Traits traits = large_gpu;
  traits.slim_groups = true;
  Network net;
  const ValueId lasting = net.conv(net.input({4, 32, 32, 384}), 384);
  const ValueId brief = net.conv(net.input({1, 14, 14, 384}), 384);
  const Lowered lowered(net.finish({lasting, brief}).graph, traits);
  ASSERT_EQ(lowered.waves.size(), 2);
  ProgramSource source(traits);
  const auto group_size = [&](const Wave& wave) {
    return source.add({&wave, 1}, std::vector<size_t>(wave.argument_count())).group_size;
  };
  EXPECT_EQ(group_size(lowered.waves[0]), 128);
  EXPECT_EQ(group_size(lowered.waves[1]), 512);
  EXPECT_EQ(launch_length(traits, lowered.waves), 1);
}

TEST(Launches, LeaveMostOfAVeryLongProgramUnchained) {
  Network net;
  ValueId x = net.input({2, 8});
  for (int step = 0; step < 500; ++step) x = net.compute(op::Softmax{}, {x});
  const Lowered lowered(net.finish({x}).graph);
  EXPECT_EQ(launch_length(large_gpu, lowered.waves), 1);
  EXPECT_EQ(launch_length(large_gpu, std::span(lowered.waves).last(100)), 100);
}

std::string source_of(const Lowered& lowered) {
  size_t arguments = 2;
  for (const Wave& wave : lowered.waves) arguments += wave.argument_count();
  ProgramSource source(lowered.traits);
  source.add(lowered.waves, std::vector<size_t>(arguments));
  return source.text();
}

TEST(Launches, ShareTheDeviceAmongSiblings) {
  const Lowered lowered(transformer(1, 128, 256).graph);
  EXPECT_EQ(lowered.waves.front().routines.size(), 3);
  EXPECT_LE(lowered.waves.front().groups(), large_gpu.compute_units);
}

// Sums of whole numbers must be exact, and OpenCL puts no bound on its error.
TEST(Source, NeverCallsMad) {
  for (const Graph& graph : {inverted_residual(false).graph, transformer(1).graph}) {
    const std::string source = source_of(Lowered(graph));
    for (const char* use : {" mad(", "(mad(", " mad)", " mad\n"}) EXPECT_EQ(source.find(use), std::string::npos);
  }
}

TEST(Attention, TakesMatrixInstructionsForHalvesInWholeLoads) {
  const auto label = [](bool fp16, int64_t depth) {
    Traits traits = large_gpu;
    traits.fp16 = fp16;
    const TensorInfo heads{DataType::float32, {2, 70, depth}};
    return Lowered(one_node(op::Attention{}, {heads, heads, heads}), traits).waves.front().routines.front().label;
  };
  EXPECT_TRUE(label(true, 24).starts_with("matrix attention"));
  EXPECT_TRUE(label(false, 24).starts_with("attention"));
  EXPECT_TRUE(label(true, 20).starts_with("attention"));
  EXPECT_TRUE(label(true, 136).starts_with("attention"));
}

TEST(Choices, AllFitTheLocalMemory) {
  const TensorInfo heads{DataType::float32, {2, 70, 24}};
  for (const int64_t bytes : {1024, 4096, 16384, 49088}) {
    Traits traits = large_gpu;
    traits.local_bytes = bytes;
    traits.group_size = bytes < 16384 ? 32 : 512;
    traits.fp16 = bytes == 16384;
    for (const Graph& graph : {inverted_residual(false).graph, squeeze_and_excite(true).graph,
                               one_node(op::Attention{}, {heads, heads, heads})}) {
      const Lowered lowered(graph, traits);
      for (const Job& job : lowered.jobs) {
        for (const Choice& choice : job.choices) EXPECT_LE(choice.make().local_bytes(), bytes) << choice.make().label;
      }
    }
  }
}

TEST(Source, HoldsNoNameFromTheModel) {
  Graph graph = one_node(op::Gather{}, {{DataType::float32, {4}}, {DataType::int64, {2}}});
  graph.nodes.front().name = graph.inputs.front().spec.name = "stranger";
  EXPECT_EQ(Lowered(graph).waves.front().routines.front().source().find("stranger"), std::string::npos);
}

TEST(Refusals, GiveTheirReasons) {
  const auto refused = [](std::string_view reason, const Graph& graph) {
    return fails_with(reason, [&] { Lowered{graph}; });
  };
  const op::Unary negate{UnaryFunction::neg};
  const TensorInfo floats{DataType::float32, {4}};
  const TensorInfo many_keys{DataType::float32, {20000, 4}};
  EXPECT_TRUE(refused("no kernels for float64", one_node(negate, {{DataType::float64, {4}}})));
  EXPECT_TRUE(refused("32-bit indices", one_node(negate, {{DataType::int8, {1 << 16, 1 << 15}}})));
  EXPECT_TRUE(refused("no kernel for CumulativeScan", one_node(op::CumulativeScan{}, {floats})));
  EXPECT_TRUE(refused("local memory", one_node(op::Attention{}, {many_keys, many_keys, many_keys})));
  EXPECT_TRUE(refused("correct rounding", one_node(op::Quantize{{DataType::int8, {0.5F, 0}}}, {floats})));
}

}  // namespace
}  // namespace tenon::opencl
