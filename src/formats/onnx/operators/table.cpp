#include "formats/onnx/operators/table.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "core/fail.hpp"

namespace tenon::onnx {
namespace {

struct Domain {
  std::string_view name;
  int64_t oldest_opset;
  int64_t newest_opset;  // Raise it only after reading what the new opset changes in the operators of the table.
};

constexpr std::array domains{Domain{"", 7, 29}, Domain{microsoft_domain, 1, 1}};

std::map<OperatorKey, Translation> make_table() {
  std::map<OperatorKey, Translation> table;
  for (const auto family :
       {activation_operators,      attention_operators,   control_flow_operators, convolution_operators,
        einsum_operators,          elementwise_operators, fused_layer_operators,  indexing_operators,
        integer_product_operators, loss_operators,        matrix_operators,       movement_operators,
        normalization_operators,   packing_operators,     pooling_operators,      quantized_operators,
        random_operators,          recurrent_operators,   reduction_operators,    resize_operators,
        sampling_operators,        selection_operators,   shape_operators,        signal_operators}) {
    for (const Translation& entry : family()) table.emplace(OperatorKey{entry.domain, entry.name}, entry);
  }
  return table;
}

}  // namespace

const std::map<OperatorKey, Translation>& translations() {
  static const std::map<OperatorKey, Translation> table = make_table();
  return table;
}

Term Operands::operator[](size_t index) const {
  const std::optional<ValueId> value = index < values.size() ? values[index] : std::nullopt;
  if (!value) fail(ErrorCode::invalid_model, "input {} is missing", index);
  return {builder, *value};
}

std::vector<std::optional<Awaited>> awaited(Call& call, const std::vector<Need>& needs) {
  std::vector<std::optional<Awaited>> inputs(needs.size());
  for (size_t index = 0; index < needs.size(); ++index) {
    if (call.has_input(index)) inputs[index] = {call.input(index), needs[index]};
  }
  return inputs;
}

Results compose(Builder& builder, const std::vector<std::optional<Awaited>>& inputs,
                const std::vector<TensorInfo>& results, Composition composition) {
  std::vector<Awaited> present;
  std::vector<size_t> places;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (const std::optional<Awaited>& input = inputs[index]) {
      present.push_back(*input);
      places.push_back(index);
    }
  }
  const auto lower = [places, count = inputs.size(), composition = std::move(composition)](Builder& b, Inputs in) {
    Operands operands{b, std::vector<std::optional<ValueId>>(count)};
    for (size_t index = 0; index < in.size(); ++index) operands.values[places[index]] = in[index];
    return composition(operands).values;
  };
  return formats::defer_many(builder, present, results, lower);
}

const Translation& find_translation(const OperatorKey& key, int64_t opset) {
  const std::map<OperatorKey, Translation>& table = translations();
  const auto* domain = std::ranges::find(domains, key.first, &Domain::name);
  if (domain == domains.end())
    fail(ErrorCode::unsupported, "the domain \"{}\" is not supported; register its operators as custom ones",
         key.first);
  const auto entry = table.find(key);
  if (entry == table.end()) fail(ErrorCode::unsupported, "the operator is not supported");
  if (opset < domain->oldest_opset || opset > domain->newest_opset) {
    fail(ErrorCode::unsupported, "opset {} is not supported; export with one from {} to {}", opset,
         domain->oldest_opset, domain->newest_opset);
  }
  return entry->second;
}

}  // namespace tenon::onnx
