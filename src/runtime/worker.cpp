#include "runtime/worker.hpp"

#include <system_error>
#include <utility>

#include "core/fail.hpp"

namespace tenon {

Worker::Worker() try : thread_([this] { serve(); }) {
} catch (const std::system_error& error) {
  fail(ErrorCode::out_of_memory, "cannot start a thread for asynchronous runs: {}", error.what());
}

Worker::~Worker() {
  {
    const std::scoped_lock lock(mutex_);
    ends_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Worker::start(std::function<void()> job) {
  {
    const std::scoped_lock lock(mutex_);
    job_ = std::move(job);
  }
  changed_.notify_one();
}

void Worker::serve() {
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return job_ || ends_; });
    if (!job_) return;
    const std::function<void()> job = std::exchange(job_, nullptr);
    lock.unlock();
    job();
  }
}

}  // namespace tenon
