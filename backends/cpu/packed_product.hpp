#pragma once

#include <memory>
#include <vector>

#include "cpu/bands.hpp"
#include "cpu/machine.hpp"
#include "cpu/packing.hpp"

namespace tenon::cpu {

/// Where a layer's results go.
struct Destination {
  Encoding encoding;
  int64_t pixel_stride;  ///< in bytes
  int64_t row_stride;
};

/// A layer's epilogue, without its arrays.
Epilogue epilogue_of(const Graph& graph, const Layer& layer, Encoding output);

/// All that a product kernel needs for one layer. It does not refer to the graph.
class PackedProduct {
 public:
  PackedProduct(const Graph& graph, const BandedLayer& banded, const Destination& destination, Machine& machine);
  // The product points into the vectors, whose elements a move leaves in place.
  PackedProduct(PackedProduct&&) = default;
  PackedProduct(const PackedProduct&) = delete;

  /// Computes some panels of some rows, `band_rows` at most, of one picture. `input` is the first padded row that
  /// they read, and `residual` the whole picture's. `scratch` has the row of zeros, or room for the shifts.
  void run(Range rows, Range panels, const std::byte* input, const std::byte* residual, std::byte* output,
           const float* pixel_scales = nullptr, std::byte* scratch = nullptr) const;

  int64_t panel_count() const { return std::ssize(layout_.panels); }
  Range channels_of(Range panels) const;

 private:
  void place_pixels(const BandedLayer& banded, const Destination& destination);
  void place_segments(const BandedLayer& banded);

  int64_t width_;
  int64_t top_pad_;
  bool needs_zeros_;
  ProductLayout layout_;
  std::shared_ptr<const PackedWeights> weights_;
  PackedChannels channels_;
  std::vector<int32_t> input_pixels_;
  std::vector<int32_t> output_pixels_;
  std::vector<int32_t> segments_;
  std::vector<int32_t> skipped_steps_;
  Product product_;
  void (*kernel_)(const Product&, const Band&);
};

}  // namespace tenon::cpu
