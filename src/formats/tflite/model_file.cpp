#include "formats/tflite/model_file.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "formats/common/defer.hpp"
#include "formats/common/error_codes.hpp"
#include "formats/tflite/stored_constant.hpp"

namespace tenon::tflite {
namespace {

constexpr uint32_t schema_version = 3;
constexpr size_t highest_rank = 32;

// The numbers of the fields that are read, table by table.
struct ModelField {
  enum { version = 0, operator_codes = 1, subgraphs = 2, buffers = 4, metadata = 6, signatures = 7 };
};
struct BufferField {
  enum { data, offset, size };
};
struct MetadataField {
  enum { name, buffer };
};
struct CodeField {
  enum { small_builtin_code = 0, custom_code = 1, version = 2, builtin_code = 3 };
};
struct SubgraphField {
  enum { tensors, inputs, outputs, operators };
};
struct TensorField {
  enum { shape, type, buffer, name, quantization, is_variable, sparsity, signature, has_rank, external_buffer = 10 };
};
struct QuantizationField {
  enum { scale = 2, zero_point = 3, details_type = 4, dimension = 6 };
};
struct OperatorField {
  enum { code_index, inputs, outputs, options_type, options, custom_options, large_custom_options_size = 10 };
};
struct SignatureField {
  enum { inputs, outputs, key, subgraph = 4 };
};
struct TensorNameField {
  enum { name, tensor };
};

template <class T>
const T& pick(const std::vector<T>& list, size_t index, std::string_view what) {
  if (index >= list.size()) fail(invalid, "there is no {} {}: the model has {}", what, index, list.size());
  return list[index];
}

std::span<const std::byte> read_buffer(const FlatTable& table, std::span<const std::byte> content) {
  // Writers mark a buffer with offset 1 until they know its place after the FlatBuffer.
  const auto offset = table.scalar<uint64_t>(BufferField::offset);
  if (offset <= 1) return table.bytes(BufferField::data);
  const auto size = table.scalar<uint64_t>(BufferField::size);
  if (offset > content.size() || size > content.size() - offset) {
    fail(invalid, "the file is cut off or damaged: it has {} bytes, but a buffer takes {} from offset {}",
         content.size(), size, offset);
  }
  return content.subspan(offset, size);
}

Shape read_shape(const FlatTable& tensor, int field, int64_t least_size) {
  Shape sizes = tensor.list<int32_t, int64_t>(field);
  if (sizes.size() > highest_rank) fail(unsupported, "{} dimensions are too many", sizes.size());
  for (const int64_t size : sizes) {
    if (size < least_size) fail(invalid, "a dimension has size {}", size);
  }
  return sizes;
}

Quantization read_quantization(const FlatTable& table, DataType type, const Shape& shape) {
  if (table.scalar<uint8_t>(QuantizationField::details_type) != 0) {
    fail(unsupported, "block-wise, multi-axis and custom quantization are not supported");
  }
  std::vector<float> scales = table.list<float>(QuantizationField::scale);
  // A lone scale of 0 is LiteRT's way to say "none", and converters leave parameters behind on floats.
  if (scales.empty() || (scales.size() == 1 && scales.front() == 0) || !is_integer(type)) return {};
  // A channel whose weights are all zero may have scale 0; the least positive one gives the same results.
  std::ranges::replace(scales, 0.0F, std::numeric_limits<float>::min());

  std::vector<int32_t> zero_points;
  zero_points.reserve(scales.size());
  for (const int64_t zero_point : table.list<int64_t>(QuantizationField::zero_point)) {
    if (!std::in_range<int32_t>(zero_point)) fail(invalid, "the zero point {} is out of range", zero_point);
    zero_points.push_back(static_cast<int32_t>(zero_point));
  }
  if (zero_points.size() == 1) zero_points.assign(scales.size(), int32_t{zero_points.front()});
  if (zero_points.size() != scales.size()) {
    fail(invalid, "there are {} scales, but {} zero points", scales.size(), zero_points.size());
  }
  if (scales.size() == 1) return {std::move(scales), std::move(zero_points), 0};

  const auto axis = table.scalar<int32_t>(QuantizationField::dimension);
  if (static_cast<size_t>(axis) >= shape.size() || std::cmp_not_equal(shape[axis], scales.size())) {
    fail(invalid, "{} scales do not fit axis {} of {}", scales.size(), axis, to_string(shape));
  }
  return {std::move(scales), std::move(zero_points), axis};
}

std::vector<int32_t> read_indices(const FlatTable& table, int field, const Subgraph& subgraph, int32_t least = 0) {
  std::vector<int32_t> indices = table.list<int32_t>(field);
  for (const int32_t index : indices) {
    if (index < least || std::cmp_greater_equal(index, subgraph.tensors.size())) {
      fail(invalid, "there is no tensor {}: the model has {}", index, subgraph.tensors.size());
    }
  }
  return indices;
}

std::string read_operator_type(const FlatTable& code) {
  // Old files have only the one-byte field, and new ones put a placeholder there when the code does not fit.
  const int32_t number = std::max<int32_t>(code.scalar<int8_t>(CodeField::small_builtin_code),
                                           code.scalar<int32_t>(CodeField::builtin_code));
  return operator_type(number, code.text(CodeField::custom_code));
}

Signature::Names read_names(const FlatTable& signature, int field) {
  Signature::Names names;
  for (const FlatTable& entry : signature.tables(field)) {
    names.emplace(entry.scalar<int32_t>(TensorNameField::tensor), entry.text(TensorNameField::name));
  }
  return names;
}

void read_option(const FlatTable& table, int number, const OptionField& field, Options& options) {
  using Kind = OptionField::Kind;
  switch (field.kind) {
    case Kind::byte: options.numbers[field.name] = table.scalar<uint8_t>(number, field.otherwise); break;
    case Kind::integer: options.numbers[field.name] = table.scalar<int32_t>(number, field.otherwise); break;
    case Kind::real: options.numbers[field.name] = table.scalar<float>(number, field.otherwise); break;
    case Kind::integers: options.lists[field.name] = table.list<int32_t, int64_t>(number); break;
    case Kind::reals: options.real_lists[field.name] = table.list<float>(number); break;
    case Kind::text: options.texts[field.name] = table.text(number); break;
    case Kind::retired: break;
  }
}

}  // namespace

ModelFile::ModelFile(std::span<const std::byte> content) : flat_buffer_(content), model_(flat_buffer_.root()) {
  if (const auto version = model_.scalar<uint32_t>(ModelField::version); version != schema_version) {
    fail(unsupported, "the file has version {} of the format, and Tenon reads version {}", version, schema_version);
  }
  const std::vector<FlatTable> buffers = model_.tables(ModelField::buffers);
  buffers_.reserve(buffers.size());
  for (const FlatTable& table : buffers) buffers_.push_back(read_buffer(table, content));
  operator_codes_ = model_.tables(ModelField::operator_codes);
  subgraphs_ = model_.tables(ModelField::subgraphs);
}

Subgraph ModelFile::subgraph(size_t index) const {
  const FlatTable& table = pick(subgraphs_, index, "subgraph");
  Subgraph result;
  const std::vector<FlatTable> tensors = table.tables(SubgraphField::tensors);
  result.tensors.reserve(tensors.size());
  for (const FlatTable& stored : tensors) {
    FileTensor& tensor = result.tensors.emplace_back();
    tensor.name = stored.text(TensorField::name);
    try {
      describe_tensor(stored, tensor);
    } catch (const Error& error) {
      // What Tenon cannot hold matters only once a node uses it.
      if (error.code() == unsupported) {
        tensor.refusal = error.what();
      } else {
        fail(invalid, "tensor {} \"{}\": {}", result.tensors.size() - 1, tensor.name, error.what());
      }
    }
  }
  result.inputs = read_indices(table, SubgraphField::inputs, result);
  result.outputs = read_indices(table, SubgraphField::outputs, result);
  const std::vector<FlatTable> operators = table.tables(SubgraphField::operators);
  result.operators.reserve(operators.size());
  for (const FlatTable& stored : operators) {
    try {
      const FlatTable& code =
          pick(operator_codes_, stored.scalar<uint32_t>(OperatorField::code_index), "operator code");
      result.operators.push_back({read_operator_type(code), code.scalar<int32_t>(CodeField::version, 1),
                                  read_indices(stored, OperatorField::inputs, result, omitted),
                                  read_indices(stored, OperatorField::outputs, result), stored});
    } catch (const Error& error) {
      fail_in(fmt::format("node {}", result.operators.size()), error);
    }
  }
  return result;
}

std::vector<Signature> ModelFile::signatures() const {
  std::vector<Signature> found;
  for (const FlatTable& table : model_.tables(ModelField::signatures)) {
    found.push_back({std::string(table.text(SignatureField::key)), table.scalar<uint32_t>(SignatureField::subgraph),
                     read_names(table, SignatureField::inputs), read_names(table, SignatureField::outputs)});
  }
  return found;
}

std::span<const std::byte> ModelFile::metadata(std::string_view name) const {
  for (const FlatTable& entry : model_.tables(ModelField::metadata)) {
    if (entry.text(MetadataField::name) == name) return buffer(entry.scalar<uint32_t>(MetadataField::buffer));
  }
  return {};
}

std::span<const std::byte> ModelFile::buffer(uint32_t index) const {
  // Buffer 0 is reserved for tensors that have no data.
  return index == 0 ? std::span<const std::byte>() : pick(buffers_, index, "buffer");
}

void ModelFile::describe_tensor(const FlatTable& table, FileTensor& tensor) const {
  TensorInfo& info = tensor.info;
  const StoredType stored = stored_type(table.scalar<int8_t>(TensorField::type));
  info.type = stored.type;
  tensor.encoding = stored.encoding;
  info.shape = read_shape(table, TensorField::shape, free_dim);
  if (const auto parameters = table.table(TensorField::quantization)) {
    info.quantization = read_quantization(*parameters, info.type, info.shape);
  }
  tensor.is_variable = table.scalar<uint8_t>(TensorField::is_variable) != 0;
  if (table.scalar<uint32_t>(TensorField::external_buffer) != 0) {
    fail(unsupported, "weights in another file are not supported");
  }

  const std::span<const std::byte> data = buffer(table.scalar<uint32_t>(TensorField::buffer));
  Shape signature = read_shape(table, TensorField::signature, free_dim);
  const std::optional<FlatTable> sparsity = table.table(TensorField::sparsity);
  if (tensor.is_variable) {
    if (!data.empty() || !is_fixed(info.shape)) fail(invalid, "a variable must have a fixed shape and no data");
    tensor.certain_shape = info.shape;
  } else if (!data.empty() || sparsity) {
    // Unlike a borrowed one, a decoded constant takes time and memory for each tensor that shares the buffer.
    if (sparsity || is_packed(stored.encoding)) table.count_reading(data.size());
    tensor.data = read_constant(info, stored.encoding, data, sparsity);
  } else if (is_packed(stored.encoding)) {
    fail(unsupported, "elements of fewer than 8 bits are supported only in constants");
  } else if (!signature.empty()) {
    info.shape = tensor.certain_shape = std::move(signature);
  } else if (!info.shape.empty() || table.scalar<uint8_t>(TensorField::has_rank) != 0) {
    tensor.certain_shape = formats::free_shape(info.shape.size());
  } else {
    tensor.certain_shape = {unknown_rank};
  }
}

Options read_options(const FileOperator& op, const OptionLayout& layout) {
  Options options;
  options.custom = op.table.list<std::byte>(OperatorField::custom_options);
  if (op.table.scalar<uint64_t>(OperatorField::large_custom_options_size) != 0) {
    fail(unsupported, "custom options that are stored after the FlatBuffer are not supported");
  }
  for (const OptionField& field : layout.fields) {
    switch (field.kind) {
      case OptionField::Kind::integers: options.lists[field.name] = {}; break;
      case OptionField::Kind::reals: options.real_lists[field.name] = {}; break;
      case OptionField::Kind::text: options.texts[field.name] = {}; break;
      default: options.numbers[field.name] = field.otherwise;
    }
  }
  const auto tag = op.table.scalar<uint8_t>(OperatorField::options_type);
  const std::optional<FlatTable> table = op.table.table(OperatorField::options);
  if (tag == 0 || !table) return options;

  if (tag != layout.tag && !layout.fields.empty()) fail(invalid, "its options are those of another operator");
  int number = 0;
  for (const OptionField& field : layout.fields) read_option(*table, number++, field, options);
  if (const auto unknown = table->first_present(number)) fail(unsupported, "option number {} is unknown", *unknown);
  return options;
}

}  // namespace tenon::tflite
