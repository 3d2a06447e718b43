// Graphs of one operator.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "conformance/layers.hpp"

namespace tenon::conformance {
namespace {

ValueId any_picture(Draft& draft, int64_t channels) {
  return draft.input(draft.picture(draft.one_in(25) ? 3 : draft.pick({1, 2, 2, 2}), channels));
}

/// For operators that have no result on an empty axis.
Shape filled_shape(Draft& draft) {
  Shape shape = draft.any_shape(1);
  std::ranges::replace(shape, 0, 1);
  return shape;
}

void conv(Draft& draft) {
  const ValueId x = any_picture(draft, draft.channels());
  const Sliding sliding = any_sliding(draft, draft.shape(x));
  draft.output(add_conv(draft, x, sliding, draft.channels()));
}

void pointwise_conv(Draft& draft) {
  const ValueId x = any_picture(draft, draft.one_in(10) ? draft.between(100, 600) : draft.channels());
  draft.output(add_pointwise(draft, x, draft.channels()));
}

void grouped_conv(Draft& draft) {
  const int64_t groups = draft.between(2, 4);
  const ValueId x = any_picture(draft, groups * draft.pick({2, 3, 4, 5, 8, 9, 16}));
  const Sliding sliding = any_sliding(draft, draft.shape(x));
  draft.output(add_conv(draft, x, sliding, groups * draft.pick({1, 2, 3, 4, 7, 8, 17}), groups));
}

void depthwise_conv(Draft& draft) {
  const ValueId x = any_picture(draft, draft.channels());
  const Sliding sliding = any_sliding(draft, draft.shape(x));
  draft.output(add_depthwise(draft, x, sliding, draft.one_in(4) ? draft.pick({2, 3, 8}) : 1));
}

void transposed_conv(Draft& draft) {
  const int64_t groups = draft.pick({1, 1, 1, 2, 5});
  const int64_t group_inputs = groups == 1 ? draft.channels() : draft.pick({1, 3, 4});
  const ValueId x = draft.input(draft.picture(draft.pick({1, 2, 2}), groups * group_inputs));
  const Shape picture = draft.shape(x);
  auto [weights, window] = any_sliding(draft, picture);
  for (size_t axis = 0; axis < window.pads_before.size(); ++axis) {
    const int64_t full = (picture[axis + 1] - 1) * window.strides[axis] + (weights[axis] - 1) * window.dilations[axis];
    window.pads_before[axis] = draft.between(-1, std::min<int64_t>(full / 2, 3));
    window.pads_after[axis] = draft.between(-2, std::min<int64_t>(full / 2, 3));
  }
  weights.push_back(group_inputs);
  const int64_t depth = element_count(weights) / element_count(window.strides);
  weights.insert(weights.begin(), groups * draft.pick({1, 2, 3, 8, 17}));
  draft.output(add_product(draft, op::ConvTranspose{window, groups}, x, weights, 0, std::max(depth, group_inputs)));
}

/// Strides larger than the kernel leave outputs that hold the bias alone, whatever the weights are.
void sparse_transposed_conv(Draft& draft) {
  const ValueId x = draft.input({1, draft.between(1, 2), draft.between(1, 3), draft.between(1, 9)});
  const int64_t crop = draft.between(0, 1);
  const Window window{.strides = {draft.between(2, 3), draft.between(1, 3)},
                      .pads_before = {crop, 0},
                      .pads_after = {-crop - draft.between(0, 1), -draft.between(0, 2)}};
  const Shape weights{draft.channels(), 1, 1, draft.shape(x).back()};
  draft.output(add_product(draft, op::ConvTranspose{window}, x, weights, 0, weights.back()));
  if (draft.quantized()) return;
  const ValueId infinite = draft.constant(tabulate({DataType::float32, weights}, [](int64_t) { return INFINITY; }));
  draft.output(draft.add(op::ConvTranspose{{.strides = window.strides}}, {x, infinite}));
}

void matmul(Draft& draft) {
  Shape batch(draft.pick({0, 0, 0, 1, 2}));
  for (int64_t& size : batch) size = draft.between(1, 3);
  Shape rows = draft.one_in(3) ? draft.broadcast_source(batch) : batch;
  rows.push_back(draft.one_in(30) ? 0 : draft.pick({1, 1, 2, 3, 4, 5, 6, 7, 13, 37}));
  if (draft.one_in(10)) rows.clear();
  rows.push_back(draft.one_in(30) ? 0 : draft.one_in(6) ? draft.between(100, 1100) : draft.channels());
  const ValueId x = draft.input(rows);
  const int64_t columns = draft.one_in(10) ? draft.between(100, 200) : draft.channels();
  draft.output(add_matmul(draft, x, columns, draft.one_in(2) ? Shape{} : draft.broadcast_source(batch)));
}

void pool(Draft& draft) {
  const ValueId x = any_picture(draft, draft.channels());
  const Shape picture = draft.shape(x);
  const Sliding global{Shape(picture.begin() + 1, picture.end() - 1), {}};
  draft.output(add_pool(draft, x, draft.one_in(6) ? global : any_sliding(draft, picture)));
}

void reduce(Draft& draft) {
  using enum op::Reduce::Function;
  op::Reduce reduce{draft.pick({sum, sum, mean, mean, mean, max, min, arg_max, arg_min}), {}, draft.one_in(2)};
  const bool adds = reduce.function == sum || reduce.function == mean;
  const bool gives_index = reduce.function == arg_max || reduce.function == arg_min;
  Shape shape = reduce.function == sum ? draft.any_shape(1) : filled_shape(draft);
  if (!gives_index && draft.one_in(3)) {
    shape = draft.picture(2, draft.channels());
    reduce.axes = {1, 2};
  } else {
    const int surely = draft.any_axis(shape);
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (axis == surely || (!gives_index && draft.one_in(3))) reduce.axes.push_back(axis);
    }
  }
  if (draft.one_in(3)) shape.push_back(draft.channels());
  float count = 1;
  for (const int axis : reduce.axes) count *= static_cast<float>(std::max<int64_t>(shape[axis], 1));
  if (!draft.quantized() && count < 20 && !gives_index && draft.one_in(5)) reduce.function = product;
  const ValueId x = draft.input(shape, gives_index ? Values::coarse : Values::ordinary);
  draft.output(adds ? draft.compute(reduce, {x}, reduce.function == sum ? 7 * count : 7) : draft.add(reduce, {x}));
}

void softmax(Draft& draft) {
  Shape shape = draft.any_shape(1);
  if (draft.one_in(8)) shape = {draft.between(1, 3), draft.between(990, 1010)};
  const op::Softmax softmax{draft.one_in(4) ? draft.any_axis(shape) : -1, draft.pick({1.0F, 1.0F, 0.5F, 2.0F}),
                            !draft.quantized() && draft.one_in(4)};
  const ValueId x = draft.input(shape, Values::wide);
  ElementType result = draft.info(x).element();
  if (draft.quantized()) result.quantization = {1.0F / 256, result.type == DataType::int8 ? -128 : 0};
  draft.output(draft.add(softmax, {x}, result));
}

void resize(Draft& draft) {
  using enum op::Resize::Mapping;
  using enum op::Resize::Rounding;
  const ValueId x = any_picture(draft, draft.channels());
  op::Resize resize{draft.pick({op::Resize::Method::nearest, op::Resize::Method::linear}), draft.shape(x),
                    draft.pick({half_pixel, half_pixel_or_zero, align_corners, asymmetric}),
                    draft.pick({floor, ceil, half_down, half_up})};
  const bool doubles = draft.one_in(3);
  for (size_t axis = 1; axis + 1 < resize.shape.size(); ++axis) {
    resize.shape[axis] = doubles ? 2 * resize.shape[axis] : draft.between(1, 2 * resize.shape[axis] + 3);
  }
  if (draft.one_in(10)) resize.shape.back() = draft.channels();
  draft.output(draft.add(resize, {x}));
}

UnaryFunction any_unary_function(Draft& draft) {
  using enum UnaryFunction;
  if (draft.flavor() == Flavor::integer) return draft.pick({abs, neg, sign, clamp});
  if (draft.one_in(3)) return draft.pick({clamp, sigmoid, tanh, hard_swish, leaky_relu});
  return static_cast<UnaryFunction>(draft.between(0, static_cast<int>(clamp)));
}

void unary(Draft& draft) {
  using enum UnaryFunction;
  op::Unary unary{any_unary_function(draft), draft.pick({0.1, 0.2, 1.5}), 0.5};
  Values values = Values::wide;
  switch (unary.function) {
    case clamp:
      unary = any_clamp(draft);
      values = Values::special;
      break;
    case sqrt:
    case rsqrt:
    case reciprocal:
    case log: values = Values::positive; break;
    case round: values = Values::coarse; break;
    default: break;
  }
  const ValueId x = draft.input(draft.any_shape(), values);
  draft.output(draft.one_in(4) ? draft.add(unary, {x}) : draft.compute(unary, {x}));
}

/// Two operands of which either, or both, may be broadcast, and either may be constant.
std::vector<ValueId> operand_pair(Draft& draft, const ElementType& a_type, Values a_values, const ElementType& b_type,
                                  Values b_values) {
  const Shape shape = draft.any_shape();
  Tensor a = draft.tensor(draft.one_in(3) ? draft.broadcast_source(shape) : shape, a_type, a_values);
  Tensor b = draft.tensor(draft.one_in(2) ? draft.broadcast_source(shape) : shape, b_type, b_values);
  if (draft.one_in(5)) return {draft.constant(std::move(a)), draft.input(std::move(b))};
  return {draft.input(std::move(a)), draft.operand(std::move(b))};
}

void binary(Draft& draft) {
  using enum BinaryFunction;
  BinaryFunction function = draft.pick({add, add, sub, sub, mul, mul, min, max});
  if (!draft.quantized() && draft.one_in(2)) function = static_cast<BinaryFunction>(draft.between(0, int(prelu)));
  const bool picks = function == min || function == max;
  const bool divides = function >= div && function <= trunc_mod;
  Values a_values = picks ? Values::special : Values::ordinary;
  Values b_values = a_values;
  if (divides) b_values = Values::coarse;
  if (divides && function != div && draft.flavor() == Flavor::float32) a_values = Values::coarse;
  if (function == pow) a_values = Values::positive;
  const ElementType a_type = draft.activation();
  const auto operands = operand_pair(draft, a_type, a_values, picks ? a_type : draft.activation(), b_values);
  draft.output(picks ? draft.add(op::Binary{function}, operands) : draft.compute(op::Binary{function}, operands, 14));
}

void logic(Draft& draft) {
  using enum BinaryFunction;
  const ElementType type = draft.activation();
  const op::Binary comparison{draft.pick({equal, not_equal, less, less_equal, greater, greater_equal})};
  ValueId condition = draft.add(comparison, operand_pair(draft, type, Values::coarse, type, Values::coarse));
  const Shape shape = draft.shape(condition);
  const auto operand = [&](const ElementType& of) {
    return draft.operand(draft.tensor(draft.one_in(2) ? shape : draft.broadcast_source(shape), of));
  };
  if (draft.one_in(3)) condition = draft.add(op::Unary{UnaryFunction::logical_not}, {condition});
  if (draft.one_in(2)) {
    const op::Binary connective{draft.pick({logical_and, logical_or})};
    condition = draft.add(connective, {condition, operand({DataType::boolean})});
  }
  draft.output(draft.one_in(3) ? condition : draft.add(op::Select{}, {condition, operand(type), operand(type)}));
}

void cast(Draft& draft) {
  const auto any_type = [&] { return static_cast<DataType>(draft.between(0, static_cast<int>(DataType::boolean))); };
  const ElementType from = draft.one_in(2) ? draft.activation() : ElementType{any_type()};
  DataType to = any_type();
  while (to == from.type) to = any_type();
  draft.output(draft.add(op::Cast{to}, {draft.input(draft.tensor(draft.any_shape(), from, Values::special))}));
}

void quantize(Draft& draft) {
  const Shape shape = draft.any_shape();
  ElementType type = draft.activation();
  const int form = draft.pick({0, 1, 2});
  if (form != 2 && !shape.empty() && element_count(shape) > 0 && draft.one_in(5)) {
    const int axis = draft.any_axis(shape);
    std::vector<float> scales;
    std::vector<int32_t> zero_points;
    while (std::ssize(scales) < shape[axis]) {
      const Quantization channel = draft.activation().quantization;
      scales.push_back(channel.scale());
      zero_points.push_back(channel.zero_point());
    }
    type.quantization = {scales, zero_points, axis};
  }
  if (form == 0) {
    const Values values = draft.one_in(4) ? Values::coarse : Values::special;
    draft.output(draft.add(op::Quantize{type}, {draft.input(draft.tensor(shape, {DataType::float32}, values))}));
    return;
  }
  const ValueId x = draft.input(draft.tensor(shape, type));
  const ElementType other_sign =
      draft.pick<ElementType>({{DataType::int8, {type.quantization.scale(), -3}}, {DataType::uint8, {0.03F, 131}}});
  const op::Quantize requantize{draft.one_in(2) ? other_sign : draft.activation()};
  draft.output(form == 1 ? draft.add(op::Dequantize{}, {x}) : draft.add(requantize, {x}));
}

void transpose(Draft& draft) {
  const Shape shape = draft.one_in(3) ? draft.picture(2, draft.channels()) : draft.any_shape();
  std::vector<int> permutation(shape.size());
  std::iota(permutation.begin(), permutation.end(), 0);
  for (int axis = 1; axis < std::ssize(shape); ++axis)
    std::swap(permutation[axis], permutation[draft.between(0, axis)]);
  draft.output(draft.add(op::Transpose{permutation}, {draft.input(shape)}));
}

void slice(Draft& draft) {
  const Shape shape = filled_shape(draft);
  op::Slice slice;
  for (const int64_t size : shape) {
    const bool whole = draft.one_in(2);
    const int64_t start = whole ? 0 : draft.between(0, size - 1);
    const int64_t step = whole ? 1 : draft.pick({1, 1, 1, 2, 3, -1, -2});
    const int64_t most = (step > 0 ? size - 1 - start : start) / std::abs(step) + 1;
    slice.starts.push_back(start);
    slice.steps.push_back(step);
    slice.shape.push_back(whole || draft.one_in(2) ? most : draft.one_in(20) ? 0 : draft.between(1, most));
  }
  draft.output(draft.add(slice, {draft.input(shape)}));
}

void broadcast(Draft& draft) {
  const Shape shape = draft.any_shape();
  draft.output(draft.add(op::Broadcast{shape}, {draft.input(draft.broadcast_source(shape))}));
}

void concat(Draft& draft) {
  Shape shape = draft.any_shape(1);
  const int axis = draft.one_in(2) ? draft.any_axis(shape) : static_cast<int>(shape.size()) - 1;
  const ElementType type = draft.activation();
  std::vector<ValueId> parts{draft.input(draft.tensor(shape, type))};
  for (int64_t more = draft.between(0, 4); more > 0; --more) {
    shape[axis] = draft.one_in(10) ? 0 : draft.channels();
    parts.push_back(draft.one_in(8) ? parts.front() : draft.operand(draft.tensor(shape, type)));
  }
  draft.output(draft.add(op::Concat{axis}, parts));
}

void pad(Draft& draft) {
  using enum op::Pad::Mode;
  op::Pad pad{{}, {}, draft.pick({constant, constant, constant, reflect, symmetric, edge, wrap}), draft.pick({0., 2.})};
  const Shape shape = pad.mode == constant ? draft.any_shape(1) : filled_shape(draft);
  for (const int64_t size : shape) {
    const int64_t widest = draft.one_in(3) ? 0 : pad.mode == constant ? 3 : std::min<int64_t>(size - 1, 3);
    pad.before.push_back(draft.between(0, widest));
    pad.after.push_back(draft.between(0, widest));
  }
  draft.output(draft.add(pad, {draft.input(shape)}));
}

void gather(Draft& draft) {
  const Shape shape = filled_shape(draft);
  const int axis = draft.any_axis(shape);
  Shape index_shape(draft.between(0, 2));
  for (int64_t& size : index_shape) size = draft.one_in(20) ? 0 : draft.between(1, 6);
  Tensor indices = tabulate({draft.pick({DataType::int32, DataType::int64}), index_shape},
                            [&](int64_t) { return draft.between(-shape[axis], shape[axis] - 1); });
  Tensor x = draft.tensor(shape, draft.activation());
  const std::vector<ValueId> inputs = draft.one_in(4)
                                          ? std::vector{draft.constant(std::move(x)), draft.input(std::move(indices))}
                                          : std::vector{draft.input(std::move(x)), draft.operand(std::move(indices))};
  draft.output(draft.add(op::Gather{axis}, inputs));
}

/// Views of an input, and several of one value, are outputs that cannot share their source's bytes.
void view(Draft& draft) {
  ValueId x = draft.input(draft.any_shape());
  if (draft.one_in(2)) x = draft.add(op::Unary{UnaryFunction::abs}, {x});
  const int64_t count = element_count(draft.shape(x));
  const ValueId flat = draft.add(op::Reshape{{count}}, {x});
  const bool flat_is_output = draft.one_in(2);
  if (flat_is_output) draft.output(flat);
  if (draft.one_in(2)) draft.output(draft.add(op::Reshape{{1, count}}, {x}));
  draft.output(draft.quantized() ? draft.add(op::Retype{}, {flat}) : draft.add(op::Reshape{{count, 1}}, {flat}));
}

}  // namespace

