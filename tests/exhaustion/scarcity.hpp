// Stands in front of `new`, `mmap` and `pthread_create`, to make them fail and to count what they gave.
#pragma once

#include <cstdint>
#include <memory>

#include "core/memory_budget.hpp"

namespace tenon::testing {

struct Refusals {
  int64_t allocations = 0;
  int64_t mappings = 0;
  int64_t threads = 0;

  int64_t total() const { return allocations + mappings + threads; }
};

/// Grants this many requests, on any thread. Then it refuses one, or all the rest if the lack is `lasting`.
void run_short_after(int64_t requests, bool lasting);
void end_shortage();

/// So far.
Refusals refusals();
/// The budget that was in force at the last refusal, if there was one. Each is given once.
std::shared_ptr<MemoryBudget> take_refused_budget();

struct Holdings {
  int64_t blocks;
  int64_t mapped_bytes;
  int descriptors;

  bool operator==(const Holdings&) const = default;
};

Holdings holdings();

}  // namespace tenon::testing
