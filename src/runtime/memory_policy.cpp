#include "runtime/memory_policy.hpp"

#include <algorithm>
#include <map>

#include "core/fail.hpp"

namespace tenon {
namespace {

using Factories = std::vector<std::shared_ptr<TensorHandleFactory>>;

Factories importing(Factories factories, MemorySource source) {
  std::erase_if(factories, [&](const auto& factory) { return !factory->traits().imports.contains(source); });
  return factories;
}

/// Those of a backend's factories that can work with its allocator, which may be null.
Factories usable_factories(const NamedBackend& named, const Allocator* allocator, bool protected_mode) {
  Factories factories = named.backend->factories();
  if (factories.empty()) fail(ErrorCode::backend, "the backend \"{}\" lists no factory", named.id);
  if (protected_mode && importing(factories, MemorySource::dma_buf_protected).empty()) {
    fail(ErrorCode::unsupported, "the backend \"{}\" cannot work in protected memory; take it off the list", named.id);
  }
  if (protected_mode != (allocator != nullptr && allocator->source() == MemorySource::dma_buf_protected)) {
    fail(ErrorCode::invalid_argument,
         "the backend \"{}\" needs an allocator of protected memory in protected mode, "
         "and must have none otherwise",
         named.id);
  }
  if (allocator != nullptr) factories = importing(std::move(factories), allocator->source());
  if (factories.empty()) {
    fail(ErrorCode::unsupported, "the backend \"{}\" cannot import the {} memory of its allocator", named.id,
         to_string(allocator->source()));
  }
  return factories;
}

}  // namespace

MemoryPolicy::MemoryPolicy(std::span<const NamedBackend> backends, const LoadOptions& options)
    : protected_mode(options.protected_mode), arena_limit(options.arena_limit), planner(options.planner) {
  std::map<std::string_view, std::shared_ptr<Allocator>> allocators;
  for (const auto& [name, allocator] : options.allocators) {
    const std::string_view id = backend_id(name);
    if (!allocators.emplace(id, allocator).second) fail(ErrorCode::invalid_argument, "\"{}\" has two allocators", id);
    if (std::ranges::find(backends, id, &NamedBackend::id) == backends.end()) {
      fail(ErrorCode::invalid_argument, "there is an allocator for \"{}\", which is not in the list of backends", id);
    }
  }
  // Backends with a factory in common share its pool, and so its allocator.
  std::map<const TensorHandleFactory*, std::shared_ptr<Allocator>> allocator_of;
  for (const NamedBackend& named : backends) {
    const auto given = allocators.find(named.id);
    const std::shared_ptr<Allocator> allocator = given == allocators.end() ? nullptr : given->second;
    std::vector<MemoryKind>& kinds = choices.emplace_back();
    for (const auto& factory : usable_factories(named, allocator.get(), protected_mode)) {
      kinds.push_back({factory});
      if (allocator && allocator_of.try_emplace(factory.get(), allocator).first->second != allocator) {
        fail(ErrorCode::invalid_argument,
             "the backend \"{}\" shares \"{}\" memory with another; give both one allocator", named.id, factory->id());
      }
    }
  }
  for (std::vector<MemoryKind>& kinds : choices) {
    for (MemoryKind& kind : kinds) kind.allocator = allocator_of[kind.factory.get()];
  }
  if (!protected_mode) host = {host_factory(), allocator_of[host_factory().get()]};
}

}  // namespace tenon
