#include "reading.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "context.hpp"
#include "parameters.hpp"

namespace tenon::litert {
namespace {

constexpr int32_t resource_type = 14;

std::string_view text_of(const char* text) { return text == nullptr ? "" : text; }

tflite::ParsedQuantization read_quantization(const abi::Tensor& tensor) {
  if (tensor.quantization_kind == abi::QuantizationKind::none) return {};
  if (tensor.quantization_kind != abi::QuantizationKind::affine) return {.has_details = true};
  if (tensor.quantization == nullptr) return {};
  const std::span scales = abi::elements(tensor.quantization->scales);
  return {
      {scales.begin(), scales.end()}, to_vector<int64_t>(tensor.quantization->zero_points), tensor.quantization->axis};
}

tflite::Sparsity read_sparsity(const abi::Sparsity& given) {
  tflite::Sparsity sparsity{to_vector(given.traversal_order), to_vector(given.block_map)};
  for (const abi::SparseLevel& level : std::span(given.levels, given.level_count)) {
    sparsity.levels.push_back({level.dense_size, level.is_compressed != 0, to_vector<int64_t>(level.segments),
                               to_vector<int64_t>(level.indices)});
  }
  return sparsity;
}

tflite::ParsedTensor read_tensor(const abi::Tensor& given) {
  tflite::ParsedTensor tensor{.name = text_of(given.name),
                              .type = schema_type(given.type),
                              .shape = to_vector<int64_t>(given.shape),
                              .signature = to_vector<int64_t>(given.signature),
                              .quantization = read_quantization(given),
                              .is_variable = given.is_variable};
  if (given.storage == abi::Storage::constant && given.data != nullptr) tensor.data = {given.data, given.byte_count};
  if (given.sparsity != nullptr) tensor.sparsity = read_sparsity(*given.sparsity);
  return tensor;
}

/// An old RESHAPE may have a second input that is no list and has no memory. LiteRT allows that of no other node.
bool has_placeholder_shape(const tflite::ParsedOperator& reshape, std::span<const tflite::ParsedTensor> tensors) {
  if (reshape.inputs.size() < 2 || reshape.inputs[1] < 0) return false;
  return tensors[reshape.inputs[1]].data.empty() && tensors[reshape.inputs[1]].shape.size() != 1;
}

tflite::ParsedOperator read_operator(const abi::Node& node, const abi::Registration& registration,
                                     std::span<const tflite::ParsedTensor> tensors) {
  tflite::ParsedOperator op{.code = registration.builtin_code,
                            .custom_name = text_of(registration.custom_name),
                            .version = registration.version,
                            .inputs = to_vector(node.inputs),
                            .outputs = to_vector(node.outputs),
                            .custom_options = {node.custom_options, static_cast<size_t>(node.custom_option_bytes)}};
  const std::string type = tflite::operator_type(op.code, op.custom_name);
  // Without its options, the importer refuses it.
  if (type != "RESHAPE" || !has_placeholder_shape(op, tensors)) op.options = read_parameters(type, node.parameters);
  return op;
}

bool has_resources(const abi::Context& context) {
  return std::ranges::count(std::span(context.tensors, context.tensor_count), resource_type, &abi::Tensor::type) > 0;
}

std::set<int> called_once(const tflite::ParsedSubgraph& subgraph) {
  std::set<int> indices;
  for (const tflite::ParsedOperator& op : subgraph.operators) {
    const auto found = op.options.find("init_subgraph_index");
    if (found != op.options.end()) indices.insert(static_cast<int>(std::get<double>(found->second)));
  }
  return indices;
}

}  // namespace

int schema_type(int32_t type) {
  constexpr auto codes = std::to_array({
      -1, 0,  2,  3,  4,  5,   // none, float32, int32, uint8, int64, string
      6,  7,  8,  9,  1,  10,  // bool, int16, complex64, int8, float16, float64
      11, 12, 13, 14, 15, 16,  // complex128, uint64, resource, variant, uint32, uint16
      17, 18, 19, 20,          // int4, bfloat16, int2, uint4
  });
  return static_cast<size_t>(type) < codes.size() ? codes[type] : -1;
}

tflite::ParsedSubgraph read_subgraph(abi::Context& context) {
  tflite::ParsedSubgraph subgraph;
  for (const abi::Tensor& tensor : std::span(context.tensors, context.tensor_count)) {
    subgraph.tensors.push_back(read_tensor(tensor));
  }
  for (const PlannedNode& planned : planned_nodes(context)) {
    subgraph.operators.push_back(read_operator(*planned.node, *planned.registration, subgraph.tensors));
  }
  return subgraph;
}

std::optional<std::vector<tflite::ParsedSubgraph>> read_initializers(abi::Context& context,
                                                                     const tflite::ParsedSubgraph& subgraph) {
  std::vector<tflite::ParsedSubgraph> others;
  if (!has_resources(context)) return others;
  if (OpenSubgraph(context, 0).context() != &context) return std::nullopt;
  const std::set<int> initializers = called_once(subgraph);
  for (int index = 1;; ++index) {
    const OpenSubgraph other(context, index);
    if (other.context() == nullptr) return others;
    if (!initializers.contains(index) && has_resources(*other.context())) return std::nullopt;
    others.push_back(initializers.contains(index) ? read_subgraph(*other.context()) : tflite::ParsedSubgraph());
  }
}

}  // namespace tenon::litert
