#include "formats/onnx/scope.hpp"

#include <algorithm>
#include <unordered_set>

#include "formats/common/error_codes.hpp"
#include "formats/onnx/call.hpp"
#include "formats/onnx/operators/table.hpp"

namespace tenon::onnx {
namespace {

constexpr int deepest_nesting = 24;
// Functions that call each other multiply, so what they expand to is bounded. These are roughly bytes of memory.
constexpr size_t size_per_node = 512;
constexpr size_t most_inlined = size_t{1} << 28;

DataType type_of(const PortMessage& port) {
  if (!port.is_tensor) fail(unsupported, "sequences, maps, optionals and sparse tensors are not supported");
  return data_type(port.element_type);
}

/// An output's shape. What the graph implies comes first, since files often declare sizes that have gone stale.
Shape merge_shapes(Shape inferred, const Shape& declared) {
  if (!is_ranked(inferred)) return declared;
  if (!is_ranked(declared) || declared.size() != inferred.size()) return inferred;
  std::ranges::transform(inferred, declared, inferred.begin(),
                         [](int64_t a, int64_t b) { return a == free_dim ? b : a; });
  return inferred;
}

bool is_graph(const AttributeMessage& attribute) { return attribute.kind == AttributeMessage::Kind::graph; }

/// Translates inside a lowering that waits for nothing, so that every deferred node gets the operator as its origin.
std::vector<ValueId> run(const Translator& translator, Call& call) {
  std::vector<ValueId> values;
  const auto lower = [&](Builder&, Inputs) {
    values = translator(call).values;
    return std::vector<ValueId>();
  };
  call.builder.defer({{}, lower, qualified_name(call.node)}, {}, {});
  return values;
}

}  // namespace

Scope::Scope(Import& import, const GraphMessage& graph, Draft& draft, const Opsets& opsets, int depth)
    : import_(import), graph_(graph), draft_(draft), opsets_(opsets), depth_(depth) {
  if (depth > deepest_nesting) {
    fail(unsupported, "graphs and functions nested more than {} deep are not supported", deepest_nesting);
  }
  initializers_.reserve(graph.initializers.size());
  bindings_.reserve(graph.initializers.size() + graph.nodes.size());
  for (const TensorMessage& tensor : graph.initializers) {
    if (!initializers_.emplace(tensor.name, &tensor).second) fail(invalid, "\"{}\" is defined twice", tensor.name);
  }
  for (const PortMessage& port : graph.outputs) {
    if (port.element_type != 0) declarations_[port.name] = &port;
  }
  for (const PortMessage& port : graph.inner_values) declarations_.emplace(port.name, &port);
}

Scope::Scope(Import& import, Draft& draft) : Scope(import, import.model.graph, draft, import.model.opsets, 0) {}

Scope::Scope(Scope& outer, const GraphMessage& graph, Draft& draft)
    : Scope(outer.import_, graph, draft, outer.opsets_, outer.depth_ + 1) {
  outer_ = &outer;
  function_ = outer.function_;
  call_ = outer.call_;
}

Scope::Scope(Scope& caller, const FunctionMessage& function, const NodeMessage& call)
    : Scope(caller.import_, function.body, caller.draft_, function.opsets, caller.depth_ + 1) {
  function_ = &function;
  call_ = &call;
}

const PortMessage* Scope::declaration(std::string_view name) const {
  const auto found = declarations_.find(name);
  return found == declarations_.end() ? nullptr : found->second;
}

/// Runs `step`, and says whether it went through. A refusal is noted; any other fault ends all.
template <class Step>
bool Scope::attempt(std::string_view kind, std::string_view name, Step step) {
  try {
    draft_.builder.name_nodes(shortened(name));
    step();
    return true;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::out_of_memory) throw;
    if (error.code() != unsupported) fail(invalid, "{} \"{}\": {}", kind, name, error.what());
    import_.refusals.add(fmt::format("\"{}\"", name), kind, error.what());
    return false;
  }
}

void Scope::bind(std::string_view name, const std::optional<Binding>& binding) {
  if (name.empty()) return;
  if (initializers_.contains(name) || !bindings_.emplace(name, binding).second) {
    fail(invalid, "\"{}\" is defined twice", name);
  }
}

