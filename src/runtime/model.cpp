#include "tenon/runtime/model.hpp"

#include "core/fail.hpp"
#include "runtime/model_state.hpp"

namespace tenon {
namespace {

void require_input_count(const Model& model, size_t count) {
  if (count != model.inputs().size())
    fail(ErrorCode::invalid_argument, "the model takes {} input(s), not {}", model.inputs().size(), count);
}

}  // namespace

std::span<const TensorSpec> Model::inputs() const { return state_->inputs(); }
std::span<const TensorSpec> Model::outputs() const { return state_->outputs(); }
Session Model::session(SessionOptions options) const { return Session(state_, std::move(options)); }

std::shared_ptr<TensorHandleFactory> Model::factory(std::string_view backend) const { return state_->factory(backend); }

PlanDescription Model::describe(const std::vector<Shape>& input_shapes) const try {
  if (!input_shapes.empty()) require_input_count(*this, input_shapes.size());
  std::vector<InputLayout> layouts;
  for (const TensorSpec& input : inputs()) {
    if (input_shapes.empty() && !is_fixed(input.info.shape)) {
      fail(ErrorCode::invalid_argument, "the input \"{}\" is {}; give its shape", input.name, to_string(input.info));
    }
    layouts.push_back({input_shapes.empty() ? input.info.shape : input_shapes[layouts.size()]});
    require_fit(input, input.info.type, layouts.back().shape);
  }
  return state_->first_stage(layouts)->description();
} catch (const std::bad_alloc&) {
  fail_for_lack_of_memory();
}

void Model::prove_independent_rows(const std::vector<Shape>& input_shapes) const try {
  require_input_count(*this, input_shapes.size());
  if (input_shapes.empty()) fail(ErrorCode::invalid_argument, "the model has no inputs, and so no rows");
  for (size_t index = 0; index < input_shapes.size(); ++index) {
    const TensorSpec& input = inputs()[index];
    const Shape& shape = input_shapes[index];
    require_fit(input, input.info.type, shape);
    if (shape.empty() || shape[0] < 2 || shape[0] != input_shapes[0][0])
      fail(ErrorCode::invalid_argument, "the inputs must have the same number of rows, and at least 2");
    if (is_ranked(input.info.shape) && input.info.shape[0] != free_dim)
      fail(ErrorCode::unsupported, "the first dimension of the input \"{}\" is not free", input.name);
  }
  state_->prove_independent_rows(input_shapes);
} catch (const std::bad_alloc&) {
  fail_for_lack_of_memory();
}

std::vector<Tensor> Model::run(const std::vector<TensorView>& tensors) const try {
  require_input_count(*this, tensors.size());
  Session once = session();
  for (size_t index = 0; index < tensors.size(); ++index) once.bind_input(index, tensors[index]);
  std::vector<Tensor> results;
  std::vector<size_t> late;  // the outputs whose shapes only the run tells
  for (size_t index = 0; index < outputs().size(); ++index) {
    const TensorInfo& info = once.output_info(index);
    if (is_fixed(info.shape)) {
      once.bind_output(index, results.emplace_back(info).bytes());
    } else {
      results.emplace_back(TensorInfo{info.type, {0}, info.quantization});
      late.push_back(index);
    }
  }
  once.run();
  for (const size_t index : late) {
    const TensorView view = once.output(index);
    const TensorInfo info{view.type, {view.shape.begin(), view.shape.end()}, results[index].info().quantization};
    results[index] = Tensor(info, {static_cast<const std::byte*>(view.data), info.byte_count()});
  }
  return results;
} catch (const std::bad_alloc&) {
  fail_for_lack_of_memory();
}

}  // namespace tenon
