#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

namespace [[gnu::visibility("default")]] tenon {

enum class MemorySource : uint32_t {
  host = 1,               ///< a pointer
  dma_buf = 2,            ///< the descriptor of a dma-buf, or of a memfd
  dma_buf_protected = 4,  ///< likewise, but the host never maps or copies it
  device = 8,             ///< a backend's own object, such as a `cl_mem`
};

std::string_view to_string(MemorySource source);

struct MemorySources {
  uint32_t bits = 0;

  constexpr MemorySources() = default;
  constexpr MemorySources(std::initializer_list<MemorySource> sources) {
    for (const MemorySource source : sources) add(source);
  }

  constexpr void add(MemorySource source) { bits |= static_cast<uint32_t>(source); }
  constexpr bool contains(MemorySource source) const { return (bits & static_cast<uint32_t>(source)) != 0; }
  bool operator==(const MemorySources&) const = default;
};

/// A range of somebody else's buffer. It owns nothing.
struct ExternalMemory {
  MemorySource source = MemorySource::host;
  void* object = nullptr;  ///< for `host` and `device`
  int descriptor = -1;     ///< for both kinds of dma-buf
  size_t offset = 0;       ///< of the range in the buffer, in bytes
  size_t size = 0;         ///< of the range
  bool read_only = false;

  static ExternalMemory host(std::span<std::byte> bytes) { return {.object = bytes.data(), .size = bytes.size()}; }
  static ExternalMemory dma_buf(int descriptor, size_t offset, size_t size) {
    return {.source = MemorySource::dma_buf, .descriptor = descriptor, .offset = offset, .size = size};
  }
  static ExternalMemory device(void* object, size_t offset, size_t size) {
    return {.source = MemorySource::device, .object = object, .offset = offset, .size = size};
  }
};

/// The caller's supply of working memory for a backend, which imports what it hands out.
///
/// Threading: sessions on many threads may call it at once.
class Allocator {
 public:
  virtual ~Allocator() = default;

  /// Of all that it allocates.
  virtual MemorySource source() const = 0;
  /// At least `bytes`, which is never 0, starting on a multiple of 64.
  virtual ExternalMemory allocate(size_t bytes) = 0;
  /// Called once for each allocation.
  virtual void free(const ExternalMemory& memory) noexcept = 0;
};

}  // namespace tenon
