#include "tenon/memory/factory.hpp"

#include <cstring>

#include "core/fail.hpp"
#include "core/page_heap.hpp"
#include "memory/dma_buf.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon {
namespace {

class HostFactory final : public TensorHandleFactory {
 public:
  std::string_view id() const override { return "host"; }

  FactoryTraits traits() const override {
    return {.imports = {MemorySource::host, MemorySource::dma_buf}, .exports = {MemorySource::host}};
  }

  Memory allocate(size_t bytes) override {
    const std::shared_ptr<std::byte> owner = allocate_bytes(bytes);
    PageHeap::shared().spare_last_page(owner.get(), bytes);  // An arena comes after its model's weights.
    return {owner.get(), 0, bytes, owner};
  }

  std::byte* map(const Memory& memory, Access /*access*/) override {
    return static_cast<std::byte*>(memory.native) + memory.offset;
  }

  void unmap(const Memory& /*memory*/, std::byte* /*mapped*/) noexcept override {}

  std::optional<std::string> import_refusal(const ExternalMemory& external) const override {
    return external.source == MemorySource::dma_buf ? mapping_refusal(external) : std::nullopt;
  }

  Memory import(const ExternalMemory& external) override {
    if (external.source == MemorySource::dma_buf) return map_dma_buf(external);
    return {external.object, external.offset, external.size};
  }

  ExternalMemory export_memory(const Memory& memory, MemorySource /*source*/) override {
    return {.object = memory.native, .offset = memory.offset, .size = memory.size};
  }

  void begin_use(const Memory& /*memory*/, const ExternalMemory& origin, Access access) override {
    if (origin.source == MemorySource::dma_buf) begin_cpu_access(origin.descriptor, access);
  }

  void end_use(const Memory& /*memory*/, const ExternalMemory& origin, Access access) override {
    if (origin.source == MemorySource::dma_buf) end_cpu_access(origin.descriptor, access);
  }
};

}  // namespace

StartedMapping TensorHandleFactory::map_async(const Memory& /*memory*/, Access /*access*/) {
  fail(ErrorCode::backend, "\"{}\" declares that it maps without blocking, but does not", id());
}

void TensorHandleFactory::write(const Memory& memory, const std::byte* from) {
  std::byte* mapped = map(memory, Access::write);
  std::memcpy(mapped, from, memory.size);
  unmap(memory, mapped);
}

void TensorHandleFactory::read(const Memory& memory, std::byte* to) {
  std::byte* mapped = map(memory, Access::read);
  std::memcpy(to, mapped, memory.size);
  unmap(memory, mapped);
}

Memory TensorHandleFactory::import(const ExternalMemory& external) {
  fail(ErrorCode::backend, "\"{}\" declares that it imports {} memory, but does not", id(), to_string(external.source));
}

ExternalMemory TensorHandleFactory::export_memory(const Memory& /*memory*/, MemorySource source) {
  fail(ErrorCode::backend, "\"{}\" declares that it exports {} memory, but does not", id(), to_string(source));
}

std::string_view to_string(MemorySource source) {
  switch (source) {
    case MemorySource::host: return "host";
    case MemorySource::dma_buf: return "dma-buf";
    case MemorySource::dma_buf_protected: return "protected dma-buf";
    case MemorySource::device: return "device";
  }
  return "unknown";
}

std::optional<MemorySource> common_source(const TensorHandleFactory& exporter, MemorySources offered,
                                          const TensorHandleFactory& importer) {
  using enum MemorySource;
  const MemorySources wanted = importer.traits().imports;
  for (const MemorySource source : {device, host, dma_buf, dma_buf_protected}) {
    if (source == device && exporter.id() != importer.id()) continue;
    if (offered.contains(source) && wanted.contains(source)) return source;
  }
  return std::nullopt;
}

const std::shared_ptr<TensorHandleFactory>& host_factory() {
  static const std::shared_ptr<TensorHandleFactory> factory = std::make_shared<HostFactory>();
  return factory;
}

}  // namespace tenon
