#include "division.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "context.hpp"
#include "reading.hpp"
#include "trials.hpp"

namespace tenon::litert {

Division::Division(abi::Context& context, std::span<const NamedBackend> backends)
    : subgraph_(read_subgraph(context)), is_result_(subgraph_.tensors.size()) {
  for (const PlannedNode& planned : planned_nodes(context)) {
    positions_[planned.index] = indices_.size();
    indices_.push_back(planned.index);
  }
  if (take_whole(context, backends)) return;
  is_taken_ = has_shared_state() ? std::vector<bool>(indices_.size()) : runnable_nodes(subgraph_, backends);
  find_weight_makers();
}

/// Only a whole subgraph may have resources or complex tensors, which cannot pass between Tenon and LiteRT.
bool Division::take_whole(abi::Context& context, std::span<const NamedBackend> backends) {
  // There is a partition for each node if the caller wants to see every tensor.
  const std::span partitions = preview_partitions(context, indices_);
  for (const abi::Partition& partition : partitions) {
    for (const int32_t output : abi::elements(partition.outputs)) is_result_[output] = true;
  }
  auto initializers = partitions.size() == 1 ? read_initializers(context, subgraph_) : std::nullopt;
  if (!initializers) return false;

  std::vector<size_t> nodes(indices_.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  if (!can_run(cut_piece(subgraph_, nodes, abi::elements(partitions[0].outputs), *initializers), backends))
    return false;
  callees_ = std::move(*initializers);
  is_taken_.assign(nodes.size(), true);
  return true;
}

/// Whether two nodes read one variable tensor. LiteRT sees no dependence between them, and partitions may reorder them.
bool Division::has_shared_state() const {
  std::set<int32_t> states;
  for (const tflite::ParsedOperator& op : subgraph_.operators) {
    for (const int32_t input : op.inputs) {
      if (input >= 0 && subgraph_.tensors[input].is_variable && !states.insert(input).second) return true;
    }
  }
  return false;
}

void Division::find_weight_makers() {
  for (size_t node = 0; node < is_taken_.size(); ++node) {
    const tflite::ParsedOperator& op = subgraph_.operators[node];
    const std::string type = tflite::operator_type(op.code, op.custom_name);
    if (!is_taken_[node] || (type != "DEQUANTIZE" && type != "DENSIFY")) continue;
    const int32_t source = op.inputs[0];
    if (!subgraph_.tensors[source].data.empty() || weight_makers_.contains(source))
      weight_makers_[op.outputs[0]] = node;
  }
  // LiteRT makes the weights of its own nodes once, where a partition would have to write them on every run.
  for (size_t node = is_taken_.size(); node-- > 0;) {
    if (is_taken_[node]) continue;
    for (const int32_t input : subgraph_.operators[node].inputs) {
      if (weight_makers_.contains(input)) is_taken_[weight_makers_[input]] = false;
    }
  }
}

std::vector<int32_t> Division::taken_nodes() const {
  std::vector<int32_t> taken;
  for (size_t node = 0; node < indices_.size(); ++node) {
    if (is_taken_[node]) taken.push_back(indices_[node]);
  }
  return taken;
}

Piece Division::piece_for(const abi::Partition& partition) const {
  std::set<size_t> nodes;
  for (const int32_t index : abi::elements(partition.nodes)) nodes.insert(positions_.at(index));
  // Backwards, so that the makers which are added get their turn.
  for (auto node = nodes.end(); node != nodes.begin();) {
    for (const int32_t input : subgraph_.operators[*--node].inputs) {
      if (weight_makers_.contains(input)) nodes.insert(weight_makers_.at(input));
    }
  }
  std::vector<int32_t> outputs = to_vector(partition.outputs);
  std::erase_if(outputs, [&](int32_t output) { return weight_makers_.contains(output) && !is_result_[output]; });
  return cut_piece(subgraph_, std::vector(nodes.begin(), nodes.end()), outputs, callees_);
}

}  // namespace tenon::litert
