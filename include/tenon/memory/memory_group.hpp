#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "tenon/memory/planner.hpp"
#include "tenon/memory/tensor_handle.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// Handles that share one pool: those whose lifetimes do not overlap may get the same bytes.
///
/// Call `manage` and `allocate` on the handles in the order in which they start and stop being needed, then `plan`.
/// Threading: once planned, any thread may call the const functions.
class MemoryGroup {
 public:
  explicit MemoryGroup(std::shared_ptr<TensorHandleFactory> factory) : factory_(std::move(factory)) {}

  const std::shared_ptr<TensorHandleFactory>& factory() const { return factory_; }

  /// Of the handles, in the order in which they were managed, with sizes that are multiples of 64. Throws if one is
  /// still open.
  std::vector<Lifetime> lifetimes() const;
  /// Gives each handle its offset, and verifies the result. The strategy, by default `plan_offsets`, gets the
  /// lifetimes and must give offsets that are multiples of 64.
  void plan(const PlanningStrategy& strategy = {});
  size_t pool_bytes() const { return pool_bytes_; }
  /// The largest sum of the sizes of handles that live at once, which no plan can beat.
  size_t peak_live_bytes() const { return peak_live_bytes_; }

  /// Gets the pool, from `allocator` if there is one, and gives all the handles their memory.
  void acquire(const std::shared_ptr<Allocator>& allocator = {});
  /// Takes it back from them, and from every view of the pool.
  void release();
  /// Throws unless it is acquired.
  const TensorHandle& pool() const;

  /// A group with this plan and no handles, which acquires and releases a pool of its own. So many threads can run one
  /// plan, each on handles that are `placed_in` its own pool.
  MemoryGroup twin() const;
  /// The pool of a new twin.
  TensorHandle make_pool() const;

 private:
  friend class TensorHandle;

  std::shared_ptr<TensorHandleFactory> factory_;
  std::vector<TensorHandle> handles_;
  std::optional<TensorHandle> pool_;
  std::shared_ptr<int64_t> clock_;  // shared, since a handle may outlive its group
  size_t pool_bytes_ = 0;
  size_t peak_live_bytes_ = 0;
  bool planned_ = false;
};

}  // namespace tenon
