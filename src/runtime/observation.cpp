#include "runtime/observation.hpp"

#include <unordered_map>

#include "core/fail.hpp"

namespace tenon {
namespace {

constexpr ptrdiff_t no_step = -1;
constexpr ptrdiff_t several_steps = -2;

std::vector<ptrdiff_t> step_of_each_node(const PlanDescription::Partition& part) {
  std::vector<ptrdiff_t> steps(part.nodes.size(), no_step);
  for (ptrdiff_t step = 0; step < std::ssize(part.steps); ++step) {
    for (const size_t node : part.steps[step].nodes) steps[node] = step;
  }
  return steps;
}

/// For each value, whether a step makes it and another reads it, directly or through nodes that cost nothing.
std::vector<bool> results_of_steps(const Graph& graph, const PlanDescription::Partition& described) {
  const std::vector<ptrdiff_t> steps = step_of_each_node(described);
  std::vector<ptrdiff_t> readers(graph.values.size(), no_step);
  std::vector<bool> is_result(graph.values.size());
  for (const Port& port : graph.outputs) {
    readers[port.value] = several_steps;
    is_result[port.value] = true;
  }
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    const ptrdiff_t step = steps[index];
    for (const ValueId output : node.outputs) {
      if (step != no_step && readers[output] != no_step && readers[output] != step) is_result[output] = true;
    }
    const ptrdiff_t reader = step == no_step ? readers[node.output()] : step;
    for (const ValueId input : node.inputs) {
      readers[input] = readers[input] == no_step || readers[input] == reader ? reader : several_steps;
    }
  }
  return is_result;
}

std::vector<Plan::Sight> expose(Partition& part, const std::vector<bool>& is_shown) {
  Graph& graph = part.graph;
  std::unordered_map<ValueId, size_t> positions;
  for (const Port& port : graph.outputs) positions.emplace(port.value, positions.size());
  std::vector<Plan::Sight> sights;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    for (size_t result = 0; result < node.outputs.size(); ++result) {
      const ValueId value = node.outputs[result];
      if (!is_shown[value]) continue;
      const auto [position, is_new] = positions.emplace(value, graph.outputs.size());
      if (is_new) {
        graph.outputs.push_back({{"", graph.info(value)}, value});
        part.outputs.push_back(part.values[value]);
      }
      Plan::Sight& sight = sights.emplace_back(Plan::Sight{position->second, index, {}});
      sight.origin.name = node.outputs.size() == 1 ? node.name : fmt::format("{}:{}", node.name, result);
    }
  }
  return sights;
}

}  // namespace

void name_nodes_apart(Graph& graph) {
  std::unordered_map<std::string, const Node*> last_bearers;
  for (const Node& node : graph.nodes) last_bearers[node.name] = &node;
  std::unordered_map<std::string, int> counts;
  for (Node& node : graph.nodes) {
    if (!node.name.empty() && last_bearers[node.name] == &node) continue;
    const std::string stem = fmt::format("{}{}{}", node.name, node.name.empty() ? "" : "/", name_of(node.op));
    do {
      const int count = ++counts[stem];
      node.name = count == 1 ? stem : fmt::format("{}#{}", stem, count);
    } while (!last_bearers.emplace(node.name, &node).second);
  }
}

std::vector<std::vector<Plan::Sight>> expose_tensors(std::span<Partition> partitions, const PlanDescription* ordinary) {
  std::vector<std::vector<Plan::Sight>> sights;
  for (Partition& part : partitions) {
    sights.push_back(expose(part, ordinary != nullptr
                                      ? results_of_steps(part.graph, ordinary->partitions[sights.size()])
                                      : std::vector<bool>(part.graph.values.size(), true)));
  }
  return sights;
}

void add_sights(std::vector<std::vector<Plan::Sight>> sights, Plan& plan) {
  const PlanDescription description = plan.describe();
  size_t index = 0;
  for (Plan::Step& each : plan.steps) {
    auto* run = std::get_if<Plan::Run>(&each);
    if (run == nullptr) continue;
    const PlanDescription::Partition& part = description.partitions[index];
    const std::vector<ptrdiff_t> steps = step_of_each_node(part);
    run->sights = std::move(sights[index++]);
    for (auto& [output, node, origin] : run->sights) {
      origin.node = part.nodes[node];
      origin.backend = part.backend;
      if (steps[node] == no_step) {
        origin.step_nodes = {origin.node};
        continue;
      }
      origin.kernel = part.steps[steps[node]].kernel;
      for (const size_t fused : part.steps[steps[node]].nodes) origin.step_nodes.push_back(part.nodes[fused]);
    }
  }
}

}  // namespace tenon
