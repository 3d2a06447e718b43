#include "tenon/graph/builder.hpp"

#include <algorithm>
#include <utility>

#include "core/convert_element.hpp"
#include "core/memory_budget.hpp"
#include "core/watch.hpp"
#include "graph/shape_rules.hpp"
#include "tenon/graph/integer_rules.hpp"

namespace tenon {
namespace {

// Every node makes a value, so this bounds nodes too, however calls and loops multiply them.
constexpr size_t most_values = size_t{1} << 21;

template <class To>
std::vector<To> elements_of(const TensorInfo& info, const Constant& constant) {
  if (!constant) fail(ErrorCode::unsupported, "an operand ({}) must be constant", to_string(info));
  return with_type(info.type, [&]<class From>(From) {
    using Stored = std::conditional_t<std::is_same_v<From, bool>, uint8_t, From>;  // a file's byte may be anything
    std::vector<To> elements;
    require_room(constant.values<Stored>().size(), sizeof(To));
    elements.reserve(constant.values<Stored>().size());
    for (const Stored element : constant.values<Stored>()) elements.push_back(convert_element<To>(element));
    return elements;
  });
}

// Growing by at least its size keeps many small additions linear.
template <class T>
void make_room(std::vector<T>& list, size_t more) {
  if (list.size() + more > list.capacity()) list.reserve(list.size() + std::max(more, list.size()));
}

bool is_met(op::Deferred::Need need, const Value& value) {
  switch (need) {
    case op::Deferred::Need::rank: return is_ranked(value.info.shape);
    case op::Deferred::Need::shape: return is_fixed(value.info.shape);
    case op::Deferred::Need::value: return static_cast<bool>(value.constant);
    case op::Deferred::Need::nothing: break;
  }
  return true;
}

// Whether `op` can work on the stored values of `data` and still describe its result.
bool moves_stored_values(const Operator& op, const TensorInfo& data) {
  if (!data.quantization || !only_picks_elements(op)) return false;
  if (!data.quantization.per_axis() || is_any<op::Transpose>(op)) return true;
  const auto* reshape = std::get_if<op::Reshape>(&op);
  return reshape != nullptr && axis_after_reshape(data, *reshape);
}

// What an integer bias means: it counts in the input's scale times the weights'.
Quantization bias_quantization(const Quantization& input, const Quantization& weights) {
  std::vector<float> scales;
  for (const float scale : weights.scales()) scales.push_back(input.scale() * scale);
  std::vector<int32_t> zero_points(scales.size());
  return {std::move(scales), std::move(zero_points), 0};
}

}  // namespace

ValueId Builder::input(TensorSpec spec) {
  const ValueId value = add_value({spec.info});
  graph_.inputs.push_back({std::move(spec), value});
  return value;
}

ValueId Builder::constant(Tensor tensor) {
  TensorInfo info = tensor.info();
  return constant(std::move(info), Constant(std::move(tensor)));
}

ValueId Builder::constant(TensorInfo info, Constant data) {
  if (!data || !is_fixed(info.shape) || data.bytes().size() != info.byte_count()) {
    reject("a constant of {} cannot have {} bytes", to_string(info), data.bytes().size());
  }
  if (reinterpret_cast<uintptr_t>(data.bytes().data()) % size_of(info.type) != 0) data = data.owned();
  return add_value({std::move(info), std::move(data)});
}

ValueId Builder::scalar(double value, DataType type) {
  Tensor tensor({type, {}});
  with_type(type, [&]<class T>(T) { tensor.values<T>()[0] = convert_element<T>(value); });
  return constant(std::move(tensor));
}

ValueId Builder::add(Operator op, std::vector<ValueId> inputs, const std::optional<ElementType>& result) {
  if (is_any<op::Deferred>(op)) fail(ErrorCode::invalid_argument, "add a Deferred node with Builder::defer");
  if (has_result_list(op)) {
    const ValueId first = add_many(std::move(op), std::move(inputs)).front();
    return result ? convert(first, *result) : first;
  }
  check_operand_count(op, inputs.size());
  const bool quantized = !is_any<op::Quantize, op::Dequantize, op::Retype>(op) &&
                         std::ranges::any_of(inputs, [&](ValueId input) { return !!info(input).quantization; });
  const ValueId output = quantized ? add_quantized(std::move(op), std::move(inputs), result)
                                   : add_node(std::move(op), std::move(inputs), {});
  return result ? convert(output, *result) : output;
}

std::vector<ValueId> Builder::add_many(Operator op, std::vector<ValueId> inputs) {
  if (!has_result_list(op)) return {add(std::move(op), std::move(inputs))};
  check_operand_count(op, inputs.size());
  for (ValueId& input : inputs) {
    if (info(input).quantization && !is_any<op::FixedPointLstm, op::Custom, op::Loop>(op))
      input = add(op::Dequantize{}, {input});
  }
  if (auto* custom = std::get_if<op::Custom>(&op); custom && !custom->definition && customs_) {
    const auto found = customs_->find(custom->name);
    if (found != customs_->end()) custom->definition = std::make_shared<const CustomOperator>(found->second);
  }
  std::vector<TensorInfo> results = infer_results(op, infos(inputs));
  return append(std::move(op), std::move(inputs), std::move(results));
}

ValueId Builder::add_quantized(Operator op, std::vector<ValueId> inputs, const std::optional<ElementType>& result) {
  const size_t first_data = is_any<op::Select>(op) ? 1 : 0;
  const ElementType data = info(inputs[first_data]).element();
  const ElementType wanted = result.value_or(data);
  if (moves_stored_values(op, info(inputs[first_data]))) {
    if (is_any<op::Concat, op::Select>(op)) {
      const ElementType joined = wanted.quantization && !wanted.quantization.per_axis() ? wanted : data;
      for (ValueId& input : std::span(inputs).subspan(first_data)) input = convert(input, joined);
    }
    return add_node(std::move(op), std::move(inputs), {});
  }
  if (has_integer_form(op, infos(inputs), wanted)) return add_node(std::move(op), std::move(inputs), wanted);
  if (is_dynamic_range(op, infos(inputs))) {
    // A part of a constant becomes one before any backend sees it.
    const Node* maker = producer(inputs[1]);
    if (is_constant(maker && maker->as<op::Slice>() ? maker->inputs[0] : inputs[1]))
      return add_node(std::move(op), std::move(inputs), {});
  }

  if (is_any<op::Conv, op::ConvTranspose, op::MatMul>(op) && inputs.size() == 3 && is_integer(info(inputs[2]).type) &&
      data.quantization && info(inputs[1]).quantization) {
    inputs[2] = add(op::Retype{bias_quantization(data.quantization, info(inputs[1]).quantization)}, {inputs[2]});
  }
  for (ValueId& input : inputs) {
    if (info(input).quantization) input = add(op::Dequantize{}, {input});
  }
  const bool stays_quantized = !result && data.quantization && !data.quantization.per_axis() && !is_any<op::Cast>(op);
  const ValueId output = add_node(std::move(op), std::move(inputs), {});
  return stays_quantized && info(output).type == DataType::float32 ? convert(output, wanted) : output;
}

ValueId Builder::add_node(Operator op, std::vector<ValueId> inputs, const std::optional<ElementType>& result) {
  if (const auto* retype = std::get_if<op::Retype>(&op)) {
    if (const Node* earlier = producer(inputs[0]); earlier && earlier->as<op::Retype>()) inputs = earlier->inputs;
    if (info(inputs[0]).quantization == retype->to) return inputs[0];
  }
  const std::vector<const TensorInfo*> operands = infos(inputs);
  Shape shape = infer_shape(op, operands);
  ElementType element = infer_element(op, operands);
  if (result) element = *result;
  const ValueId output = add_value({{element.type, std::move(shape), std::move(element.quantization)}});

  Node node{std::move(op), std::move(inputs), {output}, node_name_};
  if (is_foldable(node.op) && std::ranges::all_of(node.inputs, [&](ValueId input) { return is_constant(input); })) {
    Constant folded = is_view(node.op) ? graph_.constant(node.inputs[0]) : folder_ ? folder_(graph_, node) : Constant();
    graph_.values[output].constant = std::move(folded);
    if (is_constant(output)) return output;
  }
  producers_[output] = static_cast<int>(graph_.nodes.size());
  keep(std::move(node));
  return output;
}

std::vector<ValueId> Builder::defer(op::Deferred deferred, std::vector<ValueId> inputs,
                                    std::span<const TensorInfo> results) {
  if (deferred.needs.size() != infos(inputs).size()) fail(ErrorCode::invalid_argument, "each input must have a need");
  const auto met = [&](op::Deferred::Need need, ValueId input) { return is_met(need, graph_.values[input]); };
  if (std::equal(deferred.needs.begin(), deferred.needs.end(), inputs.begin(), met)) {
    const size_t first = graph_.nodes.size();
    std::vector<ValueId> outputs = deferred.lower(*this, inputs);
    for (Node& node : std::span(graph_.nodes).subspan(first)) {
      auto* later = std::get_if<op::Deferred>(&node.op);
      if (later && later->origin.empty()) later->origin = deferred.origin;
    }
    if (outputs.size() != results.size()) reject("there are {} outputs, not {}", outputs.size(), results.size());
    return outputs;
  }
  return append(std::move(deferred), std::move(inputs), {results.begin(), results.end()});
}

std::vector<ValueId> Builder::append(Operator op, std::vector<ValueId> inputs, std::vector<TensorInfo> results) {
  std::vector<ValueId> outputs;
  for (TensorInfo& result : results) {
    outputs.push_back(add_value({std::move(result)}));
    producers_.back() = static_cast<int>(graph_.nodes.size());
  }
  keep({std::move(op), std::move(inputs), outputs, node_name_});
  return outputs;
}

std::vector<ValueId> Builder::add_copy(const Graph& graph, const Node& node, std::vector<ValueId> inputs) {
  node_name_ = node.name;
  try {
    if (has_result_list(node.op)) return add_many(node.op, std::move(inputs));
    const auto* deferred = node.as<op::Deferred>();
    if (!deferred) return {add(node.op, std::move(inputs), graph.info(node.output()).element())};
    std::vector<TensorInfo> results;
    results.reserve(node.outputs.size());
    for (const ValueId output : node.outputs) results.push_back(graph.info(output));
    return defer(*deferred, std::move(inputs), results);
  } catch (const Error& error) {
    fail_in(describe(node), error);
  }
}

std::vector<ValueId> Builder::inline_graph(const Graph& graph, std::span<const ValueId> inputs) {
  check_arguments(graph, infos(inputs));
  make_room(graph_.values, graph.values.size());
  make_room(graph_.nodes, graph.nodes.size());
  std::vector<ValueId> copies(graph.values.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    // The graph's nodes may rely on the sizes that it declares.
    check_shape(info(inputs[index]), graph.info(graph.inputs[index].value).shape);
    copies[graph.inputs[index].value] = inputs[index];
  }
  for (ValueId value = 0; value < graph.values.size(); ++value) {
    if (graph.constant(value)) copies[value] = add_value(graph.values[value]);
  }
  std::string own_name = node_name_;
  for (const Node& node : graph.nodes) {
    std::vector<ValueId> operands = node.inputs;
    for (ValueId& operand : operands) operand = copies[operand];
    const std::vector<ValueId> made = add_copy(graph, node, std::move(operands));
    for (size_t index = 0; index < node.outputs.size(); ++index) copies[node.outputs[index]] = made[index];
  }
  name_nodes(std::move(own_name));
  std::vector<ValueId> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Port& port : graph.outputs) outputs.push_back(copies[port.value]);
  return outputs;
}

