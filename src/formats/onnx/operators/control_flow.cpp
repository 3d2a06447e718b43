#include <algorithm>
#include <limits>

#include "formats/common/error_codes.hpp"
#include "formats/onnx/operators/table.hpp"
#include "formats/onnx/scope.hpp"
#include "tenon/graph/compositions.hpp"

namespace tenon::onnx {
namespace {

using Values = std::vector<ValueId>;

/// Translates a nested graph. Its outputs after the first `hidden` ones have the types of the node's.
Values translate_nested(Call& call, const GraphMessage& graph, Draft& draft, std::span<const Binding> arguments,
                        size_t hidden = 0) {
  const std::vector<Binding> outputs = Scope(call.scope, graph, draft).translate_with(arguments);
  if (outputs.size() != hidden + call.output_count()) {
    fail(invalid, "it has {} outputs, but its graph has {}", call.output_count(), outputs.size());
  }
  Values values;
  for (const Binding& output : outputs) {
    const DataType type = declared_type(draft.builder, output);
    if (values.size() >= hidden) call.declare_result(values.size() - hidden, type);
    values.push_back(output.value);
  }
  return values;
}

// If.

Draft::Closure translate_branch(Call& call, const GraphMessage& graph) {
  Draft draft(&call.scope.draft());
  return draft.close(translate_nested(call, graph, draft, {}));
}

/// Gives `graph` inputs that it does not read, from the place `at` on.
void add_unread_inputs(Graph& graph, size_t at, const Builder& outer, const Values& like) {
  std::vector<Port> ports;
  for (const ValueId value : like) {
    ports.push_back({{"unread", outer.info(value)}, static_cast<ValueId>(graph.values.size())});
    graph.values.push_back({outer.info(value)});
  }
  graph.inputs.insert(graph.inputs.begin() + static_cast<ptrdiff_t>(at), ports.begin(), ports.end());
}

/// An `If` of which only the branch for `sound_when` makes sense. Taking the other one is the error `fault`.
Values one_branch(Builder& builder, ValueId condition, bool sound_when, Draft::Closure sound, const Error& fault) {
  std::vector<Awaited> inputs{{condition, Need::value}};
  for (const ValueId value : sound.captured) inputs.push_back({value, Need::nothing});
  std::vector<TensorInfo> results;
  results.reserve(sound.graph.outputs.size());
  for (const Port& port : sound.graph.outputs) results.push_back(sound.graph.info(port.value));
  return formats::defer_many(builder, inputs, results,
                             [=, graph = share(std::move(sound.graph))](Builder& b, Inputs in) {
                               if ((formats::single_integer(b, in[0]) != 0) != sound_when) throw Error(fault);
                               return b.inline_graph(*graph, in.subspan(1));
                             });
}

Results if_else(Call& call) {
  Builder& builder = call.builder;
  const ValueId condition = call.input(0);
  // Exporters test a shape and then branch, so the branch that is not meant for it need not fit that shape.
  std::optional<Error> fault;
  const auto translate = [&](const GraphMessage& graph) -> std::optional<Draft::Closure> {
    try {
      return translate_branch(call, graph);
    } catch (const Error& error) {
      if (error.code() != invalid || fault) throw;
      fault = error;
      return {};
    }
  };
  std::optional<Draft::Closure> yes = translate(call.graph("then_branch"));
  std::optional<Draft::Closure> no = translate(call.graph("else_branch"));
  if (fault) return one_branch(builder, condition, yes.has_value(), std::move(yes ? *yes : *no), *fault);

  add_unread_inputs(yes->graph, yes->graph.inputs.size(), builder, no->captured);
  add_unread_inputs(no->graph, 0, builder, yes->captured);
  Values inputs = yes->captured;
  inputs.insert(inputs.end(), no->captured.begin(), no->captured.end());
  return branch(builder, condition, share(std::move(yes->graph)), share(std::move(no->graph)), std::move(inputs));
}

// Loop and Scan.

Values add_loop(Call& call, Draft& body, const Values& outputs, ValueId limit, ValueId condition,
                const Values& carried) {
  Draft::Closure closure = body.close(outputs);
  Values inputs{limit, condition};
  inputs.insert(inputs.end(), carried.begin(), carried.end());
  inputs.insert(inputs.end(), closure.captured.begin(), closure.captured.end());
  return call.builder.add_many(op::Loop{share(std::move(closure.graph)), static_cast<int>(carried.size())}, inputs);
}

/// An input of the body for the node's input `index`.
Binding add_carried(Call& call, size_t index, Draft& body, Shape shape) {
  const DataType type = call.declared_type(index);
  return {body.builder.input("carried", {working_type(type), std::move(shape)}), type == DataType::float16};
}

Results loop(Call& call) {
  Builder& builder = call.builder;
  const GraphMessage graph = call.graph("body");
  if (!call.has_input(0) && !call.has_input(1)) call.refuse("a loop that never ends is not supported");
  const size_t count = std::max<size_t>(call.input_count(), 2);
  if (graph.inputs.size() < count) fail(invalid, "its body has too few inputs");

  Draft body(&call.scope.draft());
  const auto as_declared = [&](ValueId scalar, size_t index) {
    return Binding{graph.inputs[index].shape == Shape{1} ? body.builder.add(op::Reshape{{1}}, {scalar}) : scalar};
  };
  const ValueId always = body.builder.scalar(1, DataType::boolean);
  std::vector<Binding> arguments{as_declared(body.builder.input("iteration", {DataType::int64}), 0),
                                 as_declared(always, 1)};
  Values carried;
  for (size_t index = 2; index < count; ++index) {
    // A carried value may change its sizes, whatever the body declares. It keeps a rank on which both agree.
    carried.push_back(call.input(index));
    const Shape& first = builder.info(carried.back()).shape;
    const Shape& declared = graph.inputs[index].shape;
    const bool keeps_rank = is_ranked(first) && is_ranked(declared) && first.size() == declared.size();
    arguments.push_back(add_carried(call, index, body, keeps_rank ? free_shape(first.size()) : Shape{unknown_rank}));
  }
  Values outputs = translate_nested(call, graph, body, arguments, 1);
  if (!call.has_input(1)) outputs.front() = always;

  const ValueId limit =
      call.has_input(0) ? call.input(0) : add_list<int64_t>(builder, {std::numeric_limits<int64_t>::max()});
  return add_loop(call, body, outputs, limit, call.input_or(1, 1, DataType::boolean), carried);
}

/// How a sequence lies in one of Scan's inputs or outputs.
struct Course {
  int axis = 0;
  bool backward = false;
};

std::vector<Course> read_courses(Call& call, std::string_view axes_name, std::string_view directions_name,
                                 size_t count) {
  const auto read = [&](std::string_view name) {
    const std::vector<int64_t> list = call.has(name) ? call.integers(name) : std::vector<int64_t>(count);
    if (list.size() != count || !std::ranges::all_of(list, std::in_range<int16_t, int64_t>)) {
      fail(invalid, "\"{}\" does not fit {} sequences", name, count);
    }
    return list;
  };
  const std::vector<int64_t> axes = read(axes_name);
  const std::vector<int64_t> directions = read(directions_name);
  std::vector<Course> courses(count);
  for (size_t index = 0; index < count; ++index)
    courses[index] = {static_cast<int>(axes[index]), directions[index] != 0};
  return courses;
}

/// The length that Scan's sequences share.
ValueId common_length(Builder& builder, const std::vector<Awaited>& sequences, const std::vector<Course>& courses) {
  return defer(builder, sequences, {DataType::int64}, [=](Builder& b, Inputs in) {
    const int64_t length = Term{b, in[0]}.size(courses[0].axis);
    for (size_t index = 1; index < in.size(); ++index) {
      if (Term{b, in[index]}.size(courses[index].axis) != length) fail(invalid, "the sequences differ in length");
    }
    return b.constant(Tensor({}, std::vector{length}));
  });
}

ValueId lay_out(Builder& builder, ValueId stacked, Course course) {
  if (course.axis == 0 && !course.backward) return stacked;
  return defer(builder, {{stacked, Need::shape}}, rank_like(builder, stacked), [=](Builder& b, Inputs in) {
    const Term steps{b, in[0]};
    return (course.backward ? steps.reversed(0) : steps).moved(0, course.axis).id;
  });
}

Results scan(Call& call) {
  Builder& builder = call.builder;
  if (call.opset < 9) call.refuse("the batched form of opset 8 is not supported");
  const GraphMessage graph = call.graph("body");
  const auto scanned = static_cast<size_t>(call.integer("num_scan_inputs"));
  if (scanned < 1 || scanned > call.input_count() || call.input_count() - scanned > call.output_count()) {
    fail(invalid, "\"num_scan_inputs\" does not fit its inputs and outputs");
  }
  const size_t states = call.input_count() - scanned;
  const std::vector<Course> read = read_courses(call, "scan_input_axes", "scan_input_directions", scanned);
  const std::vector<Course> written =
      read_courses(call, "scan_output_axes", "scan_output_directions", call.output_count() - states);

  Draft body(&call.scope.draft());
  body.builder.name_nodes(label_of(call.node));
  const Term iteration{body.builder, body.builder.input("iteration", {DataType::int64})};
  std::vector<Binding> arguments;
  Values carried;
  for (size_t index = 0; index < states; ++index) {
    carried.push_back(call.input(index));
    arguments.push_back(add_carried(call, index, body, builder.info(carried.back()).shape));
  }
  std::vector<Awaited> sequences;
  for (const auto& [axis, backward] : read) {
    const size_t index = arguments.size();
    sequences.push_back({call.input(index), Need::shape});
    const Term whole{body.builder, body.capture({call.input(index)}).value};
    const Term step = whole.gathered(backward ? iteration.number(-1) - iteration : iteration, axis);
    arguments.push_back({step.id, call.declared_type(index) == DataType::float16});
  }
  Values outputs = translate_nested(call, graph, body, arguments);
  outputs.insert(outputs.begin(), body.builder.scalar(1, DataType::boolean));

  const ValueId length = common_length(builder, sequences, read);
  Values results = add_loop(call, body, outputs, length, builder.scalar(1, DataType::boolean), carried);
  for (size_t index = states; index < results.size(); ++index) {
    results[index] = lay_out(builder, results[index], written[index - states]);
  }
  return results;
}

// Optional types are refused, so these two see only tensors and absent inputs.

Results has_element(Call& call) {
  call.disregard_input(0);
  return call.builder.scalar(call.has_input(0) ? 1 : 0, DataType::boolean);
}

Results get_element(Call& call) { return call.input(0); }

}  // namespace

Family control_flow_operators() {
  return {{"If", if_else},
          {"Loop", loop},
          {"OptionalGetElement", get_element},
          {"OptionalHasElement", has_element},
          {"Scan", scan}};
}

}  // namespace tenon::onnx
