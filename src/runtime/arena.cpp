#include <algorithm>

#include "core/fail.hpp"
#include "core/out_of_memory.hpp"
#include "runtime/arena_state.hpp"

namespace tenon {
namespace {

/// A handle of `factory` to the same bytes as `tensor`.
TensorHandle import_into(const std::shared_ptr<TensorHandleFactory>& factory, const TensorHandle& tensor) {
  const std::optional<MemorySource> source = common_source(*tensor.factory(), tensor.export_sources(), *factory);
  if (!source) {
    fail(ErrorCode::unsupported, "\"{}\" cannot import from \"{}\" memory", factory->id(), tensor.factory()->id());
  }
  const ExportedMemory exported = tensor.export_memory(*source);
  TensorHandle imported(factory, tensor.info());
  imported.import(exported.memory, exported.strides, [kept = exported.owner] {});
  return imported;
}

}  // namespace

Arena::State::Turn::Turn(State& arena) : arena_(arena) {
  if (arena.busy_.exchange(true, std::memory_order_acquire)) {
    fail(ErrorCode::invalid_argument, "the arena is in use; sessions that share one must take turns");
  }
}

size_t Arena::State::bytes() const {
  size_t total = 0;
  for (const Pool& pool : pools_) total += pool.group.pool_bytes();
  return total;
}

void Arena::State::reserve(const Plan& plan) {
  size_t growth = 0;
  for (const auto& [kind, group] : plan.pools) {
    const auto held = std::ranges::find(pools_, kind, &Pool::kind);
    if (held != pools_.end() && held->group.pool_bytes() >= group.pool_bytes()) continue;
    if (held != pools_.end()) free(held);
    growth += group.pool_bytes();
  }
  // What other plans left behind must not take this one past its limit.
  if (growth != 0 && bytes() + growth > plan.arena_limit) release();
  for (const auto& [kind, group] : plan.pools) {
    if (std::ranges::count(pools_, kind, &Pool::kind) != 0) continue;
    MemoryGroup twin = group.twin();
    twin.acquire(kind.allocator);
    pools_.push_back({kind, std::move(twin)});
  }
}

TensorHandle Arena::State::pool(const MemoryKind& kind, const std::shared_ptr<TensorHandleFactory>& factory) {
  Pool& pool = *std::ranges::find(pools_, kind, &Pool::kind);
  if (factory == kind.factory) return pool.group.pool();
  // One import of the whole pool, since OpenCL leaves imports that overlap undefined.
  const auto known = std::ranges::find(pool.imports, factory, &TensorHandle::factory);
  return known != pool.imports.end() ? *known : pool.imports.emplace_back(import_into(factory, pool.group.pool()));
}

void Arena::State::free(std::vector<Pool>::iterator pool) {
  ++generation_;
  // Idle sessions still have views of these, so dropping ours would free nothing.
  for (TensorHandle& handle : pool->imports) handle.free();
  pool->group.release();
  pools_.erase(pool);
}

void Arena::State::release() {
  while (!pools_.empty()) free(pools_.begin());
}

Arena::Arena() : state_(reporting_memory([] { return std::make_shared<State>(); })) {}

size_t Arena::bytes() const {
  const State::Turn turn(*state_);
  return state_->bytes();
}

void Arena::release() {
  const State::Turn turn(*state_);
  state_->release();
}

}  // namespace tenon
