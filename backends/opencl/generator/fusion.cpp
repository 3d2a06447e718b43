#include "opencl/generator/fusion.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace tenon::opencl {
namespace {

// These bound the size of a routine's source.
constexpr size_t longest_epilogue = 8;
constexpr int most_terms = 12;
constexpr int most_terms_in_product = 5;

bool is_product(const Node& node) { return is_any<op::Conv, op::ConvTranspose, op::MatMul, op::Attention>(node.op); }

bool is_window(const Node& node) { return is_view(node.op) || is_any<op::Slice, op::Broadcast>(node.op); }

/// What it takes to compute one element of an expression, in rising order.
enum class Effort { index, arithmetic, scattered_loads, function };

Effort effort_of(const Graph& graph, const Node& node) {
  constexpr int64_t few_channels = 4;
  if (const auto* unary = node.as<op::Unary>()) {
    return unary->function >= UnaryFunction::abs ? Effort::arithmetic : Effort::function;
  }
  if (const auto* binary = node.as<op::Binary>()) {
    return binary->function <= BinaryFunction::mul ? Effort::arithmetic : Effort::function;
  }
  if (const auto* transpose = node.as<op::Transpose>()) {
    const std::vector<int>& axes = transpose->permutation;
    if (axes.empty() || axes.back() == std::ssize(axes) - 1) return Effort::index;
    return graph.info(node.output()).shape.back() <= few_channels ? Effort::index : Effort::function;
  }
  if (is_window(node)) return Effort::index;
  if (node.as<op::Resize>()) return Effort::function;
  return is_elementwise(node) ? Effort::arithmetic : Effort::scattered_loads;
}

/// The most tables and fault words that the node adds to a routine's arguments.
size_t most_tables(const Graph& graph, const Node& node) {
  if (node.inputs.empty()) return 0;
  const TensorInfo& input = graph.info(node.inputs[0]);
  if (is_any<op::Pad, op::GatherNd>(node.op)) return input.shape.size();
  if (node.as<op::Resize>()) return 3 * input.shape.size();  // two neighbours and a weight
  if (is_product(node)) return graph.info(node.inputs[1]).quantization ? 2 : 0;
  if (is_elementwise(node)) return is_float(input.type) ? 0 : 1;
  return is_window(node) || node.as<op::Transpose>() ? 0 : 1;
}

class Fuser {
 public:
  Fuser(const Graph& graph, const Aliases& aliases, size_t most_arguments)
      : graph_(graph),
        aliases_(aliases),
        most_arguments_(most_arguments),
        readers_(graph.values.size()),
        costs_(graph.values.size()),
        heads_(graph.nodes.size()),
        is_in_epilogue_(graph.nodes.size()),
        routines_(graph.nodes.size()),
        arguments_(graph.nodes.size()) {
    for (size_t node = 0; node < graph.nodes.size(); ++node) {
      for (const ValueId input : graph.nodes[node].inputs) readers_[input].insert(node);
      routines_[node] = node;
      arguments_[node] = graph.nodes[node].inputs.size() + most_tables(graph, graph.nodes[node]) + 1;
    }
    for (const Port& output : graph.outputs) readers_[output.value].insert(caller());
  }

  Fusion run() {
    // Backwards, so that of two nodes whose results meet in a sum, the later one takes it.
    for (size_t node = graph_.nodes.size(); node-- > 0;) {
      if (!is_expression(graph_.nodes[node]) && !graph_.nodes[node].as<op::Concat>()) take_epilogue(node);
    }
    for (size_t node = 0; node < graph_.nodes.size(); ++node) place(node);
    return std::move(fusion_);
  }

 private:
  struct Cost {
    int terms = 1;
    Effort effort = Effort::index;
  };

  size_t caller() const { return graph_.nodes.size(); }
  int64_t count(ValueId value) const { return graph_.info(value).element_count(); }
  bool is_stored(ValueId value) const { return !fusion_.inlined.contains(value); }

  /// What a routine's arguments grow by when it takes in this node's, since the value between them is not stored.
  size_t added_arguments(size_t node) const { return arguments_[node] - 2; }

  /// An epilogue may branch, as x * sigmoid(x) does. It can end wherever only its latest value has readers left.
  void take_epilogue(size_t head) {
    const ValueId start = graph_.nodes[head].output();
    std::set<size_t> waiting = readers_[start];
    std::vector<size_t> taken;
    size_t length = 0;
    size_t arguments = arguments_[head];
    while (!waiting.empty() && taken.size() < longest_epilogue) {
      const size_t next = waiting.extract(waiting.begin()).value();
      if (next == caller() || is_in_epilogue_[next]) break;
      const Node& node = graph_.nodes[next];
      if (!(is_elementwise(node) || is_view(node.op)) || count(node.output()) != count(start)) break;
      arguments += added_arguments(next);
      if (arguments > most_arguments_) break;
      taken.push_back(next);
      if (waiting.empty()) length = taken.size();
      waiting.insert(readers_[node.output()].begin(), readers_[node.output()].end());
    }
    taken.resize(length);
    for (const size_t node : taken) {
      is_in_epilogue_[node] = true;
      routines_[node] = head;
      arguments_[head] += added_arguments(node);
      if (node != taken.back()) fusion_.inlined.emplace(graph_.nodes[node].output(), &graph_.nodes[node]);
    }
    // The block runs in the place of its last node, where all that it reads has been made.
    heads_[taken.empty() ? head : taken.back()] = &graph_.nodes[head];
  }

