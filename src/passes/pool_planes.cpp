// A pool that has to be given its channels last, only for them to be put first again, may as well take each plane as a
// picture of one channel.
#include "passes/permutation.hpp"
#include "passes/rewriter.hpp"
#include "passes/steps.hpp"

namespace tenon::passes {
namespace {

constexpr int64_t least_columns = 28;  // of the result, or else its rows fill too few vectors

bool transposes_by(const Node* node, const Permutation& permutation) {
  const auto* transpose = node ? node->as<op::Transpose>() : nullptr;
  return transpose != nullptr && transpose->permutation == permutation;
}

void pool_plane(Rewriter& graph, const Node& node) {
  const Node* pool = transposes_by(&node, {0, 3, 1, 2}) ? graph.made_by<op::Pool>(node.inputs[0]) : nullptr;
  if (!pool || !graph.has_one_use(pool->output()) || !graph.has_one_use(pool->inputs[0])) return;
  const Node* first = graph.producer(pool->inputs[0]);
  if (!transposes_by(first, {0, 2, 3, 1})) return;
  const TensorInfo& x = graph.info(first->inputs[0]);
  if (x.type != DataType::float32 || !is_fixed(x.shape) || x.element_count() == 0 || x.shape[2] == 1 ||
      graph.info(node.output()).shape[3] < least_columns) {
    return;
  }
  graph.name_after(*pool);
  const ValueId planes = graph.add(op::Reshape{{x.shape[0] * x.shape[1], x.shape[2], x.shape[3], 1}}, first->inputs);
  graph.replace(node, graph.add(op::Reshape{graph.info(node.output()).shape}, {graph.add(pool->op, {planes})}));
}

}  // namespace

void pool_planes(Graph& graph) {
  if (contains<op::Pool>(graph) && contains<op::Transpose>(graph)) Rewriter::run(graph, pool_plane);
}

}  // namespace tenon::passes
