#include "core/thread_pool.hpp"

#include <unistd.h>

#include <chrono>
#include <exception>
#include <memory>

#include "core/fail.hpp"

namespace tenon {
namespace {

// Long enough to bridge the serial steps of a run, and the gap to the next run of a busy caller.
constexpr std::chrono::microseconds spin_time{500};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

// Spins for a few microseconds at most, and tells whether `ready` came true.
template <class Predicate>
bool spin_briefly(const Predicate& ready) {
  for (int round = 0; round < 256; ++round) {
    if (ready()) return true;
    relax();
  }
  std::this_thread::yield();  // the thread that we wait for may need this core
  return false;
}

}  // namespace

// The caller has the pool to itself.
void ThreadPool::start() {
  if (workers_.empty()) process_ = getpid();
  try {
    while (std::ssize(workers_) + 1 < size_ && process_ == getpid()) workers_.emplace_back([this] { work(); });
  } catch (const std::exception& error) {
    busy_.store(false, std::memory_order_release);
    fail(ErrorCode::out_of_memory, "cannot start {} threads ({}); ask for fewer", size_, error.what());
  }
}

ThreadPool::~ThreadPool() {
  if (getpid() != process_) {
    // The workers stayed in the parent, and their handles may now name other threads: never touch them again.
    for (std::thread& worker : workers_) std::construct_at(&worker);
    return;
  }
  stopping_ = true;
  ++wake_count_;
  wake_count_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run_job(const Job& job) {
  // A `std::function` holds one reference without allocating.
  if (borrowed_ && job.count > 1) return borrowed_(job.count, [&job](int index) { job.call(job.task, index); });
  if (job.count < 2 || size_ < 2 || busy_.exchange(true, std::memory_order_acquire)) {
    for (int index = 0; index < job.count; ++index) job.call(job.task, index);
    return;
  }
  if (std::ssize(workers_) + 1 < size_) start();
  job_ = job;
  unfinished_.store(job.count - 1, std::memory_order_relaxed);
  unclaimed_ = job.count - 1;
  if (sleepers_ > 0) {
    ++wake_count_;
    wake_count_.notify_all();
  }
  // The caller always has the first task, so that its part of a tensor stays in its cache from step to step.
  job.call(job.task, 0);
  take_tasks();
  while (!spin_briefly([this] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
  }
  busy_.store(false, std::memory_order_release);
}

void ThreadPool::take_tasks() {
  for (int left = unclaimed_; left > 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    job_.call(job_.task, job_.count - left);
    unfinished_.fetch_sub(1, std::memory_order_release);
    left = unclaimed_;
  }
}

void ThreadPool::work() {
  using Clock = std::chrono::steady_clock;
  const auto called = [this] { return unclaimed_ > 0 || stopping_; };
  while (!stopping_) {
    take_tasks();
    const Clock::time_point bedtime = Clock::now() + spin_time;
    while (!spin_briefly(called) && Clock::now() < bedtime) {
    }
    if (called()) continue;
    const int wakes = wake_count_;
    ++sleepers_;
    if (!called()) wake_count_.wait(wakes);
    --sleepers_;
  }
}

}  // namespace tenon
