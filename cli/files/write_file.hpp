#pragma once

#include <array>
#include <csignal>
#include <string>
#include <string_view>

namespace tenon::cli {

/// While it lives, Ctrl-C and its like wait, so that a draft is renamed or removed before the process ends.
class DeferredSignals {
 public:
  DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals();

 private:
  static constexpr std::array signals = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
  std::array<struct sigaction, signals.size()> before_{};
};

/// The file appears whole or not at all. Errors name it.
void write_file(const std::string& path, std::string_view content);

}  // namespace tenon::cli
