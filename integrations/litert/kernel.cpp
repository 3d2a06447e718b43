#include "kernel.hpp"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "context.hpp"
#include "reading.hpp"

namespace tenon::litert {
namespace {

/// The narrowest shape that covers both, or if their ranks differ, `shape`.
Shape widened(const Shape& before, Shape shape) {
  if (before.size() != shape.size()) return shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != before[axis]) shape[axis] = free_dim;
  }
  return shape;
}

bool overlap(const abi::Tensor& a, const abi::Tensor& b) {
  return std::less()(a.data, b.data + b.byte_count) && std::less()(b.data, a.data + a.byte_count);
}

/// Makes the variables ordinary inputs and outputs, and returns their initial values.
std::vector<Tensor> expose_variables(Graph& graph) {
  const std::vector<Constant> contents = std::exchange(graph.variables, {});
  const std::span inputs = std::span(graph.inputs).last(contents.size());
  const std::span outputs = std::span(graph.outputs).last(contents.size());
  std::vector<Tensor> initial;
  for (size_t index = 0; index < contents.size(); ++index) {
    // Variables in different containers may have one name.
    outputs[index].spec.name = inputs[index].spec.name += " (variable " + std::to_string(index) + ")";
    outputs[index].spec.info = graph.info(outputs[index].value);
    initial.emplace_back(inputs[index].spec.info, contents[index].bytes());
  }
  return initial;
}

}  // namespace

Kernel::Kernel(Piece piece, std::shared_ptr<Settings> settings, Arena arena)
    : piece_(std::move(piece)), settings_(std::move(settings)), arena_(std::move(arena)) {}

Graph Kernel::translate_for(const std::vector<Shape>& shapes) const {
  Piece piece = piece_;
  bool keeps_ranks = true;
  for (size_t place = 0; place < shapes.size(); ++place) {
    keeps_ranks = keeps_ranks && piece.input(place).shape.size() == shapes[place].size();
  }
  for (tflite::ParsedTensor& tensor : piece.subgraphs[0].tensors) {
    // The ranks that the file declares for computed tensors follow from those of its inputs.
    if (!keeps_ranks && tensor.data.empty() && !tensor.sparsity) tensor.shape.clear();
  }
  for (size_t place = 0; place < shapes.size(); ++place) piece.input(place).shape = shapes[place];
  return tflite::import_parsed(piece.subgraphs);
}

/// Does nothing if the present model takes these shapes.
void Kernel::load_for(std::vector<Shape> shapes, int interpreter_threads) {
  if (model_) {
    const std::span known = model_->inputs().first(shapes.size());
    for (size_t place = 0; place < shapes.size(); ++place) {
      if (!piece_.input(place).is_variable) shapes[place] = widened(known[place].info.shape, shapes[place]);
    }
    if (std::ranges::equal(known, shapes, {}, [](const TensorSpec& spec) { return spec.info.shape; })) return;
  }
  Graph graph = translate_for(shapes);
  std::vector<Tensor> initial = expose_variables(graph);
  if (variables_.empty()) {
    next_variables_ = initial;
    variables_ = std::move(initial);
  }
  Model model = load(std::move(graph), settings_->load_options(interpreter_threads));
  session_ = model.session({.arena = arena_});
  model_ = std::move(model);
}

/// A shape that depends on an input's value is left open, since inputs have no values yet.
std::vector<Shape> Kernel::infer_outputs(std::vector<Shape> shapes) {
  std::vector<Shape> results;
  for (const TensorSpec& output : model_->outputs()) results.push_back(output.info.shape);
  for (const Tensor& variable : variables_) shapes.push_back(variable.info().shape);
  if (std::ranges::all_of(results, is_fixed) || model_->describe(shapes).is_partial) return results;

  // A session tells shapes only for bound inputs, though it does not read them.
  size_t most_bytes = 1;
  for (size_t place = 0; place < shapes.size(); ++place) {
    most_bytes = std::max(most_bytes, TensorInfo{model_->inputs()[place].info.type, shapes[place]}.byte_count());
  }
  const std::shared_ptr<std::byte> blank = allocate_bytes(most_bytes);
  for (size_t place = 0; place < shapes.size(); ++place) {
    session_->bind_input(place, TensorView{model_->inputs()[place].info.type, shapes[place], blank.get()});
  }
  for (size_t place = 0; place < results.size(); ++place) results[place] = session_->output_info(place).shape;
  return results;
}

