#include "scarcity.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <limits>
#include <new>
#include <utility>

namespace tenon::testing {
namespace {

constexpr int64_t plenty = std::numeric_limits<int64_t>::max();

std::atomic<int64_t> requests_left = plenty;
std::atomic<bool> is_lasting = false;
std::atomic<int64_t> blocks = 0;
std::atomic<int64_t> mapped_bytes = 0;
// Only one thread at a time makes requests.
Refusals refused;
std::shared_ptr<MemoryBudget> refused_budget;

bool refuses(int64_t Refusals::* kind) {
  const int64_t left = requests_left--;
  if (left > 0 || (left < 0 && !is_lasting)) return false;
  ++(refused.*kind);
  if (MemoryBudget* budget = MemoryBudget::current()) refused_budget = budget->weak_from_this().lock();
  return true;
}

void* allocate(size_t bytes, std::align_val_t alignment = {}) noexcept {
  void* memory = nullptr;
  if (refuses(&Refusals::allocations)) return nullptr;
  if (posix_memalign(&memory, std::max<size_t>(static_cast<size_t>(alignment), 16), bytes) == 0) ++blocks;
  return memory;
}

void release(void* memory) noexcept {
  if (memory != nullptr) --blocks;
  std::free(memory);
}

void* or_throw(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

}  // namespace

void run_short_after(int64_t requests, bool lasting) {
  is_lasting = lasting;
  requests_left = requests;
}

void end_shortage() { requests_left = plenty; }
Refusals refusals() { return refused; }
std::shared_ptr<MemoryBudget> take_refused_budget() { return std::exchange(refused_budget, nullptr); }

Holdings holdings() {
  int descriptors = 0;
  for (int number = 0; number < 16; ++number) descriptors += fcntl(number, F_GETFD) >= 0 ? 1 : 0;
  return {blocks, mapped_bytes, descriptors};
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, performance-no-int-to-ptr)
extern "C" void* mmap(void* place, size_t size, int protection, int flags, int file, off_t offset) noexcept {
  if (refuses(&Refusals::mappings)) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  void* const start = reinterpret_cast<void*>(syscall(SYS_mmap, place, size, protection, flags, file, offset));
  if (start != MAP_FAILED) mapped_bytes += static_cast<int64_t>(size);
  return start;
}

extern "C" int munmap(void* start, size_t size) noexcept {
  mapped_bytes -= static_cast<int64_t>(size);
  return static_cast<int>(syscall(SYS_munmap, start, size));
}

extern "C" [[gnu::visibility("default")]] int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                                             void* (*work)(void*), void* argument) noexcept {
  static const auto real = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  return refuses(&Refusals::threads) ? EAGAIN : real(thread, attributes, work, argument);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, performance-no-int-to-ptr)

}  // namespace tenon::testing

using tenon::testing::allocate;
using tenon::testing::or_throw;
using tenon::testing::release;

void* operator new(size_t bytes) { return or_throw(allocate(bytes)); }
void* operator new(size_t bytes, std::align_val_t alignment) { return or_throw(allocate(bytes, alignment)); }
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { release(memory); }
void operator delete(void* memory, size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept { release(memory); }
