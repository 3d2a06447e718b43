#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/memory_budget.hpp"
#include "core/watch.hpp"

namespace tenon::ref {

/// Working memory of unknown content, which lasts until this thread next asks for the same type. It is kept, so that a
/// warm run allocates nothing.
template <class T>
std::span<T> scratch(int64_t count) {
  // A callback at a step's checkpoint, such as a signal handler of Python's, may run another model.
  thread_local std::vector<std::vector<T>> levels;
  const size_t level = Watch::open_questions();
  if (levels.size() <= level) levels.resize(level + 1);
  std::vector<T>& memory = levels[level];
  if (std::ssize(memory) < count) {
    require_room(count, sizeof(T));
    memory.resize(count);
  }
  return std::span(memory).first(count);
}

}  // namespace tenon::ref
