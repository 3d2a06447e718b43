#include "backend/loaded_factory.hpp"

#include <map>
#include <mutex>
#include <string>

#include "backend/abi.hpp"
#include "core/fail.hpp"

namespace tenon::abi {
namespace {

class LoadedFactory final : public TensorHandleFactory, public std::enable_shared_from_this<LoadedFactory> {
 public:
  LoadedFactory(const TenonAbiFactory& table, std::shared_ptr<void> owner)
      : table_(table), owner_(std::move(owner)), id_(table.id) {}

  std::string_view id() const override { return id_; }
  void* context() const override { return table_.context; }

  FactoryTraits traits() const override {
    FactoryTraits traits{.sub_tensors = table_.sub_tensors != 0,
                         .mapping = table_.map != nullptr,
                         .async_mapping = table_.map != nullptr && table_.map_async != nullptr};
    traits.imports.bits = table_.imports;
    traits.exports.bits = table_.exports;
    return traits;
  }

  Memory allocate(size_t bytes) override {
    TenonAbiMemory given{};
    check(table_.allocate(table_.self, bytes, &given));
    return own(given, bytes);
  }

  std::byte* map(const Memory& memory, Access access) override {
    if (!table_.map) fail(ErrorCode::unsupported, "\"{}\" memory cannot be mapped", id_);
    const TenonAbiMemory range = to_abi(memory);
    void* mapped = nullptr;
    check(table_.map(table_.self, &range, to_abi(access), &mapped));
    return checked(mapped);
  }

  StartedMapping map_async(const Memory& memory, Access access) override {
    if (!table_.map_async) return TensorHandleFactory::map_async(memory, access);
    const TenonAbiMemory range = to_abi(memory);
    void* mapped = nullptr;
    auto fence = blank<TenonAbiFence>();
    check(table_.map_async(table_.self, &range, to_abi(access), &mapped, &fence));
    const auto wait = [fence, owner = take(fence.owner)](bool block) {
      int32_t done = 0;
      check(fence.wait(fence.self, block ? 1 : 0, &done));
      return done != 0;
    };
    if (!fence.wait) fail(ErrorCode::backend, "\"{}\" gave a fence without its wait", id_);
    return {checked(mapped), wait};
  }

  void unmap(const Memory& memory, std::byte* mapped) noexcept override {
    const TenonAbiMemory range = to_abi(memory);
    table_.unmap(table_.self, &range, mapped);
  }

  void write(const Memory& memory, const std::byte* from) override {
    const TenonAbiMemory range = to_abi(memory);
    table_.write ? check(table_.write(table_.self, &range, from)) : TensorHandleFactory::write(memory, from);
  }

  void read(const Memory& memory, std::byte* to) override {
    const TenonAbiMemory range = to_abi(memory);
    table_.read ? check(table_.read(table_.self, &range, to)) : TensorHandleFactory::read(memory, to);
  }

  void finish() override {
    if (table_.finish) check(table_.finish(table_.self));
  }

  std::optional<std::string> import_refusal(const ExternalMemory& external) const override {
    if (!table_.can_import) return std::nullopt;
    const TenonExternalMemory outside = to_abi(external);
    return refusal_in(table_.can_import(table_.self, &outside));
  }

  Memory import(const ExternalMemory& external) override {
    if (!table_.import_memory) return TensorHandleFactory::import(external);
    const TenonExternalMemory outside = to_abi(external);
    TenonAbiMemory given{};
    check(table_.import_memory(table_.self, &outside, &given));
    return own(given, external.size);
  }

  ExternalMemory export_memory(const Memory& memory, MemorySource source) override {
    if (!table_.export_memory) return TensorHandleFactory::export_memory(memory, source);
    const TenonAbiMemory range = to_abi(memory);
    TenonExternalMemory outside = to_abi(ExternalMemory{.source = source});
    check(table_.export_memory(table_.self, &range, outside.source, &outside));
    return from_abi(outside);
  }

  void begin_use(const Memory& memory, const ExternalMemory& origin, Access access) override {
    bracket(table_.begin_use, memory, origin, access);
  }

  void end_use(const Memory& memory, const ExternalMemory& origin, Access access) override {
    bracket(table_.end_use, memory, origin, access);
  }

 private:
  std::byte* checked(void* mapped) const {
    if (!mapped) fail(ErrorCode::backend, "\"{}\" mapped its memory to a null pointer", id_);
    return static_cast<std::byte*>(mapped);
  }

  Memory own(const TenonAbiMemory& given, size_t wanted) {
    const auto release = [factory = shared_from_this(), given](void* /*token*/) {
      factory->table_.release(factory->table_.self, &given);
    };
    Memory memory{given.native, given.offset, given.size, {given.token, release}};
    if (given.size < wanted) fail(ErrorCode::backend, "\"{}\" gave {} bytes, not {}", id_, given.size, wanted);
    return memory;
  }

  void bracket(decltype(TenonAbiFactory::begin_use) function, const Memory& memory, const ExternalMemory& origin,
               Access access) const {
    const TenonAbiMemory range = to_abi(memory);
    const TenonExternalMemory outside = to_abi(origin);
    if (function) check(function(table_.self, &range, &outside, to_abi(access)));
  }

  TenonAbiFactory table_;
  std::shared_ptr<void> owner_;
  std::string id_;
};

bool is_complete(const TenonAbiFactory& table) {
  const bool reachable = table.map ? table.unmap != nullptr : table.write && table.read;
  return table.id && table.allocate && table.release && reachable;
}

}  // namespace

std::shared_ptr<TensorHandleFactory> load_factory(const TenonAbiFactory* given) {
  if (!given) return host_factory();
  const TenonAbiFactory table = whole_table(*given);
  const std::shared_ptr<void> owner = take(table.owner);
  if (!is_complete(table)) {
    fail(ErrorCode::backend, "a factory needs id, allocate, release, and either map and unmap or write and read");
  }

  static std::mutex mutex;
  // A plug-in without state may give a null `self`, so its code is part of the key.
  static std::map<std::pair<void*, void*>, std::weak_ptr<LoadedFactory>> living;
  const std::scoped_lock lock(mutex);
  std::erase_if(living, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<LoadedFactory>& entry = living[{table.self, reinterpret_cast<void*>(table.allocate)}];
  std::shared_ptr<LoadedFactory> factory = entry.lock();
  if (!factory) entry = factory = std::make_shared<LoadedFactory>(table, owner);
  return factory;
}

}  // namespace tenon::abi
