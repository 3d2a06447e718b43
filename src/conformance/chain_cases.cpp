// Graphs of the kinds that backends fuse, and of kinds that only look as if they could be fused.
#include "conformance/layers.hpp"
#include "tenon/graph/integer_rules.hpp"

namespace tenon::conformance {
namespace {

/// Mostly a sum, with its operands in either order.
ValueId add_residual(Draft& draft, ValueId x, ValueId other) {
  const op::Binary binary{draft.one_in(5) ? BinaryFunction::sub : BinaryFunction::add};
  return draft.compute(binary, draft.one_in(2) ? std::vector{x, other} : std::vector{other, x}, 10);
}

Sliding common_sliding(Draft& draft, ValueId x, int64_t stride) {
  return regular_sliding(draft, draft.shape(x), draft.pick({3, 3, 3, 5}), stride);
}

/// A convolution of any kind, or a pool. Its window is regular, since the maximum of nothing but padding is infinite.
ValueId add_layer(Draft& draft, ValueId x, int64_t stride) {
  const Sliding sliding = common_sliding(draft, x, stride);
  switch (draft.between(0, 6)) {
    case 0: return add_pool(draft, x, regular_sliding(draft, draft.shape(x), draft.pick({2, 3}), stride));
    case 1: return add_conv(draft, x, regular_sliding(draft, draft.shape(x), 3, stride), draft.pick({3, 8, 12, 17}));
    case 2:
    case 3: return add_depthwise(draft, x, sliding);
    case 4: return add_depthwise(draft, x, any_sliding(draft, draft.shape(x)));
    default: return add_pointwise(draft, x, draft.channels());
  }
}

/// Expand, depthwise, project, and a residual where the shape allows one.
ValueId add_bottleneck(Draft& draft, ValueId x) {
  const Shape shape = draft.shape(x);
  ValueId y = x;
  if (!draft.one_in(5)) y = add_activation(draft, add_pointwise(draft, y, shape.back() * draft.pick({2, 3, 6})));
  y = add_activation(draft, add_depthwise(draft, y, common_sliding(draft, y, draft.pick({1, 1, 2}))));
  y = add_pointwise(draft, y, draft.one_in(4) ? draft.channels() : shape.back());
  return draft.shape(y) == shape ? add_residual(draft, y, x) : y;
}

ValueId small_picture(Draft& draft) {
  draft.avoid_extremes();
  const int64_t channels = draft.pick({1, 3, 4, 5, 8, 9, 15, 16, 17, 24});
  return draft.input(draft.picture(draft.one_in(6) ? 1 : 2, channels));
}

/// Large enough for several row bands, and for several threads.
ValueId large_picture(Draft& draft) {
  draft.avoid_extremes();
  return draft.input(
      {draft.pick({1, 1, 2}), draft.between(57, 100), draft.between(40, 75), draft.pick({3, 8, 12, 16})});
}

void add_epilogue(Draft& draft, ValueId x) {
  x = add_activation(draft, x);
  if (!draft.one_in(4)) {
    const Shape shape = draft.one_in(4) ? draft.broadcast_source(draft.shape(x)) : draft.shape(x);
    x = add_residual(draft, x, draft.operand(draft.tensor(shape, draft.activation()), draft.one_in(2) ? 1 : 2));
  }
  draft.output(draft.one_in(2) ? add_clamp(draft, x) : x);
}

void conv_epilogue(Draft& draft) {
  const ValueId x = small_picture(draft);
  const Sliding sliding = any_sliding(draft, draft.shape(x));
  add_epilogue(draft,
               draft.one_in(3) ? add_depthwise(draft, x, sliding) : add_conv(draft, x, sliding, draft.channels()));
}

/// With enough channels for Winograd's method, and now and then for its smaller tiles.
void wide_conv(Draft& draft) {
  draft.avoid_extremes();
  const bool widest = draft.one_in(10);
  const auto channels = [&] { return widest ? draft.between(182, 190) : draft.pick({16, 17, 24, 32, 45}); };
  const int64_t longest = widest ? 9 : 30;
  ValueId x = draft.input({draft.pick({1, 1, 2}), draft.between(7, longest), draft.between(7, longest), channels()});
  if (draft.one_in(3)) x = add_pointwise(draft, x, channels());
  const auto pads = [&] { return std::vector{draft.between(0, 2), draft.between(0, 2)}; };
  if (!widest && draft.one_in(3)) {  // a residual block, whose sum is not an output
    const Sliding same = regular_sliding(draft, draft.shape(x), 3, 1);
    x = add_pointwise(draft, x, draft.pick({16, 24, 32}));
    x = add_residual(draft, add_conv(draft, add_conv(draft, x, same, 16), same, draft.shape(x).back()), x);
  }
  add_epilogue(draft, add_conv(draft, x, {{3, 3}, {.pads_before = pads(), .pads_after = pads()}}, channels()));
}

/// Every product has the largest size that the types allow, and most have one sign. The depths lie around those at
/// which the sums pass 25 bits.
void largest_sums(Draft& draft) {
  const DataType type = draft.activation().type;
  const IntegerRange range = range_of(type);
  const int64_t depth = draft.pick({57, 58, 114, 115});
  const int64_t rarity = draft.pick({2, 50, 1 << 20});
  const TensorInfo picture{type, {1, draft.between(30, 33), draft.between(36, 39), depth}, {1, range.high}};
  const ValueId x =
      draft.input(tabulate(picture, [&](int64_t) { return draft.one_in(rarity) ? range.high : range.low; }));
  // The first channel's weights are all alike, and each later one has more at the other limit.
  const TensorInfo kernel{
      type, {32, 3, 3, depth}, {1, draft.one_in(2) ? range.high : (range.low + range.high + 1) / 2}};
  const ValueId weights = draft.constant(tabulate(
      kernel, [&](int64_t index) { return draft.between(0, 63) < index / (9 * depth) ? range.high : range.low; }));
  const op::Conv conv{{.padding = PaddingRule::same_upper}};
  draft.output(draft.add(conv, {x, weights}, ElementType{type, {static_cast<float>(9 * 255 * depth), range.low}}));
}

void transposed_epilogue(Draft& draft) {
  draft.avoid_extremes();
  ValueId x = draft.input({draft.pick({1, 2}), draft.between(1, 7), draft.between(1, 7), draft.channels()});
  if (draft.one_in(2)) x = add_pointwise(draft, x, draft.channels());
  const Window window{.strides = {draft.between(1, 2), draft.between(1, 3)}, .padding = PaddingRule::same_upper};
  const Shape weights{draft.channels(), draft.between(2, 4), draft.between(3, 4), draft.shape(x).back()};
  x = add_product(draft, op::ConvTranspose{window}, x, weights, 0, element_count(weights) / weights[0]);
  add_epilogue(draft, draft.one_in(2) ? x : add_pointwise(draft, add_activation(draft, x), draft.channels()));
}

void matmul_epilogue(Draft& draft) {
  draft.avoid_extremes();
  const ValueId x = draft.input(draft.any_shape(1));
  add_epilogue(draft, add_matmul(draft, x, draft.channels()));
}

/// Float activations by int8 weights.
void dynamic_range(Draft& draft) {
  draft.avoid_extremes();
  const auto channels = [&] { return draft.one_in(4) ? draft.channels() : draft.between(60, 100); };
  ValueId x = draft.input(draft.picture(2, channels()));
  for (int64_t left = draft.between(1, 2); left > 0; --left) {
    const int64_t depth = draft.shape(x).back();
    const int64_t size = draft.pick({1, 1, 3});
    const Window window = regular_sliding(draft, draft.shape(x), size, 1).window;
    const int64_t outputs = channels();
    switch (draft.between(0, 4)) {
      case 0: x = add_dynamic_range(draft, op::MatMul{false}, x, {depth, outputs}, 1); break;
      case 1: x = add_dynamic_range(draft, op::MatMul{true}, x, {outputs, depth}, 0); break;
      case 2: x = add_dynamic_range(draft, op::Conv{window, depth}, x, {depth, size, size, 1}, 0); break;
      default: x = add_dynamic_range(draft, op::Conv{window}, x, {outputs, size, size, depth}, 0);
    }
  }
  add_epilogue(draft, x);
}

/// Depthwise windows that are square, dilated or not, over pictures of any proportions.
void square_depthwise(Draft& draft) {
  draft.avoid_extremes();
  const int64_t width = draft.pick({1, 2, 7, 13, 40});
  ValueId x = draft.input({draft.pick({1, 2}), draft.between(1, 9), width, draft.pick({8, 16, 24, 33, 48})});
  Sliding sliding = regular_sliding(draft, draft.shape(x), draft.pick({3, 5, 7}), 1);
  (draft.one_in(2) ? sliding.window.strides : sliding.window.dilations) = {draft.between(1, 3), draft.between(1, 3)};
  x = add_activation(draft, add_depthwise(draft, x, sliding));
  draft.output(draft.one_in(2) ? x : add_pointwise(draft, x, draft.between(1, 9)));
}

/// So much padding that many taps meet nothing else.
void padded_conv(Draft& draft) {
  draft.avoid_extremes();
  const int64_t longest = draft.pick({2, 20, 30});
  const int64_t rank = draft.pick({1, 2, 2});
  Shape shape{draft.pick({1, 2})};
  for (int64_t axis = 0; axis < rank; ++axis) shape.push_back(draft.between((longest + 1) / 2, longest));
  shape.push_back(draft.pick({3, 8, 16, 21, 40}));
  const ValueId x = draft.input(shape);
  Sliding sliding = regular_sliding(draft, shape, draft.pick({2, 3, 3, 5}), draft.pick({1, 1, 2}));
  for (int64_t axis = 0; axis < rank; ++axis) sliding.window.dilations.push_back(draft.between(1, longest + 2));
  add_epilogue(draft, draft.one_in(3) ? add_depthwise(draft, x, sliding)
                                      : add_conv(draft, x, sliding, draft.pick({1, 3, 8, 16, 37})));
}

/// A Concat or Pad that is exactly as large as a tensor that it reads part of, and that nothing needs afterwards.
void rearranged(Draft& draft) {
  draft.avoid_extremes();
  const int64_t rows = draft.pick({3, 64, 200});
  const int64_t columns = draft.pick({5, 64});
  const ValueId x = draft.add(op::Softmax{}, {draft.input({2 * rows, columns})});
  const ValueId half = draft.add(op::Slice{{draft.pick({0, 0, 1}), 0}, {1, 1}, {rows, columns}}, {x});
  const ValueId whole = draft.one_in(3)
                            ? draft.add(op::Pad{{0, 1}, {0, columns - 1}}, {draft.add(op::Softmax{}, {half})})
                            : draft.add(op::Concat{1}, {half, draft.input({rows, columns})});
  draft.output(draft.add(op::Softmax{}, {whole}));
}

/// Elementwise nodes in a row, whose other operands broadcast, repeat, or are made on the way.
void elementwise_chain(Draft& draft) {
  using enum BinaryFunction;
  draft.avoid_extremes();
  const Shape shape{draft.pick({1, 3}), draft.pick({1, 7, 300}), draft.pick({1, 5, 16, 45})};
  std::vector<ValueId> made{draft.add(op::Softmax{}, {draft.input(shape)})};
  ValueId x = draft.one_in(2) ? made[0] : draft.input(shape);
  for (int64_t left = draft.between(2, 5); left > 0; --left) {
    if (draft.one_in(3)) {
      x = add_activation(draft, x);
      continue;
    }
    ValueId other = made[draft.between(0, std::ssize(made) - 1)];
    if (draft.one_in(4)) other = made.emplace_back(draft.add(op::Unary{UnaryFunction::tanh}, {other}));
    if (draft.one_in(2)) other = draft.operand(draft.tensor(draft.broadcast_source(shape), draft.activation()));
    x = draft.add(op::Binary{draft.pick({add, sub, mul, max})},
                  draft.one_in(2) ? std::vector{x, other} : std::vector{other, x});
  }
  draft.output(draft.one_in(2) ? x : draft.add(op::Transpose{{1, 0, 2}}, {x}));
}

void bottleneck(Draft& draft) {
  const ValueId y = add_bottleneck(draft, small_picture(draft));
  draft.output(draft.one_in(4) ? add_bottleneck(draft, y) : y);
}

void large_bottleneck(Draft& draft) { draft.output(add_bottleneck(draft, large_picture(draft))); }

/// Layers in a row, where now and then an intermediate is an output too, or joins a later one.
void add_chain(Draft& draft, ValueId x, int64_t length) {
  ValueId earlier = x;
  for (int64_t layer = 0; layer < length; ++layer) {
    const ValueId before = x;
    x = add_activation(draft, add_layer(draft, x, draft.one_in(4) ? 2 : 1));
    if (draft.shape(earlier) == draft.shape(x) && draft.one_in(2)) x = add_residual(draft, x, earlier);
    if (draft.one_in(2)) earlier = draft.one_in(2) ? x : before;
    if (layer + 1 == length || draft.one_in(8)) draft.output(x);
  }
}

void chain(Draft& draft) {
  const ValueId x = small_picture(draft);
  add_chain(draft, x, draft.between(2, 7));
}

void large_chain(Draft& draft) {
  const ValueId x = large_picture(draft);
  add_chain(draft, x, draft.between(3, 6));
}

/// A line of text: a few long rows.
void flat_chain(Draft& draft) {
  draft.avoid_extremes();
  const ValueId x =
      draft.input({draft.pick({1, 2}), draft.between(1, 6), draft.between(30, 60), draft.pick({3, 8, 16, 19})});
  add_chain(draft, x, draft.between(1, 4));
}

/// An intermediate that fusion must not swallow.
void shared_intermediate(Draft& draft) {
  const ValueId x = small_picture(draft);
  ValueId shared = add_layer(draft, x, 1);
  if (draft.one_in(2)) shared = add_clamp(draft, shared);
  ValueId y = draft.one_in(2) ? add_clamp(draft, shared) : add_depthwise(draft, shared, common_sliding(draft, x, 1));
  switch (draft.between(0, 4)) {
    case 0: draft.output(shared); break;
    case 1: draft.output(add_layer(draft, shared, 1)); break;
    case 2: y = add_residual(draft, y, shared); break;
    case 3: y = add_residual(draft, y, y); break;
    // Both operands come from convolutions, so at most one of them can take the sum in.
    default: y = add_residual(draft, y, add_pointwise(draft, shared, draft.shape(y).back())); break;
  }
  draft.output(y);
}

/// A detector's or a classifier's head.
void reshaped_conv(Draft& draft) {
  const ValueId x = small_picture(draft);
  const ValueId y = add_activation(draft, add_pointwise(draft, x, draft.channels()));
  const Shape shape = draft.shape(y);
  const int64_t pixels = element_count(std::span(shape).subspan(1, shape.size() - 2));
  const ValueId reshaped = draft.add(
      op::Reshape{draft.pick<Shape>(
          {{shape[0], pixels, shape.back()}, {shape[0], pixels * shape.back()}, {shape[0], shape.back(), pixels}})},
      {y});
  if (draft.one_in(4)) draft.output(y);
  switch (draft.between(0, 4)) {
    case 0: draft.output(add_matmul(draft, reshaped, draft.channels())); break;
    case 1: draft.output(draft.add(op::Concat{1}, {reshaped, reshaped})); break;
    case 2: add_epilogue(draft, reshaped); break;
    default: draft.output(reshaped); break;
  }
}

/// Squeeze and excitation: a picture is scaled by a function of its own mean.
void gated_conv(Draft& draft) {
  draft.avoid_extremes();
  ValueId x = draft.input(draft.picture(2, draft.channels()));
  x = add_activation(draft, add_depthwise(draft, x, common_sliding(draft, x, 1)));
  ValueId gate = draft.compute(op::Reduce{op::Reduce::Function::mean, {1, 2}, true}, {x});
  gate = add_clamp(draft, add_pointwise(draft, gate, draft.channels()));
  gate = add_pointwise(draft, gate, draft.shape(x).back());
  const auto squash = draft.pick<op::Unary>({{UnaryFunction::sigmoid}, {UnaryFunction::hard_sigmoid, 1.0 / 6, 0.5}});
  x = draft.compute(op::Binary{BinaryFunction::mul}, {x, draft.compute(squash, {gate}, 2)});
  draft.output(add_pointwise(draft, x, draft.channels()));
}

}  // namespace

std::vector<Family> chain_families() {
  const std::vector<Flavor> flavors{Flavor::float32, Flavor::uint8, Flavor::int8};
  constexpr Tolerance tolerance{2e-5, 5e-5};
  return {
      {"conv_epilogue", conv_epilogue, flavors, 80, tolerance},
      {"wide_conv", wide_conv, flavors, 30, tolerance},
      {"largest_sums", largest_sums, {Flavor::uint8, Flavor::int8}, 8, {}, false},
      {"transposed_epilogue", transposed_epilogue, flavors, 30, tolerance},
      {"shared_bytes", shared_bytes, flavors, 150, tolerance},
      {"matmul_epilogue", matmul_epilogue, flavors, 40, tolerance},
      {"dynamic_range", dynamic_range, {Flavor::float32}, 40, {1e-3, 1e-3}, false},
      {"square_depthwise", square_depthwise, flavors, 60, tolerance},
      {"padded_conv", padded_conv, flavors, 50, tolerance},
      {"rearranged", rearranged, {Flavor::float32}, 20, {2e-5, 1e-7}},
      {"elementwise_chain", elementwise_chain, {Flavor::float32}, 200, tolerance},
      {"bottleneck", bottleneck, flavors, 40, tolerance},
      {"large_bottleneck", large_bottleneck, flavors, 4, tolerance},
      {"chain", chain, flavors, 40, tolerance},
      {"flat_chain", flat_chain, flavors, 40, tolerance},
      {"large_chain", large_chain, flavors, 6, tolerance},
      {"shared_intermediate", shared_intermediate, flavors, 40, tolerance},
      {"reshaped_conv", reshaped_conv, flavors, 30, tolerance},
      {"gated_conv", gated_conv, flavors, 15, tolerance, false},
  };
}

}  // namespace tenon::conformance
