#include "tenon/graph/graph.hpp"

namespace tenon {

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) ++uses[input];
  }
  for (const Port& output : graph.outputs) ++uses[output.value];
  return uses;
}

std::string describe(const Node& node) {
  std::string text(name_of(node.op));
  if (node.name.empty()) return text;
  text.reserve(text.size() + node.name.size() + 3);
  text.append(" \"").append(node.name).append("\"");
  return text;
}

}  // namespace tenon
