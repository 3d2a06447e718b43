#include <algorithm>

#include "passes/harness.hpp"

namespace tenon::testing {
namespace {

TEST(SplitVolumes, LeavesOnlyPictures) {
  const std::vector<Window> windows{
      {},
      {.strides = {2, 1, 2}, .padding = PaddingRule::same_upper},
      {.strides = {3, 2, 1}, .dilations = {2, 1, 2}, .pads_before = {3, 0, 1}, .pads_after = {1, 2, 0}}};
  for (const Window& window : windows) {
    for (const int64_t groups : {1, 2}) {
      Network net;
      const Graph graph = net.ending_in(
          {net.add(op::Conv{window, groups},
                   {net.floats({2, 5, 6, 7, 4}), net.weights({6, 3, 2, 3, 4 / groups}), net.weights(Shape{6})})});
      const Graph after = optimized(graph);
      EXPECT_EQ(std::ranges::count_if(
                    after.nodes,
                    [&](const Node& node) { return node.as<op::Conv>() && after.info(node.output()).rank() == 4; }),
                3);
      EXPECT_TRUE(same_results(graph, after));
    }
  }
}

}  // namespace
}  // namespace tenon::testing
