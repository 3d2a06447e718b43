#include "formats/onnx/messages.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/memory_budget.hpp"
#include "formats/common/error_codes.hpp"
#include "formats/onnx/fields.hpp"

namespace tenon::onnx {
namespace {

/// Whether `text` is UTF-8 with no null character, as names must be to pass through C and Python.
bool is_text(std::string_view text) {
  if (std::ranges::all_of(text, [](char byte) { return static_cast<int8_t>(byte) > 0; })) return true;
  constexpr std::array<uint32_t, 5> least_code{1, 0, 0x80, 0x800, 0x10000};  // by the lead byte's high ones
  for (size_t at = 0; at < text.size();) {
    const auto lead = static_cast<uint8_t>(text[at++]);
    const int ones = std::countl_one(lead);
    if (ones == 1 || ones > 4) return false;
    uint32_t code = lead & (0x7FU >> ones);
    for (int taken = 1; taken < ones; ++taken, ++at) {
      if (at == text.size() || (text[at] & 0xC0) != 0x80) return false;
      code = code << 6 | (text[at] & 0x3F);
    }
    if (code < least_code[ones] || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) return false;
  }
  return true;
}

std::string_view name_in(Field field) {
  const std::string_view name = field.bytes();
  if (!is_text(name)) fail(invalid, "the file is damaged: a name is not UTF-8 text");
  return name;
}

std::string_view domain_in(Field field) {
  const std::string_view domain = name_in(field);
  return domain == "ai.onnx" ? "" : domain;
}

AttributeMessage parse_attribute(std::string_view bytes) {
  enum : uint32_t { name = 1, real = 2, integer = 3, text = 4, tensor = 5, graph = 6, reals = 7, integers = 8 };
  enum : uint32_t { texts = 9, kind = 20, reference = 21, sparse = 22 };
  AttributeMessage attribute;
  attribute.encoded_size = bytes.size();
  for_each_field(bytes, [&](Field field) {
    switch (field.number()) {
      case name: attribute.name = name_in(field); break;
      case real: attribute.real = field.real(); break;
      case integer: attribute.integer = field.integer(); break;
      case text: attribute.text = field.bytes(); break;
      case tensor:
      case graph:
      case sparse: attribute.message = field.bytes(); break;
      case texts: attribute.texts.push_back(field.bytes()); break;
      case reference: attribute.reference = name_in(field); break;
      case reals: field.append_to(attribute.reals); break;
      case integers: field.append_to(attribute.integers); break;
      case kind: attribute.kind = static_cast<AttributeMessage::Kind>(field.integer()); break;
      default: field.skip();
    }
  });
  return attribute;
}

NodeMessage parse_node(std::string_view bytes) {
  enum : uint32_t { input = 1, output = 2, name = 3, operator_name = 4, attribute = 5, domain = 7, overload = 8 };
  NodeMessage node;
  for_each_field(bytes, [&](Field field) {
    switch (field.number()) {
      case input: node.inputs.push_back(name_in(field)); break;
      case output: node.outputs.push_back(name_in(field)); break;
      case name: node.name = name_in(field); break;
      case operator_name: node.operator_name = name_in(field); break;
      case attribute: node.attributes.push_back(parse_attribute(field.bytes())); break;
      case overload: node.overload = name_in(field); break;
      case domain: node.domain = domain_in(field); break;
      default: field.skip();
    }
  });
  if (node.operator_name.empty()) fail(invalid, "the node \"{}\" names no operator", node.name);
  std::ranges::sort(node.attributes, {}, &AttributeMessage::name);
  const auto twice = std::ranges::adjacent_find(node.attributes, {}, &AttributeMessage::name);
  if (twice != node.attributes.end()) {
    fail(invalid, "{} \"{}\" has the attribute \"{}\" twice", node.operator_name, node.name, twice->name);
  }
  return node;
}

/// A dimension that has a name, no size, or a negative one is free.
int64_t parse_dimension(std::string_view bytes) {
  constexpr uint32_t size_field = 1;
  int64_t size = free_dim;
  for_each_field(bytes, [&](Field field) {
    if (field.number() != size_field) return field.skip();
    size = std::max(field.integer(), free_dim);
  });
  return size;
}

Shape parse_shape(std::string_view bytes) {
  constexpr uint32_t dimension = 1;
  Shape shape;
  for_each_field(bytes, [&](Field field) {
    field.number() == dimension ? shape.push_back(parse_dimension(field.bytes())) : field.skip();
  });
  return shape;
}

void parse_tensor_type(std::string_view bytes, PortMessage& port) {
  enum : uint32_t { element_type = 1, shape = 2 };
  for_each_field(bytes, [&](Field field) {
    switch (field.number()) {
      case element_type: port.element_type = field.integer(); break;
      case shape: port.shape = parse_shape(field.bytes()); break;
      default: field.skip();
    }
  });
}

void parse_type(std::string_view bytes, PortMessage& port) {
  enum : uint32_t { tensor = 1, denotation = 6 };
  for_each_field(bytes, [&](Field field) {
    if (field.number() == tensor) return parse_tensor_type(field.bytes(), port);
    if (field.number() != denotation) port.is_tensor = false;
    field.skip();
  });
}

PortMessage parse_declaration(std::string_view bytes) {
  enum : uint32_t { name = 1, type = 2 };
  PortMessage port;
  for_each_field(bytes, [&](Field field) {
    switch (field.number()) {
      case name: port.name = name_in(field); break;
      case type: parse_type(field.bytes(), port); break;
      default: field.skip();
    }
  });
  return port;
}

PortMessage parse_port(std::string_view bytes) {
  PortMessage port = parse_declaration(bytes);
  if (port.name.empty()) fail(invalid, "one of the model's inputs or outputs has no name");
  return port;
}

void parse_opset(std::string_view bytes, Opsets& opsets) {
  enum : uint32_t { domain_field = 1, version_field = 2 };
  std::string_view domain;
  int64_t version = 0;
  for_each_field(bytes, [&](Field field) {
    switch (field.number()) {
      case domain_field: domain = domain_in(field); break;
      case version_field: version = field.integer(); break;
      default: field.skip();
    }
  });
  // Of several versions of one domain, the format says that the highest counts.
  opsets[domain] = std::max(opsets[domain], version);
}

void parse_function(std::string_view bytes, ModelMessage& model) {
  enum : uint32_t { name = 1, input = 4, output = 5, parameter = 6, node = 7, opset = 9, domain = 10 };
  enum : uint32_t { default_value = 11, inner_value = 12, overload = 13 };
  std::pair<OperatorKey, std::string_view> key;
  FunctionMessage function;
  function.encoded_size = bytes.size();
  for_each_field(bytes, [&](Field field) {
    switch (field.number()) {
      case domain: key.first.first = domain_in(field); break;
      case name: key.first.second = name_in(field); break;
      case overload: key.second = name_in(field); break;
      case input: function.body.inputs.push_back({name_in(field)}); break;
      case output: function.body.outputs.push_back({name_in(field)}); break;
      case node: function.body.nodes.push_back(parse_node(field.bytes())); break;
      case inner_value: function.body.inner_values.push_back(parse_declaration(field.bytes())); break;
      case opset: parse_opset(field.bytes(), function.opsets); break;
      case parameter: function.parameters.insert(name_in(field)); break;
      case default_value: function.defaults.push_back(parse_attribute(field.bytes())); break;
      default: field.skip();
    }
  });
  std::ranges::sort(function.defaults, {}, &AttributeMessage::name);
  for (const AttributeMessage& attribute : function.defaults) function.parameters.insert(attribute.name);
  if (!model.functions.emplace(key, std::move(function)).second) {
    fail(invalid, "the function \"{}\" is defined twice", key.first.second);
  }
}

void parse_external_entry(std::string_view bytes, TensorMessage& tensor) {
  enum : uint32_t { key_field = 1, value_field = 2 };
  std::string_view key;
  std::string_view value;
  for_each_field(bytes, [&](Field field) {
    switch (field.number()) {
      case key_field: key = name_in(field); break;
      case value_field: value = name_in(field); break;
      default: field.skip();
    }
  });
  if (key == "location") tensor.location = value;
  if (key == "offset") tensor.offset = value;
  if (key == "length") tensor.length = value;
}

}  // namespace

const AttributeMessage* find_attribute(std::span<const AttributeMessage> attributes, std::string_view name) {
  const auto found = std::ranges::lower_bound(attributes, name, {}, &AttributeMessage::name);
  return found == attributes.end() || found->name != name ? nullptr : &*found;
}

std::string qualified_name(const NodeMessage& node) {
  return node.domain.empty() ? std::string(node.operator_name) : fmt::format("{}.{}", node.domain, node.operator_name);
}

std::string shortened(std::string_view name) {
  constexpr size_t longest = 200;
  return name.size() <= longest ? std::string(name) : fmt::format("{:.{}}", name, longest);
}

std::string label_of(const NodeMessage& node) {
  return shortened(node.name.empty() && !node.outputs.empty() ? node.outputs.front() : node.name);
}

GraphMessage parse_graph(std::string_view bytes) {
  enum : uint32_t { node = 1, initializer = 5, input = 11, output = 12, inner_value = 13, sparse_initializer = 15 };
  // Counting is quicker than growing these lists, whose entries are large.
  size_t nodes = 0;
  size_t initializers = 0;
  for_each_field(bytes, [&](Field field) {
    nodes += field.number() == node ? 1 : 0;
    initializers += field.number() == initializer ? 1 : 0;
    field.skip();
  });
  require_room(nodes * sizeof(NodeMessage) + initializers * sizeof(TensorMessage), 1);
  GraphMessage graph;
  graph.nodes.reserve(nodes);
  graph.initializers.reserve(initializers);
  for_each_field(bytes, [&](Field field) {
    switch (field.number()) {
      case node: graph.nodes.push_back(parse_node(field.bytes())); break;
      case initializer: graph.initializers.push_back(parse_tensor(field.bytes())); break;
      case input: graph.inputs.push_back(parse_port(field.bytes())); break;
      case output: graph.outputs.push_back(parse_port(field.bytes())); break;
      case inner_value: graph.inner_values.push_back(parse_declaration(field.bytes())); break;
      case sparse_initializer: graph.sparse_initializers.push_back(parse_sparse(field.bytes())); break;
      default: field.skip();
    }
  });
  return graph;
}

SparseMessage parse_sparse(std::string_view bytes) {
  enum : uint32_t { values = 1, indices = 2, sizes = 3 };
  SparseMessage sparse;
  for_each_field(bytes, [&](Field field) {
    switch (field.number()) {
      case values: sparse.values = parse_tensor(field.bytes()); break;
      case indices: sparse.indices = parse_tensor(field.bytes()); break;
      case sizes: field.append_to(sparse.shape); break;
      default: field.skip();
    }
  });
  return sparse;
}

TensorMessage parse_tensor(std::string_view bytes) {
  enum : uint32_t { sizes = 1, element_type = 2, segment = 3, name = 8, external_entry = 13, location = 14 };
  enum : uint32_t { floats = 4, int32s = 5, int64s = 7, raw = 9, doubles = 10, uint64s = 11 };
  TensorMessage tensor;
  for_each_field(bytes, [&](Field field) {
    switch (field.number()) {
      case sizes: field.append_to(tensor.shape); break;
      case element_type: tensor.element_type = field.integer(); break;
      case name: tensor.name = name_in(field); break;
      case location: tensor.is_external = field.integer() != 0; break;
      case external_entry: parse_external_entry(field.bytes(), tensor); break;
      case raw: tensor.raw = field.bytes(); break;
      case floats: field.append_to(tensor.floats); break;
      case doubles: field.append_to(tensor.doubles); break;
      case int32s:
      case int64s:
      case uint64s: field.append_to(tensor.integers); break;
      case segment: tensor.is_segment = true; [[fallthrough]];
      default: field.skip();
    }
  });
  if (std::ranges::any_of(tensor.shape, [](int64_t size) { return size < 0; })) {
    fail(invalid, "the tensor \"{}\" has a negative size", tensor.name);
  }
  return tensor;
}

ModelMessage parse_model(std::string_view bytes) {
  enum : uint32_t { graph = 7, opset = 8, function = 25 };
  ModelMessage model;
  int graphs = 0;
  for_each_field(bytes, [&](Field field) {
    graphs += field.number() == graph ? 1 : 0;
    switch (field.number()) {
      case graph: model.graph = parse_graph(field.bytes()); break;
      case opset: parse_opset(field.bytes(), model.opsets); break;
      case function: parse_function(field.bytes(), model); break;
      default: field.skip();
    }
  });
  if (graphs != 1) fail(invalid, "the file is cut off or damaged: it holds {} graphs", graphs);
  if (model.opsets.empty()) fail(invalid, "the file is cut off or damaged: it names no opset");
  return model;
}

}  // namespace tenon::onnx