std::vector<Family> operator_families() {
  using enum Flavor;
  const std::vector<Flavor> all{float32, uint8, int8, int16, integer};
  const std::vector<Flavor> real{float32, uint8, int8, int16};
  const std::vector<Flavor> by_size{float32, int8, integer};
  constexpr Tolerance exact;
  constexpr Tolerance one_operation{4e-6, 1e-6};
  constexpr Tolerance long_sum{1e-5, 2e-5};
  return {
      {"conv", conv, real, 120, long_sum},
      {"pointwise_conv", pointwise_conv, all, 60, long_sum},
      {"grouped_conv", grouped_conv, real, 40, long_sum},
      {"depthwise_conv", depthwise_conv, real, 120, long_sum},
      {"transposed_conv", transposed_conv, real, 30, long_sum, false},
      {"sparse_transposed_conv", sparse_transposed_conv, real, 30, long_sum, false},
      {"matmul", matmul, all, 100, long_sum},
      {"pool", pool, real, 100, one_operation},
      {"reduce", reduce, all, 80, {1e-5, 2e-4}},
      {"softmax", softmax, {float32, uint8, int8}, 50, {2e-5, 3e-7}},
      {"resize", resize, real, 40, one_operation, false},
      {"unary", unary, all, 100, one_operation},
      {"binary", binary, all, 120, one_operation},
      {"logic", logic, {float32, integer}, 40, exact, false},
      {"cast", cast, {float32, integer}, 60, exact, false},
      {"quantize", quantize, {uint8, int8, int16}, 80, exact},
      {"transpose", transpose, by_size, 50, exact},
      {"slice", slice, by_size, 40, exact, false},
      {"broadcast", broadcast, by_size, 20, exact, false},
      {"concat", concat, by_size, 40, exact},
      {"pad", pad, by_size, 40, exact},
      {"gather", gather, by_size, 30, exact, false},
      {"view", view, by_size, 20, exact},
  };
}

}  // namespace tenon::conformance
