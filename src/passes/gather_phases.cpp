// A transposed convolution gives each input pixel a block of outputs, a stride on each side. With few channels it is
// quicker to compute the whole block as the channels of an ordinary convolution, and then to spread the blocks out.
#include <vector>

#include "core/finite.hpp"
#include "passes/rewriter.hpp"
#include "passes/steps.hpp"

namespace tenon::passes {
namespace {

constexpr int64_t most_channels = 7;

bool has_even_phases(const Rewriter& graph, const Node& node) {
  const auto* conv = node.as<op::ConvTranspose>();
  if (conv == nullptr || conv->groups != 1 || conv->window.padding != PaddingRule::given) return false;
  const TensorInfo& x = graph.info(node.inputs[0]);
  const Shape& weights = graph.info(node.inputs[1]).shape;
  if (x.type != DataType::float32 || !is_fixed(x.shape) || x.element_count() == 0 || x.rank() > 4 ||
      !graph.constant(node.inputs[1]) || element_count(weights) == 0 || weights.front() > most_channels) {
    return false;
  }
  const Window& window = conv->window;
  for (size_t axis = 0; axis < window.strides.size(); ++axis) {
    if (weights[axis + 1] % window.strides[axis] != 0 || window.dilations[axis] != 1 || window.pads_before[axis] < 0 ||
        window.pads_after[axis] < 0) {
      return false;
    }
  }
  // The convolution's padding would turn an infinite weight into NaN.
  return element_count(window.strides) > 1 && (graph.info(node.inputs[1]).type != DataType::float32 ||
                                               all_finite(graph.constant(node.inputs[1]).values<float>()));
}

void gather_phase(Rewriter& graph, const Node& node) {
  if (!has_even_phases(graph, node)) return;
  const auto reshaped = [&](ValueId value, Shape shape) { return graph.add(op::Reshape{std::move(shape)}, {value}); };
  const Window& window = node.as<op::ConvTranspose>()->window;
  const Shape& stored = graph.info(node.inputs[1]).shape;
  const int64_t channels = stored.front();
  const int64_t depth = stored.back();
  // One spatial axis is two, of which the first has one of everything.
  const bool is_flat = stored.size() == 3;
  const int64_t down = is_flat ? 1 : window.strides.front();
  const int64_t across = window.strides.back();
  const int64_t rows = is_flat ? 1 : stored[1] / down;
  const int64_t columns = stored[stored.size() - 2] / across;

  // Later taps meet earlier inputs, so their order is reversed.
  const Shape split{channels, rows, down, columns, across, depth};
  ValueId weights = graph.add(op::Slice{{0, rows - 1, 0, columns - 1, 0, 0}, {1, -1, 1, -1, 1, 1}, split},
                              {reshaped(node.inputs[1], split)});
  weights = graph.add(op::Transpose{{2, 4, 0, 1, 3, 5}}, {weights});
  const int64_t block = down * across * channels;
  std::vector inputs{node.inputs[0],
                     reshaped(weights, is_flat ? Shape{block, columns, depth} : Shape{block, rows, columns, depth})};
  if (node.inputs.size() > 2)
    inputs.push_back(reshaped(graph.add(op::Broadcast{{down * across, channels}}, {node.inputs[2]}), {block}));
  const Shape pads = is_flat ? Shape{columns - 1} : Shape{rows - 1, columns - 1};
  ValueId blocks = graph.add(op::Conv{{.pads_before = pads, .pads_after = pads}}, inputs);

  Shape shape = graph.info(blocks).shape;
  if (!is_flat) {
    blocks =
        graph.add(op::Transpose{{0, 2, 1, 3}}, {reshaped(blocks, {shape[0] * shape[1], shape[2], down, block / down})});
    shape[1] *= down;
  }
  shape[shape.size() - 2] *= across;
  shape.back() = channels;
  Shape starts = window.pads_before;
  starts.insert(starts.begin(), 0);
  starts.push_back(0);
  graph.replace(node, graph.add(op::Slice{starts, Shape(shape.size(), 1), graph.info(node.output()).shape},
                                {reshaped(blocks, shape)}));
}

}  // namespace

void gather_phases(Graph& graph, const Evaluator& evaluate) {
  if (!contains<op::ConvTranspose>(graph)) return;
  Rewriter::run(graph, gather_phase);
  fold_constants(graph, evaluate, Folding::patient);
  remove_identities(graph);
}

}  // namespace tenon::passes
