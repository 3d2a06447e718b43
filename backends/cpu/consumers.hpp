#pragma once

#include <vector>

#include "tenon/graph/graph.hpp"

namespace tenon::cpu {

/// Tracks which nodes have become part of another node's step.
class Consumers {
 public:
  explicit Consumers(const Graph& graph)
      : graph_(graph),
        uses_(count_uses(graph)),
        sole_(graph.values.size(), nullptr),
        makers_(graph.values.size(), nullptr),
        absorbed_(graph.nodes.size()) {
    for (const Node& node : graph.nodes) {
      for (const ValueId output : node.outputs) makers_[output] = &node;
      for (const ValueId input : node.inputs) {
        if (uses_[input] == 1) sole_[input] = &node;
      }
    }
  }

  int uses(ValueId value) const { return uses_[value]; }
  /// The node that is `value`'s one use, or null.
  const Node* only_user(ValueId value) const { return sole_[value]; }
  /// The same, unless it is absorbed already.
  const Node* sole(ValueId value) const { return sole_[value] && !is_absorbed(*sole_[value]) ? sole_[value] : nullptr; }

  const Node* maker(ValueId value) const { return makers_[value]; }
  bool is_made_before(ValueId value, const Node& node) const { return !makers_[value] || makers_[value] < &node; }

  void absorb(const Node& node) { absorbed_[index_of(node)] = true; }
  bool is_absorbed(const Node& node) const { return absorbed_[index_of(node)]; }
  size_t index_of(const Node& node) const { return &node - graph_.nodes.data(); }

 private:
  const Graph& graph_;
  std::vector<int> uses_;
  std::vector<const Node*> sole_;
  std::vector<const Node*> makers_;
  std::vector<bool> absorbed_;
};

}  // namespace tenon::cpu
