#pragma once

#include <memory>
#include <string>

#include "opencl/settings.hpp"
#include "opencl/traits.hpp"
#include "tenon/memory/factory.hpp"

namespace tenon::opencl {

struct Driver;
class Importer;
class Timeline;
class Transfers;

/// A device with its context, and the factory of its memory, in which `native` is a `cl_mem`.
class Device final : public TensorHandleFactory {
 public:
  /// Takes a driver that may lack its context and queue yet.
  explicit Device(Driver driver);
  ~Device() override;

  /// Models that ask for the same device, context and queue share it, so that tensors pass between them. It closes
  /// with the last of them.
  static std::shared_ptr<Device> open(const DeviceRequest& request = {});

  const std::string& name() const { return name_; }
  /// With the largest work-groups that it takes, and all of its extensions.
  const Traits& abilities() const { return abilities_; }
  const Driver& driver() const { return *driver_; }
  Timeline& timeline() const { return *timeline_; }

  /// New memory that holds `bytes`.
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
  void note_transfer(const Memory& memory) const;

  std::unique_ptr<Driver> driver_;
  std::unique_ptr<Timeline> timeline_;
  std::unique_ptr<Importer> importer_;
  std::unique_ptr<Transfers> transfers_;
  std::string name_;
  Traits abilities_;
};

}  // namespace tenon::opencl
