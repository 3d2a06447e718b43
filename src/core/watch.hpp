#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <optional>

namespace tenon {

/// Ends a run from wherever it is. It is no `Error`, so that nothing on the way takes it for a fault of the model.
struct Interruption : std::exception {
  explicit Interruption(bool timeout) : is_timeout(timeout) {}
  const char* what() const noexcept override { return is_timeout ? "the time is up" : "the run was cancelled"; }

  bool is_timeout;
};

/// While it lasts, the work on this thread can be stopped at its checkpoints.
class Watch {
 public:
  /// While it lasts, `should_stop` is not asked. It is for code that holds a lock, which the callback might want.
  class Quiet {
   public:
    Quiet();
    Quiet(const Quiet&) = delete;
    Quiet& operator=(const Quiet&) = delete;
    ~Quiet();

   private:
    const std::function<bool()>* should_stop_ = nullptr;
  };

  /// `cancelled` is cleared as it takes effect. `should_stop` may be empty. Both must outlast the watch.
  Watch(std::atomic<bool>& cancelled, std::optional<std::chrono::duration<double>> timeout,
        const std::function<bool()>& should_stop);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  /// This thread's innermost, or null.
  static Watch* current();

  /// Throws an `Interruption` if the work must stop.
  void check() {
    if (--checks_to_skip_ < 0 || cancelled_.load(std::memory_order_relaxed)) look();
  }

 private:
  void look();

  std::atomic<bool>& cancelled_;
  std::optional<double> deadline_;  // in the monotonic clock's seconds, as is the next
  std::optional<double> next_question_;
  const std::function<bool()>* should_stop_;
  int checks_to_skip_;
  Watch* outer_;
};

/// Checks this thread's watch, if it has one. A task of a `ThreadPool` must not call it, since it may throw.
inline void checkpoint() {
  if (Watch* watch = Watch::current()) watch->check();
}

}  // namespace tenon
