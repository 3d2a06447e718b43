#include "cpu/fusion.hpp"

#include "cpu/encoding.hpp"
#include "cpu/layer_strides.hpp"
#include "cpu/matrix_product.hpp"
#include "cpu/steps.hpp"

namespace tenon::cpu {

Fusion::Fusion(const Graph& graph, const Kernels& kernels)
    : consumers(graph), graph_(graph), layer_of_node_(graph.nodes.size(), -1) {
  for (const Node& node : graph.nodes) {
    if (is_global_average(graph, node) && is_encodable(graph.info(node.inputs[0]))) continue;
    if (streams_its_matrix(graph, node)) continue;
    const std::vector<Layer> matched = match_layers(graph, node, kernels, consumers);
    if (matched.empty()) continue;
    for (const Node* part = matched[0].from_planes ? matched[0].from_planes : &node;;
         part = consumers.only_user(part->output())) {
      layer_of_node_[consumers.index_of(*part)] = static_cast<int>(layers.size());
      if (part == matched[0].last_node) break;
    }
    layers.insert(layers.end(), matched.begin(), matched.end());
  }
}

bool Fusion::can_stride(const Node& node, ValueId value, std::span<const int64_t> strides) const {
  if (const int layer = layer_of_node_[consumers.index_of(node)]; layer >= 0) {
    return cpu::can_stride(graph_, layers[layer], value, strides);
  }
  if (is_view(node.op) || graph_.info(node.output()).element_count() == 0) return false;
  if (is_movement(node)) return true;
  return has_elementwise_kernel(graph_, node) && suits_elementwise(graph_.info(value), strides);
}

}  // namespace tenon::cpu
