// Variables are followed at import: a read is the value that was last assigned. Branches and loops take all variables
// in, and give them back.
#include "formats/tflite/control_flow.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "formats/common/error_codes.hpp"
#include "tenon/graph/compositions.hpp"

namespace tenon::tflite {
namespace {

using Results = std::optional<Operands>;

int64_t subgraph_index(const Options& options, std::string_view name) {
  return static_cast<int64_t>(options.numbers.at(name));
}

const VariableName& variable_name(const Operands& inputs, size_t count) {
  if (inputs.size() != count) fail(invalid, "it cannot have {} inputs", inputs.size());
  const std::optional<VariableName>& name = inputs.front().variable;
  if (!name) fail(invalid, "its first input must be a resource");
  return *name;
}

Results variable_handle(Scope& /*scope*/, const Options& options, const Operands& /*inputs*/) {
  constexpr size_t most_bytes = 1024;  // since every use copies it
  const VariableName name(options.texts.at("container"), options.texts.at("shared_name"));
  if (name.first.size() + name.second.size() > most_bytes) {
    fail(unsupported, "a variable's name of more than {} bytes is not supported", most_bytes);
  }
  return Operands{{.variable = name}};
}

Results read_variable(Scope& scope, const Options& /*options*/, const Operands& inputs) {
  const VariableName& name = variable_name(inputs, 1);
  const auto found = scope.variables().find(name);
  if (found != scope.variables().end()) return Operands{{{found->second}}};
  if (!scope.import().refusals.empty()) return {};
  fail(unsupported, "the variable \"{}\" has no initial value, and may be read before it is assigned", name.second);
}

Results assign_variable(Scope& scope, const Options& /*options*/, const Operands& inputs) {
  const VariableName& name = variable_name(inputs, 2);
  scope.variables()[name] = retype(scope.builder(), plain_value(inputs[1]));
  return Operands();
}

/// Makes a variable that lasts from run to run, and returns its value as a run starts.
ValueId keep_variable(Scope& scope, const VariableName& name, ValueId initial) {
  Builder& builder = scope.builder();
  const TensorInfo info = builder.info(initial);
  if (!is_fixed(info.shape)) fail(unsupported, "the variable \"{}\" has no fixed shape", name.second);
  const Constant known = builder.graph().constant(initial);
  const ValueId kept = builder.variable(name.second, known ? Tensor(info, known.bytes()) : Tensor(info));
  scope.import().kept[name] = kept;
  if (known) return kept;
  // Nothing can be computed yet, so the first run does it.
  const ValueId has_run = builder.variable(name.second + " is set", Tensor({DataType::boolean, {}}));
  builder.assign(has_run, builder.scalar(1, DataType::boolean));
  return builder.add(op::Select{}, {has_run, kept, initial});
}

Results call_once(Scope& scope, const Options& options, const Operands& /*inputs*/) {
  if (!scope.is_outermost()) fail(unsupported, "it is not supported inside another subgraph");
  const int64_t index = subgraph_index(options, "init_subgraph_index");
  if (!scope.import().initializers.insert(index).second) return Operands();
  Variables initial;
  Scope(scope, index, scope.builder(), initial).run({});
  if (!scope.import().refusals.empty()) return {};
  for (const auto& [name, value] : initial) {
    if (scope.variables().contains(name)) fail(unsupported, "the variable \"{}\" is assigned before it", name.second);
    scope.variables()[name] = keep_variable(scope, name, value);
  }
  return Operands();
}

/// A branch or a loop's body while it is being built.
class InnerGraph {
 public:
  explicit InnerGraph(Scope& outer) : outer_(outer) {}

  Builder& builder() { return builder_; }
  Scope scope(int64_t subgraph) { return {outer_, subgraph, builder_, variables_}; }
  /// The outer values that its inputs stand for.
  const Values& arguments() const { return arguments_; }

  /// Adds an input for an outer value.
  ValueId input(ValueId value, Shape shape) {
    arguments_.push_back(value);
    return builder_.input("", formats::elements_like(outer_.builder(), value, std::move(shape)));
  }

  /// An outer operand that does not change here. Weights stay constants, so that backends can pack them.
  Operand capture(const Operand& operand) {
    if (operand.variable) return operand;
    const ValueId value = plain_value(operand);
    const TensorInfo& info = outer_.builder().info(value);
    const Constant& known = outer_.builder().graph().constant(value);
    return {{known ? builder_.constant(info, known) : input(value, info.shape)}};
  }

  void take_variables() {
    for (const auto& [name, value] : outer_.variables())
      variables_[name] = input(value, outer_.builder().info(value).shape);
  }

  /// Ends its outputs with the variables.
  std::shared_ptr<const Graph> finish() {
    for (const auto& entry : outer_.variables()) builder_.output("", variables_.at(entry.first));
    return share(builder_.finish());
  }

