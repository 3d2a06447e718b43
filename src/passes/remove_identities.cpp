#include <algorithm>
#include <limits>
#include <optional>
#include <vector>

#include "passes/permutation.hpp"
#include "passes/rewriter.hpp"
#include "passes/steps.hpp"
#include "tenon/graph/integer_rules.hpp"

namespace tenon::passes {
namespace {

/// The value that stands for a node's output, if a rule applies.
using Simpler = std::optional<ValueId>;

bool all_are(const std::vector<int64_t>& list, int64_t value) {
  return std::ranges::all_of(list, [&](int64_t entry) { return entry == value; });
}

/// Whether two shapes with the same number of elements are certainly the same.
bool is_same_shape(const Shape& a, const Shape& b) { return a == b && is_reshape_target(a); }

bool clamps_nothing(const op::Unary& clamp, const TensorInfo& input, const TensorInfo& output) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (!input.quantization) return clamp.alpha == -infinity && clamp.beta == infinity;
  if (input.quantization.per_axis() || size_of(input.type) > 2) return false;
  const auto stays = [&](int32_t stored) { return apply(clamp, stored, input.element(), output.element()) == stored; };
  const IntegerRange range = range_of(input.type);
  return stays(range.low) && stays(range.high);
}

bool changes_nothing(const Rewriter& graph, const Node& node) {
  if (node.inputs.size() != 1) return false;
  const TensorInfo& input = graph.info(node.inputs[0]);
  const TensorInfo& output = graph.info(node.output());
  if (input != output) return false;

  if (node.as<op::Cast>() || node.as<op::Retype>() || node.as<op::Quantize>() || node.as<op::Concat>()) return true;
  if (node.as<op::Reshape>()) return is_reshape_target(input.shape);
  if (node.as<op::Broadcast>()) return is_fixed(input.shape);
  if (const auto* transpose = node.as<op::Transpose>()) return is_identity(transpose->permutation);
  if (const auto* pad = node.as<op::Pad>()) return all_are(pad->before, 0) && all_are(pad->after, 0);
  if (const auto* slice = node.as<op::Slice>()) return is_fixed(input.shape) && all_are(slice->steps, 1);
  return computes(&node, UnaryFunction::clamp) && clamps_nothing(*node.as<op::Unary>(), input, output);
}

Simpler join_reshapes(Rewriter& graph, const Node& node) {
  const Node* first = graph.made_by<op::Reshape>(node.inputs[0]);
  if (!first || graph.info(first->output()).quantization.per_axis()) return {};
  const ValueId source = first->inputs[0];
  if (is_same_shape(graph.info(source).shape, graph.info(node.output()).shape)) return source;
  const Shape& shape = graph.info(node.output()).shape;
  return graph.add(is_reshape_target(shape) ? op::Reshape{shape} : node.op, {source});
}

/// Also across a node that picks the same stored values whatever they stand for. A `Pad` does not: its fill is real.
Simpler join_retypes(Rewriter& graph, const Node& node) {
  const Node* before = graph.producer(node.inputs[0]);
  if (!before) return {};
  if (before->as<op::Retype>()) return graph.add(node.op, before->inputs);
  if (before->inputs.size() != 1 || !only_picks_elements(before->op) || before->as<op::Pad>()) return {};

  const Node* first = graph.made_by<op::Retype>(before->inputs[0]);
  const Quantization& to = node.as<op::Retype>()->to;
  if (!first || !graph.has_one_use(before->output())) return {};
  if (to.per_axis() || graph.info(first->inputs[0]).quantization != to) return {};
  graph.name_after(*before);
  return graph.add(before->op, first->inputs);
}

Simpler join_transposes(Rewriter& graph, const Node& node) {
  const Node* first = graph.made_by<op::Transpose>(node.inputs[0]);
  if (!first) return {};
  Permutation both = permuted(first->as<op::Transpose>()->permutation, node.as<op::Transpose>()->permutation);
  if (is_identity(both)) return first->inputs[0];
  if (!graph.has_one_use(first->output())) return {};
  return graph.add(op::Transpose{std::move(both)}, first->inputs);
}

Simpler join_clamps(Rewriter& graph, const Node& node) {
  const Node* first = graph.producer(node.inputs[0]);
  if (!computes(first, UnaryFunction::clamp) || !graph.has_one_use(first->output())) return {};
  const ElementType type = graph.info(node.output()).element();
  if (graph.info(first->inputs[0]).element() != type || graph.info(first->output()).element() != type) return {};

  const op::Unary& inner = *first->as<op::Unary>();
  const op::Unary& outer = *node.as<op::Unary>();
  const bool are_intervals = inner.alpha <= inner.beta && outer.alpha <= outer.beta;
  if (!are_intervals) return {};
  const auto limit = [&](double bound) { return std::clamp(bound, outer.alpha, outer.beta); };
  return graph.add(op::Unary{UnaryFunction::clamp, limit(inner.alpha), limit(inner.beta)}, first->inputs);
}

Simpler absorb_transpose(Rewriter& graph, const Node& node) {
  const Node* transpose = graph.made_by<op::Transpose>(node.inputs[1]);
  if (!transpose || !swaps_last_two(transpose->as<op::Transpose>()->permutation)) return {};
  std::vector<ValueId> inputs = node.inputs;
  inputs[1] = transpose->inputs[0];
  return graph.add(op::MatMul{!node.as<op::MatMul>()->transpose_b}, inputs, graph.info(node.output()).element());
}

/// Whether `operand` alone makes the result as large as `wide` does along each axis where `narrow` does not.
bool covers_broadcast(const Shape& operand, const Shape& narrow, const Shape& wide) {
  if (!is_ranked(operand) || !is_ranked(narrow) || !is_fixed(wide)) return false;
  if (std::max(operand.size(), narrow.size()) < wide.size()) return false;
  const auto size_at = [](const Shape& shape, size_t from_end) {
    return from_end <= shape.size() ? shape[shape.size() - from_end] : 1;
  };
  for (size_t from_end = 1; from_end <= wide.size(); ++from_end) {
    const int64_t size = size_at(wide, from_end);
    if (size_at(narrow, from_end) != size && size_at(operand, from_end) != size) return false;
  }
  return true;
}

/// For operators that broadcast their operands anyway.
Simpler absorb_broadcasts(Rewriter& graph, const Node& node) {
  const auto is_broadcast = [&](ValueId input) { return graph.made_by<op::Broadcast>(input) != nullptr; };
  if (std::ranges::none_of(node.inputs, is_broadcast)) return {};

  std::vector<ValueId> inputs = node.inputs;
  for (ValueId& input : inputs) {
    if (!is_broadcast(input)) continue;
    const ValueId narrow = graph.producer(input)->inputs[0];
    const auto covers = [&](const ValueId& other) {
      return &other != &input &&
             covers_broadcast(graph.info(other).shape, graph.info(narrow).shape, graph.info(input).shape);
    };
    if (std::ranges::any_of(inputs, covers)) input = narrow;
  }
  if (inputs == node.inputs) return {};
  return graph.add(node.op, inputs, graph.info(node.output()).element());
}

/// A matrix product repeats its second operand along the leading axes by itself, and packs a constant one once.
Simpler absorb_repeated_matrix(Rewriter& graph, const Node& node) {
  const Node* repeat = graph.made_by<op::Broadcast>(node.inputs[1]);
  if (!repeat) return {};
  const Shape& a = graph.info(node.inputs[0]).shape;
  const Shape& narrow = graph.info(repeat->inputs[0]).shape;
  const Shape& wide = graph.info(repeat->output()).shape;
  if (a.size() < 2 || narrow.size() < 2 || !std::equal(narrow.end() - 2, narrow.end(), wide.end() - 2)) return {};
  const auto leading = [](const Shape& shape) { return Shape(shape.begin(), shape.end() - 2); };
  if (!covers_broadcast(leading(a), leading(narrow), leading(wide))) return {};
  std::vector<ValueId> inputs = node.inputs;
  inputs[1] = repeat->inputs[0];
  return graph.add(node.op, inputs, graph.info(node.output()).element());
}

/// A slice can share its operand's bytes, and takes part in more rewrites.
Simpler gather_to_slice(Rewriter& graph, const Node& node) {
  const Constant& indices = graph.constant(node.inputs[1]);
  const Shape& shape = graph.info(node.inputs[0]).shape;
  const Shape& result = graph.info(node.output()).shape;
  if (!indices || graph.info(node.inputs[1]).element_count() != 1 || !is_fixed(shape) || !is_fixed(result)) return {};
  const int axis = node.as<op::Gather>()->axis;
  const int64_t index =
      graph.info(node.inputs[1]).type == DataType::int64 ? indices.values<int64_t>()[0] : indices.values<int32_t>()[0];
  if (axis < 0 || index < -shape[axis] || index >= shape[axis]) return {};
  op::Slice slice{Shape(shape.size(), 0), Shape(shape.size(), 1), shape};
  slice.starts[axis] = index < 0 ? index + shape[axis] : index;
  slice.shape[axis] = 1;
  return graph.add(op::Reshape{result}, {graph.add(slice, {node.inputs[0]})});
}

Simpler simpler(Rewriter& graph, const Node& node) {
  if (changes_nothing(graph, node)) return node.inputs[0];
  if (node.as<op::Reshape>()) return join_reshapes(graph, node);
  if (node.as<op::Retype>()) return join_retypes(graph, node);
  if (node.as<op::Transpose>()) return join_transposes(graph, node);
  if (node.as<op::Gather>()) return gather_to_slice(graph, node);
  if (node.as<op::MatMul>()) {
    const Simpler unrepeated = absorb_repeated_matrix(graph, node);
    return unrepeated ? unrepeated : absorb_transpose(graph, node);
  }
  if (node.as<op::Binary>() || node.as<op::Select>()) return absorb_broadcasts(graph, node);
  if (computes(&node, UnaryFunction::clamp)) return join_clamps(graph, node);
  return {};
}

}  // namespace

void remove_identities(Graph& graph) {
  Rewriter::run(graph, [](Rewriter& rewriter, const Node& node) {
    if (const Simpler value = simpler(rewriter, node)) rewriter.replace(node, *value);
  });
}

}  // namespace tenon::passes
