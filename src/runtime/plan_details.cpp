#include "runtime/plan_details.hpp"

#include "runtime/macs.hpp"

namespace tenon {
namespace {

PlanDetails::Node detail_node(const Partition& part, const Node& node, std::span<const NamedBackend> backends) {
  PlanDetails::Node details{.macs = count_macs(part.graph, node)};
  for (const ValueId input : node.inputs) details.inputs.push_back(part.values[input]);
  for (const ValueId output : node.outputs) details.outputs.push_back(part.values[output]);
  for (const NamedBackend& passed : backends.first(part.backend)) {
    const std::optional<std::string> refusal = passed.backend->refusal(part.graph, node);
    details.refusals.push_back(
        {passed.id, refusal.value_or("it could, but moving the tensors there would cost more than the work")});
  }
  return details;
}

}  // namespace

PlanDetails detail_partitions(const Graph& graph, std::span<const Partition> partitions,
                              std::span<const NamedBackend> backends) {
  PlanDetails details;
  for (const Value& value : graph.values) details.tensors.push_back({value.info, static_cast<bool>(value.constant)});
  for (const Port& port : graph.inputs) details.inputs.push_back({port.spec.name, port.value});
  for (const Port& port : graph.outputs) details.outputs.push_back({port.spec.name, port.value});
  for (const Partition& part : partitions) {
    std::vector<PlanDetails::Node>& nodes = details.nodes.emplace_back();
    for (const Node& node : part.graph.nodes) nodes.push_back(detail_node(part, node, backends));
  }
  return details;
}

}  // namespace tenon