ValueId Builder::variable(std::string name, Tensor initial) {
  const ValueId value = add_value({initial.info()});
  // Not in one nested initializer: GCC 12 destroys the port twice if making the constant throws.
  Port input{{std::move(name), info(value)}, value};
  variables_.push_back({std::move(input), value, Constant(std::move(initial))});
  return value;
}

void Builder::assign(ValueId variable, ValueId value) {
  const auto found =
      std::ranges::lower_bound(variables_, variable, {}, [](const Variable& each) { return each.input.value; });
  if (found == variables_.end() || found->input.value != variable)
    fail(ErrorCode::invalid_argument, "value {} is no variable", variable);
  if (info(value).element() != info(variable).element() || !may_be_equal(info(value).shape, info(variable).shape)) {
    reject("the variable \"{}\" is {}, and cannot hold {}", found->input.spec.name, to_string(info(variable)),
           to_string(info(value)));
  }
  found->assigned = value;
}

ValueId Builder::convert(ValueId value, const ElementType& to) {
  const ElementType from = info(value).element();
  if (from == to) return value;
  if (to.quantization) return add(op::Quantize{to}, {from.quantization ? value : convert(value, {DataType::float32})});
  if (from.quantization) return convert(add(op::Dequantize{}, {value}), to);
  return add(op::Cast{to.type}, {value});
}

