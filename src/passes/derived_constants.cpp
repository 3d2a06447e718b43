#include "passes/derived_constants.hpp"

#include <string_view>
#include <type_traits>

#include "tenon/graph/operator_fields.hpp"

namespace tenon::passes {
namespace {

std::string_view content(const Constant& constant) {
  return {reinterpret_cast<const char*>(constant.bytes().data()), constant.bytes().size()};
}

/// Different fields give different text, whatever follows them.
template <class Field>
void append(std::string& text, const Field& field) {
  if constexpr (std::is_scalar_v<Field>) {
    text.append(reinterpret_cast<const char*>(&field), sizeof(field));
  } else if constexpr (std::is_same_v<Field, Quantization>) {
    append(text, field.scales());
    append(text, field.zero_points());
    append(text, field.axis());
  } else if constexpr (std::is_same_v<Field, TensorInfo>) {
    append(text, field.type);
    append(text, field.shape);
    append(text, field.quantization);
  } else if constexpr (!std::is_same_v<Field, CustomAttributes>) {  // A custom operator is never folded.
    append(text, field.size());
    text.append(reinterpret_cast<const char*>(field.data()), field.size() * sizeof(field[0]));
  }
}

}  // namespace

bool DerivedConstants::is_weight(const Constant& constant) const {
  constexpr size_t least_bytes = 4096;
  // Ids only grow.
  return constant.bytes().size() >= least_bytes && (constant.id() <= last_loaded_ || by_id_.contains(constant.id()));
}

Constant DerivedConstants::canonical(const Constant& constant) {
  if (constant.id() <= last_loaded_) return constant;
  auto known = by_id_.find(constant.id());
  if (known == by_id_.end()) {
    uint64_t& id = by_content_[std::hash<std::string_view>()(content(constant))];
    known = by_id_.find(id);
    if (known == by_id_.end() || content(known->second.constant) != content(constant))
      known = by_id_.emplace(id = constant.id(), Entry{constant}).first;
  }
  known->second.last_use = round_;
  return known->second.constant;
}

Constant DerivedConstants::transform(std::string recipe, std::span<const Constant> operands,
                                     const std::function<Constant()>& make) {
  for (const Constant& operand : operands) {
    const bool goes_by_id = is_weight(operand);
    append(recipe, goes_by_id);
    goes_by_id ? append(recipe, operand.id()) : append(recipe, content(operand));
  }
  const auto known = by_recipe_.find(recipe);
  const Constant result = canonical(known == by_recipe_.end() ? make() : known->second.constant);
  by_recipe_[std::move(recipe)] = {result, round_};
  return result;
}

void DerivedConstants::reuse_in(Graph& graph) {
  for (Value& value : graph.values) {
    if (value.constant.id() <= last_loaded_) continue;
    Constant known = canonical(value.constant);
    const bool is_aligned = reinterpret_cast<uintptr_t>(known.bytes().data()) % size_of(value.info.type) == 0;
    if (is_aligned) value.constant = std::move(known);
  }
}

void DerivedConstants::age(size_t kept_rounds) {
  ++round_;
  const auto is_old = [&](const auto& entry) { return entry.second.last_use + kept_rounds < round_; };
  std::erase_if(by_recipe_, is_old);
  if (std::erase_if(by_id_, is_old) > 0)
    std::erase_if(by_content_, [&](const auto& entry) { return !by_id_.contains(entry.second); });
}

void DerivedConstants::clear() {
  by_id_.clear();
  by_content_.clear();
  by_recipe_.clear();
}

std::string recipe_of(const Graph& graph, const Node& node) {
  std::string recipe;
  append(recipe, node.op.index());
  for_each_field(node.op, [&](const char* /*name*/, const auto& field) { append(recipe, field); });
  append(recipe, node.inputs.size());
  for (const ValueId input : node.inputs) append(recipe, graph.info(input));
  append(recipe, graph.info(node.output()));
  return recipe;
}

}  // namespace tenon::passes