Binding Scope::stand_in() {
  return {.value = draft_.builder.input("(refused)", {DataType::float32, {unknown_rank}}), .is_stand_in = true};
}

/// Initializers become constants when first used, so that one which is refused is laid to a node's charge.
std::optional<Binding> Scope::look_up(std::string_view name) {
  if (name.empty()) return {};
  if (const auto bound = bindings_.find(name); bound != bindings_.end()) return bound->second;
  if (const auto initializer = initializers_.find(name); initializer != initializers_.end()) {
    return bindings_[name] = add_constant(draft_.builder, *initializer->second, surroundings());
  }
  if (!outer_) fail(invalid, "\"{}\" is used before anything defines it", name);
  const std::optional<Binding> outside = outer_->look_up(name);
  return bindings_[name] = outside ? std::optional(draft_.capture(*outside)) : std::nullopt;
}

Binding Scope::require(std::string_view name) {
  const std::optional<Binding> binding = look_up(name);
  if (!binding) fail(invalid, "the output \"{}\" has no value", name);
  return *binding;
}

void Scope::add_input(const PortMessage& port) {
  const bool added = attempt("input", port.name, [&] {
    const DataType type = type_of(port);
    const ValueId value = draft_.builder.input(std::string(port.name), {type, port.shape});
    bind(port.name, Binding{draft_.builder.convert(value, {working_type(type)}), type == DataType::float16});
  });
  if (!added) bind(port.name, stand_in());
}

void Scope::add_output(const PortMessage& port) {
  Builder& builder = draft_.builder;
  const Binding binding = require(port.name);
  const DataType type = declared_type(builder, binding);
  if ((port.element_type != 0 || !port.is_tensor) && type_of(port) != type) {
    fail(invalid, "it is declared as {}, but computed as {}", to_string(type_of(port)), to_string(type));
  }
  const ValueId value = builder.convert(binding.value, {type});
  builder.output({std::string(port.name), {type, merge_shapes(builder.info(value).shape, port.shape)}}, value);
}

void Scope::add_node(const NodeMessage& node) {
  std::vector<Binding> results;
  const auto is_reference = [](const AttributeMessage& attribute) { return !attribute.reference.empty(); };
  attempt(qualified_name(node), label_of(node), [&] {
    if (function_) charge(size_per_node);
    results = std::ranges::any_of(node.attributes, is_reference) ? translate(with_arguments(node)) : translate(node);
  });
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (!node.outputs[index].empty()) bind(node.outputs[index], index < results.size() ? results[index] : stand_in());
  }
}

/// Returns the graph's outputs.
std::vector<Binding> Scope::add_nodes() {
  for (const SparseMessage& sparse : graph_.sparse_initializers) {
    const std::string_view name = sparse.values.name;
    if (!attempt("initializer", name, [&] { bind(name, add_constant(draft_.builder, sparse, surroundings())); })) {
      bind(name, stand_in());
    }
  }
  for (const NodeMessage& node : graph_.nodes) add_node(node);
  std::vector<Binding> outputs;
  outputs.reserve(graph_.outputs.size());
  for (const PortMessage& port : graph_.outputs) outputs.push_back(require(port.name));
  return outputs;
}

void Scope::translate_model() {
  if (graph_.outputs.empty()) fail(invalid, "the model has no outputs");
  std::unordered_set<std::string_view> sparse_names;
  for (const SparseMessage& sparse : graph_.sparse_initializers) sparse_names.insert(sparse.values.name);
  for (const PortMessage& port : graph_.inputs) {
    if (!initializers_.contains(port.name) && !sparse_names.contains(port.name)) add_input(port);
  }
  add_nodes();
  import_.refusals.throw_if_any();

  std::unordered_set<std::string_view> output_names;
  for (const PortMessage& port : graph_.outputs) {
    if (!output_names.insert(port.name).second) fail(invalid, "the output \"{}\" is listed twice", port.name);
    attempt("output", port.name, [&] { add_output(port); });
  }
  import_.refusals.throw_if_any();
}