 private:
  Scope& outer_;
  Builder builder_;
  Variables variables_;
  Values arguments_;
};

/// Hands the values that a branch or a loop gave to the `outputs` that hold nothing yet, and the rest to the variables.
Operands take_results(Scope& scope, const Values& results, Operands outputs) {
  auto next = results.begin();
  for (Operand& output : outputs) {
    if (!output.variable && output.parts.real == absent) output.parts.real = *next++;
  }
  for (auto& entry : scope.variables()) entry.second = *next++;
  return outputs;
}

ValueId as_condition(Builder& builder, const Operands& given) {
  if (given.empty()) fail(invalid, "it has no condition");
  return reshaped(builder, plain_value(given.front()), {});
}

struct Branch {
  std::shared_ptr<const Graph> graph;  ///< null after a refusal
  Values arguments;
  Operands outputs;  ///< only the resources are filled in
};

Branch import_branch(Scope& scope, int64_t subgraph, std::span<const Operand> inputs) {
  InnerGraph inner(scope);
  Operands captured;
  for (const Operand& input : inputs) captured.push_back(inner.capture(input));
  inner.take_variables();
  Operands outputs = inner.scope(subgraph).run(captured);
  if (!scope.import().refusals.empty()) return {};
  for (Operand& output : outputs) {
    if (output.variable) continue;
    inner.builder().output("", retype(inner.builder(), plain_value(output)));
    output = {};
  }
  return {inner.finish(), inner.arguments(), std::move(outputs)};
}

Results if_else(Scope& scope, const Options& options, const Operands& inputs) {
  const ValueId condition = as_condition(scope.builder(), inputs);
  const std::span arguments = std::span(inputs).subspan(1);
  const Branch first = import_branch(scope, subgraph_index(options, "then_subgraph_index"), arguments);
  const Branch second = import_branch(scope, subgraph_index(options, "else_subgraph_index"), arguments);
  if (!scope.import().refusals.empty()) return {};
  if (!std::ranges::equal(first.outputs, second.outputs, {}, &Operand::variable, &Operand::variable)) {
    fail(unsupported, "the branches differ in the number of their outputs, or in the resources among them");
  }
  if (first.graph->outputs.empty()) return first.outputs;
  return take_results(scope, branch(scope.builder(), condition, first.graph, second.graph, first.arguments),
                      first.outputs);
}

/// The sizes that a carried value keeps: those that it starts with, and that the body declares both going in and
/// coming out.
Shape lasting_shape(Shape start, const Shape& going_in, const Shape& coming_out) {
  if (!is_ranked(start) || going_in.size() != start.size() || coming_out.size() != start.size()) return {unknown_rank};
  for (size_t axis = 0; axis < start.size(); ++axis) {
    if (going_in[axis] != start[axis] || coming_out[axis] != start[axis]) start[axis] = free_dim;
  }
  return start;
}

/// The body's arguments, in the order of inputs that `op::Loop` wants.
Operands loop_arguments(Scope& scope, InnerGraph& inner, const Subgraph& body, const Operands& inputs,
                        const std::vector<size_t>& carried) {
  inner.builder().input("", {DataType::int64, {}});
  Operands arguments(inputs.size());
  for (const size_t place : carried) {
    const ValueId start = plain_value(inputs[place]);
    arguments[place].parts.real =
        inner.input(start, lasting_shape(scope.builder().info(start).shape, body.tensors[body.inputs[place]].info.shape,
                                         body.tensors[body.outputs[place]].info.shape));
  }
  inner.take_variables();
  for (size_t place = 0; place < inputs.size(); ++place) {
    if (arguments[place].parts.real == absent) arguments[place] = inner.capture(inputs[place]);
  }
  return arguments;
}

/// The condition is added twice: before the loop, and at the end of its body.
Results while_loop(Scope& scope, const Options& options, const Operands& inputs) {
  Builder& builder = scope.builder();
  const int64_t test = subgraph_index(options, "cond_subgraph_index");
  const Operands first_test = Scope(scope, test, builder, scope.variables()).run(inputs);
  builder.name_nodes(scope.node_name());

  InnerGraph inner(scope);
  Scope body = inner.scope(subgraph_index(options, "body_subgraph_index"));
  const Subgraph& ports = body.subgraph();
  if (ports.inputs.size() != inputs.size() || ports.outputs.size() != inputs.size()) {
    fail(invalid, "its body must take and give {} tensors", inputs.size());
  }
  std::vector<size_t> carried;
  for (size_t place = 0; place < inputs.size(); ++place) {
    if (!inputs[place].variable && ports.inputs[place] != ports.outputs[place]) carried.push_back(place);
  }
  const Operands next = body.run(loop_arguments(scope, inner, ports, inputs, carried));
  if (!scope.import().refusals.empty()) return {};
  if (!std::ranges::equal(inputs, next, {}, &Operand::variable, &Operand::variable)) {
    fail(unsupported, "a body that swaps its resources is not supported");
  }

  inner.builder().output("", as_condition(inner.builder(), inner.scope(test).run(next)));
  Operands outputs = inputs;
  for (const size_t place : carried) {
    const Quantization quantization = builder.info(inputs[place].parts.real).quantization;
    inner.builder().output("", retype(inner.builder(), plain_value(next[place]), quantization));
    outputs[place] = {};
  }
  const op::Loop loop{inner.finish(), static_cast<int>(carried.size() + scope.variables().size())};
  if (loop.carried == 0) return outputs;
  Values operands{builder.constant(Tensor({}, std::vector{std::numeric_limits<int64_t>::max()})),
                  as_condition(builder, first_test)};
  operands.insert(operands.end(), inner.arguments().begin(), inner.arguments().end());
  return take_results(scope, builder.add_many(loop, operands), std::move(outputs));
}

}  // namespace

const Control* find_control(std::string_view type) {
  constexpr auto text = OptionField::Kind::text;
  static const std::vector<Control> controls{
      {"VAR_HANDLE", variable_handle, {111, {{"container", text}, {"shared_name", text}}}},
      {"READ_VARIABLE", read_variable},
      {"ASSIGN_VARIABLE", assign_variable},
      {"CALL_ONCE", call_once, {103, {integer_option("init_subgraph_index")}}},
      {"IF", if_else, {92, {integer_option("then_subgraph_index"), integer_option("else_subgraph_index")}}},
      {"WHILE", while_loop, {93, {integer_option("cond_subgraph_index"), integer_option("body_subgraph_index")}}},
  };
  const auto found = std::ranges::find(controls, type, &Control::type);
  return found == controls.end() ? nullptr : &*found;
}

}  // namespace tenon::tflite
