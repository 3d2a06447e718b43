#pragma once

#include <vector>

#include "cpu/kernels/kernels.hpp"
#include "cpu/layer.hpp"

namespace tenon::cpu {

/// How many of a layer's taps lie side by side in its input.
int64_t adjacent_taps(const Layer& layer);

/// A sliding window's taps go column by column, but those of the bottom row in pairs, right then left, after each odd
/// column. The last comes last.
std::vector<int64_t> sliding_order(int64_t size);

/// How a layer's sum is cut into segments and steps, and its channels into panels.
struct ProductLayout {
  ProductLayout(const Layer& layer, const Kernels& kernels);

  int lanes;
  int64_t channels;      ///< of the layer; a folded layer's panels go through them several times
  int step_weights;      ///< that a step takes for one channel
  int weights_together;  ///< of those, side by side in a panel
  int weight_size;       ///< in bytes
  bool is_dot;           ///< A panel then has a place for each channel, and not for each lane.
  bool is_twin;
  bool interleaves;          ///< whether a panel's two vectors take channels in turns of four
  int64_t taps_per_segment;  ///< taps that are adjacent in the input
  int64_t segment_steps;
  int64_t weight_runs;  ///< parts of a channel's weights, each of which starts a new step
  int64_t run_length;
  std::vector<Panel> panels;
  std::vector<Panel> shift_panel;  ///< one or none; a move leaves it in place
  int64_t weight_bytes = 0;

  /// Of one channel's weights, with each run filled up to whole steps.
  int64_t padded_length() const { return weight_runs * round_up(run_length, step_weights); }
  /// For how many channels a panel has room.
  int width(const Panel& panel) const { return is_dot ? panel.channels : panel.vectors * lanes / (is_twin ? 2 : 1); }

  int64_t channel_of(const Panel& panel, int index) const {
    const int64_t place = panel.first_channel + index;
    return place < channels ? place : place % channels;
  }
  /// Where among a panel's lanes its channel `index` is.
  int lane_of(const Panel& panel, int index) const {
    return interleaves && panel.vectors == 2 ? index / 8 * 4 + index / 4 % 2 * lanes + index % 4 : index;
  }

  /// `of_channel(channel)` for each lane of two vectors for each panel, and zero in the unused lanes.
  template <class T, class OfChannel>
  std::vector<T> by_lane(const OfChannel& of_channel) const {
    std::vector<T> values(panels.size() * 2 * lanes);
    T* next = values.data();
    for (const Panel& panel : panels) {
      for (int index = 0; index < panel.channels; ++index)
        next[lane_of(panel, index)] = of_channel(channel_of(panel, index));
      next += 2 * lanes;
    }
    return values;
  }

 private:
  void add_panels(const Layer& layer, int input_size, bool has_masks);
};

/// Which of the runs of weights the layer reads, in order: all, unless it is a zone.
std::vector<int64_t> runs_in_use(const Layer& layer, const ProductLayout& layout);

}  // namespace tenon::cpu
