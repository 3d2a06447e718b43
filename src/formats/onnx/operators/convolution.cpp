#include <algorithm>

#include "formats/common/error_codes.hpp"
#include "formats/onnx/operators/layers.hpp"

namespace tenon::onnx {
namespace {

void check_kernel(const Convolution& convolution, const Shape& weights) {
  if (weights.size() < 3) fail(invalid, "the weights {} have no spatial axis", to_string(weights));
  const auto agree = [](int64_t stated, int64_t size) { return size == free_dim || size == stated; };
  if (!convolution.kernel.empty() && !std::ranges::equal(convolution.kernel, std::span(weights).subspan(2), agree)) {
    fail(invalid, "\"kernel_shape\" is {}, but the weights are {}", to_string(convolution.kernel), to_string(weights));
  }
}

/// x, weights and perhaps a bias, of which only the weights are waited for.
std::vector<Awaited> operands_of(Call& call, Need of_weights) {
  std::vector<Awaited> operands{{call.input(0), Need::nothing}, {call.input(1), of_weights}};
  if (call.has_input(2)) operands.push_back({call.input(2), Need::nothing});
  return operands;
}

Results conv(Call& call) {
  const Convolution convolution = read_convolution(call);
  return defer(call.builder, operands_of(call, Need::rank), rank_like(call.builder, call.input(0)),
               [=](Builder& b, Inputs in) { return convolve(b, convolution, {in.begin(), in.end()}); });
}

struct TransposedConvolution : Convolution {
  std::vector<int64_t> output_padding;
  std::vector<int64_t> output_shape;
};

/// Gives every list an entry for each of the `spatial` axes.
TransposedConvolution filled_out(TransposedConvolution layer, size_t spatial) {
  const auto fill = [&](std::vector<int64_t>& list, int64_t usual) {
    if (list.empty()) list.assign(spatial, usual);
    if (list.size() != spatial) fail(invalid, "{} does not fit {} spatial axes", to_string(list), spatial);
  };
  fill(layer.window.strides, 1);
  fill(layer.window.dilations, 1);
  fill(layer.window.pads_before, 0);
  fill(layer.window.pads_after, 0);
  fill(layer.output_padding, 0);
  // Some writers put the batch and the channels first.
  std::vector<int64_t>& shape = layer.output_shape;
  if (shape.size() == spatial + 2) shape.erase(shape.begin(), shape.begin() + 2);
  if (!shape.empty()) fill(shape, 0);
  return layer;
}

/// The window with explicit pads. Shapes are channels last; that of `x` matters only with an `output_shape`.
Window settle_pads(const TransposedConvolution& layer, const Shape& x, const Shape& weights) {
  Window window = layer.window;
  const auto size_at = [](const Shape& shape, size_t axis) {
    if (!std::in_range<int32_t>(shape[axis + 1])) fail(invalid, "{} is too large", to_string(shape));
    return shape[axis + 1];
  };
  for (size_t axis = 0; axis < window.strides.size(); ++axis) {
    if (!layer.output_shape.empty() || window.padding != PaddingRule::given) {
      const int64_t stride = window.strides[axis];
      int64_t excess = (size_at(weights, axis) - 1) * window.dilations[axis] + 1 + layer.output_padding[axis] - stride;
      if (!layer.output_shape.empty()) excess += size_at(x, axis) * stride - layer.output_shape[axis];
      // When outputs are lacking instead, all of them are added at the end.
      const int64_t half = window.padding == PaddingRule::same_upper ? excess / 2 : excess - excess / 2;
      window.pads_before[axis] = std::max<int64_t>(half, 0);
      window.pads_after[axis] = excess - window.pads_before[axis];
    }
    window.pads_after[axis] -= layer.output_padding[axis];
  }
  window.padding = PaddingRule::given;
  return window;
}

/// [in_channels, out_channels / groups, kernel...] to [out_channels, kernel..., in_channels / groups].
ValueId regroup_weights(Builder& builder, ValueId weights, int64_t groups) {
  const Shape shape = builder.info(weights).shape;
  const int rank = builder.info(weights).rank();
  if (groups < 1 || shape[0] % groups != 0) fail(invalid, "{} channels do not make {} groups", shape[0], groups);
  if (groups == 1) {
    std::vector<int> permutation = axes_between(1, rank);
    permutation.push_back(0);
    return builder.add(op::Transpose{permutation}, {weights});
  }
  const int64_t inputs = shape[0] / groups;
  Shape result(shape.begin() + 1, shape.end());
  weights = builder.add(op::Reshape{{groups, inputs, element_count(result)}}, {weights});
  weights = builder.add(op::Transpose{{0, 2, 1}}, {weights});
  result[0] = element_count(Shape{groups, shape[1]});
  result.push_back(inputs);
  return builder.add(op::Reshape{result}, {weights});
}

ValueId convolve_transposed(Builder& builder, const TransposedConvolution& given, Inputs in) {
  check_kernel(given, builder.info(in[1]).shape);
  const int rank = builder.info(in[1]).rank();
  const TransposedConvolution layer = filled_out(given, rank - 2);
  std::vector<Awaited> operands{
      {to_channels_last(builder, in[0], rank), layer.output_shape.empty() ? Need::nothing : Need::shape},
      {regroup_weights(builder, in[1], layer.groups), Need::shape}};
  if (in.size() > 2) operands.push_back({in[2], Need::nothing});
  const ValueId y =
      defer(builder, operands, elements_like(builder, in[0], free_shape(rank)), [=](Builder& b, Inputs ready) {
        const Window window = settle_pads(layer, b.info(ready[0]).shape, b.info(ready[1]).shape);
        return b.add(op::ConvTranspose{window, layer.groups}, {ready.begin(), ready.end()});
      });
  return to_channels_first(builder, y, rank);
}

Results conv_transpose(Call& call) {
  const TransposedConvolution layer{read_convolution(call), read_sizes(call, "output_padding"),
                                    read_sizes(call, "output_shape")};
  return defer(call.builder, operands_of(call, Need::shape), rank_like(call.builder, call.input(0)),
               [=](Builder& b, Inputs in) { return convolve_transposed(b, layer, in); });
}

}  // namespace

Convolution read_convolution(Call& call) {
  return {read_window(call), call.integer("group", 1), read_sizes(call, "kernel_shape")};
}

ValueId convolve(Builder& builder, const Convolution& convolution, std::vector<ValueId> operands,
                 const ResultType& result) {
  check_kernel(convolution, builder.info(operands[1]).shape);
  const int rank = builder.info(operands[1]).rank();
  operands[0] = to_channels_last(builder, operands[0], rank);
  operands[1] = to_channels_last(builder, operands[1], rank);
  const ValueId y =
      builder.add(op::Conv{convolution.window, convolution.groups, convolution.direct}, std::move(operands), result);
  return to_channels_first(builder, y, rank);
}

Family convolution_operators() { return {{"Conv", conv}, {"ConvTranspose", conv_transpose}}; }

}  // namespace tenon::onnx
