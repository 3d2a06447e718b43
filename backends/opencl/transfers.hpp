#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "opencl/driver.hpp"

namespace tenon::opencl {

/// Host memory that a device reaches without a further copy by the driver.
class PinnedBytes {
 public:
  PinnedBytes(const cl::Context& context, cl::CommandQueue queue, size_t size);
  PinnedBytes(const PinnedBytes&) = delete;
  ~PinnedBytes();

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  cl::CommandQueue queue_;
  cl::Buffer buffer_;
  std::span<std::byte> bytes_;
};

// These return when the copy has ended. They wait for its event, because NVIDIA's driver launches no other thread's
// kernels during a blocking copy, even from pinned memory.
void write_directly(const cl::CommandQueue& queue, const Memory& memory, const std::byte* from);
void read_directly(const cl::CommandQueue& queue, const Memory& memory, std::byte* to);

/// Copies between the host and a device, on the driver's queue. Any thread may use it.
///
/// On a device with memory of its own, small copies pass through pinned memory, which saves 10 to 60 µs each on an
/// H100. Large ones gain nothing from that.
class Transfers {
 public:
  explicit Transfers(const Driver& driver);

  void write(const Memory& memory, const std::byte* from);
  void read(const Memory& memory, std::byte* to);

 private:
  /// Null if a copy of this size goes directly.
  std::unique_ptr<PinnedBytes> take_stage(size_t size);
  void put_back(std::unique_ptr<PinnedBytes> stage);

  const Driver& driver_;
  size_t stage_size_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<PinnedBytes>> idle_stages_;  // as many as there have been copies at once
};

}  // namespace tenon::opencl
