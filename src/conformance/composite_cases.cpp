// Graphs of one operator that backends run in blocks, at sizes that take several blocks and several threads.
#include <cmath>
#include <limits>

#include "conformance/layers.hpp"

namespace tenon::conformance {
namespace {

Shape joined(Shape leading, const Shape& rest) {
  leading.insert(leading.end(), rest.begin(), rest.end());
  return leading;
}

Tensor reals(Draft& draft, Shape shape, float bound = 2) {
  return tabulate({DataType::float32, std::move(shape)}, [&](int64_t) { return draft.real(-bound, bound); });
}

void batched_matmul(Draft& draft) {
  const Shape batch{draft.between(1, 2), draft.between(2, 3)};
  const bool wide = draft.one_in(5);
  const int64_t rows = wide ? draft.pick({1, 5}) : draft.pick({1, 3, 4, 59, 61, 125});
  const ValueId x = draft.input(joined(draft.broadcast_source(batch), {rows, wide ? 301 : draft.channels()}));
  draft.output(add_matmul(draft, x, wide ? draft.between(250, 300) : draft.channels(), batch));
}

/// Of whole numbers, whose sums are exact in any order.
void direct_conv(Draft& draft) {
  const auto whole_numbers = [&](Shape shape) {
    return tabulate({DataType::float32, std::move(shape)}, [&](int64_t) { return draft.between(-127, 127); });
  };
  const int64_t channels = draft.between(16, 70);
  const ValueId x = draft.input(whole_numbers({1, draft.between(8, 30), draft.between(8, 30), channels}));
  const ValueId weights = draft.constant(whole_numbers({draft.between(16, 70), 3, 3, channels}));
  draft.output(draft.add(op::Conv{.direct = true}, {x, weights}));
}

void attention(Draft& draft) {
  const Shape heads = draft.one_in(6) ? Shape{} : Shape{draft.between(1, 2), draft.between(1, 3)};
  const auto leading = [&] { return draft.one_in(4) ? draft.broadcast_source(heads) : heads; };
  const int64_t queries = draft.pick({1, 1, 3, 4, 13, 49, 70});
  const int64_t keys = draft.one_in(10) ? draft.between(257, 270) : draft.channels();
  const int64_t depth = draft.channels();
  Tensor all_keys = reals(draft, joined(leading(), {keys, depth}));
  if (draft.one_in(4)) all_keys.values<float>()[0] = NAN;
  std::vector<ValueId> inputs{draft.input(joined(heads, {queries, depth})), draft.input(std::move(all_keys)),
                              draft.operand(reals(draft, joined(leading(), {keys, draft.channels()})))};
  if (draft.one_in(2)) {
    const Shape shape = draft.broadcast_source(joined(heads, {queries, keys}));
    inputs.push_back(draft.operand(tabulate(
        {DataType::float32, shape}, [&](int64_t) { return draft.pick({-INFINITY, 0.0F, 0.0F, draft.real(-2, 2)}); })));
  }
  const op::Attention operation{1 / std::sqrt(static_cast<float>(depth)), draft.one_in(2), draft.one_in(2)};
  draft.output(draft.add(operation, inputs));
}

void norm(Draft& draft) {
  const Shape shape{draft.between(1, 3), draft.one_in(3) ? draft.between(100, 700) : draft.between(5, 12),
                    draft.between(1, 4), std::max<int64_t>(draft.channels(), 3)};
  const auto axes = draft.pick<std::vector<int>>({{3}, {3}, {2, 3}, {1, 2}, {1, 2}, {1, 3}, {1}, {0, 1}, {0, 1, 3}});
  // A large mean shows a variance that cancels.
  const float mean = draft.pick({0.0F, 0.0F, 20.0F});
  std::vector<ValueId> inputs{
      draft.input(tabulate({DataType::float32, shape}, [&](int64_t) { return mean + draft.real(-2, 2); }))};
  for (int64_t count = draft.between(0, 2); count > 0; --count) {
    const auto own = draft.pick<Shape>({{shape[3]}, {shape[2], shape[3]}, draft.broadcast_source(shape)});
    inputs.push_back(draft.operand(reals(draft, own)));
  }
  const ValueId y = draft.add(op::Norm{axes, draft.pick({1e-2F, 0.5F}), !draft.one_in(4)}, inputs);
  draft.output(draft.one_in(3) ? draft.add(any_clamp(draft), {y}) : y);
}

void recurrent(Draft& draft) {
  using enum op::Recurrent::Cell;
  op::Recurrent layer{draft.pick({plain, gru, gru, lstm, lstm}), draft.one_in(2)};
  layer.resets_after = layer.cell == gru && draft.one_in(2);
  layer.has_lengths = draft.one_in(4);
  layer.gate_clip = draft.pick({0.0F, 0.0F, 1.5F});
  layer.cell_clip = layer.cell == lstm ? draft.pick({0.0F, 0.7F}) : 0;
  const int64_t steps = draft.between(1, 7);
  const int64_t batch = draft.pick({1, 1, 2, 5, 27});
  const int64_t cells = draft.channels();
  const int64_t all_gates = cells * (layer.cell == lstm ? 4 : layer.cell == gru ? 3 : 1);
  const auto state = [&] { return draft.operand(reals(draft, {draft.one_in(3) ? 1 : batch, cells}, 1)); };
  std::vector<ValueId> inputs{
      draft.input({steps, batch, all_gates}),
      draft.operand(reals(draft, {all_gates, cells}, 1.5F / std::sqrt(static_cast<float>(cells))), 12), state()};
  if (layer.cell == lstm) inputs.push_back(state());
  if (layer.cell == gru) inputs.push_back(draft.operand(reals(draft, {cells})));
  if (layer.has_lengths) {
    inputs.push_back(draft.operand(tabulate({draft.pick({DataType::int32, DataType::int64}), {batch}},
                                            [&](int64_t) { return draft.between(0, steps); })));
  }
  const std::vector<ValueId> results = draft.add_many(layer, inputs);
  for (const ValueId result : results) {
    if (result == results.back() || !draft.one_in(3)) draft.output(result);
  }
}

void fixed_point_lstm(Draft& draft) {
  const int64_t batch = draft.pick({1, 1, 2, 27});
  const int64_t cells = draft.channels();
  const int64_t features = draft.channels();
  // Gates range from nearly linear to saturated, and multipliers from 0 to far above 1.
  const float reach = draft.pick({1e-12F, 0.3F, 2.0F, 2.0F, 8.0F, 8.0F, 1e3F, 1e7F});
  const auto weights = [&](int64_t depth) {
    std::vector<float> scales(4);
    for (float& scale : scales) scale = draft.scale(reach / 128 / std::sqrt(static_cast<float>(depth)));
    return draft.operand(draft.tensor({4, cells, depth}, {DataType::int8, {scales, {0, 0, 0, 0}, 0}}), 20);
  };
  const int64_t largest_bias = draft.one_in(8) ? std::numeric_limits<int32_t>::max() : 10000;
  const Quantization cell_scale(std::ldexp(1.0F, static_cast<int>(draft.between(-15, -9))), 0);
  const std::vector<ValueId> inputs{
      draft.input({draft.between(1, 12), batch, features}),
      weights(features),
      weights(cells),
      draft.constant(
          tabulate({DataType::int32, {4, cells}}, [&](int64_t) { return draft.between(-largest_bias, largest_bias); })),
      draft.operand(draft.tensor({batch, cells}, draft.activation(2))),
      draft.operand(draft.tensor({batch, cells}, {DataType::int16, cell_scale}))};
  for (const ValueId result : draft.add_many(op::FixedPointLstm{draft.pick({0.0F, 0.7F})}, inputs))
    draft.output(result);
}

/// Overlapping windows at constant indices, as exporters spell out an unfolding.
void gather_windows(Draft& draft) {
  const Shape shape{draft.pick({1, 3, 40}), draft.between(8, 40), draft.pick({1, 2, 300})};
  const int64_t width = draft.between(1, 8);
  int64_t next = 0;
  const Tensor indices = tabulate({DataType::int64, {draft.between(1, 9), width}}, [&](int64_t index) {
    if (index % width == 0) next = draft.between(-shape[1], shape[1] - width);
    return next++;
  });
  draft.output(draft.add(op::Gather{1}, {draft.input(shape), draft.constant(indices)}));
}

void scatter(Draft& draft) {
  const Shape shape{draft.between(1, 4), draft.between(1, 5), draft.channels()};
  const int64_t axes = draft.between(1, 3);
  const int64_t points = draft.between(1, 20);
  std::vector<int64_t> indices;
  for (int64_t index = 0; index < points * axes; ++index) {
    const int64_t size = shape[index % axes];
    // Most points lie next to the one before.
    const bool follows = index >= axes && !draft.one_in(5);
    indices.push_back(follows ? (indices[index - axes] + (index % axes == axes - 1)) % size
                              : draft.between(-size, size - 1));
  }
  const Tensor places = tabulate({draft.pick({DataType::int32, DataType::int64}), {points, axes}},
                                 [&](int64_t index) { return indices[index]; });
  const auto magnitudes = [&](ValueId value) { return draft.add(op::Unary{UnaryFunction::abs}, {value}); };
  const ValueId x = magnitudes(draft.input(shape));
  const ValueId updates = draft.input(joined({points}, Shape(shape.begin() + axes, shape.end())));
  draft.output(magnitudes(draft.add(op::ScatterNd{}, {x, draft.operand(places, 6), updates})));
  if (draft.one_in(3)) draft.output(magnitudes(x));
}

/// Its tolerance is relative, so each function has to be right in its tails too.
void function_range(Draft& draft) {
  using enum UnaryFunction;
  const ValueId x = draft.input(tabulate({DataType::float32, {draft.between(300, 320)}}, [&](int64_t) {
    if (draft.one_in(20)) return draft.pick({0.0F, -0.0F, INFINITY, -INFINITY, NAN, 3e38F, -3e38F, 0.5F, 2.5F, -1.5F});
    return draft.real(-1, 1) * draft.pick({1e-20F, 1e-3F, 1.0F, 1.0F, 3.0F, 6.0F, 100.0F, 3e4F, 1e9F});
  }));
  for (const UnaryFunction function :
       {exp, log, sin, cos, erf, tanh, sigmoid, softplus, swish, elu, gelu, floor, ceil, round})
    draft.output(draft.add(op::Unary{function, 1.5}, {x}));
  for (const float exponent : {2.0F, 3.0F, 0.5F, -0.5F, -1.0F}) {
    const ValueId power = draft.constant(tabulate({DataType::float32, {}}, [&](int64_t) { return exponent; }));
    draft.output(draft.add(op::Binary{BinaryFunction::pow}, {x, power}));
  }
}

/// Many short lines or a few long ones, along rows or down columns.
void lines(Draft& draft) {
  using enum op::Reduce::Function;
  const Shape shape = draft.pick<Shape>({{draft.between(100, 3000), draft.between(1, 18)},
                                         {draft.between(1, 40), draft.between(900, 1200)},
                                         {draft.between(1, 40), draft.between(17, 260)},
                                         {draft.between(1, 12), draft.between(4090, 4140)},
                                         {draft.between(1, 3), draft.between(60, 300), draft.channels()}});
  const ValueId x = draft.input(shape, draft.one_in(2) ? Values::coarse : Values::ordinary);
  const int axis = draft.pick({0, 1, 1, 1});
  draft.output(draft.compute(op::Reduce{mean, {axis}}, {x}));
  draft.output(draft.compute(op::Softmax{axis, 1, !draft.quantized() && draft.one_in(2)}, {x}, 0.5F));
  const ValueId awkward = draft.one_in(2) ? x : draft.input(shape, Values::special);
  for (const auto function : {max, min, arg_max, arg_min})
    draft.output(draft.add(op::Reduce{function, {axis}}, {awkward}));
}

void short_rows(Draft& draft) {
  using enum BinaryFunction;
  const Shape shape{draft.between(1, 2), draft.between(4, 2000),
                    draft.one_in(3) ? draft.channels() : draft.between(2, 9)};
  const ValueId whole = draft.input(shape);
  const ValueId part = draft.input(draft.pick<Shape>({{shape[2]}, {shape[1], 1}, {shape[0], 1, shape[2]}}));
  draft.output(draft.compute(op::Binary{draft.pick({add, sub, mul})},
                             draft.one_in(2) ? std::vector{whole, part} : std::vector{part, whole}, 14));
}

/// Elementwise nodes that all follow from one tensor. Some results are needed on the way.
void byte_chain(Draft& draft) {
  using enum BinaryFunction;
  draft.avoid_extremes();
  std::vector<ValueId> values{draft.input({draft.between(8, 20), draft.between(32, 50)})};
  for (int64_t count = draft.between(2, 5); count > 0; --count) {
    const ValueId last = values.back();
    const ValueId other = draft.one_in(3) ? draft.constant(draft.tensor({1}, draft.activation()))
                                          : values[draft.between(0, std::ssize(values) - 1)];
    if (draft.one_in(2)) {
      const auto function = draft.pick({UnaryFunction::sigmoid, UnaryFunction::tanh, UnaryFunction::hard_swish});
      values.push_back(draft.compute(op::Unary{function}, {last}));
    } else {
      // `max` of two quantizations goes through floats.
      values.push_back(draft.compute(op::Binary{draft.pick({add, sub, mul, max})}, {other, last}));
    }
    if (count == 1 || draft.one_in(5)) draft.output(values.back());
  }
}

void wide_resize(Draft& draft) {
  const Shape shape = draft.pick<Shape>({{1, 5, draft.between(200, 400), 3}, {2, 2, 3, draft.between(2040, 2060)}});
  op::Resize resize{draft.pick({op::Resize::Method::nearest, op::Resize::Method::linear}), shape};
  const int64_t first = draft.between(0, 2);
  for (int64_t axis = first; axis < first + draft.between(1, 2); ++axis)
    resize.shape[axis] = draft.between(1, 3 * shape[axis]);
  draft.output(draft.add(resize, {draft.input(shape)}));
}

/// Long rows of few channels, or rows larger than a cache.
void wide_pool(Draft& draft) {
  const Shape shape = draft.pick<Shape>({{3, draft.between(1, 40), draft.between(30, 140), draft.between(1, 5)},
                                         {1, draft.between(2, 6), draft.between(60, 90), draft.between(100, 140)},
                                         {2, draft.between(100, 400), draft.between(1, 9)}});
  const auto [kernel, window] = any_sliding(draft, shape);
  const ValueId x = draft.input(shape);
  draft.output(add_pool(draft, x, {kernel, window}));
  const ValueId awkward = draft.input(shape, Values::special);
  draft.output(draft.add(op::Pool{op::Pool::Function::max, kernel, window}, {awkward}));
}

/// Many narrow groups, or a few that are wide enough for Winograd's method.
void many_groups(Draft& draft) {
  draft.avoid_extremes();
  const bool is_wide = draft.one_in(3);
  const int64_t groups = is_wide ? draft.between(2, 3) : draft.between(5, 20);
  const auto width = [&] { return is_wide ? draft.pick({8, 16, 16, 20, 32}) : draft.between(1, 4); };
  const ValueId x = draft.input({draft.between(1, 2), draft.between(6, 14), draft.between(6, 20), groups * width()});
  const Sliding sliding = is_wide ? regular_sliding(draft, draft.shape(x), 3, 1) : any_sliding(draft, draft.shape(x));
  draft.output(add_conv(draft, x, sliding, groups * width(), groups));
}

/// Too few outputs to fill a vector. An infinity must reach only the sums that hold it.
void narrow_conv(Draft& draft) {
  draft.avoid_extremes();
  const int64_t groups = draft.pick({1, 1, 3, 8});
  const bool is_depthwise = draft.one_in(3);
  const Shape shape{draft.between(1, 2), draft.between(1, 9), draft.between(8, 80),
                    groups * (is_depthwise ? 1 : draft.between(1, 7))};
  const auto real = [&](int64_t) { return draft.one_in(300) ? INFINITY : draft.real(-1, 1); };
  const ValueId x = draft.quantized() ? draft.input(shape) : draft.input(tabulate({DataType::float32, shape}, real));
  draft.output(
      add_conv(draft, x, any_sliding(draft, shape), groups * (is_depthwise ? 1 : draft.between(1, 8)), groups));
}

void narrow_transpose(Draft& draft) {
  const ValueId x = draft.input({draft.between(1, 2), draft.between(2, 17), draft.between(15, 90)});
  const ValueId turned = draft.add(op::Transpose{{0, 2, 1}}, {x});
  draft.output(turned);
  draft.output(draft.add(op::Transpose{{0, 2, 1}}, {draft.input(draft.shape(turned))}));
}

void long_order(Draft& draft) {
  const Shape shape{draft.between(1, 4), draft.between(40, 600), draft.pick({1, 1, 3, 5, 9, 33})};
  const ValueId x = draft.input(shape, draft.pick({Values::ordinary, Values::coarse, Values::special}));
  for (const ValueId result : draft.add_many(op::TopK{draft.between(1, 40), 1, draft.one_in(2)}, {x}))
    draft.output(result);
  if (draft.flavor() != Flavor::float32) return;
  const op::CumulativeScan scan{op::CumulativeScan::Function::sum, 1, draft.one_in(2), draft.one_in(2)};
  draft.output(draft.add(scan, {draft.input(shape, Values::coarse)}));
}

}  // namespace

std::vector<Family> composite_families() {
  using enum Flavor;
  const std::vector<Flavor> real{float32, uint8, int8};
  constexpr Tolerance one_operation{4e-6, 1e-6};
  constexpr Tolerance long_sum{1e-5, 2e-5};
  return {
      {"batched_matmul", batched_matmul, real, 20, long_sum, false},
      {"direct_conv", direct_conv, {float32}, 4, {}, false},
      {"attention", attention, {float32}, 50, long_sum, false},
      {"norm", norm, {float32}, 60, long_sum, false},
      {"recurrent", recurrent, {float32}, 60, long_sum, false},
      {"fixed_point_lstm", fixed_point_lstm, {int8}, 80, {}, false},
      {"gather_windows", gather_windows, {float32, int8}, 20, {}, false},
      {"scatter", scatter, {float32, integer}, 30, {}, false},
      {"function_range", function_range, {float32}, 10, {1e-6, 2e-36}, false},
      {"lines", lines, real, 30, {2e-5, 2e-6}, false},
      {"short_rows", short_rows, real, 15, one_operation, false},
      {"byte_chain", byte_chain, {uint8, int8}, 40, {}, false},
      {"wide_pool", wide_pool, real, 20, one_operation, false},
      {"many_groups", many_groups, {float32, int8}, 30, {2e-5, 5e-5}, false},
      {"narrow_conv", narrow_conv, real, 60, long_sum, false},
      {"narrow_transpose", narrow_transpose, {float32, int8}, 40, {}, false},
      {"long_order", long_order, {float32, integer}, 20, {}, false},
      {"wide_resize", wide_resize, real, 10, one_operation, false},
  };
}

}  // namespace tenon::conformance
