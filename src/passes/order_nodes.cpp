#include <algorithm>
#include <limits>
#include <numeric>
#include <queue>
#include <tuple>
#include <vector>

#include "graph/liveness.hpp"
#include "passes/steps.hpp"

namespace tenon::passes {
namespace {

using Order = std::vector<size_t>;
constexpr size_t none = std::numeric_limits<size_t>::max();

Order given_order(size_t count) {
  Order order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

/// Nodes that stay together: each after the first is the only reader of the one before, and waits for no other.
struct Chain {
  std::vector<size_t> nodes;
  std::vector<ValueId> inputs;  ///< without constants, repeats or its own values
  double kept = 0;              ///< the bytes of its results
  double peak = 0;              ///< the most bytes of its own values that live at once
};

class Chains {
 public:
  explicit Chains(const Graph& graph)
      : graph_(graph), maker_(graph.values.size(), none), readers_(maker_.size()), is_output_(maker_.size()) {
    for (const Port& port : graph.outputs) is_output_[port.value] = true;
    const std::vector<int> uses = count_uses(graph);
    for (size_t node = 0; node < graph.nodes.size(); ++node) add(node, uses);
  }

  /// Finishes each operand before it starts the next, and first the one that needs most beyond what it keeps.
  Order depth_first() const {
    std::vector<double> need(chains_.size());
    std::vector<Order> operands(chains_.size() + 1);  // the last are the graph's outputs
    const auto sort_by_need = [&](Order& chains) {
      std::erase(chains, none);
      std::ranges::sort(chains, {}, [&](size_t chain) { return std::pair(chains_[chain].kept - need[chain], chain); });
    };
    for (size_t chain = 0; chain < chains_.size(); ++chain) {
      for (const ValueId input : chains_[chain].inputs) operands[chain].push_back(maker_[input]);
      sort_by_need(operands[chain]);
      double held = 0;
      for (const size_t operand : operands[chain]) {
        need[chain] = std::max(need[chain], held + need[operand]);
        held += chains_[operand].kept;
      }
      need[chain] = std::max(need[chain], held + chains_[chain].peak);
    }
    for (const Port& port : graph_.outputs) operands.back().push_back(maker_[port.value]);
    sort_by_need(operands.back());

    Order ranks(chains_.size() + 1, none);
    std::vector<std::pair<size_t, size_t>> path{{chains_.size(), 0}};  // a chain, and how many operands are done
    for (size_t rank = 0; !path.empty();) {
      const auto [chain, done] = path.back();
      if (done == operands[chain].size()) {
        ranks[chain] = rank++;
        path.pop_back();
        continue;
      }
      ++path.back().second;
      if (ranks[operands[chain][done]] == none) path.emplace_back(operands[chain][done], 0);
    }
    return schedule(ranks);
  }

  Order near_given() const { return schedule(given_order(chains_.size())); }

 private:
  void add(size_t index, std::span<const int> uses) {
    const Node& node = graph_.nodes[index];
    size_t chain = chain_that_ends_in(node, uses);
    const double handed_on = chain == none ? 0 : chains_[chain].kept;
    if (chain == none) {
      chain = chains_.size();
      chains_.emplace_back();
    }
    for (const ValueId input : node.inputs) {
      // Chains that share a graph input may take turns here, and so list it twice; `schedule` counts both.
      const bool is_listed = !readers_[input].empty() && readers_[input].back() == chain;
      if (graph_.constant(input) || maker_[input] == chain || is_listed) continue;
      chains_[chain].inputs.push_back(input);
      readers_[input].push_back(chain);
    }
    for (const ValueId output : node.outputs) maker_[output] = chain;
    chains_[chain].nodes.push_back(index);
    chains_[chain].kept = 0;
    for (const ValueId output : node.outputs) chains_[chain].kept += size_of(output);
    chains_[chain].peak = std::max(chains_[chain].peak, handed_on + chains_[chain].kept);
  }

  size_t chain_that_ends_in(const Node& node, std::span<const int> uses) const {
    const auto is_made = [&](ValueId value) { return maker_[value] != none; };
    if (std::ranges::count_if(node.inputs, is_made) != 1) return none;
    const ValueId link = *std::ranges::find_if(node.inputs, is_made);
    return uses[link] == 1 && last_of(maker_[link]).outputs.size() == 1 ? maker_[link] : none;
  }

  /// A double, since estimates count shared operands many times over.
  double size_of(ValueId value) const { return static_cast<double>(graph_.info(value).byte_count()); }

  const Node& last_of(size_t chain) const { return graph_.nodes[chains_[chain].nodes.back()]; }

  /// Runs the ready chain of lowest rank, except that one which frees at least as much as it keeps goes first.
  Order schedule(const Order& ranks) const {
    using Entry = std::tuple<bool, size_t, size_t>;  // whether it takes up more memory, its rank, and the chain
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> ready;
    std::vector<double> freed(chains_.size());
    std::vector<size_t> missing(chains_.size());
    std::vector<size_t> unread(maker_.size());
    std::vector<bool> done(chains_.size());
    const auto offer = [&](size_t chain) {
      if (missing[chain] == 0) ready.emplace(chains_[chain].kept > freed[chain], ranks[chain], chain);
    };
    const auto note_last_reader = [&](ValueId value) {
      if (unread[value] != 1 || is_output_[value]) return;
      const auto last = std::ranges::find_if(readers_[value], [&](size_t reader) { return !done[reader]; });
      if (last == readers_[value].end()) return;
      freed[*last] += size_of(value);
      offer(*last);
    };
    for (ValueId value = 0; value < maker_.size(); ++value) {
      unread[value] = readers_[value].size();
      for (const size_t reader : readers_[value]) missing[reader] += maker_[value] != none ? 1 : 0;
    }
    for (ValueId value = 0; value < maker_.size(); ++value) note_last_reader(value);
    for (size_t chain = 0; chain < chains_.size(); ++chain) offer(chain);

    Order order;
    while (!ready.empty()) {
      const size_t chain = std::get<2>(ready.top());
      ready.pop();
      if (done[chain]) continue;
      done[chain] = true;
      order.insert(order.end(), chains_[chain].nodes.begin(), chains_[chain].nodes.end());
      for (const ValueId input : chains_[chain].inputs) {
        --unread[input];
        note_last_reader(input);
      }
      for (const ValueId output : last_of(chain).outputs) {
        for (const size_t reader : readers_[output]) {
          --missing[reader];
          offer(reader);
        }
      }
    }
    return order;
  }

  const Graph& graph_;
  std::vector<Chain> chains_;  // each comes after those that it waits for
  std::vector<size_t> maker_;  // the chain of each value
  std::vector<std::vector<size_t>> readers_;
  std::vector<bool> is_output_;
};

bool has_one_order(const Graph& graph) {
  const auto are_independent = [](const Node& node, const Node& next) {
    return node.outputs.empty() || std::ranges::find(next.inputs, node.output()) == next.inputs.end();
  };
  return std::ranges::adjacent_find(graph.nodes, are_independent) == graph.nodes.end();
}

}  // namespace

void order_nodes(Graph& graph) {
  const auto has_size = [](const Value& value) { return is_fixed(value.info.shape); };
  if (has_one_order(graph) || !std::ranges::all_of(graph.values, has_size)) return;
  const Chains chains(graph);
  Order best = given_order(graph.nodes.size());
  size_t lowest_peak = unfused_peak_bytes(graph, best);
  for (const Order& order : {chains.near_given(), chains.depth_first()}) {
    const size_t peak = unfused_peak_bytes(graph, order);
    if (peak < lowest_peak) best = order;
    lowest_peak = std::min(lowest_peak, peak);
  }
  if (std::ranges::is_sorted(best)) return;
  std::vector<Node> nodes;
  nodes.reserve(best.size());
  for (const size_t index : best) nodes.push_back(std::move(graph.nodes[index]));
  graph.nodes = std::move(nodes);
}

}  // namespace tenon::passes
