// The part of a compiled file that every release reads alike: a header, and a table of named sections.
// docs/compiled-file.md defines it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "core/mapped_file.hpp"
#include "formats/common/surroundings.hpp"

namespace tenon::compiled {

inline constexpr std::string_view magic = "\x89TENON\r\n";

/// Fuzzers cannot keep checksums right, so the build that is made for them takes any.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
inline constexpr bool is_for_fuzzers = true;
#else
inline constexpr bool is_for_fuzzers = false;
#endif

bool is_compiled(std::span<const std::byte> content);
/// Whether it is a compiled file, and so large that it is better kept as a `SharedFile`, whose pages are read only as
/// they are needed, than read whole.
bool is_worth_sharing(const OpenFile& file);
bool lies_within(std::span<const std::byte> part, std::span<const std::byte> whole);

/// A range of the file.
struct Block {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t checksum = 0;

  static auto members(auto& self) { return std::tie(self.offset, self.size, self.checksum); }
  auto operator<=>(const Block&) const = default;
};

struct Section {
  std::string name;
  Block block;

  static auto members(auto& self) { return std::tie(self.name, self.block); }
};

/// All that a model's own files held.
struct Source {
  std::span<const std::byte> model;
  formats::Neighbours external_data = {};

  /// A file with several names counts once.
  size_t byte_count() const;
};

/// Reads content that is held elsewhere.
class Container {
 public:
  /// Checks the header and the table. `threads` verify large blocks; 0 takes the process's cores.
  explicit Container(std::span<const std::byte> content, int threads = 1);

  std::span<const std::byte> content() const { return content_; }
  /// Throws unless the block lies within the file, and starts at a multiple of `alignment`. It reads nothing.
  std::span<const std::byte> bytes(const Block& block, size_t alignment = 1) const;
  /// Throws unless each block has its checksum.
  void verify(std::vector<Block> blocks) const;
  std::span<const std::byte> verified(const Block& block) const;

  /// It reads nothing: call `verify_source` before anything does.
  const Source& source() const { return source_; }
  void verify_source() const { verify(source_blocks_); }
  /// These are verified. The cache is empty if the file has none.
  std::span<const std::byte> model() const { return verified(model_); }
  std::span<const std::byte> cache() const { return cache_.size == 0 ? bytes(cache_) : verified(cache_); }

 private:
  std::span<const std::byte> content_;
  int threads_;
  Source source_;
  std::vector<Block> source_blocks_;
  Block model_;
  Block cache_;
};

/// Lays a file out. What it is given must last until `write` returns.
class ContainerWriter {
 public:
  /// Every block that gets a place of its own starts at a multiple of this.
  static constexpr size_t alignment = 64;

  explicit ContainerWriter(const Source& source);

  /// Gives the bytes a place, unless equal ones have one.
  Block add(std::span<const std::byte> bytes);
  /// Likewise, but bytes that lie within the source are left there.
  Block add_or_refer(std::span<const std::byte> bytes);

  /// Writes the file atomically, and returns its size.
  size_t write(const std::filesystem::path& path, std::span<const std::byte> cache) &&;

 private:
  void add_source_file(std::string name, std::span<const std::byte> bytes);

  std::vector<std::span<const std::byte>> pieces_;  // the header, and then blocks and their padding
  size_t size_ = alignment;
  std::map<std::pair<uint64_t, uint64_t>, uint64_t> offsets_;  // by checksum and size
  std::vector<Section> sections_;
  std::map<const std::byte*, Block, std::greater<>> source_files_;
  size_t referable_bytes_ = 0;
};

}  // namespace tenon::compiled
