#include "formats/tflite/import.hpp"

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "formats/common/error_codes.hpp"
#include "formats/tflite/metadata.hpp"
#include "formats/tflite/model_file.hpp"
#include "formats/tflite/scope.hpp"

namespace tenon::tflite {
namespace {

/// The tensors' own names where those can tell them apart, and otherwise such as "input_2" or "scores_1".
std::vector<TensorSpec> named_ports(const Subgraph& subgraph, const std::vector<int32_t>& ports, const char* nameless) {
  std::map<std::string_view, size_t> first_with_name;
  for (size_t place = 0; place < ports.size(); ++place) {
    first_with_name.try_emplace(subgraph.tensors[ports[place]].name, place);
  }
  std::vector<TensorSpec> specs;
  for (size_t place = 0; place < ports.size(); ++place) {
    std::string name(subgraph.tensors[ports[place]].name);
    if (name.empty() || first_with_name[name] != place) {
      if (name.empty()) name = nameless;
      // Names made here end in different numbers, so they can only collide with the file's.
      do name += fmt::format("_{}", place);
      while (first_with_name.contains(name));
    }
    specs.push_back({std::move(name), {}});
  }
  return specs;
}

/// Adds the signature's names: as aliases, or if it `was_chosen`, as names, with the tensors' as aliases. An alias that
/// would be ambiguous is left out.
void add_signature_names(std::vector<TensorSpec>& specs, const std::vector<int32_t>& ports, Signature::Names names,
                         bool was_chosen) {
  std::map<std::string, int> uses;
  for (const TensorSpec& spec : specs) ++uses[spec.name];
  for (size_t place = 0; place < ports.size(); ++place) {
    const auto found = names.lower_bound(ports[place]);
    if (found == names.end() || found->first != ports[place]) continue;
    TensorSpec& spec = specs[place];
    spec.alias = std::move(names.extract(found).mapped());
    if (spec.alias.empty()) continue;
    ++uses[spec.alias];
    if (was_chosen) std::swap(spec.name, spec.alias);
  }
  for (TensorSpec& spec : specs) {
    if (uses[spec.alias] > 1) spec.alias.clear();
  }
}

/// The signature with that key; or without a key, the main subgraph's, which may have no names.
Signature find_signature(const ModelFile& file, std::string_view key) {
  std::string keys;
  for (Signature& signature : file.signatures()) {
    if (key.empty() ? signature.subgraph == 0 : signature.key == key) return std::move(signature);
    keys += fmt::format("{}\"{}\"", keys.empty() ? "" : ", ", signature.key);
  }
  if (key.empty()) return {};
  fail(ErrorCode::invalid_argument, "the model has no signature \"{}\"; it has {}", key, keys.empty() ? "none" : keys);
}

/// Whether a caller can hand the tensor over. If not, it is refused.
bool accepts_port(const Scope& scope, int32_t index, const TensorSpec& spec, std::string_view role) {
  const FileTensor& tensor = scope.subgraph().tensors[index];
  if (tensor.refusal.empty() && tensor.encoding == Encoding::plain) return true;
  scope.import().refusals.add(
      fmt::format("\"{}\"", spec.name), role,
      tensor.refusal.empty() ? "complex numbers and resources cannot enter or leave a model" : tensor.refusal);
  return false;
}

Operands add_inputs(Scope& scope, std::vector<TensorSpec> specs, std::vector<std::optional<PixelScaling>> scalings) {
  // A count that differs leaves open which input each belongs to.
  if (scalings.size() != specs.size()) scalings.assign(specs.size(), std::nullopt);
  Operands inputs;
  for (const int32_t index : scope.subgraph().inputs) {
    TensorSpec& spec = specs[inputs.size()];
    spec.info = scope.subgraph().tensors[index].info;
    spec.pixel_scaling = std::move(scalings[inputs.size()]);
    try {
      inputs.push_back(accepts_port(scope, index, spec, "input") ? Operand{{scope.builder().input(spec)}}
                                                                 : scope.stand_in(index));
    } catch (const Error& error) {
      if (error.code() == ErrorCode::out_of_memory) throw;
      fail(invalid, "input \"{}\": {}", spec.name, error.what());
    }
  }
  return inputs;
}

void add_outputs(Scope& scope, std::vector<TensorSpec> specs, const Operands& results) {
  for (size_t place = 0; place < specs.size(); ++place) {
    if (!accepts_port(scope, scope.subgraph().outputs[place], specs[place], "output")) continue;
    specs[place].info = scope.builder().info(results[place].parts.real);
    scope.builder().output(std::move(specs[place]), results[place].parts.real);
  }
}

Graph import_entry(Import import, Builder builder, const Signature& entry, bool was_chosen,
                   std::span<const std::byte> metadata) {
  Variables variables;
  Scope scope(import, entry.subgraph, builder, variables);

  const Subgraph& subgraph = scope.subgraph();
  std::vector<TensorSpec> inputs = named_ports(subgraph, subgraph.inputs, "input");
  std::vector<TensorSpec> outputs = named_ports(subgraph, subgraph.outputs, "output");
  add_signature_names(inputs, subgraph.inputs, entry.inputs, was_chosen);
  add_signature_names(outputs, subgraph.outputs, entry.outputs, was_chosen);

  const Operands results = scope.run(add_inputs(scope, std::move(inputs), read_pixel_scalings(metadata)));
  add_outputs(scope, std::move(outputs), results);
  import.refusals.throw_if_any();
  for (const auto& [name, kept] : import.kept) builder.assign(kept, variables.at(name));
  return builder.finish();
}

}  // namespace

bool recognizes(std::span<const std::byte> content) {
  return content.size() >= 8 && flatbuffers::BufferHasIdentifier(content.data(), "TFL3");
}

Graph import_model(std::span<const std::byte> content, const formats::Surroundings& surroundings,
                   std::string_view signature) {
  const ModelFile file(content);
  const Signature entry = find_signature(file, signature);
  // The metadata describes the main subgraph.
  const auto metadata = entry.subgraph == 0 ? file.metadata(metadata_name) : std::span<const std::byte>();
  return import_entry({[&](size_t index) { return file.subgraph(index); }, surroundings}, Builder(), entry,
                      !signature.empty(), metadata);
}

Graph import_parsed(std::span<const ParsedSubgraph> subgraphs, const Builder::Folder& folder) {
  const auto subgraph = [&](size_t index) {
    if (index >= subgraphs.size()) fail(invalid, "there is no subgraph {}: the model has {}", index, subgraphs.size());
    return describe_subgraph(subgraphs[index]);
  };
  return import_entry({subgraph, formats::Surroundings()}, Builder(folder), {}, false, {});
}

}  // namespace tenon::tflite
