#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "formats/tflite/flat_buffer.hpp"
#include "fuzz/models/outline.hpp"
#include "tenon/core/error.hpp"

namespace tenon::fuzz {
namespace {

enum Table : int {
  model,
  code,
  subgraph,
  buffer,
  metadata,
  signature,
  name,
  tensor,
  quantization,
  sparsity,
  level,
  indices,
  op,
  options,
  list_options
};

struct Field {
  enum Holds { integer, list, table, tables } holds;
  int detail;  // the width, or the kind of table
};
using enum Field::Holds;

const std::map<std::pair<int, uint32_t>, Field> schema = {
    {{model, 0}, {integer, 4}},
    {{model, 1}, {tables, code}},
    {{model, 2}, {tables, subgraph}},
    {{model, 4}, {tables, buffer}},
    {{model, 6}, {tables, metadata}},
    {{model, 7}, {tables, signature}},
    {{code, 0}, {integer, 1}},
    {{code, 1}, {list, 1}},
    {{code, 2}, {integer, 4}},
    {{code, 3}, {integer, 4}},
    {{subgraph, 0}, {tables, tensor}},
    {{subgraph, 1}, {list, 4}},
    {{subgraph, 2}, {list, 4}},
    {{subgraph, 3}, {tables, op}},
    {{buffer, 0}, {list, 0}},
    {{metadata, 0}, {list, 1}},
    {{metadata, 1}, {integer, 4}},
    {{signature, 0}, {tables, name}},
    {{signature, 1}, {tables, name}},
    {{signature, 2}, {list, 1}},
    {{signature, 4}, {integer, 4}},
    {{name, 0}, {list, 1}},
    {{name, 1}, {integer, 4}},
    {{tensor, 0}, {list, 4}},
    {{tensor, 1}, {integer, 1}},
    {{tensor, 2}, {integer, 4}},
    {{tensor, 4}, {table, quantization}},
    {{tensor, 5}, {integer, 1}},
    {{tensor, 6}, {table, sparsity}},
    {{tensor, 7}, {list, 4}},
    {{tensor, 8}, {integer, 1}},
    {{quantization, 2}, {list, 4}},
    {{quantization, 3}, {list, 8}},
    {{quantization, 6}, {integer, 4}},
    {{sparsity, 0}, {list, 4}},
    {{sparsity, 1}, {list, 4}},
    {{sparsity, 2}, {tables, level}},
    {{level, 0}, {integer, 1}},
    {{level, 1}, {integer, 4}},
    {{level, 2}, {integer, 1}},
    {{level, 3}, {table, indices}},
    {{level, 4}, {integer, 1}},
    {{level, 5}, {table, indices}},
    {{indices, 0}, {list, 4}},
    {{op, 0}, {integer, 4}},
    {{op, 1}, {list, 4}},
    {{op, 2}, {list, 4}},
    {{op, 3}, {integer, 1}},
    {{op, 4}, {table, options}},
    {{op, 5}, {list, 0}},
    {{list_options, 0}, {list, 4}},
    {{list_options, 1}, {list, 1}},
};

/// The widths of options are not known here. A byte that is read with its neighbours is still the lowest of them.
void read_options(const tflite::FlatTable& stored, Part& part) {
  constexpr int most = 12;
  for (int number = 0; number < most; ++number) {
    if (!stored.has(number)) continue;
    int64_t value = 0;
    try {
      value = stored.scalar<int32_t>(number);
    } catch (const Error&) {
      value = stored.scalar<uint8_t>(number);
    }
    part.parts.push_back({static_cast<uint32_t>(number), Part::Form::integer, 0, 4, value});
  }
}

bool has_list_options(const tflite::FlatTable& stored_operator) {
  constexpr std::array reshape_squeeze_variable_bucketize{17, 30, 111, 115};
  return std::ranges::count(reshape_squeeze_variable_bucketize, stored_operator.scalar<uint8_t>(3)) != 0;
}

Part read_table(const tflite::FlatTable& stored, uint32_t own_number, int kind) {
  Part part{.number = own_number, .kind = kind};
  if (kind == options) read_options(stored, part);
  for (auto entry = schema.lower_bound({kind, 0}); entry != schema.end() && entry->first.first == kind; ++entry) {
    const uint32_t number = entry->first.second;
    const auto [holds, detail] = entry->second;
    const auto field = static_cast<int>(number);
    const auto width = static_cast<size_t>(detail);
    if (holds == integer) {
      const int64_t value = width == 1 ? stored.scalar<uint8_t>(field) : stored.scalar<int32_t>(field);
      part.parts.push_back({number, Part::Form::integer, 0, width, value});
    } else if (holds == list && stored.has(field)) {
      const std::span<const std::byte> bytes = stored.bytes(field, std::max<size_t>(width, 1));
      stored.count_reading(bytes.size());
      part.parts.push_back(
          {number, Part::Form::list, 0, width, 0, {reinterpret_cast<const char*>(bytes.data()), bytes.size()}});
    } else if (holds == tables) {
      for (const tflite::FlatTable& each : stored.tables(field)) part.parts.push_back(read_table(each, number, detail));
    } else if (const auto inner = holds == table ? stored.table(field) : std::nullopt) {
      const bool has_lists = detail == options && has_list_options(stored);
      part.parts.push_back(read_table(*inner, number, has_lists ? list_options : detail));
    }
  }
  return part;
}

flatbuffers::uoffset_t write_list(flatbuffers::FlatBufferBuilder& builder, const Part& part) {
  const size_t width = std::max<size_t>(part.width, 1);
  const size_t count = part.bytes.size() / width;
  builder.ForceVectorAlignment(count, width, 8);
  builder.StartVector(count, width);
  builder.PushBytes(reinterpret_cast<const uint8_t*>(part.bytes.data()), count * width);
  return builder.EndVector(count);
}

flatbuffers::Offset<void> write_table(flatbuffers::FlatBufferBuilder& builder, const Part& part) {
  std::map<uint32_t, int64_t> integers;
  std::map<uint32_t, flatbuffers::Offset<void>> offsets;
  std::map<uint32_t, std::vector<flatbuffers::Offset<void>>> repeated;
  for (const Part& field : part.parts) {
    if (field.form == Part::Form::integer) {
      integers[field.number] = field.value;
    } else if (field.form == Part::Form::list) {
      offsets[field.number] = write_list(builder, field);
    } else if (schema.at({part.kind, field.number}).holds == tables) {
      repeated[field.number].push_back(write_table(builder, field));
    } else {
      offsets[field.number] = write_table(builder, field);
    }
  }
  for (const auto& [number, each] : repeated) offsets[number] = builder.CreateVector(each).Union();
  const flatbuffers::uoffset_t start = builder.StartTable();
  for (const auto& [number, value] : integers) {
    builder.AddElement(flatbuffers::FieldIndexToOffset(number), static_cast<int32_t>(value));
  }
  for (const auto& [number, offset] : offsets) builder.AddOffset(flatbuffers::FieldIndexToOffset(number), offset);
  return builder.EndTable(start);
}

void fit_constant(Part& stored, const std::vector<Part*>& buffers) {
  enum : uint32_t { shape_field, type_field, buffer_field, sparsity_field = 6 };
  constexpr std::array<size_t, 17> element_sizes{4, 2, 4, 1, 8, 0, 1, 2, 8, 1, 8, 16, 8, 0, 0, 4, 2};
  const auto number = [&](uint32_t field) {
    const std::vector<Part*> found = parts_numbered(stored, field);
    return found.empty() ? 0 : static_cast<size_t>(found.back()->value);
  };
  if (number(type_field) >= element_sizes.size() || number(buffer_field) >= buffers.size()) return;
  if (!parts_numbered(stored, sparsity_field).empty()) return;
  std::vector<int64_t> shape;
  for (const Part* sizes : parts_numbered(stored, shape_field)) {
    for (size_t at = 0; at + sizeof(int32_t) <= sizes->bytes.size(); at += sizeof(int32_t)) {
      int32_t size = 0;
      std::memcpy(&size, &sizes->bytes[at], sizeof(size));
      shape.push_back(size);
    }
  }
  for (Part& data : buffers[number(buffer_field)]->parts) {
    if (!data.bytes.empty()) fit(data.bytes, shape, element_sizes[number(type_field)]);
  }
}

}  // namespace

Part read_tflite(std::string_view content) {
  tflite::FlatBuffer file(std::as_bytes(std::span(content)));
  return read_table(file.root(), 0, Table::model);
}

std::string write_tflite(const Part& model) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(write_table(builder, model), "TFL3");
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

void fit_tflite_constants(Part& model) {
  enum : uint32_t { tensors_field = 0, subgraphs_field = 2, buffers_field = 4 };
  const std::vector<Part*> buffers = parts_numbered(model, buffers_field);
  for (Part* graph : parts_numbered(model, subgraphs_field)) {
    for (Part* stored : parts_numbered(*graph, tensors_field)) fit_constant(*stored, buffers);
  }
}

}  // namespace tenon::fuzz
