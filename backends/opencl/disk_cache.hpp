#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace tenon::opencl {

/// Results that took long to compute, kept in a folder that processes share. Nothing here fails: what cannot be read
/// back intact is missing, and what cannot be written is not kept.
class DiskCache {
 public:
  /// An empty path keeps nothing. Beyond `capacity` bytes, the entries that were written first go.
  explicit DiskCache(std::filesystem::path folder, uintmax_t capacity = uintmax_t{256} << 20)
      : folder_(std::move(folder)), capacity_(capacity) {}

  /// By the XDG convention; empty if the user has no home.
  static std::filesystem::path users_folder();

  bool is_on() const { return !folder_.empty(); }
  std::optional<std::string> read(std::string_view key) const;
  void write(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path file_of(std::string_view key) const;
  void evict() const;

  std::filesystem::path folder_;
  uintmax_t capacity_;
};

}  // namespace tenon::opencl
