// What Linux offers for the descriptor of a dma-buf, or of a memfd that stands in for one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "tenon/memory/factory.hpp"

namespace tenon {

/// Why the range is not one of a buffer.
std::optional<std::string> dma_buf_refusal(const ExternalMemory& memory);
/// Why `map_dma_buf` would fail for a range that is.
std::optional<std::string> mapping_refusal(const ExternalMemory& memory);

/// A descriptor of our own for the caller's buffer.
class DmaBuf {
 public:
  explicit DmaBuf(int descriptor);
  DmaBuf(const DmaBuf&) = delete;
  DmaBuf& operator=(const DmaBuf&) = delete;
  ~DmaBuf();

  int descriptor() const { return descriptor_; }
  /// The same for every descriptor of this buffer, and never zero.
  std::pair<uint64_t, uint64_t> identity() const { return identity_; }

 private:
  int descriptor_ = -1;
  std::pair<uint64_t, uint64_t> identity_;
};

/// The range in the process's address space.
Memory map_dma_buf(const ExternalMemory& memory);

/// These bracket the processor's access. The first also waits for devices that are at work on the buffer.
void begin_cpu_access(int descriptor, Access access);
void end_cpu_access(int descriptor, Access access);

}  // namespace tenon
