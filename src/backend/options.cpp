#include "tenon/backend/options.hpp"

#include "core/fail.hpp"

namespace tenon {
namespace {

template <class Kind>
const Kind* find_option(const Options& options, std::string_view key, std::string_view rule) {
  const auto found = options.find(key);
  if (found == options.end()) return nullptr;
  if (const auto* value = std::get_if<Kind>(&found->second)) return value;
  fail(ErrorCode::invalid_argument, "its option \"{}\" takes {}", key, rule);
}

}  // namespace

std::optional<std::string> BackendOptions::text(std::string_view key) const {
  const auto* value = find_option<std::string>(own, key, "a text, not a native object");
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

void* BackendOptions::object(std::string_view key) const {
  const auto* value = find_option<NativeObject>(own, key, "a native object, from C++ or C, not a text");
  return value != nullptr ? value->pointer : nullptr;
}

}  // namespace tenon
