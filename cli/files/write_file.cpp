#include "files/write_file.hpp"

#include <atomic>
#include <span>

#include "messages.hpp"
#include "tenon/core/write_atomically.hpp"

namespace tenon::cli {
namespace {

std::atomic<int> pending_signal = 0;

}  // namespace

// Blocking them on this thread would only send them to another.
DeferredSignals::DeferredSignals() {
  struct sigaction action{};
  action.sa_handler = [](int signal) { pending_signal = signal; };
  action.sa_flags = SA_RESTART;
  for (size_t index = 0; index < signals.size(); ++index) sigaction(signals[index], &action, &before_[index]);
}

DeferredSignals::~DeferredSignals() {
  for (size_t index = 0; index < signals.size(); ++index) sigaction(signals[index], &before_[index], nullptr);
  if (const int signal = pending_signal.exchange(0)) std::raise(signal);
}

void write_file(const std::string& path, std::string_view content) {
  const DeferredSignals deferred;
  const std::array pieces{std::as_bytes(std::span(content))};
  about(path + ": cannot write the file", [&] { write_atomically(path, pieces); });
}

}  // namespace tenon::cli
