#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace [[gnu::visibility("default")]] tenon {

/// Something of the caller's for a backend to work with, such as a `cl_command_queue`. It must be valid while the model
/// loads. A backend that keeps it takes a reference of its own, or says how long it needs it.
struct NativeObject {
  void* pointer;
};

/// Values by their keys.
using Options = std::map<std::string, std::variant<std::string, NativeObject>, std::less<>>;

/// Calls `task(index)` once for each index below `count`, on any threads and in any order, and returns when all those
/// calls have. The tasks do not throw or wait for each other. Sessions on several threads may call it at once.
using ParallelFor = std::function<void(int count, const std::function<void(int index)>& task)>;

class PackedStore;

/// What a backend starts with.
struct BackendOptions {
  int threads = 1;
  /// Those of `LoadOptions::options` that are for this backend, without its id: "precision", say.
  Options own = {};
  /// The caller's thread pool, if it gave one. Only built-in backends get it.
  ParallelFor parallel_for = {};
  /// The packed weights of a compiled file that is being read or written, if any. Likewise.
  std::shared_ptr<PackedStore> packed = {};

  /// Nothing, or null, if the option is not given. They throw if it is of the other kind.
  std::optional<std::string> text(std::string_view key) const;
  void* object(std::string_view key) const;
};

}  // namespace tenon
