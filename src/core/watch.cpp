#include "core/watch.hpp"

#include <algorithm>
#include <ctime>
#include <limits>
#include <utility>

#include "core/fail.hpp"

namespace tenon {
namespace {

constexpr double seconds_between_questions = 0.05;
// Without a deadline nothing is urgent, and a small model's steps take little longer than reading the clock.
constexpr int most_checks_between_looks = 31;

thread_local Watch* current_watch = nullptr;
thread_local size_t open_question_count = 0;

bool answer_of(const std::function<bool()>& should_stop) {
  struct Question {
    Question() { ++open_question_count; }
    ~Question() { --open_question_count; }
  } const question;
  return should_stop();
}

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
    : cancelled_(cancelled), should_stop_(should_stop ? &should_stop : nullptr), outer_(current_watch) {
  if (timeout) {
    timeout_ = timeout->count();
    if (!(timeout_ > 0)) {
      fail(ErrorCode::invalid_argument, "timeout must be a positive number of seconds, not {}", timeout_);
    }
    deadline_ = seconds_on(CLOCK_MONOTONIC) + timeout_;
  } else if (should_stop_ == nullptr) {
    checks_to_skip_ = checks_between_looks_ = std::numeric_limits<int>::max();
  }
  current_watch = this;
}

Watch::~Watch() { current_watch = outer_; }

Watch* Watch::current() { return current_watch; }

size_t Watch::open_questions() { return open_question_count; }

void Watch::look() {
  checks_to_skip_ = checks_between_looks_;
  if (cancelled_.load(std::memory_order_relaxed) && cancelled_.exchange(false)) throw Interruption(false);
  if (!deadline_ && should_stop_ == nullptr) return;
  // The coarse clock is quicker to read, and ticks every few milliseconds. While it stands still, the steps are short.
  const double now = seconds_on(deadline_ ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE);
  if (deadline_ && now >= *deadline_) throw Interruption(true);
  const bool has_ticked = std::exchange(last_look_, now) != now && next_question_;
  checks_between_looks_ =
      deadline_ || has_ticked ? 0 : std::min(4 * checks_between_looks_ + 3, most_checks_between_looks);
  checks_to_skip_ = checks_between_looks_;
  if (should_stop_ == nullptr || (next_question_ && now < *next_question_)) return;
  const bool is_due = std::exchange(next_question_, now + seconds_between_questions).has_value();
  if (is_due && answer_of(*should_stop_)) throw Interruption(false);
}

bool Watch::is_due() const {
  return cancelled_.load(std::memory_order_relaxed) || (deadline_ && seconds_on(CLOCK_MONOTONIC) >= *deadline_);
}

void Watch::report(std::string_view name, const Interruption& interruption) const {
  if (!interruption.is_timeout) fail(ErrorCode::cancelled, "the {} was cancelled", name);
  fail(ErrorCode::timeout, "the {} passed its timeout of {} seconds", name, timeout_);
}

}  // namespace tenon
