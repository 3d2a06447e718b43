#include "backend/kit/factory_table.hpp"

#include <string>

#include "backend/abi.hpp"

namespace tenon::kit {
namespace {

using Token = std::shared_ptr<void>;

TensorHandleFactory& factory_of(void* self) { return *static_cast<TensorHandleFactory*>(self); }

TenonAbiMemory hand_over(Memory memory) {
  return {memory.native, memory.offset, memory.size, new Token(std::move(memory.owner))};
}

TenonStatus allocate(void* self, size_t bytes, TenonAbiMemory* memory) {
  return guard([&] { *memory = hand_over(factory_of(self).allocate(bytes)); });
}

void release(void* /*self*/, const TenonAbiMemory* memory) { delete static_cast<Token*>(memory->token); }

TenonStatus map(void* self, const TenonAbiMemory* memory, uint32_t access, void** mapped) {
  return guard([&] { *mapped = factory_of(self).map(own_memory(*memory), abi::access_from(access)); });
}

TenonStatus wait(void* self, int32_t block, int32_t* done) {
  return guard([&] { *done = static_cast<StartedMapping*>(self)->wait(block != 0) ? 1 : 0; });
}

TenonStatus map_async(void* self, const TenonAbiMemory* memory, uint32_t access, void** mapped, TenonAbiFence* fence) {
  return guard([&] {
    auto started =
        std::make_unique<StartedMapping>(factory_of(self).map_async(own_memory(*memory), abi::access_from(access)));
    *mapped = started->bytes;
    fence->self = started.get();
    fence->owner = abi::hand_over(std::move(started));
    fence->wait = wait;
  });
}

void unmap(void* self, const TenonAbiMemory* memory, void* mapped) {
  factory_of(self).unmap(own_memory(*memory), static_cast<std::byte*>(mapped));
}

TenonStatus write(void* self, const TenonAbiMemory* memory, const void* from) {
  return guard([&] { factory_of(self).write(own_memory(*memory), static_cast<const std::byte*>(from)); });
}

TenonStatus read(void* self, const TenonAbiMemory* memory, void* to) {
  return guard([&] { factory_of(self).read(own_memory(*memory), static_cast<std::byte*>(to)); });
}

TenonStatus finish(void* self) {
  return guard([&] { factory_of(self).finish(); });
}

TenonStatus can_import(void* self, const TenonExternalMemory* external) {
  return abi::guard_refusal([&] { return factory_of(self).import_refusal(abi::from_abi(*external)); });
}

TenonStatus import_memory(void* self, const TenonExternalMemory* external, TenonAbiMemory* memory) {
  return guard([&] { *memory = hand_over(factory_of(self).import(abi::from_abi(*external))); });
}

TenonStatus export_memory(void* self, const TenonAbiMemory* memory, uint32_t source, TenonExternalMemory* external) {
  return guard([&] {
    *external = abi::to_abi(factory_of(self).export_memory(own_memory(*memory), static_cast<MemorySource>(source)));
  });
}

template <auto Bracket>
TenonStatus bracket(void* self, const TenonAbiMemory* memory, const TenonExternalMemory* origin, uint32_t access) {
  return guard(
      [&] { (factory_of(self).*Bracket)(own_memory(*memory), abi::from_abi(*origin), abi::access_from(access)); });
}

}  // namespace

Memory own_memory(const TenonAbiMemory& memory) {
  // An empty tensor may have no memory at all.
  return {memory.native, memory.offset, memory.size, memory.token ? *static_cast<Token*>(memory.token) : nullptr};
}

TenonAbiFactory table_for(const std::shared_ptr<TensorHandleFactory>& factory) {
  const FactoryTraits traits = factory->traits();
  void* const context = factory->context();
  auto kept = std::make_unique<std::pair<std::shared_ptr<TensorHandleFactory>, std::string>>(factory, factory->id());
  const char* const id = kept->second.c_str();
  return {
      .size = sizeof(TenonAbiFactory),
      .self = factory.get(),
      .owner = abi::hand_over(std::move(kept)),
      .id = id,
      .context = context,
      .imports = traits.imports.bits,
      .exports = traits.exports.bits,
      .sub_tensors = traits.sub_tensors ? 1 : 0,
      .allocate = allocate,
      .release = release,
      .map = traits.mapping ? map : nullptr,
      .unmap = unmap,
      .write = write,
      .read = read,
      .finish = finish,
      .import_memory = import_memory,
      .export_memory = export_memory,
      .begin_use = bracket<&TensorHandleFactory::begin_use>,
      .end_use = bracket<&TensorHandleFactory::end_use>,
      .can_import = can_import,
      .map_async = traits.async_mapping ? map_async : nullptr,
  };
}

}  // namespace tenon::kit
