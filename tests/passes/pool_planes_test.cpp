#include "passes/harness.hpp"

namespace tenon::testing {
namespace {

Graph pooled_with_channels_first(const Shape& input, bool feeds_a_convolution = false) {
  Network net;
  const op::Pool pool{op::Pool::Function::average, {3, 2}, {.strides = {2, 1}, .padding = PaddingRule::same_upper}};
  const ValueId y = net.channels_first(net.add(pool, {net.channels_last(net.floats(input))}));
  return net.ending_in({feeds_a_convolution ? net.wrapped_conv(y, 4) : y});
}

TEST(PoolPlanes, DropsBothTransposes) {
  EXPECT_TRUE(becomes(pooled_with_channels_first({2, 3, 5, 40}), "Reshape Pool Reshape"));
}

TEST(PoolPlanes, LeavesNarrowPlanesAndPoolsThatAConvolutionReads) {
  EXPECT_TRUE(stays(pooled_with_channels_first({2, 3, 5, 8})));
  EXPECT_TRUE(becomes(pooled_with_channels_first({2, 3, 5, 40}, true), "Transpose Pool Conv Transpose"));
}

}  // namespace
}  // namespace tenon::testing
