#include "cpu/layer.hpp"

#include <cstdlib>

#include "core/finite.hpp"
#include "cpu/encoding.hpp"
#include "cpu/winograd.hpp"

namespace tenon::cpu {
namespace {

// A bound on the sum of any one channel's weights, less their zero point and their signs.
double weight_bound(const Layer& layer, const Graph& graph, bool measured) {
  const int64_t length = layer.taps() * layer.depth();
  if (layer.node->as<op::Pool>()) return static_cast<double>(length);
  const ValueId weights = layer.node->inputs[1];
  if (!measured) return (fits_int8(graph.info(weights)) ? 128.0 : 255.0) * static_cast<double>(length);
  const auto* matmul = layer.node->as<op::MatMul>();
  std::vector<int16_t> terms(graph.info(weights).element_count() / layer.output_channels);
  int64_t largest = 0;
  for (int64_t channel = 0; channel < layer.output_channels; ++channel) {
    read_centred(graph, weights, channel, terms, matmul && !matmul->transpose_b ? layer.output_channels : 0);
    int64_t sum = 0;
    for (const int16_t term : terms) sum += std::abs(term);
    largest = std::max(largest, sum);
  }
  return static_cast<double>(largest);
}

// Whether `holds(reach)` for a bound on the layer's sums. The weights are read only if a rough one fails.
template <class Holds>
bool holds_for_sums(const Layer& layer, const Graph& graph, const Holds& holds) {
  const double input_reach = size_of(graph.info(layer.input()).type) == 1 ? 255 : 32768;
  return holds(weight_bound(layer, graph, false) * input_reach) ||
         holds(weight_bound(layer, graph, true) * input_reach);
}

bool has_exact_sums(const Layer& layer, const Graph& graph) {
  return holds_for_sums(layer, graph, [&](double reach) { return sums_fit(graph, *layer.node, reach); });
}

// The phases of a ConvTranspose read zero for a tap that meets no input, which an infinite weight turns into NaN.
bool would_spread_nan(const Graph& graph, const Node& node) {
  return node.as<op::ConvTranspose>() && graph.info(node.inputs[1]).type == DataType::float32 &&
         !all_finite(graph.constant(node.inputs[1]).values<float>());
}

}  // namespace

std::vector<const Node*> Layer::nodes(const Consumers& consumers) const {
  std::vector parts{from_planes ? from_planes : node};
  while (parts.back() != last_node) parts.push_back(consumers.only_user(parts.back()->output()));
  return parts;
}

std::vector<Layer> match_layers(const Graph& graph, const Node& node, const Kernels& kernels, Consumers& consumers) {
  const auto* pool = node.as<op::Pool>();
  const bool averages_integers =
      pool != nullptr && pool->function == op::Pool::Function::average && graph.info(node.output()).quantization;
  if (!is_any<op::Conv, op::ConvTranspose, op::MatMul>(node.op) && !averages_integers) return {};
  const auto is_constant = [&](ValueId value) { return static_cast<bool>(graph.constant(value)); };
  if (!is_layer_operand(graph.info(node.inputs[0])) || !is_layer_operand(graph.info(node.output())) ||
      !std::ranges::all_of(std::span(node.inputs).subspan(1), is_constant)) {
    return {};
  }
  if (would_spread_nan(graph, node)) return {};
  std::vector<Layer> layers = read_geometry(graph, node);
  for (Layer& layer : layers) {
    layer.mac = choose_mac(layer, graph, kernels);
    if (layer.takes_bytes()) layer.weight_shift = *weight_shift(graph.info(node.inputs[1]));
    if (layer.is_channelwise() && layer.groups > 1 &&
        layer.groups < std::max(layer.input_channels, layer.output_channels))
      layer.spread_depth = layer.input_channels / layer.groups;
    if (layer.is_channelwise()) layer.groups = 1;
    if (graph.info(layer.input()).quantization && !has_exact_sums(layer, graph)) return {};
    layer.rows.tile = layer.columns.tile = winograd_tile(layer, graph, kernels.lanes);
  }
  for (Layer& layer : layers) absorb_epilogue(layer, graph, consumers);
  if (layers.empty()) return {};
  absorb_transpose(layers[0], graph, consumers);
  for (const Node* part : layers[0].nodes(consumers)) consumers.absorb(*part);
  return layers;
}

bool is_layer_operand(const TensorInfo& info) {
  const bool centred_int16 = info.type == DataType::int16 && info.quantization && !info.quantization.per_axis() &&
                             info.quantization.zero_point() == 0;
  return (is_encodable(info) || centred_int16) && info.element_count() > 0;
}

bool fits_int8(const TensorInfo& weights) { return weight_shift(weights) == 0; }

std::optional<int32_t> weight_shift(const TensorInfo& weights) {
  const auto [lowest, highest] = std::ranges::minmax(weights.quantization.zero_points());
  const int32_t shift = (weights.type == DataType::int8 ? 0 : 128) - lowest;
  return lowest == highest && shift < 128 ? std::optional(shift) : std::nullopt;
}

void read_centred(const Graph& graph, ValueId weights, int64_t channel, std::span<int16_t> terms, int64_t columns) {
  const TensorInfo& info = graph.info(weights);
  const int sign = info.type == DataType::int8 ? 128 : 0;
  const int offset = info.quantization.zero_point(channel) + sign;
  const std::byte* from = graph.constant(weights).bytes().data() + channel * (columns > 0 ? 1 : std::ssize(terms));
  const int64_t step = std::max<int64_t>(columns, 1);
  for (int64_t index = 0; index < std::ssize(terms); ++index)
    terms[index] = static_cast<int16_t>((static_cast<int>(from[index * step]) ^ sign) - offset);
}

bool sums_stay_below(const Layer& layer, const Graph& graph, double limit) {
  return holds_for_sums(layer, graph, [=](double reach) { return reach < limit; });
}

std::vector<int64_t> integer_biases(const Graph& graph, const Node& node) {
  if (node.inputs.size() < 3) return {};
  const Constant& biases = graph.constant(node.inputs[2]);
  const auto widened = [](auto values) { return std::vector<int64_t>(values.begin(), values.end()); };
  return size_of(graph.info(node.inputs[2]).type) == 4 ? widened(biases.values<int32_t>())
                                                       : widened(biases.values<int64_t>());
}

bool sums_fit(const Graph& graph, const Node& node, double reach) {
  double scale = graph.info(node.inputs[0]).quantization.scale() / graph.info(node.output()).quantization.scale();
  if (node.inputs.size() > 1) scale *= std::ranges::max(graph.info(node.inputs[1]).quantization.scales());
  double largest_bias = 0;
  for (const int64_t bias : integer_biases(graph, node))
    largest_bias = std::max(largest_bias, std::abs(static_cast<double>(bias)));
  return reach + largest_bias < 0x1p31 && (reach + largest_bias) * scale < 0x1p30;
}

Encoding operand_encoding(const Graph& graph, const Layer& layer, const Kernels& kernels) {
  const Encoding stored = encoding_of(graph.info(layer.input()));
  if (stored.format == Format::real) return stored;
  if (!layer.takes_bytes()) return {Format::int16};
  const Format format = kernels.steps.byte_format;
  const int32_t shift = stored.format == format ? 0 : stored.format == Format::int8 ? 128 : -128;
  return {format, stored.offset + shift};
}

}  // namespace tenon::cpu
