#pragma once

#include <span>
#include <vector>

#include "cpu/consumers.hpp"
#include "cpu/layer.hpp"

namespace tenon::cpu {

/// A partition's layers, and so which kind of step will run each of its nodes.
class Fusion {
 public:
  Fusion(const Graph& graph, const Kernels& kernels);

  /// A `CanStride` for those steps.
  bool can_stride(const Node& node, ValueId value, std::span<const int64_t> strides) const;

  Consumers consumers;
  std::vector<Layer> layers;  ///< in the graph's order
  std::vector<Layer> planar_layers;

 private:
  const Graph& graph_;
  std::vector<int> layer_of_node_;  // or -1
  std::vector<int> planar_layer_of_node_;
};

}  // namespace tenon::cpu
