#include "passes/passes.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "core/fail.hpp"
#include "graph/shape_rules.hpp"
#include "passes/steps.hpp"

namespace tenon::passes {
namespace {

/// Whether a constant's `Dequantize` may yet meet an operator with an integer form, once that is lowered.
bool awaits_integer_forms(const Graph& graph) { return contains<op::Deferred>(graph) && contains<op::Quantize>(graph); }

void tidy(Graph& graph, const Evaluator& evaluate) {
  // In this order, weights that a `MatMul` can read as they lie are not transposed.
  remove_identities(graph);
  fold_constants(graph, evaluate, Folding::patient);
}

void optimize(Graph& graph, const Evaluator& evaluate) {
  tidy(graph, evaluate);
  // The first round leaves far fewer nodes to sink through; the second finds what transposes stood in the way of.
  fold_quantization(graph);
  fuse_norms(graph);
  sink_transposes(graph);
  transposes_to_reshapes(graph);
  fold_quantization(graph);
  remove_identities(graph);
  fold_constants(graph, evaluate, awaits_integer_forms(graph) ? Folding::patient : Folding::everything);
  fold_pads(graph);
  fuse_activations(graph);
  fuse_attentions(graph, evaluate);
  fold_batch_norms(graph, evaluate.derived);
  sink_resizes(graph, evaluate);
  gather_phases(graph, evaluate);
  split_volumes(graph, evaluate);
  pool_planes(graph);
  join_shuffles(graph);
}

/// Whether the graph cannot be one plan as it stands.
bool is_open(const Graph& graph) { return contains<op::Deferred>(graph) || contains<op::Loop>(graph); }

void require_custom_shapes(const Graph& graph) {
  const auto has_shape = [&](ValueId value) { return is_fixed(graph.info(value).shape); };
  for (const Node& node : graph.nodes) {
    if (!node.as<op::Custom>() || !std::ranges::all_of(node.inputs, has_shape) ||
        std::ranges::all_of(node.outputs, has_shape))
      continue;
    fail(ErrorCode::unsupported,
         "{}: the model does not give this custom operator's output shapes; register a rule for them in "
         "LoadOptions::custom_operators",
         describe(node));
  }
}

/// In a model with free dimensions, shapes that do not fit together are the fault of the caller's inputs.
[[noreturn]] void blame_inputs(const Graph& graph, std::span<const Shape> input_shapes, const Error& error) {
  std::string shapes;
  for (size_t index = 0; index < input_shapes.size(); ++index) {
    shapes += fmt::format("{}\"{}\" as {}", index == 0 ? "" : ", ", graph.inputs[index].spec.name,
                          to_string(input_shapes[index]));
  }
  fail(ErrorCode::invalid_argument, "the model cannot take {}: {}", shapes, error.what());
}

template <class GraphReference>
Split specialize_from(GraphReference&& graph, const Arguments& arguments, const Context& context) {
  if (arguments.shapes.size() != graph.inputs.size()) {
    fail(ErrorCode::invalid_argument, "the model has {} inputs, but {} shapes were given", graph.inputs.size(),
         arguments.shapes.size());
  }
  for (size_t index = 0; index < graph.inputs.size(); ++index) {
    const TensorInfo& declared = graph.info(graph.inputs[index].value);
    if (may_be_equal(arguments.shapes[index], declared.shape)) continue;
    fail(ErrorCode::invalid_model, "\"{}\" is declared as {}, but turns out to be {}", graph.inputs[index].spec.name,
         to_string(declared), to_string(arguments.shapes[index]));
  }
  const bool has_news = arguments.shapes != input_shapes_of(graph) || !arguments.values.empty();
  const bool needs_lowering = has_news || is_open(graph) || contains<op::Custom>(graph);
  Split result;
  try {
    if (needs_lowering) result.head = lower_completely(graph, arguments, context);
  } catch (const Error& error) {
    if (has_news && error.code() == ErrorCode::invalid_model) blame_inputs(graph, arguments.shapes, error);
    throw;
  }
  if (!needs_lowering) result.head = std::forward<GraphReference>(graph);
  require_custom_shapes(result.head);
  if (is_open(result.head)) result = split(result.head);
  if (result.rest) optimize(*result.rest, context.evaluate);
  if (needs_lowering) optimize(result.head, context.evaluate);
  separate_outputs(result.head);
  order_nodes(result.head);
  return result;
}

}  // namespace

Graph lower_completely(const Graph& graph, const Arguments& arguments, const Context& context) {
  Graph result = lower(graph, arguments, context, Folding::patient);
  if (contains<op::Loop>(result)) {
    fit_subgraphs(result, context, Fitting::loops_with_constants);
    result = unroll_loops(std::move(result), context);
  }
  if (waits_for_folding(result)) result = lower(result, {arguments.shapes}, context, Folding::everything);
  return result;
}

void separate_outputs(Graph& graph) {
  std::vector<bool> available(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) available[output] = true;
  }
  for (Port& port : graph.outputs) {
    if (available[port.value]) {
      available[port.value] = false;
      continue;
    }
    const auto copy = static_cast<ValueId>(graph.values.size());
    graph.values.push_back({graph.info(port.value)});
    graph.nodes.push_back({op::Reshape{graph.info(copy).shape}, {port.value}, {copy}, port.spec.name});
    port.value = copy;
  }
}

Graph simplify(Graph graph, const Context& context) {
  remove_dead(graph);
  if (is_open(graph) || contains<op::Custom>(graph)) {
    tidy(graph, context.evaluate);
    graph = lower(graph, {input_shapes_of(graph)}, context, Folding::patient);
    fit_subgraphs(graph, context, Fitting::all);
  }
  optimize(graph, context.evaluate);
  return graph;
}

Split specialize(const Graph& graph, const Arguments& arguments, const Context& context) {
  return specialize_from(graph, arguments, context);
}

Split specialize(Graph&& graph, const Arguments& arguments, const Context& context) {
  return specialize_from(std::move(graph), arguments, context);
}

}  // namespace tenon::passes
