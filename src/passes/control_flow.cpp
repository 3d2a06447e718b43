// The passes over branches and loops.
#include <algorithm>
#include <limits>
#include <optional>
#include <vector>

#include "core/fail.hpp"
#include "graph/branch.hpp"
#include "graph/shape_rules.hpp"
#include "passes/steps.hpp"
#include "tenon/graph/compositions.hpp"

namespace tenon::passes {
namespace {

using Values = std::vector<ValueId>;

constexpr int64_t most_iterations = 256;
constexpr size_t most_unrolled_nodes = 8192;
/// For all of a graph's loops together, counting the attempts that come to nothing.
constexpr int64_t most_unrolled_values = 1 << 19;

/// `inner`, simplified for `operands` of the outer graph, which are its last inputs. It takes the constants among them
/// in, and no longer has those inputs.
std::shared_ptr<const Graph> fitted(const Graph& inner, Graph& outer, std::span<const ValueId> operands,
                                    const Context& context) {
  if (operands.size() > inner.inputs.size()) fail(ErrorCode::invalid_model, "a graph has too few inputs");
  Arguments arguments{input_shapes_of(inner), std::vector<Constant>(inner.inputs.size())};
  size_t index = inner.inputs.size() - operands.size();
  for (const ValueId operand : operands) {
    Value& value = outer.values[operand];
    value.constant = value.constant.owned();  // here, so that all who take it in share one copy
    if (is_ranked(value.info.shape) && (is_fixed(value.info.shape) || !is_fixed(arguments.shapes[index])))
      arguments.shapes[index] = value.info.shape;
    arguments.values[index++] = value.constant;
  }
  Graph result = lower(inner, arguments, context, Folding::patient);
  index = 0;
  std::erase_if(result.inputs, [&](const Port&) { return static_cast<bool>(arguments.values[index++]); });
  return share(simplify(std::move(result), context));
}

void fit_branch(Graph& graph, Node& node, op::Deferred& deferred, const Branch& branch, const Context& context) {
  const std::span<const ValueId> operands(node.inputs.begin(), node.inputs.end() - 1);
  const ValueId condition = node.inputs.back();
  deferred.lower = Branch{
      {fitted(*branch.graphs[0], graph, operands, context), fitted(*branch.graphs[1], graph, operands, context)}};
  node.inputs.pop_back();
  std::erase_if(node.inputs, [&](ValueId input) { return static_cast<bool>(graph.constant(input)); });
  deferred.needs.assign(node.inputs.size(), op::Deferred::Need::nothing);
  node.inputs.push_back(condition);
  deferred.needs.push_back(op::Deferred::Need::value);
}

std::span<const ValueId> outer_operands(const Node& node) {
  return std::span(node.inputs).subspan(2 + node.as<op::Loop>()->carried);
}

void fit_loop(Graph& graph, Node& node, op::Loop& loop, const Context& context) {
  loop.body = fitted(*loop.body, graph, outer_operands(node), context);
  const auto is_constant = [&](ValueId input) { return static_cast<bool>(graph.constant(input)); };
  node.inputs.erase(std::remove_if(node.inputs.begin() + 2 + loop.carried, node.inputs.end(), is_constant),
                    node.inputs.end());
}

/// A graph that goes through the iterations in turn, and takes those of the loop's operands that are not constant.
std::optional<Graph> unrolled(const op::Loop& loop, const Builder& outer, std::span<const ValueId> operands,
                              const Context& context, int64_t& values_left) {
  if (!outer.is_constant(operands[0])) return {};
  const int64_t limit = outer.integers(operands[0])[0];
  if (limit > most_iterations && limit < std::numeric_limits<int32_t>::max()) return {};

  Builder builder = folding_builder(context, Folding::patient);
  Values arguments;  // the condition, whose place the iteration takes, and then the others
  for (const ValueId operand : operands.subspan(1)) {
    const Value& value = outer.graph().values[operand];
    arguments.push_back(value.constant ? builder.constant(value.info, value.constant) : builder.input("", value.info));
  }
  std::vector<Values> scanned(loop.body->outputs.size() - 1 - loop.carried);
  int64_t iteration = 0;
  for (; iteration < limit; ++iteration) {
    if (!builder.is_constant(arguments[0])) return {};
    if (builder.integers(arguments[0]).at(0) == 0) break;
    if (iteration == most_iterations || builder.graph().nodes.size() > most_unrolled_nodes || values_left < 0)
      return {};
    values_left += std::ssize(builder.graph().values);
    arguments[0] = builder.scalar(static_cast<double>(iteration), DataType::int64);
    const Values results = builder.inline_graph(*loop.body, arguments);
    values_left -= std::ssize(builder.graph().values);
    check_single(builder.info(results[0]));
    std::copy_n(results.begin(), 1 + loop.carried, arguments.begin());
    for (size_t index = 0; index < scanned.size(); ++index) {
      const ValueId value = results[1 + loop.carried + index];
      Shape shape = builder.info(value).shape;
      if (!is_fixed(shape)) return {};
      shape.insert(shape.begin(), 1);
      scanned[index].push_back(builder.add(op::Reshape{shape}, {value}));
    }
  }
  if (iteration == 0 && !scanned.empty()) return {};
  for (int index = 1; index <= loop.carried; ++index) builder.output("", arguments[index]);
  for (const Values& parts : scanned) builder.output("", builder.add(op::Concat{0}, parts));
  return builder.finish();
}

}  // namespace

void fit_subgraphs(Graph& graph, const Context& context, Fitting fitting) {
  const auto is_constant = [&](ValueId input) { return static_cast<bool>(graph.constant(input)); };
  for (Node& node : graph.nodes) {
    auto* loop = std::get_if<op::Loop>(&node.op);
    auto* deferred = std::get_if<op::Deferred>(&node.op);
    const Branch* branch = deferred ? deferred->lower.target<Branch>() : nullptr;
    try {
      if (branch && fitting == Fitting::all) fit_branch(graph, node, *deferred, *branch, context);
      if (loop && (fitting == Fitting::all || std::ranges::any_of(outer_operands(node), is_constant)))
        fit_loop(graph, node, *loop, context);
    } catch (const Error& error) {
      // What never runs need not fit its operands. If it does run, the same error comes up then.
      if (error.code() == ErrorCode::out_of_memory) throw;
    }
  }
  remove_dead(graph);
}

Graph unroll_loops(Graph graph, const Context& context) {
  int64_t values_left = most_unrolled_values;
  for (Node& node : graph.nodes) {
    if (!node.as<op::Loop>()) continue;
    lower_as(node, [&, loop = *node.as<op::Loop>()](Builder& builder, std::span<const ValueId> in) {
      Values operands(in.begin(), in.end());
      const std::optional<Graph> iterations = unrolled(loop, builder, in, context, values_left);
      if (!iterations) return builder.add_many(loop, operands);
      std::erase_if(operands, [&](ValueId operand) { return builder.is_constant(operand); });
      return builder.inline_graph(*iterations, operands);
    });
  }
  return lower(graph, {input_shapes_of(graph)}, context, Folding::patient);
}

}  // namespace tenon::passes
