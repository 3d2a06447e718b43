#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "tenon/graph/graph.hpp"

namespace tenon::passes {

/// Shows a rule each node of a graph in order, and lets it put new values in the place of old ones.
///
/// New nodes go through a `Builder`, and a replacement must have the type and shape of what it replaces, so the graph
/// stays valid. Other nodes are neither copied nor checked again: a rule that finds nothing costs almost nothing.
/// References and pointers last until the rewrite ends.
class Rewriter {
 public:
  using Rule = std::function<void(Rewriter&, const Node&)>;

  /// Applies `rule` to each node that `graph` had, and then drops what is dead.
  static void run(Graph& graph, const Rule& rule);

  const TensorInfo& info(ValueId id) const { return value(id).info; }
  const Constant& constant(ValueId id) const { return value(id).constant; }
  /// The element of a plain float32 constant that has only one.
  std::optional<float> scalar(ValueId id) const;

  /// The node that makes a value, or null.
  const Node* producer(ValueId id) const { return links_[id].producer; }
  /// Likewise, but null unless its operator is an `Op`.
  template <class Op>
  const Node* made_by(ValueId id) const {
    const Node* node = producer(id);
    return node && node->as<Op>() ? node : nullptr;
  }
  /// How many operands and ports read a value. A reader that has become dead may still count.
  int use_count(ValueId id) const { return links_[id].uses; }
  bool has_one_use(ValueId id) const { return use_count(id) == 1; }
  /// The node that alone reads a value of the original graph, or null. Its operands are as they were at the start.
  const Node* only_reader(ValueId id) const { return has_one_use(id) ? links_[id].reader : nullptr; }

  /// As `Builder::add`. The node goes after the current one, and takes its name unless `name_after` says otherwise.
  ValueId add(Operator op, const std::vector<ValueId>& inputs, const std::optional<ElementType>& result = {});
  ValueId add_constant(Tensor tensor);
  ValueId add_constant(TensorInfo info, Constant data) { return add_value({std::move(info), std::move(data)}); }
  void name_after(const Node& node) { namesake_ = &node; }

  /// Makes every reader of the current node's output, or of a later node's, read `with` instead.
  void replace(const Node& node, ValueId with);

 private:
  struct Links {
    const Node* producer = nullptr;
    const Node* reader = nullptr;
    int uses = 0;
    ValueId replacement = 0;
  };
  struct AddedNode {
    Node node;
    size_t after;
  };

  explicit Rewriter(Graph& graph);
  const Value& value(ValueId id) const {
    return id < graph_.values.size() ? graph_.values[id] : added_values_[id - graph_.values.size()];
  }
  ValueId add_value(Value value);
  void merge();

  Graph& graph_;
  std::vector<Links> links_;
  std::deque<Value> added_values_;
  std::deque<AddedNode> added_nodes_;
  size_t position_ = 0;
  const Node* namesake_ = nullptr;
  bool changed_ = false;
};

/// Whether `node` is there and computes `function`.
bool computes(const Node* node, UnaryFunction function);
bool computes(const Node* node, BinaryFunction function);

/// Whether `op::Reshape` can name this shape: it has one free dimension at most, and then no empty one.
bool is_reshape_target(const Shape& shape);

}  // namespace tenon::passes
