#pragma once

#include <cstddef>
#include <memory>

namespace [[gnu::visibility("default")]] tenon {

/// Working memory: one pool for each kind of memory, which grows to what a run needs and holds nothing between runs.
/// Sessions that take turns, of any models, may share one. Copies refer to the same arena.
///
/// Threading: any thread may use it, and a call throws if it meets another thread's.
class Arena {
 public:
  Arena();

  /// What the pools hold now.
  size_t bytes() const;
  /// Frees the pools. The next run allocates them again.
  void release();

  class State;
  /// For the runtime.
  State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

}  // namespace tenon
