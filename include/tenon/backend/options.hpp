#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace tenon {

/// Something of the caller's for a backend to work with, such as a `cl_command_queue`. It must be valid while the model
/// loads. A backend that keeps it takes a reference of its own, or says how long it needs it.
struct NativeObject {
  void* pointer;
};

/// Values by their keys.
using Options = std::map<std::string, std::variant<std::string, NativeObject>, std::less<>>;

/// What a backend starts with.
struct BackendOptions {
  int threads = 1;
  /// Those of `LoadOptions::options` that are for this backend, without its id: "precision", say.
  Options own = {};

  /// Nothing, or null, if the option is not given. They throw if it is of the other kind.
  std::optional<std::string> text(std::string_view key) const;
  void* object(std::string_view key) const;
};

}  // namespace tenon
