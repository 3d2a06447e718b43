#include "passes/rewriter.hpp"

#include <algorithm>
#include <iterator>
#include <string>

#include "core/fail.hpp"
#include "core/watch.hpp"
#include "graph/shape_rules.hpp"
#include "passes/steps.hpp"

namespace tenon::passes {

Rewriter::Rewriter(Graph& graph) : graph_(graph), links_(graph.values.size()) {
  for (ValueId id = 0; id < links_.size(); ++id) links_[id].replacement = id;
  for (const Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) links_[output].producer = &node;
    for (const ValueId input : node.inputs) {
      links_[input].reader = &node;
      ++links_[input].uses;
    }
  }
  for (const Port& port : graph.outputs) ++links_[port.value].uses;
}

void Rewriter::run(Graph& graph, const Rule& rule) {
  Rewriter rewriter(graph);
  for (Node& node : graph.nodes) {
    checkpoint();
    for (ValueId& input : node.inputs) input = rewriter.links_[input].replacement;
    rewriter.name_after(node);
    try {
      const bool is_replaced = rewriter.links_[node.output()].replacement != node.output();
      if (!is_replaced) rule(rewriter, node);
    } catch (const Error& error) {
      fail_in(describe(node), error);
    }
    ++rewriter.position_;
  }
  if (rewriter.changed_) rewriter.merge();
}

std::optional<float> Rewriter::scalar(ValueId id) const {
  if (info(id).type != DataType::float32 || constant(id).bytes().size() != sizeof(float)) return {};
  return constant(id).values<float>()[0];
}

ValueId Rewriter::add(Operator op, const std::vector<ValueId>& inputs, const std::optional<ElementType>& result) {
  Builder builder;
  builder.name_nodes(namesake_->name);
  std::vector<ValueId> operands;
  operands.reserve(inputs.size());
  for (const ValueId input : inputs) {
    operands.push_back(constant(input) ? builder.constant(info(input), constant(input))
                                       : builder.input("", info(input)));
  }
  const ValueId output = builder.add(std::move(op), std::move(operands), result);

  Graph piece = builder.finish();
  std::vector<ValueId> ids = inputs;  // of the piece's values, which start with the operands
  while (ids.size() < piece.values.size()) ids.push_back(add_value(std::move(piece.values[ids.size()])));
  for (Node& node : piece.nodes) {
    for (ValueId& input : node.inputs) {
      input = ids[input];
      ++links_[input].uses;
    }
    const ValueId made = node.outputs[0] = ids[node.output()];
    added_nodes_.push_back({std::move(node), position_});
    links_[made].producer = &added_nodes_.back().node;
  }
  return ids[output];
}

ValueId Rewriter::add_constant(Tensor tensor) {
  TensorInfo info = tensor.info();
  return add_value({std::move(info), Constant(std::move(tensor))});
}

ValueId Rewriter::add_value(Value value) {
  const auto id = static_cast<ValueId>(links_.size());
  added_values_.push_back(std::move(value));
  links_.push_back({.replacement = id});
  return id;
}

void Rewriter::replace(const Node& node, ValueId with) {
  const TensorInfo& old = info(node.output());
  if (old.element() != info(with).element() || !may_be_equal(old.shape, info(with).shape)) {
    fail(ErrorCode::unsupported, "optimizing turned {} into {}; please report this fault in Tenon", to_string(old),
         to_string(info(with)));
  }
  links_[node.output()].replacement = with;
  links_[with].uses += links_[node.output()].uses;
  links_[with].reader = nullptr;
  for (const ValueId input : node.inputs) --links_[input].uses;
  changed_ = true;
}

void Rewriter::merge() {
  std::ranges::move(added_values_, std::back_inserter(graph_.values));
  // From the back, so that each node moves once at most, and within the room that the list has.
  size_t old_end = graph_.nodes.size();
  graph_.nodes.resize(old_end + added_nodes_.size());
  auto free_end = graph_.nodes.end();
  for (auto added = added_nodes_.rbegin(); added != added_nodes_.rend(); ++added) {
    for (; old_end > added->after + 1; --old_end) *--free_end = std::move(graph_.nodes[old_end - 1]);
    *--free_end = std::move(added->node);
  }
  for (Port& port : graph_.outputs) port.value = links_[port.value].replacement;
  remove_dead(graph_);
}

bool computes(const Node* node, UnaryFunction function) {
  const auto* unary = node ? node->as<op::Unary>() : nullptr;
  return unary && unary->function == function;
}

bool computes(const Node* node, BinaryFunction function) {
  const auto* binary = node ? node->as<op::Binary>() : nullptr;
  return binary && binary->function == function;
}

bool is_reshape_target(const Shape& shape) {
  const auto free = std::ranges::count(shape, free_dim);
  return is_ranked(shape) && (free == 0 || (free == 1 && std::ranges::count(shape, 0) == 0));
}

}  // namespace tenon::passes
