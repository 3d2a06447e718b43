#include "passes/harness.hpp"

namespace tenon::testing {
namespace {

using Method = op::Resize::Method;

ValueId enlarged(Network& net, const Shape& from, Method method = Method::linear) {
  return net.add(op::Resize{method, {2, 6, 8, from.back()}}, {net.floats(from)});
}

TEST(SinkResizes, ConvolvesTheSmallerPicture) {
  for (const Method method : {Method::nearest, Method::linear}) {
    Network net;
    EXPECT_TRUE(becomes(net.ending_in({net.conv(enlarged(net, {2, 3, 4, 20}, method), 9)}), "Conv Resize"));
  }
}

TEST(SinkResizes, SplitsTheWeightsOfAConcatenation) {
  for (const bool first : {false, true}) {
    Network net;
    std::vector parts{net.floats({2, 6, 8, 3}), net.floats({2, 6, 8, 5})};
    parts.insert(first ? parts.begin() : parts.end(), enlarged(net, {2, 1, 1, 16}));
    const Graph graph = net.ending_in({net.conv(net.add(op::Concat{3}, parts), 7)});
    const Graph after = simplified(graph);
    EXPECT_EQ(operators(after), "Conv Resize Concat Conv add");
    EXPECT_TRUE(same_results(graph, after));
  }
}

TEST(SinkResizes, LeavesWhatWouldBeWrongOrSlower) {
  const auto stays_after = [](const Shape& from, const Shape& weights, const Window& window) {
    Network net;
    return stays(net.ending_in({net.add(op::Conv{window}, {enlarged(net, from), net.weights(weights)})}));
  };
  EXPECT_TRUE(stays_after({2, 3, 4, 16}, {4, 3, 3, 16}, {}));
  EXPECT_TRUE(stays_after({2, 3, 4, 16}, {4, 1, 1, 16}, {.strides = {2, 2}}));
  EXPECT_TRUE(stays_after({2, 3, 4, 16}, {4, 1, 1, 16}, {.pads_before = {1, 0}, .pads_after = {0, 0}}));
  EXPECT_TRUE(stays_after({2, 12, 16, 16}, {4, 1, 1, 16}, {}));
  EXPECT_TRUE(stays_after({2, 3, 4, 16}, {64, 1, 1, 16}, {}));
}

}  // namespace
}  // namespace tenon::testing
