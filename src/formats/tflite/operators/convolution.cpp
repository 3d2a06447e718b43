// Sums of products with weights: convolutions and matrix products. Weights are put in order before anything is
// deferred, so that it happens once for each model and not for each shape.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "formats/common/error_codes.hpp"
#include "formats/tflite/translation.hpp"

namespace tenon::tflite {
namespace {

/// LiteRT adds the stored bias to the sum of products, so the two must have one scale. Like LiteRT, this lets them
/// differ by a fiftieth of the output's step.
void check_bias_scale(const Quantization& bias, const Quantization& x, const Quantization& weights, float step) {
  if (!bias) return;
  if (bias.per_axis() && weights.per_axis() && bias.scales().size() != weights.scales().size()) {
    fail(invalid, "the bias has {} scales, but the weights have {}", bias.scales().size(), weights.scales().size());
  }
  const auto channels = static_cast<int64_t>(std::max(bias.scales().size(), weights.scales().size()));
  for (int64_t channel = 0; channel < channels; ++channel) {
    const double product = double{x.scale()} * weights.scale(channel);
    if (std::abs(product - bias.scale(channel)) > 0.02 * step) {
      fail(invalid, "the bias has scale {}, but it must be the input's times the weights', {:g}", bias.scale(channel),
           product);
    }
  }
}

/// `call` with the inputs (x, weights, optional bias) in the types that the graph's operators take.
Call with_operands(const Call& call, Values operands) {
  Builder& builder = call.builder;
  const TensorInfo x = builder.info(operands[0]);
  const TensorInfo weights = builder.info(operands[1]);
  const ElementType result = call.result();
  if (x.type == DataType::float32 && result.type == DataType::float32) {
    operands[1] = (is_integer(weights.type) ? scaled_weights : real_weights)(builder, operands[1]);
    if (operands.size() > 2) operands[2] = builder.convert(operands[2], {DataType::float32});
  } else if (!x.quantization || !weights.quantization || !result.quantization || size_of(result.type) > 2) {
    fail(unsupported, "{} times {} to {} is not supported: activations must be all float32, or all quantized",
         to_string(x.type), to_string(weights.type), to_string(result.type));
  } else if (operands.size() > 2) {
    const TensorInfo bias = builder.info(operands[2]);
    if (bias.type != DataType::int32 && bias.type != DataType::int64) {
      fail(invalid, "the bias must be int32 or int64, but is {}", to_string(bias.type));
    }
    check_bias_scale(bias.quantization, x.quantization, weights.quantization, result.quantization.scale());
  }
  return {builder, call.node, std::move(operands)};
}

/// The file gives no number of groups: it follows from the channels of the input and the weights.
template <int Rank>
Values convolve_in_groups(const Call& call) {
  require_rank(call, 0, Rank);
  require_rank(call, 1, Rank);
  const int64_t channels = call.info(0).shape.back();
  const int64_t group_size = call.info(1).shape.back();
  if (group_size == 0 || channels % group_size != 0) {
    fail(invalid, "the input has {} channels, but the weights take {}", channels, group_size);
  }
  const op::Conv conv{read_window(call, Rank - 2), channels / group_size};
  return activated(call, call.builder.add(conv, call.inputs, call.result()));
}

/// `order` takes the file's weights to [out_channels, kernel..., in_channels / groups].
ValueId ordered_weights(const Call& call, const std::vector<int>& order) {
  if (is_ranked(call.info(1).shape)) require_rank(call, 1, static_cast<int>(order.size()));
  return std::ranges::is_sorted(order) ? call.inputs[1] : call.builder.add(op::Transpose{order}, {call.inputs[1]});
}

bool has_last_size(const Shape& shape) { return !shape.empty() && shape.back() >= 0; }

template <int... Order>
Values convolution(const Call& call) {
  Values operands = call.inputs;
  operands[1] = ordered_weights(call, {Order...});
  const Call ready = with_operands(call, std::move(operands));
  const bool groups_known = has_last_size(ready.info(0).shape) && has_last_size(ready.info(1).shape);
  if (groups_known) return convolve_in_groups<sizeof...(Order)>(ready);
  return when_known(ready, {Need::shape}, convolve_in_groups<sizeof...(Order)>);
}

Values depthwise(const Call& call) {
  const Shape weights = call.info(1).shape;
  if (!weights.empty() && weights.front() > 1) fail(invalid, "the weights' first size is {}, not 1", weights.front());
  return convolution<3, 1, 2, 0>(call);
}

/// Its output has the spatial sizes of `shape`, and is padded as the convolution that it reverses would be.
ValueId transposed_to(const Call& call, const Values& operands, Window window, const Shape& shape) {
  const Shape x = call.builder.info(operands[0]).shape;
  const Shape weights = call.builder.info(operands[1]).shape;
  const size_t rank = window.strides.size() + 2;
  if (x.size() != rank || weights.size() != rank || shape.size() != rank) {
    fail(invalid, "the input {}, weights {} and output {} must have {} dimensions", to_string(x), to_string(weights),
         to_string(shape), rank);
  }
  for (size_t axis = 0; axis < window.strides.size(); ++axis) {
    const int64_t size = shape[axis + 1];
    if (size < 1 || x[axis + 1] < 1 || weights[axis + 1] < 1) fail(invalid, "a spatial axis is empty");
    for (const int64_t value : {size, x[axis + 1], weights[axis + 1]}) {
      if (!std::in_range<int32_t>(value)) fail(invalid, "the size {} is too large", value);
    }
    const int64_t stride = window.strides[axis];
    const int64_t extent = (weights[axis + 1] - 1) * window.dilations[axis] + 1;
    const int64_t same_padding = std::max<int64_t>((size - 1) / stride * stride + extent - size, 0);
    const int64_t before = window.padding == PaddingRule::given ? 0 : same_padding / 2;
    window.pads_before.push_back(before);
    window.pads_after.push_back((x[axis + 1] - 1) * stride + extent - before - size);
  }
  window.padding = PaddingRule::given;
  return call.builder.add(op::ConvTranspose{std::move(window)}, operands, call.result());
}

/// (output's shape, x, weights, optional bias)
template <int SpatialRank>
Values transposed_to_input_shape(const Call& call) {
  const Values operands(call.inputs.begin() + 1, call.inputs.end());
  const Shape shape = call.integers(0);
  const ValueId y = transposed_to(call, operands, read_window(call, SpatialRank), shape);
  if (call.builder.info(y).shape != shape) {
    fail(invalid, "it gives {}, but is asked for {}", to_string(call.builder.info(y).shape), to_string(shape));
  }
  return activated(call, y);
}

/// (output's shape, weights, x, optional bias)
template <int... Order>
Values transposed_convolution(const Call& call) {
  Values operands(call.inputs.begin() + 2, call.inputs.end());
  operands.insert(operands.begin() + 1, ordered_weights(call, {Order...}));
  Call ready = with_operands(call, std::move(operands));
  ready.inputs.insert(ready.inputs.begin(), call.inputs[0]);
  return when_known(ready, {Need::value, Need::shape}, transposed_to_input_shape<sizeof...(Order) - 2>);
}

/// The options of MediaPipe's operator: three int32s, of which the first is 1 for SAME and 2 for VALID.
Window media_pipe_window(const Call& call) {
  std::array<int32_t, 3> options{};
  const std::vector<std::byte>& stored = call.node.options.custom;
  if (stored.size() != sizeof(options)) fail(unsupported, "options of {} bytes are not supported", stored.size());
  std::memcpy(options.data(), stored.data(), sizeof(options));
  const auto [padding, stride_w, stride_h] = options;
  if (padding != 1 && padding != 2) fail(unsupported, "padding {} is not supported", padding);
  if (stride_w < 1 || stride_h < 1) fail(invalid, "strides must be positive");
  return {.strides = {stride_h, stride_w},
          .dilations = {1, 1},
          .padding = padding == 1 ? PaddingRule::same_upper : PaddingRule::given};
}

Values media_pipe_transposed(const Call& call) {
  const Window window = media_pipe_window(call);
  const Call ready = with_operands(call, call.inputs);
  if (window.padding == PaddingRule::given)
    return {call.builder.add(op::ConvTranspose{window}, ready.inputs, call.result())};
  return when_known(ready, {Need::shape}, [](const Call& known) -> Values {
    require_rank(known, 0, 4);
    const Window same = media_pipe_window(known);
    Shape shape = known.info(0).shape;
    for (const int axis : {0, 1}) shape[axis + 1] = element_count(std::array{shape[axis + 1], same.strides[axis]});
    return {transposed_to(known, known.inputs, same, shape)};
  });
}

/// Unless it keeps its dimensions, the input is taken as rows as long as the weights', whatever its own shape.
Values multiply_rows(const Call& call) {
  require_rank(call, 1, 2);
  Values operands = call.inputs;
  const Shape x = call.info(0).shape;
  const int64_t depth = call.info(1).shape.back();
  if (!call.flag("keep_num_dims") && (x.size() != 2 || x.back() != depth)) {
    operands[0] = call.builder.add(op::Reshape{{free_dim, depth}}, {operands[0]});
  }
  return activated(call, call.builder.add(op::MatMul{.transpose_b = true}, operands, call.result()));
}

Values fully_connected(const Call& call) {
  return when_known(with_operands(call, call.inputs), {Need::nothing, Need::shape, Need::nothing}, multiply_rows);
}

Values multiply_batches(const Call& call) {
  const int rank = call.info(0).rank();
  if (rank < 2 || call.info(1).rank() < 2) fail(invalid, "both inputs must have at least 2 dimensions");
  Values operands = call.inputs;
  if (call.flag("adj_x")) {
    std::vector<int> order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[rank - 2], order[rank - 1]);
    operands[0] = call.builder.add(op::Transpose{order}, {operands[0]});
  }
  return {call.builder.add(op::MatMul{call.flag("adj_y")}, operands, call.result())};
}

Values batch_matmul(const Call& call) {
  return when_known(with_operands(call, call.inputs), {Need::rank}, multiply_batches);
}

}  // namespace

