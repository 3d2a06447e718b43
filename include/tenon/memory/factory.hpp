#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tenon/memory/external_memory.hpp"

namespace [[gnu::visibility("default")]] tenon {

enum class Access { read, write, read_write };

/// A range of one factory's memory.
struct Memory {
  void* native = nullptr;  ///< the backend's own object: a pointer, a `cl_mem`
  size_t offset = 0;       ///< of the range in that object, in bytes
  size_t size = 0;
  std::shared_ptr<void> owner = {};  ///< frees the object with its last copy; null if it is borrowed

  Memory slice(size_t start, size_t bytes) const { return {native, offset + start, bytes, owner}; }
};

/// A mapping whose bytes the device may still be on its way to deliver.
struct StartedMapping {
  std::byte* bytes;
  /// Tells whether they are there, or throws the device's error. With `block`, it returns only then.
  std::function<bool(bool block)> wait;
};

/// What a factory can do. It never changes.
struct FactoryTraits {
  MemorySources imports = {};  ///< `dma_buf_protected` here declares that the backend can run in protected mode
  MemorySources exports = {};  ///< of the memory that it allocates
  bool sub_tensors = true;
  bool mapping = true;  ///< without it, `map` is never called, and `write` and `read` must be overridden
  /// Whether it has `map_async`. A session then fetches several outputs by that, and waits once.
  bool async_mapping = false;
};

/// A kind of memory. A backend implements these few operations, and `TensorHandle` builds the rest upon them.
///
/// Threading: any thread may call any function at any time, on different memory or to read the same.
/// Lifetime: handles share ownership of their factory, and call it only with memory that came from it and is not empty.
class TensorHandleFactory {
 public:
  virtual ~TensorHandleFactory() = default;

  /// `device` memory passes only between factories of one id.
  virtual std::string_view id() const = 0;
  virtual FactoryTraits traits() const { return {}; }

  /// What a caller needs in order to make `device` memory, if anything. OpenCL's is its `cl_command_queue`.
  virtual void* context() const { return nullptr; }

  /// At least `bytes`, starting on a multiple of 64.
  virtual Memory allocate(size_t bytes) = 0;

  /// Waits for the device's work on `memory`, and shows it to the host until `unmap`.
  /// These five never see imported host memory or dma-bufs, which the host reaches by itself.
  virtual std::byte* map(const Memory& memory, Access access) = 0;
  virtual void unmap(const Memory& memory, std::byte* mapped) noexcept = 0;
  /// As `map`, but returns at once. `unmap` comes only after the result has been waited for.
  virtual StartedMapping map_async(const Memory& memory, Access access);
  /// Blocking copies of the whole range. By default they map it.
  virtual void write(const Memory& memory, const std::byte* from);
  virtual void read(const Memory& memory, std::byte* to);

  /// Waits for all the work that the device has been given.
  virtual void finish() {}

  /// Why it cannot use this range in place, as far as it can tell without trying. The source is one of the traits'
  /// `imports`. Sessions ask on every run, so it should be quick.
  virtual std::optional<std::string> import_refusal(const ExternalMemory& /*external*/) const { return std::nullopt; }
  /// Exactly this range, which it did not refuse, in place; or an `Error` if the driver fails. It never copies. A
  /// descriptor stays open as long as the result lasts, and is not the factory's to close.
  virtual Memory import(const ExternalMemory& external);
  /// Allocated memory as one of the traits' `exports`. The result is valid as long as `memory` is.
  virtual ExternalMemory export_memory(const Memory& memory, MemorySource source);

  /// These bracket the device's work on `memory`, a part of what was imported from `origin`. The first shows the
  /// device what others wrote; the second waits for the device, and shows others what it wrote. Brackets on one
  /// import may overlap.
  virtual void begin_use(const Memory& /*memory*/, const ExternalMemory& /*origin*/, Access /*access*/) {}
  virtual void end_use(const Memory& /*memory*/, const ExternalMemory& /*origin*/, Access /*access*/) {}
};

/// The process's own memory, in which `native` is a pointer. It imports host memory and dma-bufs.
const std::shared_ptr<TensorHandleFactory>& host_factory();

/// How `importer` can use in place the memory of `exporter` that is on offer as these sources, if it can.
std::optional<MemorySource> common_source(const TensorHandleFactory& exporter, MemorySources offered,
                                          const TensorHandleFactory& importer);

}  // namespace tenon
