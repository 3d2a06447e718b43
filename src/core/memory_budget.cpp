#include "core/memory_budget.hpp"

#include <limits>
#include <utility>

#include "core/fail.hpp"
#include "core/usable_resources.hpp"

namespace tenon {
namespace {

// Every machine has this much, so a small model's load need not read the system's files.
constexpr size_t surely_there = size_t{32} << 20;
// Sums of many such sizes do not overflow.
constexpr size_t beyond_any_machine = size_t{1} << 52;

thread_local MemoryBudget* current_budget = nullptr;

}  // namespace

MemoryBudget::Scope::Scope(MemoryBudget& budget) : outer_(std::exchange(current_budget, &budget)) {}
MemoryBudget::Scope::~Scope() { current_budget = outer_; }

MemoryBudget* MemoryBudget::current() { return current_budget; }

size_t MemoryBudget::limit() const {
  if (limit_) return *limit_;
  static const size_t usable = usable_memory();
  return usable;
}

bool MemoryBudget::allows(size_t total) const { return (!limit_ && total <= surely_there) || total <= limit(); }

void MemoryBudget::refuse(std::string_view what, size_t bytes) const {
  fail(ErrorCode::out_of_memory, "{} would take {} bytes, and memory_limit is {}{}", what, bytes, limit(),
       limit_ ? "; raise it" : ", which is all that this process may have");
}

void MemoryBudget::take(size_t bytes) {
  if (bytes > beyond_any_machine) refuse("one block", bytes);
  size_t before = used_;
  do {
    if (!allows(before + bytes)) refuse(fmt::format("with a block of {} more, the model", bytes), before + bytes);
  } while (!used_.compare_exchange_weak(before, before + bytes));
}

void require_room(size_t count, size_t element_size) {
  if (current_budget == nullptr) return;
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, element_size, &bytes)) bytes = std::numeric_limits<size_t>::max();
  current_budget->take(bytes);
  current_budget->give_back(bytes);
}

}  // namespace tenon
