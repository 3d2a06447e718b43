#include "core/brake.hpp"

namespace tenon {

bool Brake::ask() noexcept {
  if (is_on_.load(std::memory_order_relaxed)) return true;
  if (Watch::current() == watch_) {
    try {
      watch_->look();
      return false;
    } catch (...) {
      thrown_ = std::current_exception();
    }
  } else if (!watch_->is_due()) {
    return false;
  }
  is_on_.store(true, std::memory_order_relaxed);
  return true;
}

void Brake::fail() const {
  if (thrown_) std::rethrow_exception(thrown_);
  watch_->look();
  throw Interruption(false);  // A run within a callback has used up the request to cancel.
}

}  // namespace tenon
