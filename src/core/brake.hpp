#pragma once

#include <atomic>
#include <exception>

#include "core/watch.hpp"

namespace tenon {

/// Stops the tasks of one step, which run on any threads and may not throw, for the watch of the thread that makes it.
class Brake {
 public:
  /// In a short step, asking would cost more than it could save.
  explicit Brake(bool is_long) : watch_(is_long ? Watch::current() : nullptr) {}

  /// Whether the task should leave the rest of its work undone.
  bool is_on() noexcept { return watch_ != nullptr && ask(); }

  /// Once the tasks have ended: throws if any may have left work undone.
  void check() const {
    if (is_on_.load(std::memory_order_relaxed)) fail();
  }

 private:
  bool ask() noexcept;
  [[noreturn]] void fail() const;

  Watch* watch_;
  std::atomic<bool> is_on_ = false;
  std::exception_ptr thrown_;  // on the watch's thread
};

}  // namespace tenon
