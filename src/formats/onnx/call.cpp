#include "formats/onnx/call.hpp"

#include <algorithm>

#include "formats/common/error_codes.hpp"
#include "formats/onnx/scope.hpp"

namespace tenon::onnx {
namespace {

using Kind = AttributeMessage::Kind;

}  // namespace

Call::Call(Scope& its_scope, const NodeMessage& message, int64_t version, std::vector<std::optional<Binding>> inputs)
    : scope(its_scope),
      node(message),
      builder(its_scope.draft().builder),
      opset(version),
      inputs_(std::move(inputs)),
      inputs_read_(inputs_.size()),
      attributes_read_(node.attributes.size()) {
  const auto first_float = std::ranges::find_if(
      inputs_, [&](const std::optional<Binding>& input) { return input && is_float(builder.info(input->value).type); });
  gives_half_.assign(output_count(), first_float != inputs_.end() && (*first_float)->is_half);
}

DataType Call::declared_type(size_t index) {
  input(index);
  return onnx::declared_type(builder, *inputs_[index]);
}

void Call::widen_four_bits() {
  for (std::optional<Binding>& input : inputs_) {
    if (input) input->is_four_bits = false;
  }
}

ValueId Call::input(size_t index) {
  if (!has_input(index)) fail(invalid, "input {} is missing", index);
  inputs_read_[index] = true;
  onnx::declared_type(builder, *inputs_[index]);  // refuses 4 bits
  return inputs_[index]->value;
}

ValueId Call::float_input(size_t index) {
  const DataType type = declared_type(index);
  if (!is_float(type)) fail(ErrorCode::unsupported, "an input of {} is not supported", to_string(type));
  return input(index);
}

ValueId Call::list_input(size_t index) {
  if (!is_integer(declared_type(index))) fail(invalid, "input {} must be integers", index);
  // An empty list is known even if it is not constant.
  return builder.info(input(index)).shape == Shape{0} ? add_list<int64_t>(builder, {}) : input(index);
}

std::vector<ValueId> Call::inputs() {
  std::vector<ValueId> values{input(0)};
  while (values.size() < input_count()) values.push_back(input(values.size()));
  return values;
}

ValueId Call::input_or(size_t index, double fallback, DataType type) {
  return has_input(index) ? input(index) : builder.scalar(fallback, type);
}

ValueId Call::list(std::string_view name, int64_t moved, size_t index) {
  if (opset < moved) return add_list(builder, integers(name));
  return has_input(index) ? list_input(index) : add_list<int64_t>(builder, {});
}

const AttributeMessage* Call::find(std::string_view name) const { return find_attribute(node.attributes, name); }

const AttributeMessage* Call::read(std::string_view name, Kind kind, bool required) {
  const AttributeMessage* attribute = find(name);
  if (!attribute && required) fail(invalid, "the attribute \"{}\" is missing", name);
  if (attribute && attribute->kind != kind) fail(invalid, "the attribute \"{}\" is of the wrong type", name);
  disregard({name});
  return attribute;
}

bool Call::has(std::string_view name) const { return find(name) != nullptr; }

int64_t Call::integer(std::string_view name, std::optional<int64_t> fallback) {
  const AttributeMessage* attribute = read(name, Kind::integer, !fallback);
  return attribute ? attribute->integer : *fallback;
}

int Call::axis(std::optional<int> fallback) {
  const int64_t value = integer("axis", fallback);
  if (!std::in_range<int16_t>(value)) fail(invalid, "axis {} is out of range", value);
  return static_cast<int>(value);
}

bool Call::flag(std::string_view name, bool fallback) {
  const int64_t value = integer(name, fallback ? 1 : 0);
  if (value != 0 && value != 1) refuse(fmt::format("{} = {} is not supported", name, value));
  return value == 1;
}

float Call::real(std::string_view name, std::optional<float> fallback) {
  const AttributeMessage* attribute = read(name, Kind::real, !fallback);
  return attribute ? attribute->real : *fallback;
}

std::vector<int64_t> Call::integers(std::string_view name) {
  const AttributeMessage* attribute = read(name, Kind::integers, false);
  return attribute ? attribute->integers : std::vector<int64_t>();
}

std::vector<float> Call::reals(std::string_view name) {
  const AttributeMessage* attribute = read(name, Kind::reals, false);
  return attribute ? attribute->reals : std::vector<float>();
}

ValueId Call::tensor(std::string_view name) {
  const bool is_sparse = has(name) && find(name)->kind == Kind::sparse;
  const std::string_view bytes = read(name, is_sparse ? Kind::sparse : Kind::tensor, true)->message;
  const Binding constant = is_sparse ? add_constant(builder, parse_sparse(bytes), scope.surroundings())
                                     : add_constant(builder, parse_tensor(bytes), scope.surroundings());
  declare_results(onnx::declared_type(builder, constant));
  return constant.value;
}

std::string_view Call::text(std::string_view name, std::optional<std::string_view> fallback) {
  const AttributeMessage* attribute = read(name, Kind::text, !fallback);
  return attribute ? attribute->text : *fallback;
}

std::vector<std::string_view> Call::texts(std::string_view name) {
  const AttributeMessage* attribute = read(name, Kind::texts, false);
  return attribute ? attribute->texts : std::vector<std::string_view>();
}

GraphMessage Call::graph(std::string_view name) { return parse_graph(read(name, Kind::graph, true)->message); }

void Call::require(std::string_view name, int64_t usual) {
  const int64_t value = integer(name, usual);
  if (value != usual) refuse(fmt::format("{} = {} is not supported", name, value));
}

void Call::disregard(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const AttributeMessage* attribute = find(name)) attributes_read_[attribute - node.attributes.data()] = true;
  }
}

void Call::disregard_input(size_t index) {
  if (has_input(index)) inputs_read_[index] = true;
}

void Call::declare_results(DataType type, size_t first) {
  for (size_t output = first; output < output_count(); ++output) declare_result(output, type);
}

void Call::declare_result(size_t output, DataType type) {
  if (output < output_count()) gives_half_[output] = type == DataType::float16;
}

void Call::refuse(const std::string& reason) {
  was_refused_ = true;
  throw Error(ErrorCode::unsupported, reason);
}

void Call::refuse_text(std::string_view name, std::string_view given) {
  refuse(fmt::format("{} = {:?} is not supported", name, given));
}

void Call::refuse_unread() {
  for (size_t index = 0; index < attributes_read_.size(); ++index) {
    if (attributes_read_[index]) continue;
    refuse(fmt::format("the attribute \"{}\" is not supported at opset {}", node.attributes[index].name, opset));
  }
  for (size_t index = 0; index < input_count(); ++index) {
    if (has_input(index) && !inputs_read_[index])
      refuse(fmt::format("input {} is not supported at opset {}", index, opset));
  }
}

}  // namespace tenon::onnx
