// Each `Dequantize` sinks below the operators that only pick elements, which leaves it right before arithmetic. Each
// `Quantize` then looks up, past clamps and more picking, for arithmetic whose operands are all dequantized.
#include <optional>
#include <span>
#include <vector>

#include "graph/shape_rules.hpp"
#include "passes/integer_bias.hpp"
#include "passes/rewriter.hpp"
#include "passes/steps.hpp"
#include "tenon/graph/integer_rules.hpp"

namespace tenon::passes {
namespace {

/// The quantized value that `value` is dequantized from, or else `value`.
ValueId stored(const Rewriter& graph, ValueId value) {
  const Node* dequantize = graph.made_by<op::Dequantize>(value);
  return dequantize ? dequantize->inputs[0] : value;
}

std::vector<ValueId> stored(const Rewriter& graph, std::vector<ValueId> values) {
  for (ValueId& value : values) value = stored(graph, value);
  return values;
}

bool is_integer_on(const Rewriter& graph, const Operator& op, std::span<const ValueId> inputs, const ElementType& to) {
  std::vector<const TensorInfo*> infos;
  infos.reserve(inputs.size());
  for (const ValueId input : inputs) infos.push_back(&graph.info(input));
  return has_integer_form(op, infos, to);
}

bool keeps_scales_axis(const Node& node, const TensorInfo& data) {
  const auto* reshape = node.as<op::Reshape>();
  return data.quantization.per_axis() &&
         (reshape ? axis_after_reshape(data, *reshape).has_value() : !!node.as<op::Transpose>());
}

void sink_dequantize(Rewriter& graph, const Node& node) {
  const Node* dequantize = graph.made_by<op::Dequantize>(node.inputs[node.as<op::Select>() ? 1 : 0]);
  if (!dequantize) return;
  const TensorInfo& data = graph.info(dequantize->inputs[0]);
  const std::vector<ValueId> inputs = stored(graph, node.inputs);
  if (!keeps_scales_axis(node, data) && !is_integer_on(graph, node.op, inputs, data.element())) return;
  const ValueId picked = graph.add(node.op, inputs);
  graph.name_after(*dequantize);
  graph.replace(node, graph.add(op::Dequantize{}, {picked}));
}

/// A float `value` quantized to `to`, straight from the stored value if there is one.
ValueId quantized(Rewriter& graph, ValueId value, const ElementType& to) {
  const ValueId source = stored(graph, value);
  if (graph.info(source).element() == to) return source;
  return graph.add(op::Quantize{to}, {graph.info(source).quantization.per_axis() ? value : source});
}

bool is_product(const Node& node) {
  return node.as<op::Conv>() || node.as<op::ConvTranspose>() || node.as<op::MatMul>();
}

std::optional<ValueId> integer_product(Rewriter& graph, const Node& node, std::optional<ValueId> bias,
                                       const ElementType& to) {
  std::vector<ValueId> inputs{stored(graph, node.inputs[0]), stored(graph, node.inputs[1])};
  if (!is_integer_on(graph, node.op, inputs, to)) return {};
  if (bias) {
    bias = integer_bias(graph, *bias,
                        {graph.info(inputs[0]).quantization, graph.info(inputs[1]).quantization, to.quantization});
    if (!bias) return {};
    inputs.push_back(*bias);
  }
  graph.name_after(node);
  return graph.add(node.op, inputs, to);
}

/// For a product whose bias is added by a node of its own.
std::optional<ValueId> integer_product_plus_bias(Rewriter& graph, const Node& sum, const ElementType& to) {
  for (const int side : {0, 1}) {
    const Node* product = graph.producer(sum.inputs[side]);
    if (!product || !is_product(*product) || product->inputs.size() > 2 || !graph.has_one_use(product->output()))
      continue;
    const Shape& result = graph.info(product->output()).shape;
    const Shape& bias = graph.info(sum.inputs[1 - side]).shape;
    if (is_fixed(bias) && !bias.empty() && bias.size() <= result.size() && bias.back() == result.back() &&
        element_count(bias) == bias.back()) {
      return integer_product(graph, *product, sum.inputs[1 - side], to);
    }
  }
  return {};
}

/// For `Concat`, `Select` and `Pad`, whose operands can be quantized in place of their result.
std::optional<ValueId> integer_join(Rewriter& graph, const Node& node, const ElementType& to) {
  std::vector<ValueId> inputs = node.inputs;
  if (stored(graph, inputs) == inputs) return {};
  for (ValueId& input : std::span(inputs).subspan(node.as<op::Select>() ? 1 : 0)) input = quantized(graph, input, to);
  return graph.add(node.op, inputs, to);
}

/// A `min` or `max` picks one of two stored values, if they and the result are all quantized alike.
std::optional<ValueId> integer_extreme(Rewriter& graph, const Node& node, const ElementType& to) {
  std::vector<ValueId> inputs = stored(graph, node.inputs);
  if (graph.info(inputs[0]).element() != to || graph.info(inputs[1]).element() != to) return {};
  for (ValueId& input : inputs) input = graph.add(op::Retype{{}}, {input});
  return graph.add(op::Retype{to.quantization}, {graph.add(node.op, inputs)});
}

/// The float result of `node` quantized to `to`, if that can be computed in integers.
std::optional<ValueId> integer_form(Rewriter& graph, const Node& node, const ElementType& to) {
  graph.name_after(node);
  if (is_product(node)) {
    return integer_product(graph, node, node.inputs.size() > 2 ? std::optional(node.inputs[2]) : std::nullopt, to);
  }
  if (node.as<op::Concat>() || node.as<op::Select>() || node.as<op::Pad>()) return integer_join(graph, node, to);
  if (computes(&node, BinaryFunction::min) || computes(&node, BinaryFunction::max))
    return integer_extreme(graph, node, to);
  const std::vector<ValueId> inputs = stored(graph, node.inputs);
  if (is_integer_on(graph, node.op, inputs, to)) return graph.add(node.op, inputs, to);
  return computes(&node, BinaryFunction::add) ? integer_product_plus_bias(graph, node, to) : std::nullopt;
}

/// Quantizing keeps the order of values, so it may as well come before these.
bool commutes_with_quantize(const Node& node) {
  return node.inputs.size() == 1 && (only_picks_elements(node.op) || computes(&node, UnaryFunction::clamp));
}

void fold_quantize(Rewriter& graph, const Node& quantize) {
  const ElementType to = graph.info(quantize.output()).element();
  ValueId value = quantize.inputs[0];
  const TensorInfo& source = graph.info(stored(graph, value));
  if (source.element() == to) return graph.replace(quantize, stored(graph, value));
  if (to.quantization.per_axis() || source.quantization.per_axis() || graph.info(value).quantization) return;
  if (source.quantization) return graph.replace(quantize, quantized(graph, value, to));

  std::vector<const Node*> passed;
  while (graph.producer(value) && graph.has_one_use(value)) {
    const Node& node = *graph.producer(value);
    if (std::optional<ValueId> result = integer_form(graph, node, to)) {
      for (auto later = passed.rbegin(); later != passed.rend(); ++later) {
        graph.name_after(**later);
        result = graph.add((*later)->op, {*result}, to);
      }
      return graph.replace(quantize, *result);
    }
    if (!commutes_with_quantize(node)) return;
    passed.push_back(&node);
    value = node.inputs[0];
  }
}

}  // namespace

void fold_quantization(Graph& graph) {
  if (!contains<op::Dequantize>(graph)) return;
  Rewriter::run(graph, [](Rewriter& rewriter, const Node& node) {
    if (node.as<op::Quantize>()) {
      fold_quantize(rewriter, node);
    } else if (only_picks_elements(node.op)) {
      sink_dequantize(rewriter, node);
    }
  });
}

}  // namespace tenon::passes
