#include "files/write_file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <random>

#include "messages.hpp"

namespace tenon::cli {
namespace {

std::atomic<int> pending_signal = 0;

void write_whole(const std::string& path, std::string_view content) {
  namespace fs = std::filesystem;
  // Renaming would replace a link, device or pipe itself.
  std::error_code error;
  if (fs::exists(path, error) && !fs::is_regular_file(path, error)) fail("cannot write here: it is no regular file");
  const fs::path target = fs::weakly_canonical(path, error);
  if (error) fail("cannot write the file: {}", error.message());

  const DeferredSignals deferred;
  const fs::path draft = target.parent_path() / fmt::format(".tenon-{:08x}", std::random_device()());
  std::FILE* file = std::fopen(draft.c_str(), "wbx");
  if (!file) fail("cannot write the file: {}", std::strerror(errno));
  // What was private stays so.
  if (struct stat old; stat(target.c_str(), &old) == 0) fchmod(fileno(file), old.st_mode & ACCESSPERMS);
  const bool is_written = std::fwrite(content.data(), 1, content.size(), file) == content.size() &&
                          std::fflush(file) == 0 && fsync(fileno(file)) == 0;
  if (std::fclose(file) == 0 && is_written && std::rename(draft.c_str(), target.c_str()) == 0) return;
  const std::string reason = std::strerror(errno);
  fs::remove(draft, error);
  fail("cannot write the file: {}", reason);
}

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
  about(path, [&] { write_whole(path, content); });
}

}  // namespace tenon::cli
