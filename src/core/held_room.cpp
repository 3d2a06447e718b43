#include "core/held_room.hpp"

#include <limits>

#include "core/memory_budget.hpp"

namespace tenon {

HeldRoom hold_room(size_t count, size_t element_size) {
  MemoryBudget* const current = MemoryBudget::current();
  if (current == nullptr) return {};
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, element_size, &bytes)) bytes = std::numeric_limits<size_t>::max();
  current->take(bytes);
  return {nullptr, [budget = current->shared_from_this(), bytes](const void*) { budget->give_back(bytes); }};
}

}  // namespace tenon
