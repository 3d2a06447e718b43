#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/plan.hpp"
#include "tenon/runtime/arena.hpp"

namespace tenon {

class Profiler;

/// A plan laid out in an arena, ready to run on one thread. It keeps nothing of the caller's between runs.
class Execution {
 public:
  Execution(std::shared_ptr<const Plan> plan, Arena arena, bool forbid_copies);
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;

  const Plan& plan() const { return *plan_; }

  /// Runs on one handle for each of the plan's bindings, of that type and shape, in any memory and of any strides.
  /// Returns the number of bytes copied. The profiler may be null.
  size_t run(std::span<const TensorHandle> bound, Profiler* profiler);

 private:
  struct User {
    TensorHandle* handle;                     // in a frame
    std::optional<TensorHandle> parked = {};  // the slot's own, while it has the binding's: moves count no references
  };

  struct Slot {
    TensorHandle handle;  // its place in the arena, if it has one
    std::vector<User> users;
    bool in_place = false;                     // whether, in this run, they have the binding's memory instead
    std::optional<TensorHandle> import = {};   // of that memory, if it is another factory's
    std::optional<PendingMapping> fetch = {};  // of an output on its way to the host
  };

  struct Bracket {
    const TensorHandle* handle;
    Access access;
  };

  struct Runner {
    std::unique_ptr<Executor> executor;
    std::vector<TensorHandle> inputs = {};
    std::vector<TensorHandle> outputs = {};
    std::vector<Bracket> brackets = {};              // of what may be imported
    std::vector<TensorHandleFactory*> awaited = {};  // in whose pools it works, besides its own
    std::vector<size_t> fetchable = {};  // its slots of the caller's outputs, if its memory maps without blocking
  };

  void add_runner(const Plan::Run& run);
  void lay_out();
  void check_bindings(std::span<const TensorHandle> bound) const;
  void attach(size_t index, std::span<const TensorHandle> bound);
  const TensorHandle* share(size_t index, std::span<const TensorHandle> bound);
  void detach() noexcept;
  size_t run_steps(std::span<const TensorHandle> bound, Profiler* profiler);
  /// Gives the times of its steps, if asked to and if the backend can.
  static std::vector<double> run_partition(const Runner& runner, const TensorHandle& pool, bool is_timed);
  void start_fetches(const Runner& runner, std::span<const TensorHandle> bound);
  /// Runs a step that is no partition. Returns the tensor if that took a copy, or else null.
  const TensorHandle* move_tensor(const Plan::Step& step, std::span<const TensorHandle> bound);

  std::shared_ptr<const Plan> plan_;
  Arena arena_;
  bool forbid_copies_;
  std::optional<uint64_t> generation_;  // of the arena, when the slots were laid out
  std::vector<TensorHandle> pools_;
  std::vector<Slot> slots_;
  std::vector<size_t> bound_slots_;
  std::vector<Runner> runners_;
};

}  // namespace tenon
