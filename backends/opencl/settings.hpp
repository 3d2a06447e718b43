#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tenon/backend/options.hpp"

namespace tenon::opencl {

/// Which device to open. docs/opencl.md describes the options.
struct DeviceRequest {
  std::string device = {};
  void* context = nullptr;
  void* queue = nullptr;
};

struct Settings {
  DeviceRequest request = {};
  bool fp16 = false;
  bool tune = false;
  bool extensions = true;
  std::optional<int64_t> group_size = {};
  std::optional<std::filesystem::path> cache = {};  ///< empty for no cache; nothing for the user's
};

std::vector<std::string> setting_keys();

/// Throws for a value that makes no sense.
Settings read_settings(const BackendOptions& options);

/// The number that all of `text` spells, if it does.
std::optional<int64_t> whole_number(std::string_view text);

}  // namespace tenon::opencl
