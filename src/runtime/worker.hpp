#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <thread>

namespace tenon {

/// A thread that does one job at a time, and sleeps in between. A job may start the next one, or destroy the worker.
class Worker {
 public:
  Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { finish(); }

  /// False in a child after `fork`, where the thread is missing and the worker may only be destroyed.
  bool has_thread() const;

  /// The job must not throw, and the one before it must have begun.
  void start(std::function<void()> job) noexcept;

  /// Returns once no job is left but the one, if any, that calls it. Only jobs may start others meanwhile, and nobody
  /// afterwards.
  void finish() noexcept;

 private:
  struct Mailbox;

  std::shared_ptr<Mailbox> mailbox_;  // which the thread shares, since it may outlast the worker
  pid_t process_;
  std::thread thread_;
};

}  // namespace tenon
