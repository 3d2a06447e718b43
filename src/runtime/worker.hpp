#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace tenon {

/// A thread that does one job at a time, and sleeps in between. Destroying it waits for the job.
class Worker {
 public:
  Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// The job must not throw, and the one before it must have begun.
  void start(std::function<void()> job);

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> job_;
  bool ends_ = false;
  std::thread thread_;
};

}  // namespace tenon
