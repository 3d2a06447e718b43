// Pictures whose channels come first, as in ONNX.
#include <cmath>

#include "conformance/layers.hpp"

namespace tenon::conformance {
namespace {

/// One channel needs no transpose, and the passes leave it none.
ValueId turn(Draft& draft, ValueId x, bool to_channels_last) {
  const Shape shape = draft.shape(x);
  std::vector<int> order = to_channels_last ? std::vector{0, 2, 3, 1} : std::vector{0, 3, 1, 2};
  if (shape.size() == 3) order = {0, 2, 1};
  if (shape[to_channels_last ? 1 : shape.size() - 1] > 1) return draft.add(op::Transpose{order}, {x});
  Shape turned(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) turned[axis] = shape[order[axis]];
  return draft.add(op::Reshape{turned}, {x});
}

/// Pointwise, irregular, or square and then perhaps without padding.
Sliding planar_sliding(Draft& draft, const Shape& picture) {
  if (draft.one_in(4)) return regular_sliding(draft, picture, 1, draft.pick({1, 1, 2}));
  if (draft.one_in(3)) return any_sliding(draft, picture);
  const size_t rank = picture.size() - 2;
  Sliding sliding = regular_sliding(draft, picture, draft.pick({3, 5, 7, 9}), 1);
  if (picture[1] >= 17 && draft.one_in(2)) sliding.window = {};
  if (picture[picture.size() - 2] >= 17 && draft.one_in(2))
    (draft.one_in(2) ? sliding.window.strides : sliding.window.dilations) = Shape(rank, 2);
  if (draft.one_in(8)) sliding.window.strides = Shape(rank, 3);
  return sliding;
}

/// An infinity must reach only the sums that hold it.
void planar_conv(Draft& draft) {
  draft.avoid_extremes();
  const int64_t groups = draft.pick({1, 2, 9});
  Shape shape{draft.between(1, 2), groups * draft.pick({1, 1, 2, 3, 7})};
  const bool is_long = draft.one_in(6);
  if (!draft.one_in(5)) shape.push_back(is_long ? draft.between(1, 3) : draft.between(1, 40));
  shape.push_back(is_long ? draft.between(700, 5000) : draft.between(20, 110));
  const bool has_infinities = draft.one_in(3);
  const auto real = [&](int64_t) { return has_infinities && draft.one_in(2000) ? INFINITY : draft.real(-1, 1); };
  ValueId x = turn(draft, draft.input(tabulate({DataType::float32, shape}, real)), true);
  x = add_conv(draft, x, planar_sliding(draft, draft.shape(x)), groups * draft.pick({1, 1, 2, 3, 4, 7, 13}), groups);
  draft.output(turn(draft, has_infinities ? x : add_activation(draft, x), false));
}

/// Large pictures with their channels first, at either end of a chain or at both.
void planar_chain(Draft& draft) {
  draft.avoid_extremes();
  const int64_t channels = draft.pick({3, 16, 21});
  const int64_t pixels = 70000 / channels;
  const int64_t width = draft.between(30, 90);
  const bool is_flat = draft.one_in(4);
  const int64_t batch = draft.between(1, 2);
  ValueId x = draft.input(is_flat ? Shape{batch, channels, pixels} : Shape{batch, channels, pixels / width, width});
  if (draft.one_in(4)) x = draft.add(op::Unary{UnaryFunction::abs}, {x});
  x = turn(draft, x, true);
  for (int64_t count = draft.between(1, 2); count > 0; --count) {
    const Sliding sliding = regular_sliding(draft, draft.shape(x), draft.pick({1, 3}), draft.pick({1, 1, 1, 2}));
    x = add_activation(draft, draft.one_in(3) ? add_depthwise(draft, x, sliding)
                                              : add_conv(draft, x, sliding, draft.pick({3, 16, 21})));
  }
  x = turn(draft, x, false);
  draft.output(draft.one_in(3) ? draft.add(op::Concat{draft.pick({1, 2})}, {x, draft.input(draft.shape(x))}) : x);
}

void planar_resize(Draft& draft) {
  const Shape shape{draft.between(1, 20), draft.between(1, 24), draft.between(1, 70)};
  op::Resize resize{draft.pick({op::Resize::Method::nearest, op::Resize::Method::linear}), shape};
  for (const size_t axis : {1, 2})
    resize.shape[axis] = draft.one_in(2) ? shape[axis] * draft.between(2, 4) : draft.between(1, 3 * shape[axis]);
  draft.output(draft.add(resize, {draft.input(shape)}));
}

/// DepthToSpace in both of its orders, and SpaceToDepth.
void planar_blocks(Draft& draft) {
  const int64_t side = draft.between(2, 4);
  const int64_t channels = draft.between(1, 12);
  const int64_t height = draft.between(1, 12);
  const int64_t width = draft.between(1, 20);
  const auto add = [&](const Shape& shape, const std::vector<int>& order) {
    draft.output(draft.add(op::Transpose{order}, {draft.input(shape)}));
  };
  add({2, side, side, channels, height, width}, {0, 3, 4, 1, 5, 2});
  add({2, channels, side, side, height, width}, {0, 1, 4, 2, 5, 3});
  add({2, channels, height, side, width, side}, {0, 3, 5, 1, 2, 4});
}

}  // namespace

std::vector<Family> planar_families() {
  using enum Flavor;
  constexpr Tolerance long_sum{2e-5, 5e-5};
  return {
      {"planar_conv", planar_conv, {float32}, 120, long_sum, false},
      {"planar_chain", planar_chain, {float32}, 16, long_sum, false},
      {"planar_resize", planar_resize, {float32, uint8}, 30, {4e-6, 1e-6}, false},
      {"planar_blocks", planar_blocks, {float32, int8}, 20, {}, false},
  };
}

}  // namespace tenon::conformance
