#include "tenon/memory/mapping.hpp"

#include <future>

#include "core/fail.hpp"
#include "memory/handle_state.hpp"

namespace tenon {
namespace {

/// The padding may be another tensor.
Access sparing_padding(const TensorHandle& handle, Access access) {
  return access == Access::write && !handle.is_dense() ? Access::read_write : access;
}

}  // namespace

Mapping::Mapping(std::shared_ptr<TensorHandleFactory> factory, Memory memory, Access access,
                 const std::optional<ExternalMemory>& origin, std::shared_ptr<const void> user)
    : factory_(std::move(factory)),
      user_(std::move(user)),
      memory_(std::move(memory)),
      access_(access),
      origin_(origin) {
  if (memory_.size == 0) return;
  if (origin_) factory_->begin_use(memory_, *origin_, access_);
  data_ = factory_->map(memory_, access_);
}

Mapping::Mapping(std::shared_ptr<TensorHandleFactory> factory, Memory memory, std::byte* mapped,
                 std::shared_ptr<const void> user)
    : factory_(std::move(factory)), user_(std::move(user)), memory_(std::move(memory)), data_(mapped) {}

Mapping::~Mapping() {
  if (!factory_ || memory_.size == 0) return;
  factory_->unmap(memory_, data_);
  try {
    if (origin_) factory_->end_use(memory_, *origin_, access_);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the buffer's next bracket meets the same fault
  }
}

bool TensorHandle::State::is_host_visible() const {
  const std::optional<ExternalMemory>& from = backed().origin;
  return factory == host_factory() || (from && host_factory()->traits().imports.contains(from->source));
}

void TensorHandle::State::require_host_access(Access access) const {
  const std::optional<ExternalMemory>& from = backed().origin;
  if (from && from->source == MemorySource::dma_buf_protected) misuse("is protected: the host cannot map or copy it");
  if (from && from->read_only && access != Access::read) misuse("is read-only");
}

Mapping TensorHandle::map(Access access) const {
  state_->require_host_access(access);
  access = sparing_padding(*this, access);
  if (!state_->is_host_visible()) {
    if (!factory()->traits().mapping) {
      fail(ErrorCode::unsupported, "\"{}\" memory cannot be mapped; use copy_from and copy_to", factory()->id());
    }
    return {factory(), native(), access, std::nullopt, state_};
  }
  const std::optional<ExternalMemory> origin = state_->origin();
  if (factory() == host_factory() || extent() == 0) return {factory(), native(), access, origin, state_};
  // Outside `begin_use` and `end_use`, what a device imported is up to date where it came from.
  auto user = std::make_shared<std::pair<TensorHandle, Memory>>(*this, native());
  return {host_factory(), host_factory()->import(*origin), access, origin, std::move(user)};
}

struct PendingMapping::State {
  std::optional<Mapping> started = {};  // by the factory
  std::function<bool(bool block)> wait = {};
  std::future<Mapping> later = {};  // otherwise
};

PendingMapping::PendingMapping(std::unique_ptr<State> state) : state_(std::move(state)) {}
PendingMapping::PendingMapping(PendingMapping&&) noexcept = default;

PendingMapping::~PendingMapping() {
  try {
    if (state_ && state_->started) state_->wait(true);
  } catch (...) {  // NOLINT(bugprone-empty-catch): nobody wants the bytes any more
  }
}

bool PendingMapping::ready() const {
  if (!state_) return true;
  if (state_->started) return state_->wait(false);
  return state_->later.wait_for(std::chrono::seconds(0)) != std::future_status::timeout;
}

Mapping PendingMapping::wait() {
  if (!state_) fail(ErrorCode::invalid_argument, "the mapping has been handed over already");
  const std::unique_ptr<State> state = std::move(state_);
  if (!state->started) return state->later.get();
  state->wait(true);
  return std::move(*state->started);
}

PendingMapping TensorHandle::map_async(Access access) const {
  state_->require_host_access(access);
  auto pending = std::make_unique<PendingMapping::State>();
  if (factory()->traits().async_mapping && !state_->is_host_visible() && extent() != 0) {
    StartedMapping started = factory()->map_async(native(), sparing_padding(*this, access));
    pending->started.emplace(Mapping(factory(), native(), started.bytes, state_));
    pending->wait = std::move(started.wait);
    return PendingMapping(std::move(pending));
  }
  // The waiting thread gets a handle of its own, so that the caller stays free to change this one.
  const auto snapshot = std::make_shared<State>(factory(), info(), strides());
  snapshot->backing = state_->backed();
  snapshot->offset = state_->offset;
  snapshot->parent = state_;
  ++state_->children;
  const bool may_wait = factory() != host_factory() || snapshot->backing->needs_bracket;
  try {
    pending->later = std::async(may_wait ? std::launch::async : std::launch::deferred,
                                [handle = TensorHandle(snapshot), access] { return handle.map(access); });
    return PendingMapping(std::move(pending));
  } catch (const std::system_error& error) {
    fail(ErrorCode::backend, "cannot start a thread to wait for the device: {}", error.what());
  }
}

}  // namespace tenon
