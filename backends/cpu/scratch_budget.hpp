#pragma once

#include <span>
#include <vector>

#include "tenon/backend/aliases.hpp"

namespace tenon::cpu {

/// How much scratch a step may take if the arena is to stay within the peak of running one node at a time.
class ScratchBudget {
 public:
  ScratchBudget(const Graph& graph, const Aliases& aliases);

  /// For a step that runs in the place of `node` and touches `operands`. It may be negative.
  int64_t spare_bytes(const Node& node, std::span<const ValueId> operands) const;

  int64_t unfused_peak() const { return unfused_peak_; }

  /// Whether `value` is a whole buffer in the arena that nothing needs after `node`.
  bool is_spent(ValueId value, const Node& node) const;

 private:
  struct Span {
    int first = -1;
    int last = -1;
    int64_t bytes = 0;  // in the arena
  };

  int index_of(const Node& node) const { return static_cast<int>(&node - graph_.nodes.data()); }

  const Graph& graph_;
  const Aliases& aliases_;
  int64_t unfused_peak_;
  std::vector<Span> roots_;
  std::vector<int64_t> passing_;  // at each node, the bytes that are needed both before and after it
};

}  // namespace tenon::cpu
