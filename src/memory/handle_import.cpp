// Memory that passes between a handle and the outside.
#include <algorithm>
#include <limits>

#include "core/fail.hpp"
#include "memory/dma_buf.hpp"
#include "memory/handle_state.hpp"
#include "memory/layout.hpp"

namespace tenon {
namespace {

bool has_descriptor(MemorySource source) {
  return source == MemorySource::dma_buf || source == MemorySource::dma_buf_protected;
}

/// Ends an import in order: the factory lets go, our descriptor closes, and then the caller hears of it.
struct Loan {
  Loan() = default;
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    imported.reset();
    buffer.reset();
    if (release) release();
  }

  std::shared_ptr<TensorHandleFactory> factory;
  std::shared_ptr<void> imported;
  std::optional<DmaBuf> buffer;
  TensorHandle::Release release;
};

/// A dma-buf's space is not known before it is opened.
Address address_of(const ExternalMemory& memory) {
  const auto object = reinterpret_cast<uintptr_t>(memory.object);
  return memory.source == MemorySource::host ? Address{{}, object + memory.offset}
                                             : Address{{0, object}, memory.offset};
}

Backing borrow(const std::shared_ptr<TensorHandleFactory>& factory, ExternalMemory memory,
               TensorHandle::Release release) {
  Address address = address_of(memory);
  // A plain pointer needs no loan, so that binding one allocates nothing.
  const std::shared_ptr<Loan> loan = release || has_descriptor(memory.source) ? std::make_shared<Loan>() : nullptr;
  if (has_descriptor(memory.source)) {
    memory.descriptor = loan->buffer.emplace(memory.descriptor).descriptor();
    address.space = loan->buffer->identity();
  }
  Memory imported = memory.size == 0 ? Memory{} : factory->import(memory);
  if (loan) {
    loan->factory = factory;
    loan->imported = std::move(imported.owner);
    loan->release = std::move(release);
    imported.owner = {loan, loan->imported.get()};
  }
  const bool is_plain = memory.source == MemorySource::host && factory == host_factory();
  return {std::move(imported), address, memory, memory.size != 0 && !is_plain};
}

}  // namespace

std::span<const int64_t> TensorHandle::State::import_layout(std::span<const int64_t> given) const {
  if (!given.empty()) return given;
  return made_strides.empty() ? strides : made_strides;
}

std::optional<std::string> TensorHandle::State::import_refusal(ExternalMemory memory, std::span<const int64_t> layout,
                                                               size_t needed) const {
  if (!factory->traits().imports.contains(memory.source)) {
    return complaint(
        fmt::format("is in \"{}\" memory, which cannot import {} memory", factory->id(), to_string(memory.source)));
  }
  if (children != 0 && !std::ranges::equal(layout, strides)) {
    return complaint("has sub-tensors or views, so its strides must stay");
  }
  if (memory.size < needed) return complaint(fmt::format("needs {} bytes, not {}", needed, memory.size));
  if (memory.offset > std::numeric_limits<size_t>::max() / 2) return complaint("cannot start at such an offset");
  if (!has_descriptor(memory.source) && memory.object == nullptr && needed != 0) {
    return complaint("cannot import a null pointer");
  }
  if (address_of(memory).position % alignment != 0) {
    return complaint("needs memory that is aligned to its element's size");
  }
  memory.size = needed;
  if (has_descriptor(memory.source)) {
    if (std::optional<std::string> reason = dma_buf_refusal(memory)) return reason;
  }
  return needed == 0 ? std::nullopt : factory->import_refusal(memory);
}

std::optional<ExternalMemory> TensorHandle::State::origin() const {
  std::optional<ExternalMemory> part = backed().origin;
  if (part) {
    part->offset += backed().start + offset;
    part->size = extent;
  }
  return part;
}

MemorySources TensorHandle::import_sources() const {
  return state_->parent || state_->managed ? MemorySources{} : factory()->traits().imports;
}

