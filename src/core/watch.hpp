#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <string_view>

namespace tenon {

/// Ends a run from wherever it is. It is no `Error`, so that nothing on the way takes it for a fault of the model.
struct Interruption : std::exception {
  explicit Interruption(bool timeout) : is_timeout(timeout) {}
  const char* what() const noexcept override { return is_timeout ? "the time is up" : "the work was cancelled"; }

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
  /// Throws unless the timeout is positive.
  Watch(std::atomic<bool>& cancelled, std::optional<std::chrono::duration<double>> timeout,
        const std::function<bool()>& should_stop);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  /// This thread's innermost, or null.
  static Watch* current();
  /// How many calls of a `should_stop` this thread is within. Each has suspended some work, and may start more.
  static size_t open_questions();

  /// Throws an `Interruption` if the work must stop.
  void check() {
    if (--checks_to_skip_ < 0 || cancelled_.load(std::memory_order_relaxed)) look();
  }
  /// Likewise after long work: it never puts off reading the clock.
  void look();
  /// Whether the work is cancelled or past its deadline. Any thread may ask.
  bool is_due() const;

  /// Calls `work`, and turns an `Interruption` into an `Error` that calls the work `name`.
  template <class Work>
  decltype(auto) over(std::string_view name, const Work& work) const {
    try {
      return work();
    } catch (const Interruption& interruption) {
      report(name, interruption);
    }
  }

 private:
  [[noreturn]] void report(std::string_view name, const Interruption& interruption) const;

  std::atomic<bool>& cancelled_;
  double timeout_ = 0;
  std::optional<double> deadline_;  // in the monotonic clock's seconds, as are the next two
  double last_look_ = 0;
  std::optional<double> next_question_;
  const std::function<bool()>* should_stop_;
  int checks_between_looks_ = 0;
  int checks_to_skip_ = 0;
  Watch* outer_;
};

/// Checks this thread's watch, if it has one. A task of a `ThreadPool` must not call it, since it may throw.
inline void checkpoint() {
  if (Watch* watch = Watch::current()) watch->check();
}

}  // namespace tenon
