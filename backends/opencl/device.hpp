#pragma once

#include <memory>
#include <string>

#include "opencl/limits.hpp"
#include "tenon/memory/factory.hpp"

namespace tenon::opencl {

struct Driver;
class Importer;

/// A device with its context and its one in-order queue, and the factory of its memory, in which `native` is a
/// `cl_mem`. Since all work goes through that queue, mapping and reading wait for the kernels before them.
class Device final : public TensorHandleFactory {
 public:
  /// Opens the first GPU, or else the first device of any kind. Throws if there is none.
  Device();
  ~Device() override;

  /// The one that all models of the process use, so that tensors pass between them. It closes with the last.
  static std::shared_ptr<Device> shared();

  const std::string& name() const { return name_; }
  const Limits& limits() const { return limits_; }
  const Driver& driver() const { return *driver_; }

  /// New memory that holds `bytes`, for kernels to read only. Unlike `write`, it does not wait for the queue.
  Memory upload(std::span<const std::byte> bytes) const;

  std::string_view id() const override { return "opencl"; }
  FactoryTraits traits() const override;
  void* context() const override;
  Memory allocate(size_t bytes) override;
  std::byte* map(const Memory& memory, Access access) override;
  void unmap(const Memory& memory, std::byte* mapped) noexcept override;
  void write(const Memory& memory, const std::byte* from) override;
  void read(const Memory& memory, std::byte* to) override;
  void finish() override;
  std::optional<std::string> import_refusal(const ExternalMemory& external) const override;
  Memory import(const ExternalMemory& external) override;
  ExternalMemory export_memory(const Memory& memory, MemorySource source) override;
  void begin_use(const Memory& memory, const ExternalMemory& origin, Access access) override;
  void end_use(const Memory& memory, const ExternalMemory& origin, Access access) override;

 private:
  std::unique_ptr<Driver> driver_;
  std::unique_ptr<Importer> importer_;
  std::string name_;
  Limits limits_;
};

}  // namespace tenon::opencl
