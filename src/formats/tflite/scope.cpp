#include "formats/tflite/scope.hpp"

#include <algorithm>

#include "formats/common/error_codes.hpp"
#include "formats/tflite/control_flow.hpp"

namespace tenon::tflite {
namespace {

constexpr int deepest_call = 24;
// Each of the many nodes that one operator may become has a copy of its name.
constexpr int longest_name = 200;

Operands as_operands(const Values& values) {
  Operands operands;
  operands.reserve(values.size());
  for (const ValueId value : values) operands.push_back({{value}});
  return operands;
}

Values plain_values(const Operands& operands) {
  Values values;
  values.reserve(operands.size());
  for (const Operand& operand : operands) values.push_back(plain_value(operand));
  return values;
}

/// Real zeros.
Tensor initial_state(const TensorInfo& info) {
  Tensor state(info);
  if (info.type == DataType::int8) std::ranges::fill(state.values<int8_t>(), info.quantization.zero_point());
  return state;
}

}  // namespace

ValueId plain_value(const Operand& operand) {
  if (operand.variable) fail(unsupported, "a resource is not supported here");
  if (operand.parts.imaginary != absent) fail(unsupported, "complex numbers are not supported here");
  return operand.parts.real;
}

Scope::Scope(Import& import, size_t index, Builder& builder, Variables& variables)
    : import_(import),
      builder_(builder),
      variables_(variables),
      subgraph_(import.subgraph(index)),
      operands_(subgraph_.tensors.size()) {}

Scope::Scope(const Scope& caller, int64_t index, Builder& builder, Variables& variables)
    : Scope(caller.import_, index, builder, variables) {
  depth_ = caller.depth_ + 1;
  if (depth_ > deepest_call) fail(invalid, "subgraphs call each other more than {} deep", deepest_call);
}

Operands Scope::run(const Operands& arguments) {
  if (arguments.size() != subgraph_.inputs.size()) {
    fail(invalid, "a subgraph of {} inputs is given {}", subgraph_.inputs.size(), arguments.size());
  }
  for (size_t place = 0; place < arguments.size(); ++place) {
    if (subgraph_.tensors[subgraph_.inputs[place]].refusal.empty()) write(subgraph_.inputs[place], arguments[place]);
  }
  for (size_t index = 0; index < subgraph_.operators.size(); ++index) add_operator(index);
  Operands results;
  for (const int32_t index : subgraph_.outputs) {
    const bool is_refused = !subgraph_.tensors[index].refusal.empty() && !import_.refusals.empty();
    results.push_back(is_refused ? Operand() : read(index));
  }
  return results;
}

std::string Scope::describe(int32_t index) const {
  return fmt::format("tensor {} \"{}\"", index, subgraph_.tensors[index].name);
}

const FileTensor& Scope::tensor(int32_t index) const {
  const FileTensor& found = subgraph_.tensors[index];
  if (!found.refusal.empty()) throw Error(unsupported, found.refusal);
  return found;
}

TensorInfo Scope::certain_info(int32_t index) const {
  const FileTensor& found = tensor(index);
  return {found.info.type, found.certain_shape, found.info.quantization};
}

Operand Scope::stand_in(int32_t index) {
  if (!subgraph_.tensors[index].refusal.empty()) return {};
  if (tensor(index).encoding == Encoding::resource) return {.variable = VariableName()};
  const ValueId value = builder_.input("", certain_info(index));
  return {{value, tensor(index).encoding == Encoding::complex ? value : absent}};
}

Operand Scope::read(int32_t index) {
  if (index == omitted) return {};
  std::optional<Operand>& known = operands_[index];
  if (!known) known = first_value(index);
  return *known;
}

/// For a tensor that no node writes.
Operand Scope::first_value(int32_t index) {
  const FileTensor& stored = tensor(index);
  TensorInfo info = stored.info;
  if (stored.is_variable) {
    if (!is_outermost()) fail(unsupported, "a cell's state inside a branch or a loop is not supported");
    return {{states_[index] = builder_.variable(std::string(stored.name), initial_state(info))}};
  }
  const bool is_empty = is_fixed(info.shape) && std::ranges::count(info.shape, 0) > 0;
  if (!stored.data && !is_empty) fail(invalid, "{} is read, but nothing has written it", describe(index));
  if (stored.encoding == Encoding::complex) info.shape.push_back(2);
  const ValueId value = builder_.constant(std::move(info), stored.data ? stored.data : Constant::borrow({}));
  return {stored.encoding == Encoding::complex ? split_parts(builder_, value) : Parts{value}};
}

void Scope::write(int32_t index, Operand operand) {
  const FileTensor& declared = tensor(index);
  if (operands_[index] || declared.data) fail(invalid, "{} has two sources", describe(index));
  const bool fits =
      operand.variable
          ? declared.encoding == Encoding::resource
          : operand.parts.real != absent && builder_.info(operand.parts.real).type == declared.info.type &&
                declared.encoding == (operand.parts.imaginary == absent ? Encoding::plain : Encoding::complex);
  if (!fits) fail(invalid, "{} is given another type than it declares", describe(index));
  if (!operand.variable) operand.parts.real = retype(builder_, operand.parts.real, declared.info.quantization);
  operands_[index] = std::move(operand);
}

void Scope::update_state(int32_t index, ValueId value) {
  operands_[index] = Operand{{value}};
  // A state that is also an input of the model is the caller's to keep.
  if (const auto kept = states_.find(index); kept != states_.end()) builder_.assign(kept->second, value);
}

void Scope::add_operator(size_t index) {
  const FileOperator& op = subgraph_.operators[index];
  // A node has no name of its own, so it goes by its first output's.
  node_name_ =
      op.outputs.empty() ? "" : fmt::format("{:.{}}", subgraph_.tensors[op.outputs.front()].name, longest_name);
  if (node_name_.empty()) node_name_ = fmt::format("node {}", index);
  builder_.name_nodes(node_name_);
  try {
    translate_operator(op);
  } catch (const Error& error) {
    if (error.code() != unsupported) {
      fail(error.code() == ErrorCode::invalid_argument ? invalid : error.code(), "{} \"{}\": {}", op.type, node_name_,
           error.what());
    }
    import_.refusals.add(fmt::format("\"{}\"", node_name_), op.type, error.what());
  }
  // Translation goes on past a refused node, to find the others.
  for (const int32_t output : op.outputs) {
    if (!operands_[output] && subgraph_.tensors[output].refusal.empty()) operands_[output] = stand_in(output);
  }
}

void Scope::translate_operator(const FileOperator& op) {
  const std::string custom_name = op.type.starts_with(custom_prefix) ? op.type.substr(custom_prefix.size()) : "";
  Operands results;
  if (!custom_name.empty() && import_.surroundings.has_custom_operator(custom_name)) {
    results = add_custom(op, custom_name);
  } else if (const Control* control = find_control(op.type)) {
    check_version(op.type, op.version);
    const std::optional<Operands> made = control->add(*this, op.read_options(control->options), read_inputs(op));
    if (!made) return;
    results = *made;
  } else {
    results = add_builtin(op, find_translation(op.type));
  }
  if (results.size() != op.outputs.size()) {
    fail(invalid, "it has {} outputs, but should have {}", op.outputs.size(), results.size());
  }
  for (size_t place = 0; place < results.size(); ++place) write(op.outputs[place], results[place]);
}

Operands Scope::read_inputs(const FileOperator& op) {
  std::span<const int32_t> given = op.inputs;
  while (!given.empty() && given.back() == omitted) given = given.first(given.size() - 1);
  Operands inputs;
  inputs.reserve(given.size());
  for (const int32_t index : given) inputs.push_back(read(index));
  return inputs;
}

Operands Scope::add_custom(const FileOperator& op, std::string name) {
  op::Custom custom{std::move(name), {op.read_options({}).custom}};
  for (const int32_t index : op.outputs) custom.results.push_back(tensor(index).info);
  const Values inputs = plain_values(read_inputs(op));
  if (inputs.empty() || std::ranges::count(inputs, absent) > 0) {
    fail(unsupported, "a custom operator with inputs left out is not supported");
  }
  return as_operands(builder_.add_many(std::move(custom), inputs));
}

Operands Scope::add_builtin(const FileOperator& op, const Translation& translation) {
  check_version(op.type, op.version);
  NodeDescription node{op.type, op.read_options(translation.options), {}};
  check_choices(node.options, translation.options);
  for (const int32_t index : op.outputs) node.outputs.push_back(certain_info(index));
  const Operands inputs = read_inputs(op);

  const bool gives_complex = !op.outputs.empty() && tensor(op.outputs.front()).encoding == Encoding::complex;
  if (gives_complex || (!inputs.empty() && inputs.front().parts.imaginary != absent)) {
    std::vector<Parts> parts;
    for (const Operand& input : inputs) parts.push_back(input.parts);
    Operands results;
    for (const Parts& result : translate_complex(builder_, node, parts, gives_complex)) results.push_back({result});
    return results;
  }

  for (const size_t place : translation.states) {
    if (place >= inputs.size() || op.inputs[place] == omitted || !tensor(op.inputs[place]).is_variable) {
      fail(invalid, "input {} must be a variable", place);
    }
    node.outputs.push_back(certain_info(op.inputs[place]));
  }
  Values results = translate(builder_, node, plain_values(inputs));
  auto state = results.begin() + std::ssize(op.outputs);
  for (const size_t place : translation.states) update_state(op.inputs[place], *state++);
  results.resize(op.outputs.size());
  return as_operands(results);
}

}  // namespace tenon::tflite
