// Lays a layer's constants out in the order in which the product kernels read them.
#pragma once

#include <memory>
#include <vector>

#include "cpu/product_layout.hpp"

namespace tenon::cpu {

struct PackedWeights {
  std::shared_ptr<const std::byte> bytes;
};

/// The panels' bytes. If the layer takes bytes, the int32 sum of each run of each channel's weights follows them.
size_t packed_size(const Layer& layer, const ProductLayout& layout);

/// A pool's weights are ones.
void pack_weights(const Graph& graph, const Layer& layer, const ProductLayout& layout, const Kernels& kernels,
                  std::byte* to);

/// The arrays to which an `Epilogue` and `Product::initial` point.
struct PackedChannels {
  std::vector<int32_t> initial;  ///< the bits of floats, where the sums are floats
  std::vector<float> scales;
  std::vector<float> biases;
  std::vector<float> pixel_scales;  ///< for each output pixel of a picture; empty if all are 1
};

/// A Winograd layer's biases and scales, which follow its last transform and so go by channel.
PackedChannels pack_tile_channels(const Graph& graph, const Layer& layer);

/// `input_offset` is that of the layer's `operand_encoding`.
PackedChannels pack_channels(const Graph& graph, const Layer& layer, const ProductLayout& layout,
                             const PackedWeights& weights, int32_t input_offset);

}  // namespace tenon::cpu
