// Cuts a graph where it cannot be specialized further without running a part of it.
#include <algorithm>
#include <string>
#include <vector>

#include "passes/steps.hpp"

namespace tenon::passes {
namespace {

/// Calls `visit` with each input whose value a node needs.
void for_each_needed(const Node& node, const auto& visit) {
  const auto* deferred = node.as<op::Deferred>();
  for (size_t index = 0; deferred && index < node.inputs.size(); ++index) {
    if (deferred->needs[index] == op::Deferred::Need::value) visit(node.inputs[index]);
  }
}

enum class Part { head, loop, rest };

/// The head gets no more than what is waited for, so that the passes see as much as they can in one piece.
std::vector<Part> assign_parts(const Graph& graph) {
  std::vector<Part> parts(graph.nodes.size(), Part::rest);
  std::vector<bool> late(graph.values.size());
  std::vector<bool> awaited(graph.values.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const bool follows = std::ranges::any_of(node.inputs, [&](ValueId input) { return late[input]; });
    for_each_needed(node, [&](ValueId input) { awaited[input] = !late[input]; });
    if (node.as<op::Loop>() && !follows) parts[index] = Part::loop;
    for (const ValueId output : node.outputs) late[output] = follows || is_any<op::Deferred, op::Loop>(node.op);
  }
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    if (std::ranges::any_of(node.outputs, [&](ValueId output) { return awaited[output]; })) parts[index] = Part::head;
    if (parts[index] == Part::rest) continue;
    for (const ValueId input : node.inputs) awaited[input] = true;
  }
  return parts;
}

}  // namespace

std::vector<size_t> needed_inputs(const Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const Node& node : graph.nodes) for_each_needed(node, [&](ValueId input) { needed[input] = true; });
  std::vector<size_t> positions;
  for (size_t index = 0; index < graph.inputs.size(); ++index) {
    if (needed[graph.inputs[index].value]) positions.push_back(index);
  }
  return positions;
}

bool waits_for_folding(const Graph& graph) {
  std::vector<bool> pending(graph.values.size());
  bool waits = false;
  for (const Node& node : graph.nodes) {
    for_each_needed(node, [&](ValueId input) { waits = waits || pending[input]; });
    pending[node.output()] = is_foldable(node.op) && std::ranges::all_of(node.inputs, [&](ValueId input) {
                               return pending[input] || graph.constant(input);
                             });
  }
  return waits;
}

Split split(const Graph& graph) {
  const std::vector<Part> parts = assign_parts(graph);
  // Not in one nested initializer: GCC 12 destroys the head's lists twice if copying the rest's throws.
  Split result;
  result.head.values = graph.values;
  result.head.inputs = graph.inputs;
  Graph& rest = result.rest.emplace();
  rest.values = graph.values;
  rest.outputs = graph.outputs;
  std::vector<bool> read_by_loop(graph.values.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    (parts[index] == Part::head   ? result.head.nodes
     : parts[index] == Part::loop ? result.loops
                                  : rest.nodes)
        .push_back(node);
    for (const ValueId input : node.inputs) read_by_loop[input] = read_by_loop[input] || parts[index] == Part::loop;
  }

  const std::vector<int> uses_in_rest = count_uses(rest);
  std::vector<ValueId> position_of(graph.values.size());
  ValueId count = 0;
  const auto hand_over = [&](ValueId value, const std::string& name) {
    position_of[value] = count++;
    if (uses_in_rest[value] == 0 || graph.constant(value)) return;
    rest.inputs.push_back({{name, graph.info(value)}, value});
    result.rest_inputs.push_back(position_of[value]);
  };
  const auto publish = [&](ValueId value, const std::string& name) {
    result.head.outputs.push_back({{name, graph.info(value)}, value});
    hand_over(value, name);
  };
  for (const Port& port : graph.inputs) hand_over(port.value, port.spec.name);
  for (const Node& node : result.head.nodes) {
    for (const ValueId output : node.outputs) {
      if (uses_in_rest[output] > 0 || read_by_loop[output]) publish(output, node.name);
    }
  }
  for (ValueId value = 0; value < graph.values.size(); ++value) {
    if (read_by_loop[value] && graph.constant(value)) publish(value, "");
  }
  for (Node& loop : result.loops) {
    for (const ValueId output : loop.outputs) hand_over(output, loop.name);
    for (ValueId& input : loop.inputs) input = position_of[input];
    for (ValueId& output : loop.outputs) output = position_of[output];
  }
  remove_dead(result.head);
  remove_dead(rest);
  return result;
}

}  // namespace tenon::passes