std::vector<Binding> Scope::translate_with(std::span<const Binding> arguments) {
  size_t count = 0;
  for (const PortMessage& port : graph_.inputs) {
    if (initializers_.contains(port.name)) continue;
    if (count < arguments.size()) bind(port.name, arguments[count]);
    ++count;
  }
  if (count != arguments.size()) fail(invalid, "a graph of {} inputs is given {}", count, arguments.size());
  return add_nodes();
}

void Scope::charge(size_t size) const {
  import_.inlined_size += size;
  if (import_.inlined_size > most_inlined) fail(unsupported, "functions that expand to this much are not supported");
}

/// Puts the caller's attributes, or the function's defaults, in the place of those that refer to them.
NodeMessage Scope::with_arguments(NodeMessage node) const {
  std::vector<AttributeMessage> attributes;
  for (const AttributeMessage& attribute : node.attributes) {
    const AttributeMessage* given = &attribute;
    if (!attribute.reference.empty()) {
      if (!function_) fail(invalid, "the attribute \"{}\" refers to a function's, outside any", attribute.name);
      given = find_attribute(call_->attributes, attribute.reference);
      if (!given) given = find_attribute(function_->defaults, attribute.reference);
      if (!given) continue;
      if (is_graph(*given)) fail(unsupported, "a graph as a function's attribute is not supported");
      charge(given->encoded_size);
    }
    attributes.emplace_back(*given).name = attribute.name;
  }
  node.attributes = std::move(attributes);
  return node;
}

std::vector<Binding> Scope::inline_function(const FunctionMessage& function, const NodeMessage& call) {
  const std::vector<PortMessage>& inputs = function.body.inputs;
  if (call.inputs.size() > inputs.size() || call.outputs.size() > function.body.outputs.size()) {
    fail(invalid, "it has more inputs or outputs than its function");
  }
  for (const AttributeMessage& attribute : call.attributes) {
    if (function.parameters.contains(attribute.name)) continue;
    fail(invalid, "its function has no attribute \"{}\"", attribute.name);
  }
  charge(function.encoded_size);

  Scope body(*this, function, call);
  for (size_t index = 0; index < inputs.size(); ++index) {
    body.bind(inputs[index].name, index < call.inputs.size() ? look_up(call.inputs[index]) : std::nullopt);
  }
  return body.add_nodes();
}

/// The node's outputs, or none if stand-ins among its inputs make them unknowable.
std::vector<Binding> Scope::translate(const NodeMessage& node) {
  const auto function = import_.model.functions.find({{node.domain, node.operator_name}, node.overload});
  if (function != import_.model.functions.end()) return inline_function(function->second, node);
  const auto opset = opsets_.find(node.domain);
  if (opset == opsets_.end()) fail(invalid, "the file is cut off or damaged: it names no opset for this node");
  const bool is_custom = !node.domain.empty() && surroundings().has_custom_operator(qualified_name(node));
  const Translator translator =
      is_custom ? translate_custom : find_translation({node.domain, node.operator_name}, opset->second).translate;

  const bool nests = std::ranges::any_of(node.attributes, is_graph);
  std::vector<std::optional<Binding>> inputs;
  inputs.reserve(node.inputs.size());
  bool foldable = !nests && !is_custom;
  bool has_stand_in = false;
  for (const std::string_view name : node.inputs) {
    const auto& input = inputs.emplace_back(look_up(name));
    foldable = foldable && (!input || input->is_foldable);
    has_stand_in = has_stand_in || (input && input->is_stand_in);
  }
  const auto is_unknowable = [&] { return has_stand_in || (nests && !import_.refusals.empty()); };

  Call call(*this, node, opset->second, std::move(inputs));
  try {
    const std::vector<ValueId> values = run(translator, call);
    call.refuse_unread();
    std::vector<Binding> results;
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      if (index < values.size()) {
        const bool half = draft_.builder.info(values[index]).type == DataType::float32 && call.gives_half(index);
        results.push_back({values[index], half, foldable, is_unknowable()});
      } else if (!node.outputs[index].empty()) {
        call.refuse(fmt::format("output {} is not supported", index));
      }
    }
    return results;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::out_of_memory || !is_unknowable() || call.was_refused()) throw;
    return {};
  }
}

}  // namespace tenon::onnx
