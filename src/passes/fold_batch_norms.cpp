#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "passes/derived_constants.hpp"
#include "passes/rewriter.hpp"
#include "passes/steps.hpp"

namespace tenon::passes {
namespace {

/// Each channel's result is scale * (the sum of its products) + shift.
struct Channel {
  double scale = 1;
  double shift = 0;
};

bool is_float_constant(const Rewriter& graph, ValueId value) {
  return graph.constant(value) && graph.info(value).type == DataType::float32;
}

/// The axis of the weights that runs over the output's channels, if `node` is a product with constant weights.
std::optional<int> channel_axis(const Rewriter& graph, const Node& node) {
  const auto* matmul = node.as<op::MatMul>();
  if (!matmul && !node.as<op::Conv>() && !node.as<op::ConvTranspose>()) return {};
  for (size_t index = 1; index < node.inputs.size(); ++index) {
    if (!is_float_constant(graph, node.inputs[index]) || graph.constant(node.inputs[index]).bytes().empty()) return {};
  }
  return matmul ? graph.info(node.inputs[1]).rank() - (matmul->transpose_b ? 2 : 1) : 0;
}

/// Whether broadcasting `operand` gives one value to each channel, and leaves the result's shape alone.
bool is_per_channel(const Shape& operand, const Shape& result, size_t channels) {
  if (operand.empty()) return true;
  const bool fits = is_ranked(result) ? operand.size() <= result.size() : operand.size() == 1;
  return fits && element_count(operand) == operand.back() &&
         (operand.back() == 1 || operand.back() == static_cast<int64_t>(channels));
}

Channel then(Channel channel, BinaryFunction function, double operand, bool operand_is_first) {
  if (function == BinaryFunction::mul) return {channel.scale * operand, channel.shift * operand};
  if (function == BinaryFunction::div) return {channel.scale / operand, channel.shift / operand};
  if (function == BinaryFunction::add) return {channel.scale, channel.shift + operand};
  return operand_is_first ? Channel{-channel.scale, operand - channel.shift}
                          : Channel{channel.scale, channel.shift - operand};
}

/// Takes `reader` into `channels` if it only scales or shifts those of `value`.
bool absorb(const Rewriter& graph, const Node& reader, ValueId value, std::vector<Channel>& channels) {
  const auto* binary = reader.as<op::Binary>();
  if (!binary) return false;
  const bool operand_is_first = reader.inputs[1] == value;
  const BinaryFunction function = binary->function;
  if (function != BinaryFunction::add && function != BinaryFunction::sub && function != BinaryFunction::mul &&
      (function != BinaryFunction::div || operand_is_first)) {
    return false;
  }
  const ValueId operand = reader.inputs[operand_is_first ? 0 : 1];
  if (!is_float_constant(graph, operand)) return false;
  if (!is_per_channel(graph.info(operand).shape, graph.info(value).shape, channels.size())) return false;

  const std::span<const float> operands = graph.constant(operand).values<float>();
  std::vector<Channel> next(channels.size());
  for (size_t index = 0; index < next.size(); ++index) {
    next[index] = then(channels[index], function, operands[index % operands.size()], operand_is_first);
    // Infinite weights would give NaN where the graph gives infinity.
    if (!std::isfinite(static_cast<float>(next[index].scale))) return false;
    if (!std::isfinite(static_cast<float>(next[index].shift))) return false;
  }
  channels = std::move(next);
  return true;
}

/// `weights` are runs of this length, which take the scales in turn.
Constant scaled(const TensorInfo& info, const Constant& weights, int64_t run, std::span<const float> scales) {
  Tensor result(info);
  const float* from = weights.values<float>().data();
  const std::span<float> all = result.values<float>();
  for (auto to = all.begin(); to != all.end();) {
    for (const float scale : scales) {
      to = std::transform(from, from + run, to, [scale](float x) { return x * scale; });
      from += run;
    }
  }
  return Constant(std::move(result));
}

ValueId scaled_weights(Rewriter& graph, ValueId weights, int axis, std::span<const Channel> channels,
                       DerivedConstants* derived) {
  if (std::ranges::all_of(channels, [](const Channel& channel) { return channel.scale == 1; })) return weights;
  Tensor scales({DataType::float32, {std::ssize(channels)}});
  std::ranges::transform(channels, scales.values<float>().begin(),
                         [](const Channel& channel) { return static_cast<float>(channel.scale); });
  const std::array operands{graph.constant(weights), Constant(std::move(scales))};
  const TensorInfo& info = graph.info(weights);
  const int64_t run = dense_strides(info.shape)[axis];
  const auto make = [&] { return scaled(info, operands[0], run, operands[1].values<float>()); };
  const bool is_kept = derived && derived->is_weight(operands[0]);
  return graph.add_constant(
      info, is_kept ? derived->transform("scaled runs of " + std::to_string(run) + ".", operands, make) : make());
}

ValueId bias_of(Rewriter& graph, std::span<const Channel> channels) {
  Tensor bias({DataType::float32, {std::ssize(channels)}});
  std::ranges::transform(channels, bias.values<float>().begin(),
                         [](const Channel& channel) { return static_cast<float>(channel.shift); });
  return graph.add_constant(std::move(bias));
}

// A whole chain is taken at once, so that the weights are copied once.
void fold_batch_norm(Rewriter& graph, const Node& node, DerivedConstants* derived) {
  const Node* reader = graph.only_reader(node.output());
  const std::optional<int> axis = reader && reader->as<op::Binary>() ? channel_axis(graph, node) : std::nullopt;
  if (!axis) return;

  std::vector<Channel> channels(graph.info(node.inputs[1]).shape[*axis]);
  if (node.inputs.size() > 2) {
    std::ranges::transform(graph.constant(node.inputs[2]).values<float>(), channels.begin(),
                           [](float bias) { return Channel{1, bias}; });
  }
  const Node* last = &node;
  while (reader && absorb(graph, *reader, last->output(), channels)) {
    last = reader;
    reader = graph.only_reader(last->output());
  }
  if (last == &node) return;
  const ValueId weights = scaled_weights(graph, node.inputs[1], *axis, channels, derived);
  graph.replace(*last, graph.add(node.op, {node.inputs[0], weights, bias_of(graph, channels)}));
}

}  // namespace

void fold_batch_norms(Graph& graph, DerivedConstants* derived) {
  if (!contains<op::Binary>(graph)) return;
  Rewriter::run(graph, [derived](Rewriter& rewriter, const Node& node) { fold_batch_norm(rewriter, node, derived); });
}

}  // namespace tenon::passes
