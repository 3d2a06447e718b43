#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/packed_store.hpp"
#include "backend/weight_cache.hpp"
#include "core/brake.hpp"
#include "core/thread_pool.hpp"
#include "cpu/arithmetic.hpp"
#include "cpu/kernels/kernels.hpp"
#include "cpu/packing.hpp"

namespace tenon::cpu {

/// What it costs to hand a job to other threads, and to fetch its data from their caches, in processor cycles.
inline constexpr double fork_cycles = 4000;

/// Calls `task(index, brake)` for each of the `tasks` of a step that may take far longer than reading its tensors does.
/// Each asks the brake between pieces of its work.
template <class Task>
void run_stoppably(ThreadPool& pool, int tasks, double cycles, const Task& task) {
  constexpr double long_step_cycles = 1 << 25;
  Brake brake(cycles > long_step_cycles);
  pool.run(tasks, [&](int index) { task(index, brake); });
  brake.check();
}

/// What all of a model's steps share.
struct Machine {
  const Kernels& kernels;
  ThreadPool pool;
  std::shared_ptr<PackedStore> store;
  WeightCache<PackedWeights> weights = {};

  /// A constant's packed form: one that is in use, or else as `PackedStore::get` gives it.
  std::shared_ptr<const PackedWeights> packed(const Constant& constant, const std::string& format, size_t size,
                                              const PackedStore::Pack& pack) {
    return weights.get(constant, format, [&] { return PackedWeights{store->get(constant, format, size, pack)}; });
  }

  /// Into how many tasks, `most` at most, to split work of this length.
  int task_count(double cycles, int64_t most) const {
    const double worthwhile = std::min({cycles / (2 * fork_cycles), static_cast<double>(most), 1.0 * pool.size()});
    return std::max(1, static_cast<int>(worthwhile));
  }
};

}  // namespace tenon::cpu
