// How the layers of a chain hand rows to each other, and what that costs.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cpu/layer.hpp"
#include "cpu/machine.hpp"

namespace tenon::cpu {

/// A layer with the layout of the rows that its kernel reads.
struct BandedLayer {
  Layer layer;
  Encoding operand;
  bool reads_in_place;   ///< straight from the input tensor, rather than from a buffer
  int64_t pixel_stride;  ///< in bytes
  int64_t row_stride;
  int64_t vectors;            ///< of sums, for each pixel
  int64_t steps;              ///< for each of those
  int64_t band_rows = 0;      ///< of output, at most, in one call of the kernel
  int64_t buffer_rows = 0;    ///< of input
  int64_t tiles_at_once = 0;  ///< for Winograd

  /// A kernel may read up to a vector past its last pixel.
  int64_t row_buffer_bytes() const { return reads_in_place ? 0 : round_up(buffer_rows * row_stride + 64, 64); }
  int64_t rounded_pixel_bytes() const { return round_up(layer.input_channels, 2) * 2; }
  /// Whether the buffer is there for the padding above and below alone. Real kernels read nothing past a whole vector.
  bool copies_rows_as_they_are() const {
    return operand.format == Format::real && layer.is_loaded_as_it_lies() && !layer.columns.is_padded() &&
           pixel_stride == layer.input_strides.pixel && row_stride == layer.input_strides.row &&
           (!layer.is_channelwise() || layer.input_channels >= 16);
  }
  /// A layer that reads a padded picture in place takes the padding from a row of zeros.
  int64_t zero_bytes() const {
    const bool is_padded = layer.rows.is_padded() || layer.columns.is_padded();
    return reads_in_place && is_padded ? round_up((layer.columns.pad + layer.columns.input) * pixel_stride, 64) : 0;
  }
  /// After the rows come those zeros, each pixel's shift, Winograd's points, or a rescaled layer's rounded pixels and
  /// their scales.
  int64_t buffer_bytes() const;
};

/// Layers of which each feeds only the next, so that the tensors between them never exist whole.
struct Chain {
  static constexpr size_t most_layers = 6;

  std::vector<BandedLayer> layers;
  int tasks = 1;
  bool splits_channels = false;  ///< rather than rows; for a single layer alone

  /// A task's buffers, which it keeps on its stack if they are this small: there they stay in cache between steps.
  static constexpr int64_t most_stack_bytes = 16 * 1024;
  int64_t buffer_bytes() const;
  int64_t scratch_bytes() const { return buffer_bytes() > most_stack_bytes ? buffer_bytes() * sweeps() : 0; }

  /// A Winograd layer that splits channels is one pass down the picture, whose tasks share each of its three stages.
  bool splits_points() const { return splits_channels && layers.back().layer.is_winograd(); }
  int sweeps() const { return splits_points() ? 1 : tasks; }

  /// The operand, if any, whose bytes the output may take, since each part of it is read before it is written.
  std::optional<ValueId> overwritable() const;
};

/// Makes `chain` of these layers, with its rows and tasks still to be chosen.
void link(const Graph& graph, std::span<const Layer* const> layers, const Kernels& kernels, Chain& chain);

/// From the fastest bands at 0, to the smallest.
inline constexpr int band_sizes = 7;
void choose_rows(Chain& chain, int band_size, int lanes);

/// A model of the time that the slowest task takes, in processor cycles.
double estimate_cycles(const Chain& chain, int lanes);

}  // namespace tenon::cpu
