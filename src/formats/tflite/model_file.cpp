#include "formats/tflite/model_file.hpp"

#include <algorithm>
#include <utility>

#include "formats/common/error_codes.hpp"
#include "formats/tflite/stored_constant.hpp"

namespace tenon::tflite {
namespace {

constexpr uint32_t schema_version = 3;
constexpr size_t highest_rank = 32;
/// So many dense elements count as one byte read, which keeps a small file from asking for a huge tensor.
constexpr size_t most_elements_for_a_byte = 64;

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
struct SparsityField {
  enum { traversal_order, block_map, levels };
};
struct LevelField {
  enum { is_compressed, dense_size, segments = 2, indices = 4 };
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

ParsedQuantization read_quantization(const FlatTable& table) {
  return {table.list<float>(QuantizationField::scale), table.list<int64_t>(QuantizationField::zero_point),
          table.scalar<int32_t>(QuantizationField::dimension),
          table.scalar<uint8_t>(QuantizationField::details_type) != 0};
}

/// A union of lists of three integer types: its tag is in `field`, and its table in the next one.
std::vector<int64_t> read_sparse_indices(const FlatTable& level, int field) {
  const std::optional<FlatTable> table = level.table(field + 1);
  switch (table ? level.scalar<uint8_t>(field) : 0) {
    case 1: return table->list<int32_t, int64_t>(0);
    case 2: return table->list<uint16_t, int64_t>(0);
    case 3: return table->list<uint8_t, int64_t>(0);
    default: fail(invalid, "a sparse axis lacks its indices");
  }
}

Sparsity read_sparsity(const FlatTable& table) {
  Sparsity sparsity{table.list<int32_t>(SparsityField::traversal_order), table.list<int32_t>(SparsityField::block_map)};
  for (const FlatTable& stored : table.tables(SparsityField::levels)) {
    SparseLevel& level = sparsity.levels.emplace_back();
    level.dense_size = stored.scalar<int32_t>(LevelField::dense_size);
    level.is_compressed = stored.scalar<uint8_t>(LevelField::is_compressed) != 0;
    if (!level.is_compressed) continue;
    level.segments = read_sparse_indices(stored, LevelField::segments);
    level.indices = read_sparse_indices(stored, LevelField::indices);
  }
  return sparsity;
}

std::vector<int32_t> read_indices(const FlatTable& table, int field, const Subgraph& subgraph, int32_t least = 0) {
  return checked_indices(table.list<int32_t>(field), subgraph, least);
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

Options read_options(const FlatTable& op, const OptionLayout& layout) {
  Options options;
  options.custom = op.list<std::byte>(OperatorField::custom_options);
  if (op.scalar<uint64_t>(OperatorField::large_custom_options_size) != 0) {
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
  const auto tag = op.scalar<uint8_t>(OperatorField::options_type);
  const std::optional<FlatTable> table = op.table(OperatorField::options);
  if (tag == 0 || !table) return options;

  if (tag != layout.tag && !layout.fields.empty()) fail(invalid, "its options are those of another operator");
  int number = 0;
  for (const OptionField& field : layout.fields) read_option(*table, number++, field, options);
  if (const auto unknown = table->first_present(number)) fail(unsupported, "option number {} is unknown", *unknown);
  return options;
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
      tensor = describe_tensor(read_tensor(stored, tensor.name));
    } catch (const Error& error) {
      // What Tenon cannot hold matters only once a node uses it.
      if (error.code() == unsupported) {
        tensor.refusal = error.what();
      } else {
        fail(error.code() == ErrorCode::out_of_memory ? error.code() : invalid, "tensor {} \"{}\": {}",
             result.tensors.size() - 1, tensor.name, error.what());
      }
    }
  }
  result.inputs = read_indices(table, SubgraphField::inputs, result);
  result.outputs = read_indices(table, SubgraphField::outputs, result);
  // Each port gets a copy of its name, and any number of them may list one tensor.
  for (const int32_t port : result.inputs) table.count_reading(result.tensors[port].name.size());
  for (const int32_t port : result.outputs) table.count_reading(result.tensors[port].name.size());
  const std::vector<FlatTable> operators = table.tables(SubgraphField::operators);
  result.operators.reserve(operators.size());
  for (const FlatTable& stored : operators) {
    try {
      const FlatTable& code =
          pick(operator_codes_, stored.scalar<uint32_t>(OperatorField::code_index), "operator code");
      result.operators.push_back({read_operator_type(code), code.scalar<int32_t>(CodeField::version, 1),
                                  read_indices(stored, OperatorField::inputs, result, omitted),
                                  read_indices(stored, OperatorField::outputs, result),
                                  [stored](const OptionLayout& layout) { return read_options(stored, layout); }});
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

ParsedTensor ModelFile::read_tensor(const FlatTable& table, std::string_view name) const {
  ParsedTensor tensor{name, table.scalar<int8_t>(TensorField::type)};
  const Encoding encoding = stored_type(tensor.type).encoding;
  tensor.shape = read_shape(table, TensorField::shape, free_dim);
  tensor.signature = read_shape(table, TensorField::signature, free_dim);
  tensor.has_rank = table.scalar<uint8_t>(TensorField::has_rank) != 0;
  if (const auto parameters = table.table(TensorField::quantization)) {
    tensor.quantization = read_quantization(*parameters);
  }
  tensor.is_variable = table.scalar<uint8_t>(TensorField::is_variable) != 0;
  if (table.scalar<uint32_t>(TensorField::external_buffer) != 0) {
    fail(unsupported, "weights in another file are not supported");
  }
  tensor.data = buffer(table.scalar<uint32_t>(TensorField::buffer));
  if (const auto sparsity = table.table(TensorField::sparsity)) {
    tensor.sparsity = read_sparsity(*sparsity);
    if (is_fixed(tensor.shape)) table.count_reading(element_count(tensor.shape) / most_elements_for_a_byte);
  }
  // Unlike a borrowed one, a decoded constant takes time and memory for each tensor that shares the buffer.
  if (tensor.sparsity || is_packed(encoding)) table.count_reading(tensor.data.size());
  return tensor;
}

}  // namespace tenon::tflite
