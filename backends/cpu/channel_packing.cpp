// What a product's kernel needs for each channel besides its weights.
#include <bit>
#include <limits>

#include "cpu/packing.hpp"
#include "tenon/graph/geometry.hpp"
#include "tenon/graph/integer_rules.hpp"

namespace tenon::cpu {
namespace {

// The factor that makes each window's sum its average.
std::vector<float> average_scales(const Graph& graph, const Layer& layer, const op::Pool& pool) {
  const TensorInfo& input = graph.info(layer.input());
  const TensorInfo& output = graph.info(layer.node->output());
  const bool has_columns = pool.kernel.size() == 2;
  std::vector<float> scales;
  for (int64_t row = 0; row < output.shape[1]; ++row) {
    for (int64_t column = 0; column < (has_columns ? output.shape[2] : 1); ++column) {
      const int64_t count = pool_divisor(pool, 0, input.shape[1], row) *
                            (has_columns ? pool_divisor(pool, 1, input.shape[2], column) : 1);
      scales.push_back(
          rescale_multiplier(input.quantization.scale(), output.quantization.scale(), std::max<int64_t>(count, 1)));
    }
  }
  return scales;
}

PackedChannels pack_pool(const Graph& graph, const Layer& layer, const ProductLayout& layout, const op::Pool& pool) {
  const size_t count = layout.panels.size() * 2 * layout.lanes;
  return {.initial = std::vector<int32_t>(count),
          .scales = std::vector(count, 1.0F),
          .biases = {},
          .pixel_scales = average_scales(graph, layer, pool)};
}

PackedChannels pack_real_product(const Graph& graph, const Layer& layer, const ProductLayout& layout) {
  const Node& node = *layer.node;
  const std::span<const float> biases =
      node.inputs.size() > 2 ? graph.constant(node.inputs[2]).values<float>() : std::span<const float>();
  const auto bias = [&](int64_t channel) { return biases.empty() ? 0 : biases[channel]; };
  PackedChannels packed;
  packed.initial = layout.by_lane<int32_t>(
      [&](int64_t channel) { return layer.is_rescaled() ? 0 : std::bit_cast<int32_t>(bias(channel)); });
  if (layer.is_rescaled()) {
    const Quantization& of_weights = graph.info(node.inputs[1]).quantization;
    packed.scales = layout.by_lane<float>([&](int64_t channel) { return of_weights.scale(channel); });
    packed.biases = layout.by_lane<float>(bias);
  }
  return packed;
}

auto multipliers_of(const Graph& graph, const Node& node) {
  return [input = graph.info(node.inputs[0]).quantization.scale(), &weights = graph.info(node.inputs[1]).quantization,
          output = graph.info(node.output()).quantization.scale()](int64_t channel) {
    return product_multiplier(input, weights.scale(channel), output);
  };
}

PackedChannels pack_quantized_product(const Graph& graph, const Layer& layer, const ProductLayout& layout,
                                      const PackedWeights& weights, int32_t input_offset) {
  const Node& node = *layer.node;
  const std::vector<int64_t> biases = integer_biases(graph, node);
  const std::vector<int64_t> runs = layer.takes_bytes() ? runs_in_use(layer, layout) : std::vector<int64_t>();
  const auto* sums =
      runs.empty() ? nullptr : reinterpret_cast<const int32_t*>(weights.bytes.get() + layout.weight_bytes);
  PackedChannels packed;
  packed.initial = layout.by_lane<int32_t>([&](int64_t channel) {
    int64_t initial = biases.empty() ? 0 : biases[channel];
    for (const int64_t run : runs) initial -= int64_t{input_offset} * sums[channel * layout.weight_runs + run];
    return static_cast<int32_t>(initial);
  });
  packed.scales = layout.by_lane<float>(multipliers_of(graph, node));
  return packed;
}

}  // namespace

PackedChannels pack_tile_channels(const Graph& graph, const Layer& layer) {
  const Node& node = *layer.node;
  PackedChannels packed{std::vector<int32_t>(layer.output_channels), {}, {}, {}};
  if (!graph.info(layer.input()).quantization) {
    if (node.inputs.size() > 2)
      std::ranges::transform(graph.constant(node.inputs[2]).values<float>(), packed.initial.begin(),
                             [](float bias) { return std::bit_cast<int32_t>(bias); });
    return packed;
  }
  std::ranges::transform(integer_biases(graph, node), packed.initial.begin(),
                         [](int64_t bias) { return static_cast<int32_t>(bias); });
  const auto multiplier = multipliers_of(graph, node);
  for (int channel = 0; channel < layer.output_channels; ++channel) packed.scales.push_back(multiplier(channel));
  return packed;
}

PackedChannels pack_channels(const Graph& graph, const Layer& layer, const ProductLayout& layout,
                             const PackedWeights& weights, int32_t input_offset) {
  if (const auto* pool = layer.node->as<op::Pool>()) return pack_pool(graph, layer, layout, *pool);
  if (layer.is_winograd()) return {std::vector<int32_t>(layout.panels.size() * 2 * layout.lanes), {}, {}, {}};
  if (!graph.info(layer.input()).quantization) return pack_real_product(graph, layer, layout);
  return pack_quantized_product(graph, layer, layout, weights, input_offset);
}

}  // namespace tenon::cpu
