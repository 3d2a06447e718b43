#include "progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <utility>

namespace tenon::cli {
namespace {

bool is_bar_drawn = false;

}  // namespace

Progress::Progress() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

void Progress::show(double fraction, size_t count, std::string_view unit) {
  if (!is_terminal_ || std::chrono::steady_clock::now() < next_) return;
  next_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
  constexpr int width = 30;
  fraction = std::min(fraction, 1.0);
  const std::string done(static_cast<size_t>(width * fraction), '#');
  fmt::print(stderr, "\r[{:.<{}}] {:3.0f}%  {} {}", done, width, 100 * fraction, count, unit);
  is_bar_drawn = true;
}

void Progress::erase() {
  if (std::exchange(is_bar_drawn, false)) std::fputs("\r\x1B[K", stderr);
}

}  // namespace tenon::cli
