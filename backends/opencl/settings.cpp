#include "opencl/settings.hpp"

#include <bit>
#include <charconv>

#include "core/fail.hpp"

namespace tenon::opencl {
namespace {

/// Whether the option has the value `other`, and not the `usual` one.
bool is_other(const BackendOptions& options, std::string_view key, std::string_view usual, std::string_view other) {
  const std::string value = options.text(key).value_or(std::string(usual));
  if (value != usual && value != other) {
    fail(ErrorCode::invalid_argument, "opencl.{} must be {} or {}, not \"{}\"", key, usual, other, value);
  }
  return value == other;
}

}  // namespace

std::vector<std::string> setting_keys() {
  return {"device", "context", "queue", "precision", "tune", "cache", "extensions", "group_size"};
}

std::optional<int64_t> whole_number(std::string_view text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

Settings read_settings(const BackendOptions& options) {
  // The request's type is named, or GCC 12 destroys it twice when a later option is refused.
  Settings settings{
      .request = DeviceRequest{options.text("device").value_or(""), options.object("context"), options.object("queue")},
      .fp16 = is_other(options, "precision", "fp32", "fp16"),
      .tune = is_other(options, "tune", "off", "on"),
      .extensions = !is_other(options, "extensions", "on", "off")};
  if (const std::optional<std::string> cache = options.text("cache")) settings.cache = *cache == "off" ? "" : *cache;
  if (const std::optional<std::string> size = options.text("group_size")) {
    settings.group_size = whole_number(*size);
    if (settings.group_size.value_or(0) < 1 || !std::has_single_bit(static_cast<uint64_t>(*settings.group_size))) {
      fail(ErrorCode::invalid_argument, "opencl.group_size must be a power of two, not \"{}\"", *size);
    }
  }
  return settings;
}

}  // namespace tenon::opencl
