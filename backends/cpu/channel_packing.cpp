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
  const bool is_max = pool.function == op::Pool::Function::max;
  const size_t count = layout.panels.size() * 2 * layout.lanes;
  int32_t initial = 0;
  if (layer.mac == Mac::maximum_real) initial = std::bit_cast<int32_t>(-std::numeric_limits<float>::infinity());
  if (layer.mac == Mac::maximum_pairs) initial = std::numeric_limits<int32_t>::min();
  return {.initial = std::vector(count, initial),
          .scales = std::vector(count, layer.mac == Mac::maximum_pairs ? maximum_pairs_scale : 1),
          .biases = {},
          .pixel_scales = is_max ? std::vector<float>() : average_scales(graph, layer, pool)};
}

PackedChannels pack_product(const Graph& graph, const Layer& layer, const ProductLayout& layout,
                            const PackedWeights& weights, int32_t input_offset) {
  const Node& node = *layer.node;
  // Winograd's products leave the bias to the transform after them.
  const std::vector<int64_t> biases = layer.is_winograd() ? std::vector<int64_t>() : integer_biases(graph, node);
  const auto bias_bits = [&](int channel) { return biases.empty() ? 0 : static_cast<int32_t>(biases[channel]); };
  const Quantization& of_weights = graph.info(node.inputs[1]).quantization;
  if (layer.mac == Mac::dense_rescaled_pairs) {
    return {.initial = layout.by_lane<int32_t>([](int) { return 0; }),
            .scales = layout.by_lane<float>([&](int channel) { return of_weights.scale(channel); }),
            .biases = layout.by_lane<float>([&](int channel) { return std::bit_cast<float>(bias_bits(channel)); }),
            .pixel_scales = {}};
  }
  PackedChannels packed;
  if (layer.mac == Mac::dense_bytes) {
    packed.initial =
        layout.by_lane<int32_t>([&](int channel) { return bias_bits(channel) - input_offset * weights.sums[channel]; });
  } else {
    packed.initial = layout.by_lane<int32_t>(bias_bits);
  }
  if (const Quantization& input = graph.info(layer.input()).quantization) {
    const float output_scale = graph.info(node.output()).quantization.scale();
    packed.scales = layout.by_lane<float>(
        [&](int channel) { return product_multiplier(input.scale(), of_weights.scale(channel), output_scale); });
  }
  return packed;
}

}  // namespace

PackedChannels pack_channels(const Graph& graph, const Layer& layer, const ProductLayout& layout,
                             const PackedWeights& weights, int32_t input_offset) {
  const auto* pool = layer.node->as<op::Pool>();
  return pool ? pack_pool(graph, layer, layout, *pool) : pack_product(graph, layer, layout, weights, input_offset);
}

}  // namespace tenon::cpu
