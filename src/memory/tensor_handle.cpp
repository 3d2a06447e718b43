// A handle's layout, its own memory, and the handles that are made from it.
#include "tenon/memory/tensor_handle.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "memory/handle_state.hpp"
#include "memory/layout.hpp"
#include "tenon/memory/memory_group.hpp"

namespace tenon {
namespace {

Address address_of(const Memory& memory, const std::shared_ptr<TensorHandleFactory>& factory) {
  const auto native = reinterpret_cast<uintptr_t>(memory.native);
  return factory == host_factory() ? Address{{}, native + memory.offset} : Address{{0, native}, memory.offset};
}

}  // namespace

TensorHandle::State::State(std::shared_ptr<TensorHandleFactory> maker, TensorInfo tensor,
                           std::span<const int64_t> layout)
    : factory(std::move(maker)),
      info(std::move(tensor)),
      byte_count(info.byte_count()),
      extent(layout.empty() ? byte_count : checked_extent(info, layout)),
      strides(layout.empty() ? dense_byte_strides(info) : Strides(layout.begin(), layout.end())) {
  if (!factory) fail(ErrorCode::invalid_argument, "a tensor handle needs a factory");
}

// In a loop, since a model may nest windows deeper than the stack would allow.
TensorHandle::State::~State() {
  for (std::shared_ptr<State> above = std::move(parent); above;) {
    --above->children;
    above = above.use_count() == 1 ? std::move(above->parent) : nullptr;
  }
}

std::string TensorHandle::State::complaint(std::string_view what) const {
  return fmt::format("the handle for {} {}", to_string(info), what);
}

void TensorHandle::State::misuse(std::string_view what) const {
  throw Error(ErrorCode::invalid_argument, complaint(what));
}

void TensorHandle::State::require_independent(std::string_view action) const {
  if (parent) misuse(fmt::format("has its parent's memory, and cannot {}", action));
  if (managed) misuse(fmt::format("is managed by a group, and cannot {}", action));
}

void TensorHandle::State::hold(Memory memory) {
  const Address address = address_of(memory, factory);
  backing = {std::move(memory), address};
}

const Backing& TensorHandle::State::backed() const {
  if (!root->backing) misuse("has no memory; allocate it, import some, or acquire its group");
  return *root->backing;
}

TensorHandle::TensorHandle(std::shared_ptr<TensorHandleFactory> factory, TensorInfo info,
                           std::span<const int64_t> strides)
    : state_(std::make_shared<State>(std::move(factory), std::move(info), strides)) {}

const TensorInfo& TensorHandle::info() const { return state_->info; }
const Strides& TensorHandle::strides() const { return state_->strides; }
size_t TensorHandle::byte_count() const { return state_->byte_count; }
size_t TensorHandle::extent() const { return state_->extent; }
const std::shared_ptr<TensorHandleFactory>& TensorHandle::factory() const { return state_->factory; }
bool TensorHandle::has_memory() const { return state_->root->backing.has_value(); }
Memory TensorHandle::native() const { return state_->backed().memory.slice(state_->offset, state_->extent); }

std::byte* TensorHandle::address() const {
  const Memory& memory = state_->backed().memory;
  return static_cast<std::byte*>(memory.native) + memory.offset + state_->offset;
}

bool TensorHandle::overlaps(const TensorHandle& other) const {
  const Address& mine = state_->backed().address;
  const Address& theirs = other.state_->backed().address;
  const uint64_t my_start = mine.position + state_->offset;
  const uint64_t their_start = theirs.position + other.state_->offset;
  return mine.space == theirs.space &&
         std::max(my_start, their_start) < std::min(my_start + extent(), their_start + other.extent());
}

void TensorHandle::manage(MemoryGroup& group) {
  state_->require_independent("join a group");
  if (has_memory()) state_->misuse("has memory already; free it first");
  if (group.factory() != factory()) state_->misuse("is from another factory than the group");
  if (group.planned_) state_->misuse("cannot join a group that is planned");
  if (!group.clock_) group.clock_ = std::make_shared<int64_t>(0);
  group.handles_.push_back(*this);
  state_->managed = {group.clock_, (*group.clock_)++};
}

void TensorHandle::allocate() {
  if (auto& managed = state_->managed) {
    if (managed->end) state_->misuse("is allocated already");
    managed->end = *managed->clock;
    return;
  }
  state_->require_independent("allocate");
  if (has_memory()) state_->misuse("has memory already; free it first");
  state_->hold(factory()->allocate(std::max<size_t>(extent(), 1)));
}

void TensorHandle::adopt(Memory memory) {
  state_->require_independent("adopt memory");
  if (memory.size < extent()) state_->misuse(fmt::format("needs {} bytes, not {}", extent(), memory.size));
  if (extent() != 0 && address_of(memory, factory()).position % state_->alignment != 0) {
    state_->misuse("needs memory that is aligned to its element's size");
  }
  state_->hold(std::move(memory));
}

void TensorHandle::free() {
  state_->require_independent("be freed");
  state_->backing.reset();
}

bool TensorHandle::release_if_unused() {
  state_->require_independent("be freed");
  const bool unused = state_.use_count() == 1;
  if (unused) free();
  return unused;
}

TensorHandle TensorHandle::view_at(size_t offset, TensorInfo info, std::span<const int64_t> strides) const {
  if (!is_dense()) state_->misuse(fmt::format("has padded rows, and cannot be viewed as {}", to_string(info)));
  const TensorHandle view(factory(), std::move(info), strides);
  if (offset > extent() || view.extent() > extent() - offset) {
    state_->misuse(fmt::format("has no room for {} at byte {}", to_string(view.info()), offset));
  }
  view.state_->attach(state_, offset);
  return view;
}

TensorHandle TensorHandle::view_as(TensorInfo info) const {
  if (info.byte_count() != byte_count()) {
    state_->misuse(fmt::format("cannot be viewed as {}, which is of another size", to_string(info)));
  }
  if (info.shape != shape() || is_dense()) return view_at(0, std::move(info));
  const TensorHandle view(factory(), std::move(info), strides());
  view.state_->attach(state_, 0);
  return view;
}

TensorHandle TensorHandle::sub_tensor(Shape window, std::span<const int64_t> origin) const {
  if (!factory()->traits().sub_tensors) {
    fail(ErrorCode::unsupported, "\"{}\" memory has no sub-tensors; copy the part instead", factory()->id());
  }
  bool inside = window.size() == shape().size() && origin.size() == shape().size();
  for (size_t axis = 0; inside && axis < window.size(); ++axis) {
    inside = origin[axis] >= 0 && window[axis] >= 0 && window[axis] <= shape()[axis] - origin[axis];
  }
  if (!inside) state_->misuse(fmt::format("has no window of {} at {}", to_string(window), to_string(origin)));

  Quantization quantization = info().quantization;
  if (const int axis = quantization.axis(); quantization.per_axis()) {
    if (axis < 0 || axis >= info().rank() || std::ssize(quantization.scales()) != shape()[axis]) {
      state_->misuse("has scales that fit none of its axes");
    }
    const auto cut = [&](auto all) { return std::vector(&all[origin[axis]], &all[origin[axis]] + window[axis]); };
    if (window[axis] != 0) quantization = {cut(quantization.scales()), cut(quantization.zero_points()), axis};
  }
  const TensorHandle part(factory(), {info().type, std::move(window), std::move(quantization)}, strides());
  size_t offset = 0;
  for (size_t axis = 0; part.extent() != 0 && axis < origin.size(); ++axis) offset += origin[axis] * strides()[axis];
  part.state_->attach(state_, offset);
  part.state_->is_window = true;
  return part;
}

void TensorHandle::State::attach(std::shared_ptr<State> whole, size_t start) {
  root = whole->root;
  offset = whole->offset + start;
  // The root's memory is only known to be aligned to the size of its own elements, unless it was allocated.
  const bool imported = root->backing && root->backing->origin;
  if ((offset + (imported ? root->backing->address.position : 0)) % size_of(info.type) != 0) {
    misuse("would not be aligned to its element's size");
  }
  parent = std::move(whole);
  ++parent->children;
  size_t known = root->alignment;
  while (known < size_of(info.type) && !root->alignment.compare_exchange_weak(known, size_of(info.type))) {
  }
}

std::optional<TensorHandle> TensorHandle::parent() const {
  if (!state_->parent) return std::nullopt;
  return TensorHandle(state_->parent);
}

bool TensorHandle::is_sub_tensor() const { return state_->is_window; }
size_t TensorHandle::offset() const { return state_->offset; }

size_t TensorHandle::pool_offset() const {
  if (!state_->managed || !state_->managed->offset) state_->misuse("is not in a planned group");
  return *state_->managed->offset;
}

TensorHandle TensorHandle::placed_in(const TensorHandle& pool) const {
  const bool is_imported = pool.has_memory() && pool.state_->backed().origin;
  if (pool.factory() != factory() && !is_imported) state_->misuse("has no place in a pool of another factory");
  return pool.view_at(pool_offset(), info(), strides());
}

}  // namespace tenon
