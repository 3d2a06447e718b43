#include "runtime/staged_session.hpp"

#include <utility>

#include "core/fail.hpp"

namespace tenon {

StagedSession::StagedSession(ModelState& model, Arena arena, bool forbid_copies, Bindings& bindings)
    : context_{model, std::move(arena), forbid_copies}, bindings_(bindings), runner_(context_) {
  for (std::vector<TensorHandle>* handles : {&variables_, &next_variables_}) {
    handles->reserve(model.inputs().size() + model.variables().size());
    for (const ModelState::Variable& variable : model.variables())
      handles->emplace_back(host_factory(), TensorInfo{variable.spec.info.type, variable.spec.info.shape}).allocate();
  }
  reset();
}

void StagedSession::reset() {
  for (size_t index = 0; index < variables_.size(); ++index) {
    if (variables_[index].byte_count() != 0)
      variables_[index].copy_from(context_.model.variables()[index].initial.bytes());
  }
}

/// Calls `use(inputs)` with the graph's inputs. The variables stay in that list, since copying handles takes time.
template <class Use>
decltype(auto) StagedSession::with_inputs(const Use& use) {
  const auto remove_inputs = [count = std::ssize(variables_)](std::vector<TensorHandle>* handles) {
    handles->erase(handles->begin(), handles->end() - count);
  };
  const size_t count = context_.model.inputs().size();
  for (size_t index = 0; index < count; ++index) bindings_.bound_input(index);  // which throws if it is missing
  const std::unique_ptr<std::vector<TensorHandle>, decltype(remove_inputs)> remover(&variables_, remove_inputs);
  const std::span<const TensorHandle> bound = bindings_.handles().first(count);
  variables_.insert(variables_.begin(), bound.begin(), bound.end());
  return use(variables_);
}

TensorHandle StagedSession::place(size_t index, const TensorInfo& info) {
  const ModelState& model = context_.model;
  if (index < model.outputs().size()) {
    bindings_.prepare_output(index, info);
    return bindings_.handles()[model.inputs().size() + index];
  }
  index -= model.outputs().size();
  const TensorSpec& variable = model.variables()[index].spec;
  if (info.shape != variable.info.shape) {
    fail(ErrorCode::invalid_argument, "the variable \"{}\" is {}, and cannot hold {}", variable.name,
         to_string(variable.info), to_string(info));
  }
  return next_variables_[index];
}

const Stage& StagedSession::first_stage() {
  return with_inputs(
      [&](const auto& inputs) -> const Stage& { return runner_.prepare(context_.model.graph(), inputs); });
}

bool StagedSession::is_prepared() {
  return with_inputs([&](const auto& inputs) { return runner_.is_prepared_for(context_.model.graph(), inputs); });
}

size_t StagedSession::run(Profiler* profiler) {
  context_.profiler = profiler;
  const size_t bytes_copied = with_inputs([&](const auto& inputs) {
    return runner_.run(context_.model.graph(), inputs,
                       [this](size_t index, const TensorInfo& info) { return place(index, info); });
  });
  std::swap(variables_, next_variables_);
  return bytes_copied;
}

}  // namespace tenon
