#include "tenon/memory/memory_group.hpp"

#include "core/fail.hpp"
#include "memory/handle_state.hpp"

namespace tenon {
namespace {

constexpr size_t least_alignment = 64;

}  // namespace

std::vector<Lifetime> MemoryGroup::lifetimes() const {
  std::vector<Lifetime> lifetimes;
  lifetimes.reserve(handles_.size());
  for (const TensorHandle& handle : handles_) {
    const auto& managed = *handle.state_->managed;
    if (!managed.end) handle.state_->misuse("was managed but never allocated");
    lifetimes.push_back(
        {managed.start, *managed.end, (handle.extent() + least_alignment - 1) / least_alignment * least_alignment});
  }
  return lifetimes;
}

void MemoryGroup::plan(const PlanningStrategy& strategy) {
  if (pool_) fail(ErrorCode::invalid_argument, "the memory group has its memory; release it before planning again");
  const std::vector<Lifetime> buffers = lifetimes();
  const std::vector<size_t> offsets = strategy ? strategy(buffers) : plan_offsets(buffers);
  const PlanSizes sizes = verify_plan(buffers, offsets, least_alignment);
  for (size_t index = 0; index < handles_.size(); ++index) handles_[index].state_->managed->offset = offsets[index];
  pool_bytes_ = sizes.arena_bytes;
  peak_live_bytes_ = sizes.peak_live_bytes;
  planned_ = true;
}

void MemoryGroup::acquire(const std::shared_ptr<Allocator>& allocator) {
  if (!planned_) fail(ErrorCode::invalid_argument, "the memory group is not planned yet");
  if (pool_) fail(ErrorCode::invalid_argument, "the memory group has its memory already; release it first");
  TensorHandle pool(factory_, {DataType::uint8, {static_cast<int64_t>(pool_bytes_)}});
  allocator ? pool.allocate(allocator) : pool.allocate();
  for (const TensorHandle& handle : handles_) {
    Backing part = pool.state_->backed();
    part.start = handle.pool_offset();
    part.memory = part.memory.slice(part.start, handle.extent());
    part.address.position += part.start;
    handle.state_->backing = std::move(part);
  }
  pool_ = std::move(pool);
}

void MemoryGroup::release() {
  for (const TensorHandle& handle : handles_) handle.state_->backing.reset();
  if (pool_) pool_->free();
  pool_.reset();
}

const TensorHandle& MemoryGroup::pool() const {
  if (!pool_) fail(ErrorCode::invalid_argument, "the memory group has no pool; acquire it first");
  return *pool_;
}

MemoryGroup MemoryGroup::twin() const {
  MemoryGroup other(factory_);
  other.pool_bytes_ = pool_bytes_;
  other.peak_live_bytes_ = peak_live_bytes_;
  other.planned_ = planned_;
  return other;
}

TensorHandle MemoryGroup::make_pool() const {
  MemoryGroup other = twin();
  other.acquire();
  return other.pool();
}

}  // namespace tenon