void Kernel::prepare(abi::Context& context) {
  if (piece_.outputs.empty()) return;
  std::vector<Shape> shapes;
  shapes.reserve(piece_.inputs.size());
  for (const int32_t input : piece_.inputs) shapes.push_back(to_vector<int64_t>(context.tensors[input].shape));
  if (shapes != input_shapes_) {
    input_shapes_.reset();
    load_for(shapes, context.threads);
    output_shapes_ = infer_outputs(shapes);
    for (size_t index = 0; index < variables_.size(); ++index) {
      const Shape& assigned = output_shapes_[piece_.outputs.size() + index];
      if (!is_fixed(assigned) || assigned == variables_[index].info().shape) continue;
      throw Error(ErrorCode::unsupported, "\"" + model_->outputs()[piece_.outputs.size() + index].name + "\" is " +
                                              to_string(variables_[index].info()) + ", and cannot become " +
                                              to_string(assigned));
    }
    input_shapes_ = std::move(shapes);
  }
  for (size_t place = 0; place < piece_.outputs.size(); ++place) {
    abi::Tensor& tensor = context.tensors[piece_.outputs[place]];
    if (tensor.is_variable) continue;
    if (!is_fixed(output_shapes_[place]) || tensor.storage == abi::Storage::prepared) make_dynamic(tensor);
    if (is_fixed(output_shapes_[place])) resize(context, tensor, output_shapes_[place]);
  }
}

void Kernel::bind_inputs(const abi::Context& context) {
  const std::span specs = model_->inputs();
  for (size_t place = 0; place < piece_.inputs.size(); ++place) {
    const abi::Tensor& tensor = context.tensors[piece_.inputs[place]];
    if (!input_shapes_ || !std::ranges::equal(abi::elements(tensor.shape), (*input_shapes_)[place]) ||
        schema_type(tensor.type) != piece_.input(place).type) {
      throw Error(ErrorCode::invalid_argument,
                  "\"" + specs[place].name + "\" has another type or shape than it was prepared with");
    }
    session_->bind_input(place, TensorView{specs[place].info.type, (*input_shapes_)[place], tensor.data});
  }
  for (size_t index = 0; index < variables_.size(); ++index) {
    session_->bind_input(piece_.inputs.size() + index, variables_[index]);
  }
}

/// False if the output cannot be written in place: its size is open, or it shares memory with an input, as a state
/// does.
bool Kernel::bind_output(abi::Context& context, size_t place) {
  abi::Tensor& tensor = context.tensors[piece_.outputs[place]];
  if (tensor.storage == abi::Storage::dynamic) {
    const Shape& shape = session_->output_info(place).shape;
    if (!is_fixed(shape)) return false;
    resize(context, tensor, shape);
  }
  if (std::ranges::any_of(piece_.inputs, [&](int32_t input) { return overlap(context.tensors[input], tensor); })) {
    return false;
  }
  session_->bind_output(place, std::span(tensor.data, tensor.byte_count));
  return true;
}

void Kernel::copy_output(abi::Context& context, size_t place) const {
  abi::Tensor& tensor = context.tensors[piece_.outputs[place]];
  const TensorView result = session_->output(place);
  if (tensor.storage == abi::Storage::dynamic) resize(context, tensor, result.shape);
  if (element_count(result.shape) * size_of(result.type) != tensor.byte_count) {
    throw Error(ErrorCode::invalid_model,
                "\"" + model_->outputs()[place].name + "\" has no room for the shape " + to_string(result.shape));
  }
  std::copy_n(static_cast<const std::byte*>(result.data), tensor.byte_count, tensor.data);
}

void Kernel::invoke(abi::Context& context) {
  if (piece_.outputs.empty()) return;
  if (!session_) throw Error(ErrorCode::invalid_argument, "the partition has not been prepared");
  // LiteRT may move any tensor between runs.
  session_->unbind();
  bind_inputs(context);
  unbound_.clear();
  for (size_t place = 0; place < piece_.outputs.size(); ++place) {
    if (!bind_output(context, place)) unbound_.push_back(place);
  }
  for (size_t index = 0; index < variables_.size(); ++index) {
    session_->bind_output(piece_.outputs.size() + index, next_variables_[index].bytes());
  }
  session_->run();
  for (const size_t place : unbound_) copy_output(context, place);
  variables_.swap(next_variables_);
}

}  // namespace tenon::litert
