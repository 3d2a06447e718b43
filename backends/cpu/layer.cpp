#include "cpu/layer.hpp"

#include <cstdlib>

#include "cpu/encoding.hpp"
#include "cpu/winograd.hpp"

namespace tenon::cpu {
namespace {

bool is_operand(const TensorInfo& info) {
  const bool centred_int16 = info.type == DataType::int16 && info.quantization && !info.quantization.per_axis() &&
                             info.quantization.zero_point() == 0;
  return (is_encodable(info) || centred_int16) && info.element_count() > 0;
}

// A bound on the sum of any one channel's weights, less their zero point and their signs.
double weight_bound(const Layer& layer, const Graph& graph, bool measured) {
  const int64_t length = layer.taps() * layer.depth();
  if (layer.node->as<op::Pool>()) return static_cast<double>(length);
  const ValueId weights = layer.node->inputs[1];
  if (!fits_int8(graph.info(weights))) return 255.0 * static_cast<double>(length);
  if (!measured || graph.info(weights).type != DataType::int8) return 128.0 * static_cast<double>(length);
  const std::span<const int8_t> values = graph.constant(weights).values<int8_t>();
  const auto* matmul = layer.node->as<op::MatMul>();
  const int64_t stored_length = std::ssize(values) / layer.output_channels;
  std::vector<int64_t> sums(layer.output_channels);
  for (int64_t index = 0; index < std::ssize(values); ++index) {
    sums[matmul && !matmul->transpose_b ? index % layer.output_channels : index / stored_length] +=
        std::abs(values[index]);
  }
  return static_cast<double>(std::ranges::max(sums));
}

bool has_exact_sums(const Layer& layer, const Graph& graph) {
  const double input_reach = size_of(graph.info(layer.input()).type) == 1 ? 255 : 32768;
  return sums_fit(graph, *layer.node, weight_bound(layer, graph, false) * input_reach) ||
         sums_fit(graph, *layer.node, weight_bound(layer, graph, true) * input_reach);
}

}  // namespace

std::vector<Layer> match_layers(const Graph& graph, const Node& node, const Kernels& kernels, Consumers& consumers) {
  if (!node.as<op::Conv>() && !node.as<op::ConvTranspose>() && !node.as<op::MatMul>() && !node.as<op::Pool>())
    return {};
  const auto is_constant = [&](ValueId value) { return static_cast<bool>(graph.constant(value)); };
  if (!is_operand(graph.info(node.inputs[0])) || !is_operand(graph.info(node.output())) ||
      !std::ranges::all_of(std::span(node.inputs).subspan(1), is_constant)) {
    return {};
  }
  std::vector<Layer> layers = read_geometry(graph, node);
  for (Layer& layer : layers) {
    layer.mac = choose_mac(layer, graph, kernels);
    if (layer.is_channelwise()) layer.groups = 1;
    if (graph.info(layer.input()).quantization && !has_exact_sums(layer, graph)) return {};
    layer.rows.tile = layer.columns.tile = winograd_tile(layer, kernels.lanes);
  }
  for (Layer& layer : layers) absorb_epilogue(layer, graph, consumers);
  if (layers.empty()) return {};
  for (const Node* part = &node; part != layers[0].last_node; part = consumers.only_user(part->output()))
    consumers.absorb(*part);
  consumers.absorb(*layers[0].last_node);
  return layers;
}

bool fits_int8(const TensorInfo& weights) {
  const int32_t centre = weights.type == DataType::int8 ? 0 : 128;
  return std::ranges::all_of(weights.quantization.zero_points(),
                             [&](int32_t zero_point) { return zero_point == centre; });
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
  if (layer.mac != Mac::dense_bytes) return {Format::int16};
  const Format format = kernels.steps.byte_format;
  const int32_t shift = stored.format == format ? 0 : stored.format == Format::int8 ? 128 : -128;
  return {format, stored.offset + shift};
}

}  // namespace tenon::cpu
