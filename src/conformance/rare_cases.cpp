// Graphs of one operator that few backends claim.
#include <algorithm>

#include "conformance/draft.hpp"

namespace tenon::conformance {
namespace {

Shape small_shape(Draft& draft) {
  Shape shape(draft.between(1, 3));
  for (int64_t& size : shape) size = draft.between(1, 9);
  return shape;
}

ValueId indices(Draft& draft, Shape shape, int64_t size) {
  return draft.operand(tabulate({draft.pick({DataType::int32, DataType::int64}), std::move(shape)},
                                [&](int64_t) { return draft.between(-size, size - 1); }));
}

/// Sums and halves of these are exact, so that no result hangs on a rounding.
ValueId quarters(Draft& draft, Shape shape, int64_t low, int64_t high) {
  return draft.input(tabulate({DataType::float32, std::move(shape)},
                              [&](int64_t) { return static_cast<float>(draft.between(4 * low, 4 * high)) / 4; }));
}

void finish_with(Draft& draft, Operator op, std::vector<ValueId> inputs) {
  for (const ValueId output : draft.add_many(std::move(op), std::move(inputs))) draft.output(output);
}

void elements(Draft& draft) {
  const Shape shape = small_shape(draft);
  const int axis = draft.any_axis(shape);
  Shape places = shape;
  for (int64_t& size : places) size = draft.between(1, size);
  const ValueId x = draft.input(shape, Values::coarse);
  const ValueId at = indices(draft, places, shape[axis]);
  if (draft.one_in(2)) return finish_with(draft, op::GatherElements{axis}, {x, at});
  using enum ScatterReduction;
  const op::ScatterElements scatter{axis, draft.pick({replace, add, mul, min, max})};
  finish_with(draft, scatter, {x, at, draft.input(places, Values::coarse)});
}

void gather_nd(Draft& draft) {
  const Shape shape = small_shape(draft);
  const int batch_dims = draft.any_axis(shape);
  Shape points(shape.begin(), shape.begin() + batch_dims);
  points.push_back(draft.between(1, 5));
  points.push_back(draft.between(1, std::ssize(shape) - batch_dims));
  finish_with(draft, op::GatherNd{batch_dims}, {draft.input(shape), indices(draft, points, std::ranges::min(shape))});
}

void cumulative_scan(Draft& draft) {
  using enum op::CumulativeScan::Function;
  const Shape shape = small_shape(draft);
  const op::CumulativeScan scan{draft.pick({sum, product}), draft.any_axis(shape), draft.one_in(2), draft.one_in(2)};
  finish_with(draft, scan, {draft.input(shape)});
}

void top_k(Draft& draft) {
  const Shape shape = small_shape(draft);
  const int axis = draft.any_axis(shape);
  const op::TopK top{draft.between(0, shape[axis]), axis, draft.one_in(2)};
  finish_with(draft, top, {draft.input(shape, draft.pick({Values::coarse, Values::special}))});
}

void true_positions(Draft& draft) {
  const Tensor mask = tabulate({DataType::boolean, small_shape(draft)}, [&](int64_t) { return draft.one_in(3); });
  finish_with(draft, op::TruePositions{}, {draft.input(mask)});
}

void unique(Draft& draft) {
  const Shape shape{draft.between(1, 30), draft.between(1, 2)};
  finish_with(draft, op::Unique{draft.one_in(2)}, {draft.input(shape, Values::coarse)});
}

void suppression(Draft& draft) {
  const int64_t batch = draft.between(1, 2);
  const int64_t count = draft.between(1, 20);
  const op::NonMaxSuppression choice{draft.between(1, 8), draft.pick({0.21F, 0.53F}), draft.pick({-9.0F, 0.1F})};
  finish_with(draft, choice,
              {quarters(draft, {batch, count, 4}, 0, 2), quarters(draft, {batch, draft.between(1, 3), count}, -2, 2)});
}

void fourier(Draft& draft) {
  Shape shape = small_shape(draft);
  const bool inverse = draft.one_in(2);
  const op::Fourier transform{draft.any_axis(shape), inverse, !inverse && draft.one_in(2)};
  shape.push_back(draft.between(1, 2));
  finish_with(draft, transform, {draft.input(shape)});
}

Interpolation any_interpolation(Draft& draft) {
  return draft.pick({Interpolation::nearest, Interpolation::linear, Interpolation::cubic});
}

void resample(Draft& draft) {
  const Shape shape = small_shape(draft);
  const op::Resample filter{.axis = draft.any_axis(shape),
                            .size = draft.between(1, 12),
                            .start = draft.pick({-0.25, 0.0, 0.5}),
                            .step = draft.pick({0.25, 0.75, 2.0}),
                            .interpolation = any_interpolation(draft),
                            .stretch = draft.pick({1.0, 2.0}),
                            .extrapolate = draft.one_in(2),
                            .fill = 3};
  finish_with(draft, filter, {draft.input(shape)});
}

void sample(Draft& draft) {
  using enum op::Pad::Mode;
  const Shape picture{draft.between(1, 2), draft.between(2, 6), draft.between(2, 6), draft.channels()};
  const op::Sample sampler{any_interpolation(draft), draft.pick({constant, reflect, symmetric, edge})};
  finish_with(draft, sampler, {draft.input(picture), quarters(draft, {picture[0], draft.between(1, 9), 2}, -2, 7)});
}

}  // namespace

std::vector<Family> rare_families() {
  using enum Flavor;
  constexpr Tolerance exact;
  constexpr Tolerance short_sum{1e-5, 1e-5};
  return {
      {"elements", elements, {float32, integer}, 30, exact, false},
      {"gather_nd", gather_nd, {float32, integer}, 20, exact, false},
      {"cumulative_scan", cumulative_scan, {float32, integer}, 20, short_sum, false},
      {"top_k", top_k, {float32, integer}, 20, exact, false},
      {"true_positions", true_positions, {integer}, 10, exact, false},
      {"unique", unique, {float32, integer}, 10, exact, false},
      {"suppression", suppression, {float32}, 20, exact, false},
      {"fourier", fourier, {float32}, 20, short_sum, false},
      {"resample", resample, {float32}, 30, short_sum, false},
      {"sample", sample, {float32}, 30, short_sum, false},
  };
}

}  // namespace tenon::conformance
