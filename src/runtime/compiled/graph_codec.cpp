// The inputs, constants, nodes and outputs, each as a list. Values are numbered in the order in which those make them.
#include "runtime/compiled/graph_codec.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "formats/compiled/codec.hpp"
#include "graph/shape_rules.hpp"
#include "passes/steps.hpp"
#include "runtime/specs.hpp"

namespace tenon::compiled {
namespace {

bool holds_code(const Operator& op) { return is_any<op::Custom, op::Loop, op::Deferred>(op); }

/// Hands each of an operator's fields to an `Encoder` or a `Decoder`.
void code_fields(auto& op, auto& coder) {
  for_each_field(op, [&]<class Field>(const char* /*name*/, Field& field) {
    if constexpr (!fields::Is<Field, CustomAttributes>) coder(field);
  });
}

template <size_t... Index>
Operator blank_operator(size_t index, std::index_sequence<Index...> /*all*/) {
  static constexpr std::array makers{+[] { return Operator(std::in_place_index<Index>); }...};
  return makers[index]();
}

void require_sound(const TensorSpec& spec) {
  validate(spec.info);
  if (!spec.pixel_scaling) return;
  const auto& [mean, deviation] = *spec.pixel_scaling;
  if (mean.empty() || deviation.empty() || !std::ranges::all_of(mean, [](float x) { return std::isfinite(x); }) ||
      !std::ranges::all_of(deviation, [](float x) { return std::isnormal(x); })) {
    fail_as_damaged("pixels have no usable scaling");
  }
}

class GraphDecoder {
 public:
  GraphDecoder(std::span<const std::byte> bytes, const passes::Context& context)
      : in_(bytes), builder_(passes::folding_builder(context, passes::Folding::everything)) {}

  Graph decode(std::span<const Constant> constants) && {
    repeat([&] { add_input(); });
    repeat([&] {
      auto info = in_.next<TensorInfo>();
      validate(info);
      values_.push_back(builder_.constant(std::move(info), constants[in_.index<uint32_t>(constants.size())]));
    });
    repeat([&] { add_node(); });
    repeat([&] { add_output(); });
    Graph graph = builder_.finish();
    for (size_t index = 0; index < declared_.size(); ++index) graph.inputs[index].spec = std::move(declared_[index]);
    return graph;
  }

 private:
  void repeat(const auto& read) {
    for (auto left = in_.next<uint64_t>(); left > 0; --left) read();
  }

  ValueId next_value() { return values_[in_.index<ValueId>(values_.size())]; }

  void add_input() {
    const TensorSpec& spec = declared_.emplace_back(in_.next<TensorSpec>());
    const auto info = in_.next<TensorInfo>();
    require_sound(spec);
    require_fit(spec, info.type, info.shape);
    values_.push_back(builder_.input("", info));
  }

  void add_node() {
    constexpr size_t count = std::variant_size_v<Operator>;
    Operator op = blank_operator(in_.index<uint8_t>(count), std::make_index_sequence<count>());
    if (holds_code(op)) fail_as_damaged("a node is of a kind that is never stored");
    code_fields(op, in_);
    builder_.name_nodes(in_.next<std::string>());
    std::vector<ValueId> inputs;
    repeat([&] { inputs.push_back(next_value()); });
    const auto result = in_.next<ElementType>();
    const std::vector<ValueId> outputs = has_result_list(op)
                                             ? builder_.add_many(std::move(op), std::move(inputs))
                                             : std::vector{builder_.add(std::move(op), std::move(inputs), result)};
    for (const ValueId output : outputs) {
      if (!is_fixed(builder_.info(output).shape)) fail_as_damaged("a tensor has no fixed shape");
      values_.push_back(output);
    }
  }

  void add_output() {
    auto spec = in_.next<TensorSpec>();
    require_sound(spec);
    builder_.output(std::move(spec), next_value());
  }

  Decoder in_;
  Builder builder_;
  std::vector<ValueId> values_;
  std::vector<TensorSpec> declared_;  // of the inputs, with their free dimensions
};

}  // namespace

bool can_encode(const Graph& graph) { return std::ranges::none_of(graph.nodes, holds_code, &Node::op); }

EncodedGraph encode_graph(const Graph& graph) {
  constexpr ValueId unnumbered = std::numeric_limits<ValueId>::max();
  std::vector<ValueId> numbers(graph.values.size(), unnumbered);
  ValueId count = 0;
  Encoder out;

  out(graph.inputs.size());
  for (const Port& port : graph.inputs) {
    out(port.spec, graph.info(port.value));
    numbers[port.value] = count++;
  }

  std::vector<ValueId> constant_values;
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      if (!graph.constant(input) || numbers[input] != unnumbered) continue;
      constant_values.push_back(input);
      numbers[input] = count++;
    }
  }
  std::vector<Constant> constants;
  std::unordered_map<uint64_t, uint32_t> positions;  // by id
  out(constant_values.size());
  for (const ValueId value : constant_values) {
    const auto [position, is_new] = positions.try_emplace(graph.constant(value).id(), constants.size());
    if (is_new) constants.push_back(graph.constant(value));
    out(graph.info(value), position->second);
  }

  out(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    out(static_cast<uint8_t>(node.op.index()));
    code_fields(node.op, out);
    out(node.name, node.inputs.size());
    for (const ValueId input : node.inputs) out(numbers[input]);
    out(graph.info(node.output()).element());
    for (const ValueId output : node.outputs) numbers[output] = count++;
  }

  out(graph.outputs.size());
  for (const Port& port : graph.outputs) out(port.spec, numbers[port.value]);
  return {std::move(out.bytes), std::move(constants)};
}

Graph decode_graph(std::span<const std::byte> bytes, std::span<const Constant> constants,
                   const passes::Context& context) {
  try {
    Graph graph = GraphDecoder(bytes, context).decode(constants);
    passes::remove_dead(graph);
    passes::separate_outputs(graph);
    return graph;
  } catch (const Error& error) {
    const ErrorCode code = error.code() == ErrorCode::out_of_memory ? error.code() : ErrorCode::invalid_model;
    fail(code, "the stored graph: {}", error.what());
  }
}

}  // namespace tenon::compiled
