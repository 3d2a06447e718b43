#include "tenon/graph/compositions.hpp"

#include <algorithm>
#include <utility>

#include "core/held_room.hpp"
#include "graph/branch.hpp"
#include "graph/shape_rules.hpp"

namespace tenon {
namespace {

using Need = op::Deferred::Need;
using Values = std::vector<ValueId>;

int64_t only_integer(const Builder& builder, ValueId value) {
  check_single(builder.info(value));
  return builder.integers(value).front();
}

// Passes and runs descend into nested graphs by recursion.
constexpr int deepest_sharing = 32;

/// The deleter of a shared graph, which is where facts about it can be kept.
struct Sharing {
  int depth;
  HeldRoom room;

  void operator()(const Graph* graph) const { delete graph; }
};

int depth_of(const std::shared_ptr<const Graph>& graph) {
  const auto* sharing = std::get_deleter<Sharing>(graph);
  return sharing != nullptr ? sharing->depth : 1;
}

int depth_within(const Node& node) {
  if (const auto* loop = node.as<op::Loop>()) return depth_of(loop->body);
  const auto* deferred = node.as<op::Deferred>();
  const Branch* choice = deferred ? deferred->lower.target<Branch>() : nullptr;
  return choice ? std::max(depth_of(choice->graphs[0]), depth_of(choice->graphs[1])) : 0;
}

/// What is certain of a tensor that is either `a` or `b`.
TensorInfo either(TensorInfo a, const TensorInfo& b) {
  if (a.element() != b.element()) reject("one branch gives {}, and the other {}", to_string(a), to_string(b));
  if (!is_ranked(a.shape) || !is_ranked(b.shape) || a.rank() != b.rank())
    return {a.type, {unknown_rank}, a.quantization};
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] != b.shape[axis]) a.shape[axis] = free_dim;
  }
  return a;
}

}  // namespace

std::shared_ptr<const Graph> share(Graph graph) {
  for (Value& value : graph.values) value.constant = value.constant.owned();
  int depth = 1;
  for (const Node& node : graph.nodes) depth = std::max(depth, depth_within(node) + 1);
  if (depth > deepest_sharing) {
    fail(ErrorCode::unsupported, "branches and loops nested more than {} deep are not supported", deepest_sharing);
  }
  Sharing sharing{depth, hold_room(graph.nodes.size() * sizeof(Node) + graph.values.size() * sizeof(Value), 1)};
  return {new Graph(std::move(graph)), std::move(sharing)};
}

Values Branch::operator()(Builder& builder, std::span<const ValueId> inputs) const {
  return builder.inline_graph(*graphs[only_integer(builder, inputs.back()) != 0 ? 1 : 0],
                              inputs.first(inputs.size() - 1));
}

Values branch(Builder& builder, ValueId condition, std::shared_ptr<const Graph> if_true,
              std::shared_ptr<const Graph> if_false, Values inputs) {
  if (!if_true || !if_false || if_true->outputs.empty() || if_true->outputs.size() != if_false->outputs.size()) {
    reject("the branches must have the same number of outputs, and at least one");
  }
  if (!if_true->variables.empty() || !if_false->variables.empty()) reject("a branch cannot have variables");
  accept(builder.info(condition), builder.info(condition).type == DataType::boolean);
  std::vector<TensorInfo> results;
  results.reserve(if_true->outputs.size());
  for (size_t index = 0; index < if_true->outputs.size(); ++index) {
    results.push_back(
        either(if_true->info(if_true->outputs[index].value), if_false->info(if_false->outputs[index].value)));
  }
  std::vector<Need> needs(inputs.size(), Need::nothing);
  needs.push_back(Need::value);
  inputs.push_back(condition);
  return builder.defer({std::move(needs), Branch{{std::move(if_false), std::move(if_true)}}}, std::move(inputs),
                       results);
}

ValueId take_first(Builder& builder, ValueId x, int axis, ValueId count) {
  TensorInfo result = builder.info(x);
  if (is_ranked(result.shape)) {
    settle_axis(axis, result.rank());
    result.shape[axis] = free_dim;
  }
  const auto cut = [axis](Builder& b, std::span<const ValueId> in) {
    Shape shape = b.info(in[0]).shape;
    int settled = axis;
    settle_axis(settled, static_cast<int>(shape.size()));
    shape[settled] = only_integer(b, in[1]);
    return Values{b.add(op::Slice{Shape(shape.size(), 0), Shape(shape.size(), 1), shape}, {in[0]})};
  };
  return builder.defer({{Need::shape, Need::value}, cut}, {x, count}, {&result, 1}).front();
}

ValueId true_positions(Builder& builder, ValueId mask) {
  const ValueId flat = builder.add(op::Reshape{{free_dim}}, {mask});
  const ValueId count =
      builder.add(op::Reduce{op::Reduce::Function::sum, {0}}, {builder.convert(flat, {DataType::int64})});
  return take_first(builder, builder.add(op::TruePositions{}, {flat}), 0, count);
}

}  // namespace tenon
