// Winograd's method computes a tile of a 3x3 convolution in up to four times fewer products. Between its two
// transforms, the work is an ordinary pointwise layer over the tiles, with groups for each point.
#pragma once

#include "cpu/product_layout.hpp"

namespace tenon::cpu {

/// The side of the tiles that suit the layer: 4, 2, or 1 for the direct method.
int64_t winograd_tile(const Layer& layer, const Graph& graph, int lanes);

/// Whether a quantized layer saves more in tiles of 2 than their transforms cost.
inline bool pays_in_small_tiles(const Layer& layer) {
  return std::min(layer.depth(), layer.output_channels / layer.groups) >= 32;
}

inline int64_t point_count(const Layer& layer) { return (layer.rows.tile + 2) * (layer.rows.tile + 2); }

/// The distance in bytes between tiles' points, and between their sums: an odd number of cache lines, to spread them
/// over the cache's sets.
inline int64_t points_stride(const Layer& layer) {
  return (divide_up(point_count(layer) * layer.input_channels * (layer.mac == Mac::dense_real ? 4 : 2), 64) | 1) * 64;
}
inline int64_t sums_stride(const Layer& layer) {
  return (divide_up(point_count(layer) * layer.output_channels * 4, 64) | 1) * 64;
}

/// The pointwise layer. It keeps the tile's size, which tells packing to transform the weights.
Layer products_at_points(const Layer& layer);

/// A quantized one's weights, as a matrix with a row for each of its output channels.
std::vector<int16_t> whole_weights_at_points(const Graph& graph, const Layer& products);

/// Packs a real one's weights, from the convolution's.
void pack_at_points(const float* weights, const Layer& products, const ProductLayout& layout, const Kernels& kernels,
                    std::byte* packed);

}  // namespace tenon::cpu
