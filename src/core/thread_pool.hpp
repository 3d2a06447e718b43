#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
#include <utility>
#include <vector>

namespace tenon {

/// Runs the tasks of one job at a time on the caller's thread and on workers, without locks or allocation.
///
/// The caller waits for tasks and never for workers, so a worker that is asleep or slow delays nothing. Workers
/// spin for a moment after a job and then sleep. A caller that finds the pool busy does its tasks alone, and so
/// does one in a child after `fork`.
class ThreadPool {
 public:
  /// Somebody else's pool, as `ParallelFor` describes it.
  using Borrowed = std::function<void(int count, const std::function<void(int index)>& task)>;

  /// `threads` counts the caller's. The others start with the first job, so a model too small for them has none.
  /// With a `borrowed` pool none ever starts, and each job of several tasks goes there.
  explicit ThreadPool(int threads, Borrowed borrowed = {}) : size_(threads), borrowed_(std::move(borrowed)) {}
  ~ThreadPool();

  int size() const { return size_; }

  /// Calls `task(index)` for each index below `count`. Tasks may run on any thread and in any order, so they must not
  /// throw, wait for each other, or keep scratch by thread.
  template <class Task>
  void run(int count, const Task& task) {
    if (count == 1) return task(0);
    run_job({&task, count, [](const void* erased, int index) { (*static_cast<const Task*>(erased))(index); }});
  }

 private:
  struct Job {
    const void* task;
    int count;
    void (*call)(const void* task, int index);
  };

  void run_job(const Job& job);
  void take_tasks();
  void work();
  void start();

  // A thread reads `job_` only while it holds one of that job's tasks.
  alignas(64) std::atomic<int> unclaimed_ = 0;
  Job job_{};
  std::atomic<bool> stopping_ = false;
  alignas(64) std::atomic<int> unfinished_ = 0;
  alignas(64) std::atomic<bool> busy_ = false;
  std::atomic<int> sleepers_ = 0;
  std::atomic<int> wake_count_ = 0;
  std::vector<std::thread> workers_;
  int size_;
  pid_t process_ = 0;  // that the workers run in
  Borrowed borrowed_;
};

}  // namespace tenon
