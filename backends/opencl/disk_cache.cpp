// An entry is a line with the key's size and a checksum of the value, the whole key, and the value.
#include "opencl/disk_cache.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <tuple>
#include <vector>

namespace tenon::opencl {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view file_suffix = ".tenon-opencl";

std::string digest(std::string_view bytes) { return fmt::format("{:016x}", std::hash<std::string_view>()(bytes)); }

std::string header(std::string_view key, std::string_view value) {
  return fmt::format("{} {}\n", key.size(), digest(value));
}

}  // namespace

fs::path DiskCache::users_folder() {
  const auto absolute = [](const char* variable) {
    const char* value = secure_getenv(variable);
    return value != nullptr && value[0] == '/' ? fs::path(value) : fs::path();
  };
  if (const fs::path cache = absolute("XDG_CACHE_HOME"); !cache.empty()) return cache / "tenon";
  const fs::path home = absolute("HOME");
  return home.empty() ? home : home / ".cache" / "tenon";
}

fs::path DiskCache::file_of(std::string_view key) const { return folder_ / digest(key).append(file_suffix); }

std::optional<std::string> DiskCache::read(std::string_view key) const {
  if (!is_on()) return std::nullopt;
  const fs::path path = file_of(key);
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  const size_t start = header(key, "").size() + key.size();
  if (error || size < start || size > capacity_) return std::nullopt;
  std::string entry(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(entry.data(), std::ssize(entry))) return std::nullopt;
  std::string value = entry.substr(start);
  if (!entry.starts_with(header(key, value).append(key))) return std::nullopt;
  return value;
}

void DiskCache::write(std::string_view key, std::string_view value) const {
  if (!is_on()) return;
  std::error_code error;
  if (fs::create_directories(folder_, error)) fs::permissions(folder_, fs::perms::owner_all, error);
  // Renaming is atomic, so readers and other writers see a whole entry or none.
  std::string draft = folder_ / ("draft-XXXXXX" + std::string(file_suffix));
  const int descriptor = mkstemps(draft.data(), file_suffix.size());
  if (descriptor < 0) return;
  close(descriptor);
  const bool written =
      static_cast<bool>(std::ofstream(draft, std::ios::binary) << header(key, value) << key << value << std::flush);
  if (written) fs::rename(draft, file_of(key), error);
  if (!written || error) fs::remove(draft, error);
  evict();
}

void DiskCache::evict() const {
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> entries;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error), end; !error && file != end; file.increment(error)) {
    std::error_code gone;
    const uintmax_t size = file->file_size(gone);
    if (!gone && file->path().extension() == file_suffix)
      entries.emplace_back(file->last_write_time(gone), size, file->path());
  }
  std::ranges::sort(entries, std::greater<>());
  uintmax_t total = 0;
  for (const auto& [time, size, path] : entries) {
    total += size;
    if (total > capacity_) fs::remove(path, error);
  }
}

}  // namespace tenon::opencl
