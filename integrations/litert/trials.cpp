#include "trials.hpp"

#include <algorithm>
#include <optional>

#include "tenon/backend/reference.hpp"
#include "tenon/core/error.hpp"

namespace tenon::litert {
namespace {

bool is_accepted(const Graph& graph, std::span<const NamedBackend> backends) {
  if (!std::ranges::all_of(graph.values, [](const Value& value) { return is_fixed(value.info.shape); })) return false;
  const auto has_taker = [&](const Node& node) {
    const auto accepts = [&](const NamedBackend& named) { return !named.backend->refusal(graph, node); };
    return !node.as<op::Deferred>() && std::ranges::any_of(backends, accepts);
  };
  std::vector<bool> is_made(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) is_made[output] = true;
  }
  // An output that no node makes has to be copied.
  return std::ranges::all_of(graph.nodes, has_taker) && std::ranges::all_of(graph.outputs, [&](const Port& port) {
           return is_made[port.value] ||
                  has_taker({op::Reshape{graph.info(port.value).shape}, {port.value}, {port.value}});
         });
}

Constant fold(const Graph& graph, const Node& node) { return Constant(ref::evaluate(graph, node)); }

struct Verdict {
  std::optional<Graph> graph = {};  ///< if it can run
  bool may_suit_other_shapes = false;
};

Verdict try_piece(const Piece& piece, std::span<const NamedBackend> backends) {
  try {
    // Backends are asked about nodes as they will get them, with their weights as constants.
    Graph graph = tflite::import_parsed(piece.subgraphs, backends.empty() ? Builder::Folder() : fold);
    if (!backends.empty() && !is_accepted(graph, backends)) return {};
    return {std::move(graph)};
  } catch (const Error& error) {
    return {.may_suit_other_shapes = error.code() == ErrorCode::invalid_model};
  }
}

std::optional<Graph> try_node(const tflite::ParsedSubgraph& subgraph, size_t node,
                              std::span<const NamedBackend> backends) {
  Piece piece = cut_piece(subgraph, {&node, 1}, subgraph.operators[node].outputs);
  Verdict verdict = try_piece(piece, backends);
  if (!verdict.may_suit_other_shapes) return std::move(verdict.graph);
  // A file gives its free dimensions the size 1, which the model need not be able to take.
  for (size_t place = 0; place < piece.inputs.size(); ++place) {
    const tflite::ParsedTensor& declared = subgraph.tensors[piece.inputs[place]];
    if (!declared.signature.empty() && !declared.is_variable) piece.input(place).shape = declared.signature;
  }
  return try_piece(piece, backends).graph;
}

}  // namespace

bool can_run(const Piece& piece, std::span<const NamedBackend> backends) {
  return try_piece(piece, backends).graph.has_value();
}

std::vector<bool> runnable_nodes(tflite::ParsedSubgraph subgraph, std::span<const NamedBackend> backends) {
  std::vector<bool> runnable;
  std::vector<Constant> computed;  // holds the data that tensors are given here
  for (const tflite::ParsedOperator& op : subgraph.operators) {
    const std::optional<Graph> graph = try_node(subgraph, runnable.size(), backends);
    runnable.push_back(graph.has_value());
    for (size_t place = 0; place < op.outputs.size(); ++place) {
      if (op.outputs[place] < 0) continue;
      tflite::ParsedTensor& tensor = subgraph.tensors[op.outputs[place]];
      if (graph) {
        const Value& value = graph->values[graph->outputs[place].value];
        tensor.shape = value.info.shape;
        tensor.data = computed.emplace_back(value.constant).bytes();
      } else if (tensor.shape.empty()) {
        tensor.shape = {unknown_rank};
      }
    }
  }
  return runnable;
}

}  // namespace tenon::litert
