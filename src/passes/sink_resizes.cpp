// A resize mixes pixels and a pointwise convolution mixes channels, so they commute. Decoders and feature pyramids
// enlarge first, which gives the convolution several times the pixels.
#include <algorithm>
#include <vector>

#include "passes/rewriter.hpp"
#include "passes/steps.hpp"

namespace tenon::passes {
namespace {

bool is_real_pointwise(const Rewriter& graph, const Node& node) {
  const auto* conv = node.as<op::Conv>();
  if (conv == nullptr || conv->groups != 1 || conv->direct || !graph.constant(node.inputs[1])) return false;
  const Shape& input = graph.info(node.inputs[0]).shape;
  const Shape& output = graph.info(node.output()).shape;
  const TensorInfo& weights = graph.info(node.inputs[1]);
  return weights.type == DataType::float32 && is_fixed(input) &&
         weights.element_count() == input.back() * output.back() &&
         std::ranges::all_of(conv->window.strides, [](int64_t stride) { return stride == 1; }) &&
         std::equal(input.begin(), input.end() - 1, output.begin());
}

/// Whether `part` is enlarged, and saves more products than the resize of `outputs` channels will cost.
bool is_worth_sinking(const Rewriter& graph, ValueId part, int64_t outputs) {
  const Node* node = graph.made_by<op::Resize>(part);
  if (node == nullptr || !graph.has_one_use(part)) return false;
  const Shape& from = graph.info(node->inputs[0]).shape;
  const Shape& to = graph.info(part).shape;
  const std::vector<float>& scales = node->as<op::Resize>()->scales;
  return is_fixed(from) && from.back() == to.back() && (scales.empty() || scales.back() == 1) &&
         element_count(to) / 2 >= element_count(from) && to.back() >= 16 && outputs <= 2 * to.back();
}

void sink_resize(Rewriter& graph, const Node& node) {
  if (!is_real_pointwise(graph, node)) return;
  const Shape& output = graph.info(node.output()).shape;
  const int last_axis = static_cast<int>(output.size()) - 1;
  const Node* concat = graph.made_by<op::Concat>(node.inputs[0]);
  const bool has_parts = concat && graph.has_one_use(node.inputs[0]) && concat->as<op::Concat>()->axis == last_axis;
  std::vector<ValueId> parts = has_parts ? concat->inputs : std::vector{node.inputs[0]};
  // At either end, so that the other channels' weights stay in one piece.
  const bool is_first = is_worth_sinking(graph, parts.front(), output.back());
  if (!is_first && !is_worth_sinking(graph, parts.back(), output.back())) return;
  const Node& resize = *graph.producer(is_first ? parts.front() : parts.back());
  parts.erase(is_first ? parts.begin() : parts.end() - 1);

  const auto convolve = [&](ValueId x, bool with_first_weights, bool with_bias) {
    Shape shape = graph.info(node.inputs[1]).shape;
    std::vector<int64_t> starts(shape.size());
    starts.back() = with_first_weights ? 0 : shape.back() - graph.info(x).shape.back();
    shape.back() = graph.info(x).shape.back();
    std::vector inputs{x, graph.add(op::Slice{starts, std::vector<int64_t>(shape.size(), 1), shape}, {node.inputs[1]})};
    if (with_bias && node.inputs.size() > 2) inputs.push_back(node.inputs[2]);
    return graph.add(op::Conv{}, inputs);
  };
  op::Resize enlarge = *resize.as<op::Resize>();
  enlarge.shape = output;
  ValueId result = graph.add(enlarge, {convolve(resize.inputs[0], is_first, true)});
  if (!parts.empty()) {
    const ValueId rest = parts.size() == 1 ? parts[0] : graph.add(op::Concat{last_axis}, parts);
    result = graph.add(op::Binary{BinaryFunction::add}, {convolve(rest, !is_first, false), result});
  }
  graph.replace(node, result);
}

}  // namespace

void sink_resizes(Graph& graph, const Evaluator& evaluate) {
  if (!contains<op::Resize>(graph)) return;
  Rewriter::run(graph, sink_resize);
  fold_constants(graph, evaluate, Folding::patient);
}

}  // namespace tenon::passes
