#include "graph/liveness.hpp"

#include <algorithm>
#include <numeric>

namespace tenon {

size_t unfused_peak_bytes(const Graph& graph) {
  std::vector<size_t> order(graph.nodes.size());
  std::iota(order.begin(), order.end(), 0);
  return unfused_peak_bytes(graph, order);
}

size_t unfused_peak_bytes(const Graph& graph, std::span<const size_t> order) {
  std::vector<int> uses = count_uses(graph);
  size_t live = 0;
  for (const Port& input : graph.inputs) live += graph.info(input.value).byte_count();
  size_t peak = live;
  for (const size_t index : order) {
    const Node& node = graph.nodes[index];
    for (const ValueId output : node.outputs) live += graph.info(output).byte_count();
    peak = std::max(peak, live);
    for (const ValueId output : node.outputs) live -= uses[output] == 0 ? graph.info(output).byte_count() : 0;
    for (const ValueId input : node.inputs) {
      if (--uses[input] == 0 && !graph.constant(input)) live -= graph.info(input).byte_count();
    }
  }
  return peak;
}

}  // namespace tenon
