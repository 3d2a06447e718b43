#include "core/watch.hpp"

#include <ctime>
#include <utility>

namespace tenon {
namespace {

constexpr double seconds_between_questions = 0.05;
// Without a deadline nothing is urgent, and a small model's steps take little longer than reading the clock.
constexpr int checks_between_looks = 31;

thread_local Watch* current_watch = nullptr;

double seconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

}  // namespace

Watch::Quiet::Quiet() {
  if (current_watch != nullptr) std::swap(should_stop_, current_watch->should_stop_);
}

Watch::Quiet::~Quiet() {
  if (current_watch != nullptr) current_watch->should_stop_ = should_stop_;
}

Watch::Watch(std::atomic<bool>& cancelled, std::optional<std::chrono::duration<double>> timeout,
             const std::function<bool()>& should_stop)
    : cancelled_(cancelled),
      should_stop_(should_stop ? &should_stop : nullptr),
      checks_to_skip_(timeout ? 0 : checks_between_looks),
      outer_(std::exchange(current_watch, this)) {
  if (timeout) deadline_ = seconds_on(CLOCK_MONOTONIC) + timeout->count();
}

Watch::~Watch() { current_watch = outer_; }

Watch* Watch::current() { return current_watch; }

void Watch::look() {
  checks_to_skip_ = deadline_ ? 0 : checks_between_looks;
  if (cancelled_.load(std::memory_order_relaxed) && cancelled_.exchange(false)) throw Interruption(false);
  if (!deadline_ && should_stop_ == nullptr) return;
  // The coarse clock is quicker to read, and lags by milliseconds.
  const double now = seconds_on(deadline_ ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE);
  if (deadline_ && now >= *deadline_) throw Interruption(true);
  if (should_stop_ == nullptr || (next_question_ && now < *next_question_)) return;
  const bool is_due = std::exchange(next_question_, now + seconds_between_questions).has_value();
  if (is_due && (*should_stop_)()) throw Interruption(false);
}

}  // namespace tenon
