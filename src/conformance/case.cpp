#include "conformance/case.hpp"

#include <fmt/format.h>

#include <array>

#include "core/overloaded.hpp"

namespace tenon::conformance {
namespace {

template <class Range>
std::string list(const Range& range) {
  return fmt::format("[{}]", fmt::join(range, ", "));
}

std::string attributes(const Window& window) {
  return fmt::format("strides {} dilations {} pads {} {}", list(window.strides), list(window.dilations),
                     list(window.pads_before), list(window.pads_after));
}

/// What the shapes and types do not show. Enumerators are given by number.
std::string attributes(const Operator& any) {
  using fmt::format;
  const auto number = [](auto enumerator) { return static_cast<int>(enumerator); };
  const auto convolution = [](const auto& op) { return format("{} groups {}", attributes(op.window), op.groups); };
  return std::visit(
      Overloaded{
          [](const op::Unary& op) { return format("alpha {} beta {}", op.alpha, op.beta); },
          [&](const op::Conv& op) { return convolution(op); },
          [&](const op::ConvTranspose& op) { return convolution(op); },
          [](const op::MatMul& op) { return format("transpose_b {}", op.transpose_b); },
          [&](const op::Pool& op) {
            return format("function {} kernel {} {} ceil_mode {} count_padding {}", number(op.function),
                          list(op.kernel), attributes(op.window), op.ceil_mode, op.count_padding);
          },
          [&](const op::Reduce& op) { return format("function {} axes {}", number(op.function), list(op.axes)); },
          [&](const op::Resize& op) {
            return format("method {} mapping {} rounding {} scales {}", number(op.method), number(op.mapping),
                          number(op.rounding), list(op.scales));
          },
          [](const op::Softmax& op) { return format("axis {} beta {} log {}", op.axis, op.beta, op.log); },
          [](const op::Transpose& op) { return format("permutation {}", list(op.permutation)); },
          [](const op::Slice& op) { return format("starts {} steps {}", list(op.starts), list(op.steps)); },
          [](const op::Concat& op) { return format("axis {}", op.axis); },
          [&](const op::Pad& op) {
            return format("before {} after {} mode {} fill {}", list(op.before), list(op.after), number(op.mode),
                          op.fill);
          },
          [](const op::Norm& op) { return format("axes {} centered {}", list(op.axes), op.centered); },
          [&](const op::Recurrent& op) {
            return format("cell {} reverse {} resets_after {}", number(op.cell), op.reverse, op.resets_after);
          },
          [](const op::Gather& op) { return format("axis {}", op.axis); },
          [](const auto&) { return std::string(); },
      },
      any);
}

std::string declaration(const Graph& graph, ValueId value) {
  const TensorInfo& info = graph.info(value);
  std::string text = fmt::format("  %{}: {}", value, to_string(info));
  const Quantization& quantization = info.quantization;
  if (quantization) text += fmt::format(" scale {} zero point {}", quantization.scale(), quantization.zero_point());
  if (quantization.per_axis()) text += fmt::format(" (first along axis {})", quantization.axis());
  return text;
}

}  // namespace

std::string to_string(const Case& test) {
  const Graph& graph = test.graph;
  std::string text;
  for (const Port& input : graph.inputs) text += declaration(graph, input.value) + " = input\n";
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      if (graph.constant(input)) text += declaration(graph, input) + " = constant\n";
    }
    text += fmt::format("{} = {}(%{}) {}\n", declaration(graph, node.output()), name_of(node.op),
                        fmt::join(node.inputs, ", %"), attributes(node.op));
  }
  for (const Port& output : graph.outputs) text += fmt::format("  output %{}\n", output.value);
  return text;
}

std::vector<Family> all_families() {
  std::vector<Family> all;
  for (const auto list : {operator_families, composite_families, rare_families, chain_families, planar_families}) {
    for (Family& family : list()) all.push_back(std::move(family));
  }
  return all;
}

std::string_view to_string(Flavor flavor) {
  constexpr std::array<std::string_view, 5> names{"float32", "uint8", "int8", "int16", "integer"};
  return names[static_cast<size_t>(flavor)];
}

}  // namespace tenon::conformance
