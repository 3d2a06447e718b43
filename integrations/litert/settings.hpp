#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "tenon/runtime/backends.hpp"

namespace tenon::litert {

/// A delegate's options, and the threads that all its partitions share. Any thread may use it.
class Settings {
 public:
  /// Takes Arm NN's keys. Throws for any other, for a bad value, and if a backend cannot start.
  explicit Settings(const std::map<std::string_view, std::string_view>& given);

  /// The backends to ask about each node: none, if one on the list runs everything.
  std::vector<NamedBackend> start_selective_backends() const;

  /// `interpreter_threads` is as LiteRT has it, where -1 leaves the number open.
  LoadOptions load_options(int interpreter_threads);

 private:
  LoadOptions options_;
  std::optional<int> threads_;
  bool runs_everything_ = false;
  std::mutex mutex_;
  std::map<int, ParallelFor> pools_;  // by their number of threads
};

}  // namespace tenon::litert
