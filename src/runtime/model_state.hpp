#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "core/fail.hpp"
#include "core/memory_budget.hpp"
#include "core/out_of_memory.hpp"
#include "runtime/plan.hpp"
#include "runtime/specs.hpp"
#include "runtime/stage_cache.hpp"
#include "tenon/runtime/backends.hpp"

namespace tenon {

namespace compiled {
class Reader;
struct Recording;
}  // namespace compiled

/// Calls `work`, whose tensors draw on `budget`. However else it runs out of memory, that is an `Error` too.
template <class Work>
decltype(auto) within(MemoryBudget& budget, const Work& work) {
  const MemoryBudget::Scope scope(budget);
  return reporting_memory(work);
}

/// What a model's sessions share. All but the cache of stages is immutable.
class [[gnu::visibility("hidden")]] ModelState {
 public:
  struct Variable {
    TensorSpec spec;
    Constant initial;
  };

  /// `graph`'s constants may be borrowed until this returns. What reading them took is in `budget` already.
  /// If it comes from a compiled `file`, it is that file's head, or without one its source. A `recording` is filled in
  /// as the model compiles.
  ModelState(Graph graph, std::vector<NamedBackend> backends, const LoadOptions& options,
             std::shared_ptr<MemoryBudget> budget = std::make_shared<MemoryBudget>(std::nullopt),
             std::shared_ptr<compiled::Reader> file = nullptr, compiled::Recording* recording = nullptr);

  MemoryBudget& budget() const { return *budget_; }
  std::span<const TensorSpec> inputs() const { return inputs_; }
  std::span<const TensorSpec> outputs() const { return outputs_; }
  std::span<const Variable> variables() const { return variables_; }
  /// To name the whole model in a `StageKey`.
  const std::shared_ptr<const Graph>& graph() const { return graph_; }

  /// Throws unless the backend is one of the model's.
  const std::shared_ptr<TensorHandleFactory>& factory(std::string_view backend) const;

  /// Whether the model has variables or needs an input's value, so that shapes alone never settle a plan.
  bool is_always_staged() const { return is_always_staged_; }

  /// The stage for a key, compiled now unless it is among the most recently used. A model of fixed shapes gives its
  /// dense plan for strides that it was not told of.
  std::shared_ptr<const Stage> stage_for(const StageKey& key);
  /// The model's own, for layouts that fit `inputs()`, and knowing no input's value.
  std::shared_ptr<const Stage> first_stage(std::vector<InputLayout> layouts);

  /// As `Model`'s, for shapes that it has checked.
  void prove_independent_rows(const std::vector<Shape>& input_shapes);

  /// Throws if the model runs from a compiled file that is no longer what it was.
  void require_file_unchanged() const;

 private:
  Graph simplify(Graph source);
  void read_graph_if_unread();
  Stage compile(const StageKey& key);
  std::unique_ptr<Program> compile_partition(const NamedBackend& owner, const Graph& partition, MemoryGroup& memory);
  std::vector<InputLayout> announced_layouts(const LoadOptions& options) const;

  std::shared_ptr<MemoryBudget> budget_;
  std::shared_ptr<compiled::Reader> file_;
  compiled::Recording* recording_;
  std::vector<NamedBackend> backends_;
  MemoryPolicy policy_;
  Scrutiny scrutiny_;
  std::vector<TensorSpec> inputs_;
  std::vector<TensorSpec> outputs_;
  std::vector<Variable> variables_;
  CustomOperators customs_;
  // A model of fixed shapes empties it before its last plan is compiled, so that weights can go as they are packed.
  std::shared_ptr<const Graph> graph_;
  Graph* expiring_ = nullptr;  // the same, while that plan is made
  Graph* unread_ = nullptr;    // the same, while it is empty because the file's head has served every key so far
  bool is_always_staged_ = false;
  std::mutex mutex_;
  StageCache stages_;
};

}  // namespace tenon
