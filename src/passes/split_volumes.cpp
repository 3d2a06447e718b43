// A convolution over a volume is a sum of convolutions over pictures, one for each plane of its kernel, with the
// volume's planes as their batch. Backends have quick kernels for those.
#include <algorithm>
#include <vector>

#include "passes/rewriter.hpp"
#include "passes/steps.hpp"

namespace tenon::passes {
namespace {

constexpr int64_t most_planes = 16;

bool is_real_volume(const Rewriter& graph, const Node& node) {
  const auto* conv = node.as<op::Conv>();
  if (conv == nullptr || conv->window.padding != PaddingRule::given || !graph.constant(node.inputs[1])) return false;
  const TensorInfo& x = graph.info(node.inputs[0]);
  const TensorInfo& weights = graph.info(node.inputs[1]);
  return x.rank() == 5 && is_fixed(x.shape) && x.element_count() > 0 && weights.type == DataType::float32 &&
         weights.element_count() > 0 && weights.shape[1] <= most_planes &&
         graph.info(node.output()).element_count() > 0 &&
         conv->window.pads_before[0] + conv->window.pads_after[0] <= 2 * x.shape[1] + most_planes;
}

void split_volume(Rewriter& graph, const Node& node) {
  if (!is_real_volume(graph, node)) return;
  const Window& window = node.as<op::Conv>()->window;
  op::Conv planar = *node.as<op::Conv>();
  for (auto* list :
       {&planar.window.strides, &planar.window.dilations, &planar.window.pads_before, &planar.window.pads_after})
    list->erase(list->begin());
  // `count` planes of each entry, as a batch of pictures.
  const auto planes = [&](ValueId volume, int64_t first, int64_t step, int64_t count) {
    Shape shape = graph.info(volume).shape;
    shape[1] = count;
    const ValueId part = graph.add(op::Slice{{0, first, 0, 0, 0}, {1, step, 1, 1, 1}, shape}, {volume});
    return graph.add(op::Reshape{{shape[0] * count, shape[2], shape[3], shape[4]}}, {part});
  };
  const Shape& output = graph.info(node.output()).shape;
  const ValueId x =
      graph.add(op::Pad{{0, window.pads_before[0], 0, 0, 0}, {0, window.pads_after[0], 0, 0, 0}}, {node.inputs[0]});
  ValueId sum = 0;
  for (int64_t plane = 0; plane < graph.info(node.inputs[1]).shape[1]; ++plane) {
    std::vector inputs{planes(x, plane * window.dilations[0], window.strides[0], output[1]),
                       planes(node.inputs[1], plane, 1, 1)};
    if (plane == 0 && node.inputs.size() > 2) inputs.push_back(node.inputs[2]);
    const ValueId term = graph.add(planar, inputs);
    sum = plane == 0 ? term : graph.add(op::Binary{BinaryFunction::add}, {term, sum});
  }
  graph.replace(node, graph.add(op::Reshape{output}, {sum}));
}

}  // namespace

void split_volumes(Graph& graph, const Evaluator& evaluate) {
  const auto is_volume = [&](const Node& node) { return node.as<op::Conv>() && graph.info(node.output()).rank() == 5; };
  if (std::ranges::none_of(graph.nodes, is_volume)) return;
  Rewriter::run(graph, split_volume);
  fold_constants(graph, evaluate, Folding::patient);
  remove_identities(graph);
}

}  // namespace tenon::passes
