// Which multiply-accumulate step suits a layer. Only a tiny picture's size has a say, so that one packing serves all
// others.
#include "cpu/layer.hpp"
#include "cpu/product_layout.hpp"

namespace tenon::cpu {
namespace {

bool can_slide(const Layer& layer, bool quantized) {
  const Extent& along = layer.columns;
  const bool has_kernel =
      along.kernel == 3 || along.kernel == 5 || (along.kernel == 7 && along.stride == 1 && !quantized);
  return has_kernel && layer.rows.kernel == along.kernel && layer.node->as<op::Conv>() && !layer.is_zone &&
         (along.stride == 1 || (along.stride == 2 && along.dilation == 1));
}

// `per_lane` terms go into each lane in one step: of a dot, and of the dense step that it would replace.
bool prefers_dots(const Layer& layer, int lanes, int dot_per_lane, int dense_per_lane) {
  const int64_t run = adjacent_taps(layer) * layer.depth();
  const int64_t runs = layer.packed_taps() / adjacent_taps(layer);
  const int64_t channels = layer.output_channels / layer.groups;
  const int64_t terms = int64_t{lanes} * dot_per_lane;
  constexpr int64_t steps_to_add_lanes = 8;
  return channels < lanes && run >= terms &&
         channels * (runs * divide_up(run, terms) + steps_to_add_lanes) < runs * divide_up(run, dense_per_lane);
}

// `per_word` terms make one step of the dense kernel.
bool prefers_twins(const Layer& layer, const Kernels& kernels, Mac twin, int per_word) {
  const int64_t words = divide_up(adjacent_taps(layer) * layer.depth(), per_word);
  const int64_t runs = layer.packed_taps() / adjacent_taps(layer);
  constexpr int64_t steps_to_add_lanes = 3;
  // With so few pixels, each step would wait for the one before.
  const bool fills_a_tile = layer.rows.output * layer.columns.output >= 4;
  return kernels.products[static_cast<int>(twin)] != nullptr && fills_a_tile &&
         2 * layer.output_channels <= kernels.lanes * layer.groups && runs * (words / 2) > steps_to_add_lanes;
}

// A group with few outputs leaves most of a dense step's lanes empty. The costs are cycles for a vector of outputs.
bool prefers_spreading(const Layer& layer, int lanes) {
  const int64_t outputs = layer.output_channels / layer.groups;
  if (!layer.node->as<op::Conv>() || layer.groups == 1 || layer.is_zone || outputs >= lanes || layer.depth() > lanes)
    return false;
  const double window =
      real(layer.rows.span(4) * layer.columns.padded_input()) * real(layer.depth() * layer.output_channels);
  const double terms = real(layer.taps() * layer.depth());
  const auto inputs = [&](const Extent& extent) { return extent.kernel == 1 ? 1 : real(extent.stride); };
  const double spread =
      (layer.depth() == 1 ? 0.6 : 2) * terms + 4 * real(layer.depth()) * inputs(layer.rows) * inputs(layer.columns);
  return window < 0x1p24 && spread < (0.8 * terms + 5) * lanes / real(outputs);
}

// Rounding each pixel's input to int16 pays if it then meets enough weights.
bool prefers_rescaling(const Layer& layer) {
  const int64_t depth = layer.input_channels;
  return layer.is_pointwise() && !layer.is_zone && layer.groups == 1 && std::min(depth, layer.output_channels) >= 32 &&
         depth * layer.output_channels >= 4096 && depth <= most_rounded_columns;
}

}  // namespace

Mac choose_mac(const Layer& layer, const Graph& graph, const Kernels& kernels) {
  const TensorInfo& input = graph.info(layer.input());
  const bool quantized = static_cast<bool>(input.quantization);
  // A single channel fills its vectors by folding.
  const bool can_fold =
      layer.node->as<op::Conv>() && layer.columns.stride == 1 && layer.columns.output >= kernels.lanes;
  const bool depthwise =
      (layer.groups > 1 || can_fold) && layer.groups == layer.input_channels && layer.groups == layer.output_channels;
  if (layer.node->as<op::Pool>() || depthwise || (!quantized && prefers_spreading(layer, kernels.lanes))) {
    if (can_slide(layer, quantized) && layer.depth() == 1) return quantized ? Mac::sliding_pairs : Mac::sliding_real;
    return quantized ? Mac::channelwise_pairs : Mac::channelwise_real;
  }
  const TensorInfo& weights = graph.info(layer.node->inputs[1]);
  if (!quantized) {
    if (weights.quantization && prefers_rescaling(layer)) return Mac::dense_rescaled_pairs;
    const bool twins = prefers_twins(layer, kernels, Mac::twin_real, 1);
    if (prefers_dots(layer, kernels.lanes, 1, twins ? 2 : 1)) return Mac::dot_real;
    return twins ? Mac::twin_real : Mac::dense_real;
  }
  // A shift takes one more vector of sums, which enough outputs must share.
  const bool can_shift = layer.groups == 1 && layer.output_channels >= 2 * kernels.lanes &&
                         layer.packed_taps() * layer.depth() >= 16 && weight_shift(weights);
  const bool takes_bytes = kernels.products[static_cast<int>(Mac::dense_bytes)] != nullptr &&
                           (fits_int8(weights) || can_shift) && size_of(input.type) == 1;
  const bool twins = takes_bytes && prefers_twins(layer, kernels, Mac::twin_bytes, 4);
  const int terms_at_once = twins ? 8 : takes_bytes ? kernels.steps.bytes_at_once : 2;
  if (prefers_dots(layer, kernels.lanes, 2, terms_at_once)) return Mac::dot_pairs;
  if (takes_bytes) return twins ? Mac::twin_bytes : Mac::dense_bytes;
  return fits_int8(weights) ? Mac::dense_narrow_pairs : Mac::dense_pairs;
}

}  // namespace tenon::cpu
