// Attention as exporters spell it: two matrix products around a softmax, with the scale applied to the scores, to the
// queries, to the keys, or partly to each.
#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "passes/factors.hpp"
#include "passes/permutation.hpp"
#include "passes/steps.hpp"

namespace tenon::passes {
namespace {

/// `value` without the number that it was multiplied by, which goes into `scale`.
ValueId without_scale(const Rewriter& graph, ValueId value, double& scale) {
  const Product product = factorize(graph, value, 1);
  if (product.factors.size() != 1 || graph.info(product.factors[0]) != graph.info(value)) return value;
  scale *= product.coefficient;
  return product.factors[0];
}

/// The product without a bias that makes `value` of two float matrices. A constant on the right is better off packed.
const Node* as_product(const Rewriter& graph, ValueId value) {
  const Node* node = graph.made_by<op::MatMul>(value);
  if (!node || node->inputs.size() != 2 || graph.constant(node->inputs[1])) return nullptr;
  const auto fits = [&](ValueId input) {
    const TensorInfo& info = graph.info(input);
    return info.type == DataType::float32 && is_fixed(info.shape) && info.rank() >= 2;
  };
  return std::ranges::all_of(node->inputs, fits) ? node : nullptr;
}

/// `value` with its last two axes swapped. PyTorch joins the leading axes around a transpose, which is undone here.
ValueId swapped(Rewriter& graph, ValueId value) {
  const Shape& shape = graph.info(value).shape;
  Permutation swap = identity_permutation(shape.size());
  std::swap(swap[swap.size() - 1], swap[swap.size() - 2]);
  const Node* reshape = graph.made_by<op::Reshape>(value);
  const Node* transpose = reshape ? graph.made_by<op::Transpose>(reshape->inputs[0]) : nullptr;
  if (transpose && swaps_last_two(transpose->as<op::Transpose>()->permutation) &&
      std::equal(shape.end() - 2, shape.end(), graph.info(transpose->output()).shape.end() - 2)) {
    return graph.add(op::Reshape{permuted(shape, swap)}, transpose->inputs);
  }
  return graph.add(op::Transpose{swap}, {value});
}

/// The softmax that makes attention's weights.
struct Weights {
  const Node* softmax;
  bool is_guarded;  ///< Zeros take the place of its NaNs, as PyTorch has it for rows that are wholly masked.
};

std::optional<Weights> as_weights(const Rewriter& graph, ValueId value) {
  if (!graph.has_one_use(value)) return {};
  if (const Node* softmax = graph.made_by<op::Softmax>(value)) return Weights{softmax, false};
  const Node* guard = graph.made_by<op::Select>(value);
  if (!guard || graph.scalar(guard->inputs[1]) != 0.0F) return {};
  const ValueId raw = guard->inputs[2];
  const Node* softmax = graph.made_by<op::Softmax>(raw);
  const Node* is_nan = graph.producer(guard->inputs[0]);
  const bool fits = softmax && computes(is_nan, BinaryFunction::not_equal) && is_nan->inputs == std::vector{raw, raw};
  return fits && graph.info(raw) == graph.info(value) ? std::optional(Weights{softmax, true}) : std::nullopt;
}

/// Whether `value` is one number that a replacing mask can hold.
bool is_fill(const Rewriter& graph, ValueId value) { return graph.scalar(value).value_or(0) != 0; }

/// The operands of `masking` that may be the scores. None if it is no way to apply a mask.
std::vector<size_t> score_operands(const Rewriter& graph, const Node* masking) {
  if (computes(masking, BinaryFunction::add)) return {0, 1};
  if (!masking || !masking->as<op::Select>()) return {};
  if (is_fill(graph, masking->inputs[2])) return {1};
  if (is_fill(graph, masking->inputs[1])) return {2};
  return {};
}

/// The mask that `masking` applies to its operand at `scores`, unless it changes nothing.
std::optional<ValueId> mask_of(Rewriter& graph, const Node& masking, size_t scores) {
  if (masking.as<op::Select>()) {
    std::vector<ValueId> inputs = masking.inputs;
    inputs[scores] = graph.add_constant(Tensor(Shape(), std::vector{0.0F}));
    return graph.add(op::Select{}, inputs);
  }
  const ValueId mask = masking.inputs[1 - scores];
  const auto is_zero = [](float number) { return number == 0; };
  if (graph.constant(mask) && std::ranges::all_of(graph.constant(mask).values<float>(), is_zero)) return {};
  return mask;
}

/// The scaled product of queries and keys.
struct Scores {
  ValueId queries;
  ValueId keys;
  bool keys_are_rows;
  float scale;
};

std::optional<Scores> as_scores(const Rewriter& graph, ValueId value, const Node& softmax) {
  double scale = softmax.as<op::Softmax>()->beta;
  const Node* product = as_product(graph, without_scale(graph, value, scale));
  if (!product || !graph.has_one_use(product->output())) return {};
  if (graph.info(product->output()) != graph.info(softmax.output())) return {};
  const ValueId queries = without_scale(graph, product->inputs[0], scale);
  const ValueId keys = without_scale(graph, product->inputs[1], scale);
  if (!std::isnormal(static_cast<float>(scale))) return {};
  return Scores{queries, keys, product->as<op::MatMul>()->transpose_b, static_cast<float>(scale)};
}

void fuse_attention(Rewriter& graph, const Node& node) {
  if (!as_product(graph, node.output()) || node.as<op::MatMul>()->transpose_b) return;
  const std::optional<Weights> weights = as_weights(graph, node.inputs[0]);
  if (!weights) return;
  const Node& softmax = *weights->softmax;
  const auto [axis, beta, log] = *softmax.as<op::Softmax>();
  if (log || axis != graph.info(softmax.output()).rank() - 1) return;
  // A guard reads the softmax three times. Any other reader would keep it, and the scores, alive.
  if (graph.use_count(softmax.output()) != (weights->is_guarded ? 3 : 1)) return;

  const auto fuse = [&](const Scores& scores, std::optional<ValueId> mask, bool mask_replaces) {
    std::vector inputs{scores.queries, scores.keys_are_rows ? scores.keys : swapped(graph, scores.keys),
                       node.inputs[1]};
    if (mask) inputs.push_back(*mask);
    graph.replace(node, graph.add(op::Attention{scores.scale, mask_replaces, weights->is_guarded}, inputs));
  };
  if (const auto scores = as_scores(graph, softmax.inputs[0], softmax)) return fuse(*scores, {}, false);
  if (beta != 1) return;
  const Node* masking = graph.producer(softmax.inputs[0]);
  for (const size_t operand : score_operands(graph, masking)) {
    if (const auto scores = as_scores(graph, masking->inputs[operand], softmax)) {
      const bool selects = is_any<op::Select>(masking->op);
      return fuse(*scores, mask_of(graph, *masking, operand), selects);
    }
  }
}

/// Takes in the scale of queries or keys that a transpose has been moved past.
void absorb_transposed_scales(Rewriter& graph, const Node& node) {
  if (!node.as<op::Attention>()) return;
  op::Attention attention = *node.as<op::Attention>();
  std::vector<ValueId> inputs = node.inputs;
  for (ValueId& input : std::span(inputs).first(2)) {
    const Node* transpose = graph.made_by<op::Transpose>(input);
    if (!transpose || !graph.has_one_use(input)) continue;
    double joined = attention.scale;
    const ValueId source = without_scale(graph, transpose->inputs[0], joined);
    if (source == transpose->inputs[0] || !std::isnormal(static_cast<float>(joined))) continue;
    input = graph.add(transpose->op, {source});
    attention.scale = static_cast<float>(joined);
  }
  if (inputs != node.inputs) graph.replace(node, graph.add(attention, inputs));
}

}  // namespace

void fuse_attentions(Graph& graph, const Evaluator& evaluate) {
  if (!contains<op::Softmax>(graph)) return;
  Rewriter::run(graph, fuse_attention);
  if (!contains<op::Attention>(graph)) return;
  remove_identities(graph);
  Rewriter::run(graph, absorb_transposed_scales);
  fold_constants(graph, evaluate, Folding::patient);
}

}  // namespace tenon::passes
