#include "runtime/worker.hpp"

#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <system_error>
#include <utility>

#include "core/fail.hpp"

namespace tenon {

struct Worker::Mailbox {
  void post(std::function<void()> job) {
    const std::scoped_lock lock(mutex);
    waiting = std::move(job);
    changed.notify_one();
  }

  void close() {
    const std::scoped_lock lock(mutex);
    is_closed = true;
    changed.notify_one();
  }

  /// Empty once the box is closed and has no job.
  std::function<void()> take() {
    std::unique_lock lock(mutex);
    changed.wait(lock, [this] { return waiting || is_closed; });
    return std::exchange(waiting, nullptr);
  }

  void serve() {
    while (const std::function<void()> job = take()) job();
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::function<void()> waiting;
  bool is_closed = false;
};

Worker::Worker() try
    : mailbox_(std::make_shared<Mailbox>()), process_(getpid()), thread_([mailbox = mailbox_] { mailbox->serve(); }) {
} catch (const std::system_error& error) {
  fail(ErrorCode::out_of_memory, "cannot start a thread for asynchronous runs: {}", error.what());
}

bool Worker::has_thread() const { return process_ == getpid(); }

void Worker::start(std::function<void()> job) noexcept {
  const std::shared_ptr<Mailbox> mailbox = mailbox_;  // The job may destroy the worker before this returns.
  mailbox->post(std::move(job));
}

void Worker::finish() noexcept {
  // In a child, the handle may now name another thread: never touch it again.
  if (!has_thread()) std::construct_at(&thread_);
  if (!thread_.joinable()) return;
  mailbox_->close();
  if (thread_.get_id() != std::this_thread::get_id()) return thread_.join();
  mailbox_->serve();
  thread_.detach();
}

}  // namespace tenon
