#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "runtime/plan.hpp"
#include "tenon/runtime/arena.hpp"

namespace tenon {

/// The pools. Only the holder of a `Turn` may use them.
class [[gnu::visibility("hidden")]] Arena::State {
 public:
  class Turn {
   public:
    /// Throws if another thread has the turn.
    explicit Turn(State& arena);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { arena_.busy_.store(false, std::memory_order_release); }

   private:
    State& arena_;
  };

  /// Changes whenever a pool is freed, and with it every view of that pool.
  uint64_t generation() const { return generation_; }
  size_t bytes() const;

  /// Makes each of the plan's pools large enough.
  void reserve(const Plan& plan);
  /// A reserved pool as `factory` sees it, which imports it if it is another's.
  TensorHandle pool(const MemoryKind& kind, const std::shared_ptr<TensorHandleFactory>& factory);
  void release();

 private:
  struct Pool {
    MemoryKind kind;
    MemoryGroup group;  // the twin of a plan's, acquired
    std::vector<TensorHandle> imports = {};
  };

  void free(std::vector<Pool>::iterator pool);

  std::vector<Pool> pools_;
  uint64_t generation_ = 0;
  std::atomic<bool> busy_ = false;
};

}  // namespace tenon
