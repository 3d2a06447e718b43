#pragma once

#include <optional>
#include <span>

#include "cpu/layer.hpp"

namespace tenon::cpu {

/// A real convolution between two transposes, or with one channel in place of either, that runs quicker on the planes
/// themselves. Its `columns` are then the picture's last axis. Marks the nodes that it absorbs.
std::optional<Layer> match_planar(const Graph& graph, const Node& node, const Kernels& kernels, Consumers& consumers);

/// How a planar layer goes down its picture.
struct PlanarBands {
  explicit PlanarBands(const Layer& layer);

  bool is_buffered;
  bool stacks;         ///< its rows, for the outputs that are left over from fours
  int64_t turns;       ///< Under dilation, the rows that share their input lie this far apart.
  int64_t least_rows;  ///< of output in a band, so that few rows are loaded twice
};

/// In bytes.
struct PlaneStrides {
  int64_t picture;
  int64_t plane;
  int64_t row;
};

/// Those of a planar layer's input, unless a row's elements lie apart.
std::optional<PlaneStrides> plane_strides(const Graph& graph, const Layer& layer, std::span<const int64_t> strides);

}  // namespace tenon::cpu
