#include <algorithm>

#include "passes/harness.hpp"
#include "passes/permutation.hpp"

namespace tenon::testing {
namespace {

int64_t transposes_in(const Graph& graph) {
  return std::ranges::count_if(graph.nodes, [](const Node& node) { return node.as<op::Transpose>() != nullptr; });
}

TEST(JoinShuffles, MakesOneTransposeOfAPixelShuffleWithChannelsFirst) {
  Network net;
  const ValueId blocks = net.reshape(net.channels_last(net.floats({2, 12, 5, 7})), {2, 5, 7, 3, 2, 2});
  const Graph before =
      net.ending_in({net.channels_first(net.reshape(net.transpose(blocks, {0, 1, 4, 2, 5, 3}), {2, 10, 14, 3}))});
  EXPECT_EQ(transposes_in(optimized(before)), 1);
  EXPECT_TRUE(same_results(before, optimized(before)));
}

TEST(JoinShuffles, LeavesShapesThatShareNoAxes) {
  Network net;
  EXPECT_TRUE(
      stays(net.ending_in({net.transpose(net.reshape(net.transpose(net.floats({3, 2}), {1, 0}), {3, 2}), {1, 0})})));
}

TEST(JoinShuffles, KeepsTheResultsOfRandomShuffles) {
  std::mt19937 random(0);
  const auto any_shape = [&] {
    Shape shape(2 + random() % 3, 1);
    for (const int64_t factor : {2, 2, 2, 3, 3}) shape[random() % shape.size()] *= factor;
    return shape;
  };
  for (int trial = 0; trial < 300; ++trial) {
    Network net;
    ValueId x = net.input("x", {DataType::int8, {72}, {0.5F, 1}});
    for (int count = 0; count < 3; ++count) {
      x = net.reshape(x, any_shape());
      if (random() % 3 == 0) x = net.add(op::Retype{{0.25F, count}}, {x});
      passes::Permutation order = passes::identity_permutation(net.info(x).shape.size());
      std::ranges::shuffle(order, random);
      x = net.transpose(x, order);
    }
    const Graph before = net.ending_in({x});
    ASSERT_TRUE(same_results(before, optimized(before))) << "trial " << trial;
  }
}

}  // namespace
}  // namespace tenon::testing
