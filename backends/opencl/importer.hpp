#pragma once

#include <mutex>
#include <unordered_map>

#include "opencl/driver.hpp"

namespace tenon::opencl {

/// Makes buffers of outside memory, by whichever means the driver offers, and hands them over and back.
/// The functions mean what those of `TensorHandleFactory` do.
class Importer {
 public:
  explicit Importer(const Driver& driver);

  MemorySources sources() const { return sources_; }
  std::optional<std::string> refusal(const ExternalMemory& external) const;
  Memory import(const ExternalMemory& external) const;
  void begin_use(const Memory& memory, const ExternalMemory& origin, Access access);
  void end_use(const Memory& memory, const ExternalMemory& origin, Access access);

 private:
  using CreateWithProperties = cl_mem(cl_context, const cl_ulong*, cl_mem_flags, size_t, void*, cl_int*);
  using HandOver = cl_int(cl_command_queue, cl_uint, const cl_mem*, cl_uint, const cl_event*, cl_event*);

  cl_mem wrap_host(const ExternalMemory& external) const;
  std::optional<std::string> buffer_refusal(const ExternalMemory& external) const;
  cl_mem import_by_khr(const ExternalMemory& external) const;
  cl_mem import_by_arm(const ExternalMemory& external) const;
  bool is_khr(const ExternalMemory& origin) const { return origin.source == MemorySource::dma_buf && acquire_; }

  const Driver& driver_;
  MemorySources sources_ = {MemorySource::device};
  CreateWithProperties* create_with_properties_ = nullptr;
  HandOver* acquire_ = nullptr;
  HandOver* release_ = nullptr;
  decltype(clImportMemoryARM)* import_arm_ = nullptr;

  std::mutex mutex_;
  std::unordered_map<cl_mem, int> open_brackets_;  // a buffer is acquired once, however many tensors are in it
};

}  // namespace tenon::opencl
