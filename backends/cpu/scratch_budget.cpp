#include "cpu/scratch_budget.hpp"

#include <algorithm>
#include <numeric>

#include "graph/liveness.hpp"

namespace tenon::cpu {

ScratchBudget::ScratchBudget(const Graph& graph, const Aliases& aliases)
    : graph_(graph),
      aliases_(aliases),
      unfused_peak_(static_cast<int64_t>(unfused_peak_bytes(graph))),
      roots_(graph.values.size()),
      passing_(graph.nodes.size() + 1) {
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) roots_[aliases[input].root].last = index_of(node);
    for (const ValueId output : node.outputs) {
      Span& root = roots_[aliases[output].root];
      if (root.first < 0) root.first = index_of(node);
      root.last = index_of(node);
      if (aliases[output].root == output)
        root.bytes = static_cast<int64_t>((graph.info(output).byte_count() + 63) / 64 * 64);
    }
  }
  for (const Port& output : graph.outputs) roots_[output.value].bytes = 0;
  for (const Span& root : roots_) {
    if (root.bytes == 0 || root.first == root.last) continue;
    passing_[root.first + 1] += root.bytes;
    passing_[root.last] -= root.bytes;
  }
  std::partial_sum(passing_.begin(), passing_.end(), passing_.begin());
}

int64_t ScratchBudget::spare_bytes(const Node& node, std::span<const ValueId> operands) const {
  const int index = index_of(node);
  int64_t spare = unfused_peak_ - passing_[index];
  for (size_t operand = 0; operand < operands.size(); ++operand) {
    const ValueId root = aliases_[operands[operand]].root;
    const bool counted =
        std::ranges::any_of(operands.first(operand), [&](ValueId other) { return aliases_[other].root == root; });
    if (!counted && (roots_[root].first >= index || roots_[root].last <= index)) spare -= roots_[root].bytes;
  }
  return spare;
}

bool ScratchBudget::is_spent(ValueId value, const Node& node) const {
  const ValueId root = aliases_[value].root;
  return roots_[root].bytes > 0 && roots_[root].last <= index_of(node) &&
         graph_.info(value).byte_count() == graph_.info(root).byte_count();
}

}  // namespace tenon::cpu
