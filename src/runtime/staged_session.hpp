#pragma once

#include <vector>

#include "runtime/bindings.hpp"
#include "runtime/graph_runner.hpp"

namespace tenon {

/// The part of a session that runs a model which is more than one plan, and keeps its variables.
class StagedSession {
 public:
  StagedSession(ModelState& model, Arena arena, bool forbid_copies, Bindings& bindings);
  StagedSession(const StagedSession&) = delete;
  StagedSession& operator=(const StagedSession&) = delete;

  /// For the inputs now bound, which must be all.
  const Stage& first_stage();
  /// Whether `first_stage` has it at hand.
  bool is_prepared();
  /// Returns the number of bytes copied. A run that fails leaves the variables as they were.
  size_t run(Profiler* profiler);
  void reset();

 private:
  template <class Use>
  decltype(auto) with_inputs(const Use& use);
  TensorHandle place(size_t index, const TensorInfo& info);

  RunContext context_;
  Bindings& bindings_;
  GraphRunner runner_;
  std::vector<TensorHandle> variables_;  // during a call, the bound inputs come first
  std::vector<TensorHandle> next_variables_;
};

}  // namespace tenon