Family convolution_family() {
  constexpr OptionField stride_d = integer_option("stride_d");
  constexpr OptionField stride_h = integer_option("stride_h");
  constexpr OptionField stride_w = integer_option("stride_w");
  constexpr OptionField dilation_d = integer_option("dilation_d_factor", 1);
  constexpr OptionField dilation_h = integer_option("dilation_h_factor", 1);
  constexpr OptionField dilation_w = integer_option("dilation_w_factor", 1);
  // These three change nothing here. The shapes tell the multiplier, as they do in LiteRT; the bias has a type of its
  // own; and with dynamic-range weights, activations stay in float32.
  constexpr OptionField multiplier = integer_option("depth_multiplier");
  constexpr OptionField bias_type = byte_option("quantized_bias_type");
  constexpr OptionField asymmetric = byte_option("asymmetric_quantize_inputs");

  const OptionLayout conv{1,
                          {padding_option, stride_w, stride_h, activation_option, dilation_w, dilation_h, bias_type}};
  const OptionLayout depthwise_conv{
      2, {padding_option, stride_w, stride_h, multiplier, activation_option, dilation_w, dilation_h}};
  const OptionLayout conv_3d{
      106, {padding_option, stride_d, stride_w, stride_h, activation_option, dilation_d, dilation_w, dilation_h}};
  const OptionLayout transposed{49, {padding_option, stride_w, stride_h, activation_option, bias_type}};
  const OptionLayout dense{
      8, {activation_option, byte_option("weights_format", 1), byte_option("keep_num_dims"), asymmetric, bias_type}};
  return {
      {"CONV_2D", convolution<0, 1, 2, 3>, {2, 3}, {}, conv},
      {"DEPTHWISE_CONV_2D", depthwise, {2, 3}, {}, depthwise_conv},
      {"CONV_3D", convolution<4, 0, 1, 2, 3>, {2, 3}, {}, conv_3d},
      {"TRANSPOSE_CONV", transposed_convolution<0, 1, 2, 3>, {3, 4}, {}, transposed},
      {"CONV_3D_TRANSPOSE", transposed_convolution<3, 0, 1, 2, 4>, {3, 4}, {}, conv_3d},
      {"CUSTOM Convolution2DTransposeBias", media_pipe_transposed, {3}},
      {"FULLY_CONNECTED", fully_connected, {2, 3}, {}, dense},
      {"BATCH_MATMUL", batch_matmul, {2}, {}, {101, {byte_option("adj_x"), byte_option("adj_y"), asymmetric}}},
  };
}

}  // namespace tenon::tflite
