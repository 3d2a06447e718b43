#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include "tenon/core/error.hpp"

namespace tenon::cli {

/// Ends the command with this message and exit status 1.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorCode::invalid_argument, fmt::format(format, std::forward<Args>(args)...));
}

/// Calls `function`, and puts `subject` in front of the message of any `Error` that it throws.
template <class Function>
auto about(std::string_view subject, const Function& function) {
  try {
    return function();
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}: {}", subject, error.what()));
  }
}

/// `text` with escapes in place of control characters and of bytes that are not UTF-8.
std::string printable(std::string_view text);

/// Writes a message of one or more lines to standard error.
void tell(std::string_view message);

/// Tells of something that is no error, unless it has been told already.
void note(const std::string& message);

}  // namespace tenon::cli