std::optional<std::string> TensorHandle::import_refusal(const ExternalMemory& memory,
                                                        std::span<const int64_t> strides) const {
  try {
    state_->require_independent("import memory");
    const std::span<const int64_t> layout = state_->import_layout(strides);
    return state_->import_refusal(memory, layout, checked_extent(info(), layout));
  } catch (const Error& misuse) {
    return misuse.what();
  }
}

void TensorHandle::import(const ExternalMemory& memory, std::span<const int64_t> strides, Release release) {
  State& state = *state_;
  state.require_independent("import memory");
  const std::span<const int64_t> layout = state.import_layout(strides);
  const bool keeps_layout = layout.data() == state.strides.data();
  ExternalMemory range = memory;
  range.size = keeps_layout ? state.extent : checked_extent(info(), layout);
  if (const std::optional<std::string> reason = state.import_refusal(memory, layout, range.size)) {
    throw Error(ErrorCode::invalid_argument, *reason);
  }
  if (!keeps_layout && state.made_strides.empty()) state.made_strides = state.strides;
  std::optional<Backing> backing = borrow(state.factory, range, std::move(release));
  if (!keeps_layout) std::ranges::copy(layout, state.strides.begin());
  state.extent = range.size;
  std::swap(state.backing, backing);  // so that the earlier memory's callback finds the handle in order
}

void TensorHandle::unimport() {
  if (!has_memory() || !state_->backed().origin) state_->misuse("has no imported memory");
  free();
}

void TensorHandle::allocate(const std::shared_ptr<Allocator>& allocator) {
  constexpr size_t alignment = 64;
  state_->require_independent("use an allocator");
  if (!allocator) state_->misuse("was given no allocator");
  if (has_memory()) state_->misuse("has memory already; free it first");
  const ExternalMemory memory = allocator->allocate(std::max<size_t>(extent(), 1));
  try {
    const auto base = memory.source == MemorySource::host ? reinterpret_cast<uintptr_t>(memory.object) : 0;
    if (memory.source != allocator->source() || memory.read_only || (base + memory.offset) % alignment != 0) {
      fail(ErrorCode::invalid_argument, "it must give writable {} memory that starts on a multiple of {}",
           to_string(allocator->source()), alignment);
    }
    import(memory, strides(), [allocator, memory] { allocator->free(memory); });
  } catch (const Error& error) {
    allocator->free(memory);
    fail_in("the allocator's memory cannot be used", error);
  }
}

bool TensorHandle::is_read_only() const {
  const std::optional<ExternalMemory>& origin = state_->backed().origin;
  return origin && origin->read_only;
}

bool TensorHandle::is_protected() const {
  const std::optional<ExternalMemory>& origin = state_->backed().origin;
  return origin && origin->source == MemorySource::dma_buf_protected;
}

MemorySources TensorHandle::export_sources() const {
  const std::optional<Backing>& backing = state_->root->backing;
  return backing && backing->origin ? MemorySources{backing->origin->source} : factory()->traits().exports;
}

ExportedMemory TensorHandle::export_memory(MemorySource source) const {
  const Memory memory = native();
  if (!export_sources().contains(source)) {
    state_->misuse(fmt::format("in \"{}\" cannot be exported as {} memory", factory()->id(), to_string(source)));
  }
  factory()->finish();
  std::optional<ExternalMemory> external = state_->origin();
  if (!external) {
    external = factory()->export_memory(state_->backed().memory, source);
    external->offset += state_->offset;
    external->size = extent();
  }
  return {*external, strides(), std::make_shared<std::pair<TensorHandle, Memory>>(*this, memory)};
}

void TensorHandle::begin_use(Access access) const {
  const Backing& backing = state_->backed();
  if (access != Access::read && is_read_only()) state_->misuse("is read-only");
  if (backing.needs_bracket && extent() != 0) factory()->begin_use(native(), *backing.origin, access);
}

void TensorHandle::end_use(Access access) const {
  const Backing& backing = state_->backed();
  if (backing.needs_bracket && extent() != 0) factory()->end_use(native(), *backing.origin, access);
}

}  // namespace tenon
