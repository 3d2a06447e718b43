#pragma once

#include <vector>

#include "cpu/packed_product.hpp"

namespace tenon::cpu {

/// One layer of a chain, ready to run. It does not refer to the graph.
class Stage {
 public:
  struct Memory {
    const std::byte* input;     ///< the first padded row that the band reads
    const std::byte* residual;  ///< the whole picture's
    std::byte* output;
    std::byte* scratch;  ///< for Winograd's points, rounded rows, shifts or a row of zeros
  };

  /// Winograd's stages are each split into `tasks`.
  Stage(const Graph& graph, const BandedLayer& banded, const Destination& destination, Machine& machine, int tasks);
  // `winograd_` points into vectors, whose elements a move leaves in place.
  Stage(Stage&&) = default;
  Stage(const Stage&) = delete;

  /// Computes some panels of some rows, `band_rows` at most, of one picture.
  void run(Range rows, Range panels, const Memory& memory) const;

  /// Fills part of the input buffer with what padding holds.
  void pad(std::byte* start, int64_t bytes) const;

  const BandedLayer& banded() const { return banded_; }
  const Destination& destination() const { return destination_; }
  int64_t panel_count() const { return product_.panel_count(); }
  int64_t residual_picture_bytes() const;

 private:
  void run_tiles(Range rows, const Memory& memory) const;
  void run_rescaled(Range rows, Range panels, const Memory& memory) const;
  void activate(const Activation& activation, int64_t rows, Range channels, std::byte* output) const;

  const Kernels& kernels_;
  ThreadPool& pool_;
  int tasks_;
  BandedLayer banded_;
  Destination destination_;
  PackedProduct product_;
  Winograd winograd_{};
  PackedChannels tile_channels_;
};

}  // namespace tenon::cpu
