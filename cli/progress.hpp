#pragma once

#include <chrono>
#include <string_view>

namespace tenon::cli {

/// A bar on standard error, if that is a terminal. It leaves no trace.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase(); }

  /// Draws ten times a second at most, so that a call costs next to nothing.
  void show(double fraction, size_t count, std::string_view unit);

  /// Makes room for a message.
  static void erase();

 private:
  bool is_terminal_;
  std::chrono::steady_clock::time_point next_ = {};
};

}  // namespace tenon::cli
