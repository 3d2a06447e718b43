#include "conformance/layers.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tenon/graph/integer_rules.hpp"

namespace tenon::conformance {
namespace {

/// Weights of up to about `reach` either way.
Tensor make_weights(Draft& draft, Shape shape, int channel_axis, float reach) {
  if (draft.flavor() == Flavor::integer) return draft.tensor(std::move(shape), draft.activation());
  if (draft.flavor() == Flavor::float32) {
    return tabulate({DataType::float32, std::move(shape)}, [&](int64_t) { return draft.real(-reach, reach); });
  }
  // One time in eight, weights have the other signedness than the activations, as ONNX allows.
  const bool other_sign = draft.flavor() != Flavor::int16 && draft.one_in(8);
  const DataType type = (draft.flavor() == Flavor::uint8) != other_sign ? DataType::uint8 : DataType::int8;
  const IntegerRange range = range_of(type);
  const bool per_channel = draft.one_in(6) == (type == DataType::uint8);
  const bool symmetric = type == DataType::int8 && !draft.one_in(8);

  std::vector<float> scales(per_channel ? std::max<int64_t>(shape[channel_axis], 1) : 1);
  std::vector<int32_t> zero_points(scales.size());
  for (float& scale : scales) scale = draft.scale(reach / 128);
  for (int32_t& zero_point : zero_points) {
    if (symmetric) break;
    zero_point = draft.extreme() ? draft.pick({range.low, range.high}) : range.low + draft.between(98, 158);
  }
  const Quantization quantization(scales, zero_points, channel_axis);
  if (draft.extreme()) return draft.tensor(std::move(shape), {type, quantization});
  // Centred on the zero point, or else long sums would all saturate.
  const int64_t stride = dense_strides(shape)[channel_axis];
  return tabulate({type, shape, quantization}, [&](int64_t index) {
    const int64_t stored = quantization.zero_point(index / stride % shape[channel_axis]) + draft.between(-128, 127);
    return std::clamp<int64_t>(stored, range.low, range.high);
  });
}

Tensor make_bias(Draft& draft, float input_scale, const Quantization& weights, int64_t channels) {
  if (!draft.quantized()) return draft.tensor({channels}, draft.activation());
  std::vector<float> scales(weights.scales().begin(), weights.scales().end());
  for (float& scale : scales) scale *= input_scale;
  const Quantization quantization(scales, std::vector<int32_t>(scales.size()), 0);
  const bool wide = draft.flavor() == Flavor::int16;
  const int64_t largest = wide ? int64_t{1} << 45 : std::numeric_limits<int32_t>::max();
  const bool huge = draft.extreme() && draft.one_in(2);
  return tabulate({wide ? DataType::int64 : DataType::int32, {channels}, quantization}, [&](int64_t channel) {
    if (huge && draft.one_in(2)) return draft.pick({largest, -largest - 1, draft.between(-largest, largest)});
    return static_cast<int64_t>(draft.real(-1, 1) / quantization.scale(channel));
  });
}

}  // namespace

Sliding regular_sliding(Draft& draft, const Shape& picture, int64_t size, int64_t stride) {
  const size_t rank = picture.size() - 2;
  const PaddingRule padding = draft.pick({PaddingRule::same_upper, PaddingRule::same_lower});
  return {Shape(rank, size), {.strides = Shape(rank, stride), .padding = padding}};
}

Sliding any_sliding(Draft& draft, const Shape& picture) {
  if (draft.one_in(2)) {
    const int64_t size = draft.pick({1, 2, 3, 3, 3, 5});
    return regular_sliding(draft, picture, size, draft.pick({1, 1, 2}));
  }
  Sliding sliding;
  const bool dilated = draft.one_in(3);
  const bool padded = !draft.one_in(4);
  const int64_t common_size = draft.pick({0, 0, 0, 1, 3, 3});
  const int64_t common_stride = draft.pick({0, 1, 1, 2});
  for (size_t axis = 1; axis + 1 < picture.size(); ++axis) {
    const int64_t size = common_size ? common_size : draft.between(1, picture.size() == 3 ? 11 : draft.pick({4, 7}));
    const int64_t dilation = dilated ? draft.between(1, 3) : 1;
    const int64_t extent = (size - 1) * dilation + 1;
    const int64_t widest_pad = !padded ? 0 : draft.one_in(5) ? extent + 2 : extent - 1;
    const int64_t before = draft.between(0, widest_pad);
    sliding.kernel.push_back(size);
    sliding.window.strides.push_back(common_stride ? common_stride : draft.between(1, 4));
    sliding.window.dilations.push_back(dilation);
    sliding.window.pads_before.push_back(before);
    sliding.window.pads_after.push_back(std::max(draft.between(0, widest_pad), extent - before - picture[axis]));
  }
  return sliding;
}

ValueId add_product(Draft& draft, Operator op, ValueId x, Shape weights, int channel_axis, int64_t depth) {
  const int64_t channels = weights[channel_axis];
  const float root_depth = std::sqrt(static_cast<float>(std::max<int64_t>(depth, 1)));
  Tensor tensor = make_weights(draft, std::move(weights), channel_axis, 1.4F / root_depth);
  const Quantization quantization = tensor.info().quantization;
  const bool batched = std::holds_alternative<op::MatMul>(op) && tensor.info().rank() > 2;
  std::vector<ValueId> inputs{x, draft.operand(std::move(tensor), batched ? 2 : 12)};
  if (!draft.one_in(4)) {
    inputs.push_back(draft.operand(make_bias(draft, draft.info(x).quantization.scale(), quantization, channels), 20));
  }
  if (!draft.extreme()) return draft.compute(std::move(op), std::move(inputs));
  // Wide enough for the largest sum, or for the largest bias.
  const float largest_bias = 0x1p32F * draft.info(x).quantization.scale() * quantization.scale();
  return draft.compute(std::move(op), std::move(inputs), draft.one_in(5) ? largest_bias : 20 * root_depth);
}

ValueId add_dynamic_range(Draft& draft, Operator op, ValueId x, const Shape& weights, int channel_axis) {
  const int64_t channels = weights[channel_axis];
  const int64_t depth = element_count(weights) / channels;
  std::vector<float> scales(draft.one_in(3) ? 1 : channels);
  for (float& scale : scales) scale = draft.scale(0.01F / std::sqrt(static_cast<float>(depth)));
  const Quantization quantization(scales, std::vector<int32_t>(scales.size()), channel_axis);
  std::vector<ValueId> inputs{x, draft.constant(tabulate({DataType::int8, weights, quantization},
                                                         [&](int64_t) { return draft.between(-128, 127); }))};
  if (!draft.one_in(4)) inputs.push_back(draft.constant(draft.tensor({channels}, draft.activation())));
  return draft.add(std::move(op), std::move(inputs));
}

ValueId add_conv(Draft& draft, ValueId x, const Sliding& sliding, int64_t channels, int64_t groups) {
  Shape weights = sliding.kernel;
  weights.push_back(draft.shape(x).back() / groups);
  const int64_t depth = element_count(weights);
  weights.insert(weights.begin(), channels);
  return add_product(draft, op::Conv{sliding.window, groups}, x, std::move(weights), 0, depth);
}

ValueId add_depthwise(Draft& draft, ValueId x, const Sliding& sliding, int64_t multiplier) {
  const int64_t channels = draft.shape(x).back();
  return add_conv(draft, x, sliding, channels * multiplier, channels);
}

ValueId add_pointwise(Draft& draft, ValueId x, int64_t channels) {
  return add_conv(draft, x, regular_sliding(draft, draft.shape(x), 1, 1), channels);
}

ValueId add_matmul(Draft& draft, ValueId x, int64_t columns, Shape batch) {
  const int64_t depth = draft.shape(x).back();
  const bool transposed = draft.one_in(2);
  const int channel_axis = static_cast<int>(batch.size()) + (transposed ? 0 : 1);
  batch.push_back(transposed ? columns : depth);
  batch.push_back(transposed ? depth : columns);
  return add_product(draft, op::MatMul{transposed}, x, std::move(batch), channel_axis, depth);
}

ValueId add_pool(Draft& draft, ValueId x, const Sliding& sliding) {
  const bool average = draft.flavor() != Flavor::integer && draft.one_in(2);
  const op::Pool pool{average ? op::Pool::Function::average : op::Pool::Function::max, sliding.kernel, sliding.window,
                      sliding.window.padding == PaddingRule::given && draft.one_in(3), average && draft.one_in(2)};
  return average && draft.one_in(2) ? draft.compute(pool, {x}) : draft.add(pool, {x});
}

op::Unary any_clamp(Draft& draft) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr UnaryFunction clamp = UnaryFunction::clamp;
  return draft.pick<op::Unary>(
      {{clamp, 0, infinity}, {clamp, 0, 6}, {clamp, 0, 6}, {clamp, -1, 1}, {clamp, -infinity, 2}});
}

ValueId add_clamp(Draft& draft, ValueId x) {
  const op::Unary clamp = any_clamp(draft);
  return draft.one_in(4) ? draft.compute(clamp, {x}) : draft.add(clamp, {x});
}

ValueId add_activation(Draft& draft, ValueId x) {
  using enum UnaryFunction;
  switch (draft.between(0, 9)) {
    case 0: return x;
    case 1: return draft.compute(op::Unary{hard_swish}, {x});
    case 2: return draft.compute(op::Unary{leaky_relu, draft.pick({0.1, 0.2, 1.5})}, {x});
    case 3: {
      const Shape slopes{draft.one_in(4) ? 1 : draft.shape(x).back()};
      return draft.compute(op::Binary{BinaryFunction::prelu},
                           {x, draft.constant(draft.tensor(slopes, draft.activation(2)))});
    }
    case 4: return draft.compute(op::Binary{BinaryFunction::mul}, {x, draft.compute(op::Unary{sigmoid}, {x}, 2)});
    default: return add_clamp(draft, x);
  }
}

}  // namespace tenon::conformance
