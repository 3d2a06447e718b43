#include "cpu/product_layout.hpp"

#include <numeric>

namespace tenon::cpu {
namespace {

// What one step takes for one channel.
struct StepShape {
  int weights;
  int weight_size;
  int input_size;
};

StepShape step_shape(Mac mac, const Kernels& kernels) {
  switch (mac) {
    case Mac::dense_pairs:
    case Mac::dense_raw_pairs:
    case Mac::channelwise_pairs:
    case Mac::sliding_pairs: return {2, 2, 2};
    case Mac::dense_narrow_pairs:
    case Mac::dense_rescaled_pairs: return {2, 1, 2};
    case Mac::dense_bytes: return {kernels.steps.bytes_at_once, 1, 1};
    case Mac::twin_real: return {2, 4, 4};
    case Mac::twin_bytes: return {8, 1, 1};
    case Mac::dot_real: return {kernels.lanes, 4, 4};
    case Mac::dot_pairs: return {2 * kernels.lanes, 2, 2};
    default: return {1, 4, 4};
  }
}

}  // namespace

int64_t adjacent_taps(const Layer& layer) {
  if (layer.is_channelwise() || layer.groups > 1 || layer.is_zone) return 1;
  if (layer.columns.padded_input() == 1) return layer.rows.dilation == 1 ? layer.rows.kernel : 1;
  return layer.columns.dilation == 1 ? layer.columns.kernel : 1;
}

std::vector<int64_t> sliding_order(int64_t size) {
  std::vector<int64_t> taps;
  taps.reserve(size * size);
  const int64_t bottom = (size - 1) * size;
  for (int64_t column = 0; column < size; ++column) {
    for (int64_t tap = column; tap < bottom; tap += size) taps.push_back(tap);
    if (column % 2 == 1 || column == size - 1) taps.push_back(bottom + column);
    if (column % 2 == 1) taps.push_back(bottom + column - 1);
  }
  return taps;
}

std::vector<int64_t> runs_in_use(const Layer& layer, const ProductLayout& layout) {
  std::vector<int64_t> runs(layer.is_zone ? layer.taps() : layout.weight_runs);
  std::iota(runs.begin(), runs.end(), 0);
  if (!layer.is_zone) return runs;
  const Phase& columns = layer.columns.phase;
  for (int64_t& run : runs) {
    run = (layer.rows.phase.first_tap + run / layer.columns.kernel) * columns.all_taps + columns.first_tap +
          run % layer.columns.kernel;
  }
  return runs;
}

ProductLayout::ProductLayout(const Layer& layer, const Kernels& kernels)
    : lanes(kernels.lanes),
      channels(layer.output_channels),
      is_dot(layer.is_dot()),
      is_twin(layer.is_twin()),
      taps_per_segment(adjacent_taps(layer)) {
  const StepShape step = step_shape(layer.mac, kernels);
  step_weights = step.weights;
  weights_together = step.weights == 2 && kernels.steps.pairs_lie_apart ? 1 : step.weights;
  weight_size = step.weight_size;
  interleaves = step.input_size < 4 && layer.mac != Mac::dense_rescaled_pairs && layer.mac != Mac::dense_raw_pairs;
  segment_steps = divide_up(taps_per_segment * layer.depth(), step.weights);
  weight_runs = layer.is_channelwise() && !layer.is_zone ? 1 : layer.packed_taps() / taps_per_segment;
  run_length = layer.packed_taps() * layer.depth() / weight_runs;
  add_panels(layer, step.input_size, kernels.has_masks);
  if (layer.weight_shift == 0) return;
  shift_panel.push_back({0, 0, 1, static_cast<int16_t>(lanes), weight_bytes});
  weight_bytes += lanes * padded_length();
}

void ProductLayout::add_panels(const Layer& layer, int input_size, bool has_masks) {
  const int64_t group_channels = layer.output_channels / layer.groups * layer.fold;
  const bool can_end_early = has_masks && !layer.is_channelwise() && layer.mac != Mac::dense_raw_pairs;
  const auto vectors_for = [&](int64_t left) {
    if (is_dot) return 1;
    if (interleaves && layer.is_channelwise()) return 2;  // one vector of int16 input gives two of sums
    return (can_end_early || group_channels >= 2 * lanes) && left > lanes ? 2 : 1;
  };
  const int64_t channel_bytes = padded_length() * weight_size;
  panels.reserve(layer.groups * divide_up(group_channels, lanes));
  for (int64_t group = 0; group < layer.groups; ++group) {
    for (int64_t left = group_channels; left > 0; left -= panels.back().channels) {
      const int vectors = vectors_for(left);
      const int64_t count = is_dot ? divide_up(left, divide_up(left, most_dot_channels))
                                   : std::min<int64_t>(vectors * lanes, group_channels);
      const int64_t first = (group + 1) * group_channels - std::max(left, count);
      const int64_t input_channel = layer.is_channelwise() ? first : group * layer.depth();
      panels.push_back({static_cast<int32_t>(first), static_cast<int32_t>(input_channel * input_size),
                        static_cast<int16_t>(vectors), static_cast<int16_t>(count), weight_bytes});
      // An odd number of cache lines keeps the panels that a tile reads at once out of each other's cache sets.
      weight_bytes += (divide_up(width(panels.back()) * channel_bytes, 64) | (layer.is_channelwise() ? 0 : 1)) * 64;
    }
  }
}

}  // namespace tenon::cpu
