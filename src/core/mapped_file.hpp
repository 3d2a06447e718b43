#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>
#include <utility>

namespace tenon {

/// Throws what the system's last call has to say.
[[noreturn]] void fail_with_errno();

/// Maps a part of a file for reading, at the start of a huge page, or gives null and sets `errno`. The system would not
/// line up a file on tmpfs by itself.
std::byte* map_on_huge_page(int file, size_t offset, size_t size);

/// A regular file, open for reading. Errors give the cause but not the path, which the caller adds.
class OpenFile {
 public:
  explicit OpenFile(const std::filesystem::path& path);
  OpenFile(OpenFile&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)), status_(other.status_) {}
  ~OpenFile();

  int descriptor() const { return descriptor_; }
  size_t size() const { return status_.st_size; }
  bool starts_with(std::string_view text) const;
  /// Whether its size and the time of its last change are as when it was opened.
  bool is_unchanged() const;

 private:
  explicit OpenFile(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
  struct stat status_{};
};

/// A regular file, mapped for reading. Errors are as for `OpenFile`.
class MappedFile {
 public:
  /// Up to this size, a copy takes less time than making and ending a mapping.
  static constexpr size_t largest_copied = size_t{512} << 10;

  explicit MappedFile(const OpenFile& file);
  explicit MappedFile(const std::filesystem::path& path) : MappedFile(OpenFile(path)) {}
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace tenon
