#include <algorithm>
#include <vector>

#include "core/fail.hpp"
#include "core/halves.hpp"
#include "passes/derived_constants.hpp"
#include "passes/permutation.hpp"
#include "passes/steps.hpp"

namespace tenon::passes {
namespace {

/// Up to this many elements, a broadcast constant costs too little to be worth avoiding.
constexpr int64_t small_broadcast = 1024;

bool is_worth_waiting(const Graph& graph, const Node& node) {
  if (node.as<op::Dequantize>()) return true;
  return node.as<op::Broadcast>() && graph.info(node.output()).element_count() > small_broadcast;
}

bool keeps_bytes(const Graph& graph, const Node& node) {
  const auto* transpose = node.as<op::Transpose>();
  return transpose ? keeps_element_order(graph.info(node.inputs[0]).shape, transpose->permutation) : is_view(node.op);
}

bool widens_halves(const Graph& graph, const Node& node) {
  return node.as<op::Cast>() && graph.info(node.inputs[0]).type == DataType::float16 &&
         graph.info(node.output()).type == DataType::float32;
}

Constant compute(const Graph& graph, const Node& node, const Evaluator& evaluate) {
  // All of a float16 model's weights come this way, and the evaluator takes one element at a time.
  if (widens_halves(graph, node))
    return Constant(widen_halves(graph.info(node.output()).shape, graph.constant(node.inputs[0]).bytes()));
  return Constant(evaluate(graph, node));
}

}  // namespace

Constant fold(const Graph& graph, const Node& node, const Evaluator& evaluate, Folding folding) {
  if (folding == Folding::patient && is_worth_waiting(graph, node)) return {};
  if (keeps_bytes(graph, node)) return graph.constant(node.inputs[0]);
  const auto is_weight = [&](ValueId input) { return evaluate.derived->is_weight(graph.constant(input)); };
  if (!evaluate.derived || std::ranges::none_of(node.inputs, is_weight)) return compute(graph, node, evaluate);
  std::vector<Constant> operands(node.inputs.size());
  std::ranges::transform(node.inputs, operands.begin(), [&](ValueId input) { return graph.constant(input); });
  return evaluate.derived->transform(recipe_of(graph, node), operands, [&] { return compute(graph, node, evaluate); });
}

void fold_constants(Graph& graph, const Evaluator& evaluate, Folding folding) {
  const auto is_constant = [&](ValueId value) { return static_cast<bool>(graph.constant(value)); };
  // A value's shape can lag behind what is known of its operands; `lower` brings it up to date.
  const auto can_fold = [&](const Node& node) {
    return std::ranges::all_of(node.inputs, is_constant) && is_foldable(node.op) &&
           is_fixed(graph.info(node.output()).shape);
  };
  if (std::ranges::none_of(graph.nodes, can_fold)) return;

  std::vector<int> uses = count_uses(graph);
  for (Node& node : graph.nodes) {
    if (!can_fold(node)) continue;
    try {
      graph.values[node.output()].constant = fold(graph, node, evaluate, folding);
    } catch (const Error& error) {
      fail_in(describe(node), error);
    }
    if (!is_constant(node.output())) continue;
    for (const ValueId input : node.inputs) {
      if (--uses[input] == 0) graph.values[input].constant = {};
    }
    node.outputs.clear();  // which makes it dead
  }
  remove_dead(graph);
}

}  // namespace tenon::passes
