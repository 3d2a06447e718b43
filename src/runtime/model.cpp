#include "tenon/runtime/model.hpp"

#include "core/fail.hpp"
#include "runtime/model_state.hpp"

namespace tenon {

std::span<const TensorSpec> Model::inputs() const { return state_->inputs(); }
std::span<const TensorSpec> Model::outputs() const { return state_->outputs(); }
Session Model::session(SessionOptions options) const { return Session(state_, std::move(options)); }

std::shared_ptr<TensorHandleFactory> Model::factory(std::string_view backend) const { return state_->factory(backend); }

PlanDescription Model::describe(const std::vector<Shape>& input_shapes) const try {
  if (!input_shapes.empty() && input_shapes.size() != inputs().size()) {
    fail(ErrorCode::invalid_argument, "the model takes {} input(s), not {}", inputs().size(), input_shapes.size());
  }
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

std::vector<Tensor> Model::run(const std::vector<TensorView>& tensors) const try {
  if (tensors.size() != inputs().size()) {
    fail(ErrorCode::invalid_argument, "the model takes {} input(s), not {}", inputs().size(), tensors.size());
  }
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
