// Two transposes with a reshape between them are one, over axes fine enough for both.
#include <algorithm>
#include <optional>
#include <vector>

#include "passes/permutation.hpp"
#include "passes/rewriter.hpp"
#include "passes/steps.hpp"

namespace tenon::passes {
namespace {

constexpr int most_views = 4;
constexpr size_t most_fine_axes = 6;

/// Axes from which either of two shapes can be made by merging neighbours.
struct FineAxes {
  Shape sizes;
  std::vector<Permutation> of_first;  ///< for each axis of the first shape, the fine ones that it is made of
  std::vector<Permutation> of_second;
};

std::optional<FineAxes> refine(Shape first, Shape second) {
  FineAxes fine{{}, std::vector<Permutation>(first.size()), std::vector<Permutation>(second.size())};
  for (size_t a = 0, b = 0; a < first.size() && b < second.size();) {
    const int64_t size = std::min(first[a], second[b]);
    if (first[a] % size != 0 || second[b] % size != 0) return {};
    if (size > 1) {
      fine.of_first[a].push_back(static_cast<int>(fine.sizes.size()));
      fine.of_second[b].push_back(static_cast<int>(fine.sizes.size()));
      fine.sizes.push_back(size);
    }
    a += (first[a] /= size) == 1 ? 1 : 0;
    b += (second[b] /= size) == 1 ? 1 : 0;
  }
  return fine;
}

Permutation spelled_out(const std::vector<Permutation>& parts, const Permutation& order) {
  Permutation axes;
  for (const int axis : order) axes.insert(axes.end(), parts[axis].begin(), parts[axis].end());
  return axes;
}

/// The one that makes `value`, through a few views, if nothing else reads any of them.
const Node* transpose_before(const Rewriter& graph, ValueId value) {
  for (int views = 0; views <= most_views && graph.has_one_use(value) && graph.producer(value); ++views) {
    const Node& node = *graph.producer(value);
    if (!is_view(node.op)) return node.as<op::Transpose>() ? &node : nullptr;
    value = node.inputs[0];
  }
  return nullptr;
}

void join_shuffle(Rewriter& graph, const Node& second) {
  const Node* first = second.as<op::Transpose>() ? transpose_before(graph, second.inputs[0]) : nullptr;
  if (!first) return;
  const TensorInfo& before = graph.info(first->output());
  const TensorInfo& after = graph.info(second.inputs[0]);
  if (!is_fixed(before.shape) || !is_fixed(after.shape) || before.element_count() < 2) return;
  if (before.quantization.per_axis() || after.quantization.per_axis()) return;
  const std::optional<FineAxes> fine = refine(before.shape, after.shape);
  if (!fine || fine->sizes.size() > most_fine_axes) return;

  const Permutation stored = spelled_out(fine->of_first, inverse(first->as<op::Transpose>()->permutation));
  const Permutation wanted = spelled_out(fine->of_second, second.as<op::Transpose>()->permutation);
  const ValueId source = graph.add(op::Reshape{permuted(fine->sizes, stored)}, first->inputs);
  ValueId moved = graph.add(op::Transpose{permuted(inverse(stored), wanted)}, {source});
  if (before.quantization != after.quantization) moved = graph.add(op::Retype{after.quantization}, {moved});
  graph.replace(second, graph.add(op::Reshape{graph.info(second.output()).shape}, {moved}));
}

}  // namespace

void join_shuffles(Graph& graph) {
  if (!contains<op::Transpose>(graph)) return;
  Rewriter::run(graph, join_shuffle);
  remove_identities(graph);
}

}  // namespace tenon::passes
