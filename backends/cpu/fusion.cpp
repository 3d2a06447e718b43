#include "cpu/fusion.hpp"

#include "cpu/encoding.hpp"
#include "cpu/layer_strides.hpp"
#include "cpu/matrix_product.hpp"
#include "cpu/planar.hpp"
#include "cpu/steps.hpp"

namespace tenon::cpu {

Fusion::Fusion(const Graph& graph, const Kernels& kernels)
    : consumers(graph), graph_(graph), layer_of_node_(graph.nodes.size(), -1), planar_layer_of_node_(layer_of_node_) {
  for (const Node& node : graph.nodes) {
    if (is_global_average(graph, node) && is_encodable(graph.info(node.inputs[0]))) continue;
    if (streams_its_matrix(graph, node)) continue;
    if (std::optional<Layer> planar = match_planar(graph, node, kernels, consumers)) {
      for (const Node* part : planar->nodes(consumers))
        planar_layer_of_node_[consumers.index_of(*part)] = static_cast<int>(planar_layers.size());
      planar_layers.push_back(std::move(*planar));
      continue;
    }
    const std::vector<Layer> matched = match_layers(graph, node, kernels, consumers);
    if (matched.empty()) continue;
    for (const Node* part : matched[0].nodes(consumers))
      layer_of_node_[consumers.index_of(*part)] = static_cast<int>(layers.size());
    layers.insert(layers.end(), matched.begin(), matched.end());
  }
}

bool Fusion::can_stride(const Node& node, ValueId value, std::span<const int64_t> strides) const {
  if (const int layer = layer_of_node_[consumers.index_of(node)]; layer >= 0) {
    return cpu::can_stride(graph_, layers[layer], value, strides);
  }
  if (const int layer = planar_layer_of_node_[consumers.index_of(node)]; layer >= 0) {
    return value == planar_layers[layer].input() && plane_strides(graph_, planar_layers[layer], strides);
  }
  if (is_view(node.op) || graph_.info(node.output()).element_count() == 0) return false;
  if (is_movement(node)) return true;
  return has_elementwise_kernel(graph_, node) && suits_elementwise(graph_.info(value), strides);
}

}  // namespace tenon::cpu