void Builder::output(TensorSpec spec, ValueId value) {
  if (spec.info.type != info(value).type) {
    reject("the output \"{}\" is declared as {} but computed as {}", spec.name, to_string(spec.info.type),
           to_string(info(value).type));
  }
  graph_.outputs.push_back({std::move(spec), value});
}

const TensorInfo& Builder::info(ValueId value) const {
  if (value >= graph_.values.size()) fail(ErrorCode::invalid_argument, "the builder has no value {}", value);
  return graph_.info(value);
}

bool Builder::is_constant(ValueId value) const { return value < graph_.values.size() && graph_.constant(value); }

std::vector<int64_t> Builder::integers(ValueId value) const {
  const TensorInfo& checked = info(value);
  return elements_of<int64_t>(checked, graph_.constant(value));
}

std::vector<double> Builder::reals(ValueId value) const {
  const TensorInfo& checked = info(value);
  return elements_of<double>(checked, graph_.constant(value));
}

const Node* Builder::producer(ValueId value) const {
  return value < producers_.size() && producers_[value] >= 0 ? &graph_.nodes[producers_[value]] : nullptr;
}

Graph Builder::finish() {
  for (const Variable& variable : std::exchange(variables_, {})) {
    graph_.inputs.push_back(variable.input);
    graph_.outputs.push_back({variable.input.spec, variable.assigned});
    graph_.variables.push_back(variable.initial);
  }
  producers_.clear();
  return std::exchange(graph_, {});
}

void Builder::count_bytes(size_t bytes) {
  constexpr size_t between_checks = size_t{1} << 20;
  const size_t before = bytes_;
  bytes_ += bytes;
  if (bytes_ / between_checks != before / between_checks) require_room(bytes_, 1);
}

void Builder::keep(Node node) {
  count_bytes(sizeof(Node) + (node.inputs.size() + node.outputs.size()) * sizeof(ValueId) + node.name.size());
  graph_.nodes.push_back(std::move(node));
}

ValueId Builder::add_value(Value value) {
  checkpoint();
  if (graph_.values.size() == most_values) {
    fail(ErrorCode::out_of_memory, "the graph passes the limit of {} nodes and tensors", most_values);
  }
  count_bytes(sizeof(Value) + value.info.shape.size() * sizeof(int64_t));
  validate(value.info);
  graph_.values.push_back(std::move(value));
  producers_.push_back(-1);
  return static_cast<ValueId>(graph_.values.size() - 1);
}

std::vector<const TensorInfo*> Builder::infos(std::span<const ValueId> values) const {
  std::vector<const TensorInfo*> found;
  found.reserve(values.size());
  for (const ValueId value : values) found.push_back(&info(value));
  return found;
}

}  // namespace tenon
