#include "passes/harness.hpp"

namespace tenon::testing {
namespace {

Graph transposed(const Shape& input, const Shape& weights, const Window& window) {
  Network net;
  return net.ending_in(
      {net.add(op::ConvTranspose{window}, {net.floats(input), net.weights(weights), net.weights(Shape{weights[0]})})});
}

::testing::AssertionResult is_gathered(const Graph& graph) {
  const Graph after = optimized(graph);
  if (operators(after).find("ConvTranspose") != std::string::npos) return ::testing::AssertionFailure() << "it stayed";
  return same_results(graph, after);
}

TEST(GatherPhases, MakesAnOrdinaryConvolution) {
  EXPECT_TRUE(is_gathered(transposed({2, 5, 4, 9}, {1, 2, 2, 9}, {.strides = {2, 2}})));
  EXPECT_TRUE(
      is_gathered(transposed({1, 5, 4, 9}, {3, 4, 4, 9}, {.strides = {2, 2}, .padding = PaddingRule::same_upper})));
  EXPECT_TRUE(is_gathered(
      transposed({2, 3, 4, 5}, {2, 3, 9, 5}, {.strides = {1, 3}, .pads_before = {2, 1}, .pads_after = {0, 4}})));
  EXPECT_TRUE(is_gathered(transposed({2, 7, 6}, {1, 16, 6}, {.strides = {4}, .pads_before = {5}, .pads_after = {6}})));
}

TEST(GatherPhases, LeavesUnevenPhasesAndManyChannels) {
  EXPECT_TRUE(stays(transposed({1, 5, 4, 9}, {1, 3, 3, 9}, {.strides = {2, 2}})));
  EXPECT_TRUE(stays(transposed({1, 5, 4, 9}, {1, 2, 2, 9}, {.strides = {2, 2}, .dilations = {2, 2}})));
  EXPECT_TRUE(stays(transposed({1, 5, 9}, {1, 2, 9}, {.strides = {2}, .pads_before = {0}, .pads_after = {-1}})));
  EXPECT_TRUE(stays(transposed({1, 5, 4, 9}, {16, 2, 2, 9}, {.strides = {2, 2}})));
}

TEST(GatherPhases, LeavesAnInfiniteWeight) {
  Network net;
  const ValueId weights = net.constant(Tensor({1, 4, 1}, std::vector<float>{INFINITY, 2, 1, 3}));
  EXPECT_TRUE(stays(net.ending_in({net.add(op::ConvTranspose{{.strides = {2}}}, {net.floats({1, 3, 1}), weights})})));
}

}  // namespace
}  // namespace tenon::testing