  /// A reader that comes to each element many times takes only cheap expressions.
  bool accepts(const Node& reader, ValueId value, const Cost& cost) const {
    if (is_product(reader)) {
      constexpr int64_t few_taps = 9;
      const Shape& weights = graph_.info(reader.inputs[1]).shape;
      const bool convolves = is_any<op::Conv, op::ConvTranspose>(reader.op);
      const int64_t taps = convolves ? element_count(weights) / (weights.front() * weights.back()) : 1;
      return cost.terms <= most_terms_in_product && taps <= few_taps &&
             cost.effort <= (taps > 1 ? Effort::index : Effort::arithmetic);
    }
    const bool rereads = is_any<op::Pool, op::Softmax, op::Norm, op::Resize>(reader.op) ||
                         (count(reader.output()) > count(value) && !is_any<op::Concat, op::Pad>(reader.op));
    return cost.terms <= most_terms && (!rereads || cost.effort < Effort::function);
  }

  /// A Concat has a routine for each part, which has the arguments of that part alone.
  bool has_room(size_t reader, size_t added) const {
    return added == 0 || graph_.nodes[reader].as<op::Concat>() ||
           arguments_[routines_[reader]] + added <= most_arguments_;
  }

  bool inlines(size_t index) {
    const Node& node = graph_.nodes[index];
    const ValueId value = node.output();
    Cost cost{.effort = effort_of(graph_, node)};
    for (const ValueId input : node.inputs) {
      cost.terms += costs_[input].terms * (node.as<op::Resize>() ? 4 : 1);
      cost.effort = std::max(cost.effort, costs_[input].effort);
    }
    const std::set<size_t>& readers = readers_[value];
    const auto takes_it = [&](size_t reader) {
      return reader != caller() && accepts(graph_.nodes[reader], value, cost) &&
             has_room(reader, added_arguments(index));
    };
    if (!std::ranges::all_of(readers, takes_it)) return false;
    if (readers.size() > 1 && !(is_window(node) && is_stored(node.inputs[0]))) return false;
    costs_[value] = cost;
    for (const size_t reader : readers) arguments_[routines_[reader]] += added_arguments(index);
    return true;
  }

  void place(size_t index) {
    const Node& node = graph_.nodes[index];
    if (const Node* head = heads_[index]) {
      fusion_.blocks.push_back({head, head == &node ? nullptr : &node, 0, arguments_[routines_[index]]});
    } else if (node.as<op::Concat>()) {
      for (size_t part = 0; part < node.inputs.size(); ++part) {
        const ValueId input = node.inputs[part];
        if (count(input) == 0 || (aliases_.is_in_place(node, part) && is_stored(input))) continue;
        fusion_.blocks.push_back({.node = &node, .part = part});
      }
    } else if (is_in_epilogue_[index] || !is_expression(node) ||
               (aliases_.is_alias(node) && is_stored(node.inputs[0]))) {
      return;
    } else if (inlines(index)) {
      fusion_.inlined.emplace(node.output(), &node);
    } else {
      fusion_.blocks.push_back({&node});
    }
  }

  const Graph& graph_;
  const Aliases& aliases_;
  size_t most_arguments_;
  std::vector<std::set<size_t>> readers_;
  std::vector<Cost> costs_;
  std::vector<const Node*> heads_;  // for the last node of each block that has a kernel of its own
  std::vector<bool> is_in_epilogue_;
  std::vector<size_t> routines_;   // for each node, the head of the epilogue that it is in, or else itself
  std::vector<size_t> arguments_;  // for each such node, a bound on those of its routine
  Fusion fusion_;
};

}  // namespace

bool is_elementwise(const Node& node) {
  return is_any<op::Unary, op::Binary, op::Select, op::Cast, op::Quantize, op::Dequantize>(node.op);
}

bool is_expression(const Node& node) {
  return is_elementwise(node) || is_window(node) ||
         is_any<op::Transpose, op::Pad, op::Gather, op::GatherElements, op::GatherNd, op::ScatterNd, op::Resize>(
             node.op);
}

Fusion fuse(const Graph& graph, const Aliases& aliases, size_t most_arguments) {
  return Fuser(graph, aliases, most_arguments).run();
}

Graph with_half_storage(const Graph& graph) {
  std::vector<ValueId> leaders(graph.values.size());  // of the sets of values that may share bytes
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader = [&](ValueId value) {
    while (leaders[value] != value) value = leaders[value] = leaders[leaders[value]];
    return value;
  };
  std::vector<bool> follows_product(graph.values.size());
  for (const Node& node : graph.nodes) {
    const bool follows =
        is_product(node) || std::ranges::any_of(node.inputs, [&](ValueId input) { return follows_product[input]; });
    for (const ValueId output : node.outputs) follows_product[output] = follows;
    if (!is_view(node.op) && !is_any<op::Slice, op::Concat, op::Pad>(node.op)) continue;
    for (const ValueId input : node.inputs) leaders[leader(input)] = leader(node.output());
  }
  std::vector<bool> stays_wide(graph.values.size());
  for (ValueId value = 0; value < graph.values.size(); ++value) {
    if (!follows_product[value] || graph.info(value).type != DataType::float32) stays_wide[leader(value)] = true;
  }
  for (const Node& node : graph.nodes) {
    // A mask may hold float32's lowest value, and a whole number needs all its bits.
    if (node.as<op::Attention>() && node.inputs.size() > 3) stays_wide[leader(node.inputs[3])] = true;
    if (const auto* cast = node.as<op::Cast>(); cast && is_integer(cast->to)) stays_wide[leader(node.inputs[0])] = true;
  }
  for (const Port& output : graph.outputs) stays_wide[leader(output.value)] = true;

  Graph storage = graph;
  for (ValueId value = 0; value < graph.values.size(); ++value) {
    if (!stays_wide[leader(value)]) storage.values[value].info.type = DataType::float16;
  }
  return storage;
}

}  // namespace tenon::opencl
