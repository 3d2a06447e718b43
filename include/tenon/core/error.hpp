#pragma once

#include <stdexcept>
#include <string>

namespace [[gnu::visibility("default")]] tenon {

enum class ErrorCode {
  invalid_argument,  ///< The caller passed something wrong, or called out of order.
  io,                ///< A file cannot be read or written.
  invalid_model,     ///< The model is damaged, or contradicts itself.
  unsupported,       ///< The model is sound, but Tenon or the chosen backends cannot run it.
  backend,           ///< A device or its driver failed.
  out_of_memory,
  timeout,    ///< A run passed its deadline.
  cancelled,  ///< A run was stopped on request.
};

/// The one exception that Tenon throws. Its message names the file, node or tensor at fault, and the remedy.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace tenon
