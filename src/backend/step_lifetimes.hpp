#pragma once

#include <cstdint>
#include <span>

#include "tenon/memory/memory_group.hpp"

namespace tenon {

/// A handle that is needed from one step to another, both included.
struct StepLifetime {
  TensorHandle* handle;
  int64_t first;
  int64_t last;
};

/// Opens and closes each lifetime in `memory`.
void manage_all(std::span<const StepLifetime> lifetimes, MemoryGroup& memory);

}  // namespace tenon
