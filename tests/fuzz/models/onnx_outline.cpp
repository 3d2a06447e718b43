#include <array>
#include <protozero/pbf_writer.hpp>

#include "formats/onnx/fields.hpp"
#include "fuzz/models/outline.hpp"

namespace tenon::fuzz {
namespace {

enum Message : int { model, opset, function, graph, node, attribute, tensor, sparse, port, type, array, shape, size };

struct Nesting {
  Message outer;
  uint32_t number;
  Message inner;
};

constexpr Nesting nestings[] = {
    {model, 7, graph},    {model, 8, opset},         {model, 25, function}, {function, 7, node},
    {function, 9, opset}, {function, 11, attribute}, {graph, 1, node},      {graph, 5, tensor},
    {graph, 11, port},    {graph, 12, port},         {graph, 13, port},     {graph, 15, sparse},
    {node, 5, attribute}, {attribute, 5, tensor},    {attribute, 6, graph}, {attribute, 22, sparse},
    {sparse, 1, tensor},  {sparse, 2, tensor},       {port, 2, type},       {type, 1, array},
    {array, 2, shape},    {shape, 1, size},
};

void read_message(std::string_view bytes, Part& message, int depth);

void read_bytes(std::string_view bytes, const Part& message, Part& part, int depth) {
  constexpr int deepest = 100;
  for (const auto& [outer, number, inner] : nestings) {
    if (outer != message.kind || number != part.number || depth > deepest) continue;
    part.kind = inner;
    return read_message(bytes, part, depth + 1);
  }
  part.form = Part::Form::list;
  part.width = message.kind == tensor && part.number != 8 ? 0 : 1;
  part.bytes = bytes;
}

void read_message(std::string_view bytes, Part& message, int depth) {
  protozero::pbf_reader reader(bytes.data(), bytes.size());
  while (reader.next()) {
    Part part{.number = reader.tag()};
    switch (reader.wire_type()) {
      case protozero::pbf_wire_type::varint:
        part.form = Part::Form::integer;
        part.value = reader.get_int64();
        break;
      case protozero::pbf_wire_type::fixed32:
        part.form = Part::Form::real;
        part.value = reader.get_fixed32();
        break;
      default: read_bytes(onnx::Field(reader).bytes(), message, part, depth);
    }
    message.parts.push_back(std::move(part));
  }
}

}  // namespace

Part read_onnx(std::string_view content) {
  Part root{.kind = model};
  try {
    read_message(content, root, 0);
  } catch (const protozero::exception& error) {
    throw Error(ErrorCode::invalid_model, error.what());
  }
  return root;
}

std::string write_onnx(const Part& model) {
  std::string content;
  protozero::pbf_writer writer(content);
  for (const Part& part : model.parts) {
    switch (part.form) {
      case Part::Form::integer: writer.add_int64(part.number, part.value); break;
      case Part::Form::real: writer.add_fixed32(part.number, static_cast<uint32_t>(part.value)); break;
      case Part::Form::list: writer.add_bytes(part.number, part.bytes); break;
      case Part::Form::table: writer.add_bytes(part.number, write_onnx(part)); break;
    }
  }
  return content;
}

void fit_onnx_constants(Part& model) {
  enum : uint32_t { sizes = 1, element_type = 2, raw = 9 };
  constexpr std::array<size_t, 14> element_sizes{0, 4, 1, 1, 2, 2, 4, 8, 0, 1, 2, 8, 4, 8};
  for (Part& part : model.parts) fit_onnx_constants(part);
  if (model.kind != tensor) return;
  std::vector<int64_t> lengths;
  for (const Part* length : parts_numbered(model, sizes)) lengths.push_back(length->value);
  for (const Part* code : parts_numbered(model, element_type)) {
    if (static_cast<size_t>(code->value) >= element_sizes.size()) continue;
    for (Part* data : parts_numbered(model, raw)) fit(data->bytes, lengths, element_sizes[code->value]);
  }
}

}  // namespace tenon::fuzz
