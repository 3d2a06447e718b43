// Packs buffers of known lifetimes into one arena. Every function here may be called from any thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace [[gnu::visibility("default")]] tenon {

/// A buffer that is needed over [start, end).
struct Lifetime {
  int64_t start;
  int64_t end;
  size_t size;
};

/// Gives an offset for each buffer, such that buffers which live at once do not overlap. Whoever calls a strategy
/// verifies its answer. A model may call it from any thread that meets new input shapes.
using PlanningStrategy = std::function<std::vector<size_t>(std::span<const Lifetime>)>;

/// The default strategy. Its effort is counted in steps and is near linear in the buffers, so the same buffers always
/// get the same offsets. Each offset adds and subtracts sizes: any alignment that all sizes share carries over.
std::vector<size_t> plan_offsets(std::span<const Lifetime> buffers);

struct SearchResult {
  std::vector<size_t> offsets;  ///< the best plan found, which may exceed the capacity
  size_t arena_bytes = 0;
  size_t lower_bound = 0;  ///< proven: no plan is smaller
};

/// Searches until the buffers fit `capacity` or are proven not to; without one, until the arena is proven smallest.
/// It also ends once `should_stop`, which it asks every few milliseconds, returns true.
SearchResult search_offsets(std::span<const Lifetime> buffers, std::optional<size_t> capacity,
                            const std::function<bool()>& should_stop);

struct PlanSizes {
  size_t arena_bytes = 0;
  size_t peak_live_bytes = 0;  ///< the largest sum of buffers that live at once
};

/// Throws unless each buffer has an offset that is a multiple of `alignment`, and no two share a byte while both
/// live. It shares no logic with the planner.
PlanSizes verify_plan(std::span<const Lifetime> buffers, std::span<const size_t> offsets, size_t alignment = 1);

}  // namespace tenon
