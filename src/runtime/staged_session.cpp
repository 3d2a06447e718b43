#include "runtime/staged_session.hpp"

#include <utility>

#include "core/fail.hpp"

namespace tenon {

StagedSession::StagedSession(ModelState& model, Arena arena, bool forbid_copies, Bindings& bindings)
    : context_{model, std::move(arena), forbid_copies},
      bindings_(bindings),
      runner_(context_),
      variables_(model.variables().size()),
      next_variables_(variables_.size()) {
  reset();
}

void StagedSession::reset() {
  for (size_t index = 0; index < variables_.size(); ++index) {
    const ModelState::Variable& variable = context_.model.variables()[index];
    const TensorHandle& handle = variables_[index].sized_for(variable.spec.info);
    if (handle.byte_count() != 0) handle.copy_from(variable.initial.bytes());
  }
}

void StagedSession::gather_inputs() {
  for (size_t index = 0; index < context_.model.inputs().size(); ++index)
    inputs_.push_back(bindings_.bound_input(index));
  for (const OwnTensor& variable : variables_) inputs_.push_back(variable.handle());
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
  return next_variables_[index].sized_for(info);
}

const Stage& StagedSession::first_stage() {
  const ClearOnExit clear(inputs_);
  gather_inputs();
  return runner_.prepare(context_.model.graph(), inputs_);
}

bool StagedSession::is_prepared() {
  const ClearOnExit clear(inputs_);
  gather_inputs();
  return runner_.is_prepared_for(context_.model.graph(), inputs_);
}

size_t StagedSession::run(Profiler* profiler) {
  context_.profiler = profiler;
  const ClearOnExit clear(inputs_);
  gather_inputs();
  const size_t bytes_copied = runner_.run(context_.model.graph(), inputs_,
                                          [this](size_t index, const TensorInfo& info) { return place(index, info); });
  std::swap(variables_, next_variables_);
  return bytes_copied;
}

}  // namespace tenon
