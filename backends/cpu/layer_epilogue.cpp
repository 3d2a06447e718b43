// Which elementwise nodes after a layer become part of its kernel's epilogue.
#include "cpu/encoding.hpp"
#include "cpu/layer.hpp"
#include "cpu/unary_arguments.hpp"
#include "tenon/graph/integer_rules.hpp"

namespace tenon::cpu {
namespace {

std::optional<Activation> activation_of(const Graph& graph, const Node& node) {
  if (const auto* unary = node.as<op::Unary>()) {
    const std::optional<UnaryArguments> arguments = unary_arguments(*unary);
    return arguments ? std::optional(Activation{*arguments}) : std::nullopt;
  }
  const auto* binary = node.as<op::Binary>();
  if (binary == nullptr || binary->function != BinaryFunction::prelu) return {};
  const std::span<const float> slopes = graph.constant(node.inputs[1]).values<float>();
  if (slopes.size() == 1) return Activation{{UnaryKernel::leaky_relu, slopes[0], 0}};
  if (slopes.empty() || graph.info(node.inputs[1]).shape.back() != std::ssize(slopes)) return {};
  return Activation{{}, {slopes.begin(), slopes.end()}};
}

bool absorb_activation(Layer& layer, const Graph& graph, const Node& node) {
  // A phase's pixels lie apart, which would make the pass over them slow.
  if (!graph.info(layer.output()).quantization && !layer.is_phase()) layer.activation = activation_of(graph, node);
  return layer.activation.has_value();
}

bool absorb_residual(Layer& layer, const Graph& graph, const Node& node) {
  const auto* binary = node.as<op::Binary>();
  if (layer.residual || layer.is_phase() || binary == nullptr || binary->function != BinaryFunction::add) return false;
  const ValueId other = node.inputs[node.inputs[0] == layer.output() ? 1 : 0];
  const TensorInfo& sum = graph.info(node.output());
  const auto encodable = [&](ValueId value) { return is_encodable(graph.info(value)); };
  if (graph.info(other).shape != sum.shape || !std::ranges::all_of(node.inputs, encodable) || !is_encodable(sum))
    return false;
  const auto multiplier = [&](ValueId value) {
    return rescale_multiplier(graph.info(value).quantization.scale(), sum.quantization.scale());
  };
  if (multiplier(layer.output()) + multiplier(other) > 0x1p20F) return false;  // the sum might not fit in 32 bits
  layer.residual = {other, multiplier(layer.output()), multiplier(other), full_range(sum)};
  return true;
}

bool absorb_clamp(Layer& layer, const Graph& graph, const Node& node) {
  Clamp& bounds = layer.residual ? layer.residual->clamp : layer.clamp;
  const std::optional<Clamp> narrowed = followed_by_clamp(bounds, graph, node);
  if (narrowed) bounds = *narrowed;
  return narrowed.has_value();
}

}  // namespace

void absorb_epilogue(Layer& layer, const Graph& graph, const Consumers& consumers) {
  layer.clamp = full_range(graph.info(layer.output()));
  while (const Node* next = consumers.sole(layer.output())) {
    if (graph.info(next->output()).shape != graph.info(layer.output()).shape) return;
    if (!absorb_clamp(layer, graph, *next) && !absorb_activation(layer, graph, *next) &&
        !absorb_residual(layer, graph, *next)) {
      return;
    }
    layer.last_node = next;
    if (layer.activation) return;
  }
}

}  // namespace tenon::cpu
