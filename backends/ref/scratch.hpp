#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/memory_budget.hpp"

namespace tenon::ref {

/// Working memory of unknown content, which lasts until this thread next asks for the same type. It is kept, so that a
/// warm run allocates nothing.
template <class T>
std::span<T> scratch(int64_t count) {
  thread_local std::vector<T> memory;
  if (std::ssize(memory) < count) {
    require_room(count, sizeof(T));
    memory.resize(count);
  }
  return std::span(memory).first(count);
}

}  // namespace tenon::ref
