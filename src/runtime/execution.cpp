#include "runtime/execution.hpp"

#include <algorithm>
#include <chrono>
#include <exception>

#include "core/fail.hpp"
#include "core/watch.hpp"
#include "runtime/arena_state.hpp"
#include "runtime/profiler.hpp"
#include "runtime/specs.hpp"

namespace tenon {
namespace {

/// Calls every clean-up even if some throw, and then throws the first error.
class FirstError {
 public:
  template <class Action>
  void attempt(const Action& action) noexcept {
    try {
      action();
    } catch (...) {
      if (!error_) error_ = std::current_exception();
    }
  }
  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::exception_ptr error_;
};

std::string name_binding(const Plan& plan, size_t binding) {
  return fmt::format("the {} \"{}\"", binding < plan.input_count ? "input" : "output", plan.bindings[binding].name);
}

void refuse_copies_between_backends(const PlanDescription& plan) {
  for (const PlanDescription::Edge& edge : plan.edges) {
    if (edge.kind != EdgeKind::copy || !edge.from || !edge.to || edge.bytes == 0) continue;
    fail(ErrorCode::unsupported, "copies are forbidden, but \"{}\" and \"{}\" have no memory in common to pass {}",
         plan.partitions[*edge.from].backend, plan.partitions[*edge.to].backend, to_string(edge.tensor));
  }
}

bool same_layout(const TensorHandle& first, const TensorHandle& second) {
  return first.is_dense() ? second.is_dense() : has_strides(first, second.strides());
}

const TensorHandle* copy(const TensorHandle& from, const TensorHandle& to) {
  if (from.byte_count() != 0) to.copy_from(from);
  return &to;
}

void show_tensors(const Plan& plan, const Plan::Run& run, std::span<const TensorHandle> outputs) {
  for (const Plan::Sight& sight : run.sights) {
    // A frame's handle may be the caller's, which has no quantization.
    Tensor tensor(plan.slots[run.outputs[sight.output]].layout.info());
    if (!tensor.bytes().empty()) outputs[sight.output].copy_to(tensor.bytes());
    plan.observer.on_tensor(sight.origin, std::move(tensor));
  }
}

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

}  // namespace

Execution::Execution(std::shared_ptr<const Plan> plan, Arena arena, bool forbid_copies)
    : plan_(std::move(plan)), arena_(std::move(arena)), forbid_copies_(forbid_copies || plan_->protected_mode) {
  for (const Plan::Slot& slot : plan_->slots) {
    if (slot.binding) bound_slots_.push_back(slots_.size());
    slots_.push_back({TensorHandle(slot.layout.factory(), slot.layout.info(), slot.layout.strides()), {}});
  }
  // The runners point into `pools_`, and the slots into the runners' frames.
  for (const Plan::Pool& pool : plan_->pools) pools_.emplace_back(pool.kind.factory, TensorInfo{});
  for (const Plan::Step& step : plan_->steps) {
    if (const auto* run = std::get_if<Plan::Run>(&step)) add_runner(*run);
  }
}

void Execution::add_runner(const Plan::Run& run) {
  Runner& runner = runners_.emplace_back(Runner{run.program->instantiate()});
  if (plan_->pools[run.pool].kind.allocator) runner.brackets.push_back({&pools_[run.pool], Access::read_write});
  const auto fill = [&](std::vector<TensorHandle>& frame, std::span<const size_t> slots, Access access) {
    frame.reserve(slots.size());
    for (const size_t index : slots) {
      TensorHandle& handle = frame.emplace_back(slots_[index].handle);
      slots_[index].users.push_back({&handle});
      const Plan::Slot& slot = plan_->slots[index];
      const bool borrowed = slot.home && *slot.home != index;
      if (borrowed || slot.binding) runner.brackets.push_back({&handle, access});
      if (borrowed) runner.awaited.push_back(plan_->slots[*slot.home].layout.factory().get());
    }
  };
  fill(runner.inputs, run.inputs, Access::read);
  fill(runner.outputs, run.outputs, Access::write);
  if (const MemoryKind& kind = plan_->pools[run.pool].kind; kind.allocator || !kind.factory->traits().async_mapping)
    return;
  for (const size_t index : run.outputs) {
    if (plan_->slots[index].binding) runner.fetchable.push_back(index);
  }
}

void Execution::lay_out() {
  if (forbid_copies_) refuse_copies_between_backends(plan_->description);
  Arena::State& arena = arena_.state();
  arena.reserve(*plan_);
  for (size_t index = 0; index < pools_.size(); ++index) {
    pools_[index] = arena.pool(plan_->pools[index].kind, plan_->pools[index].kind.factory);
  }
  for (size_t index = 0; index < slots_.size(); ++index) {
    const auto& [layout, home, binding] = plan_->slots[index];
    if (!home) continue;
    const TensorHandle& place = plan_->slots[*home].layout;
    const TensorHandle pool = arena.pool(plan_->pools[plan_->pool_of(place.factory())].kind, layout.factory());
    slots_[index].handle = place.placed_in(pool);
    for (const User& user : slots_[index].users) *user.handle = slots_[index].handle;
  }
  generation_ = arena.generation();
}

void Execution::check_bindings(std::span<const TensorHandle> bound) const {
  for (size_t index = 0; index < bound.size(); ++index) {
    const auto refuse = [&](std::string_view what) {
      fail(ErrorCode::invalid_argument, "the memory of {} {}", name_binding(*plan_, index), what);
    };
    const TensorHandle& handle = bound[index];
    if (!handle.has_memory()) refuse("is missing; allocate its handle, or import some");
    if (handle.is_protected() && !plan_->protected_mode) refuse("is protected; load the model in protected mode");
    if (index < plan_->input_count) continue;
    if (plan_->protected_mode && !handle.is_protected()) refuse("must be protected; bind a handle that is");
    if (handle.is_read_only()) refuse("is read-only");
    if (std::ranges::any_of(bound.first(index), [&](const TensorHandle& other) { return handle.overlaps(other); })) {
      refuse("overlaps an input or another output");
    }
  }
}

/// The binding's memory as the slot's factory sees it, or null.
const TensorHandle* Execution::share(size_t index, std::span<const TensorHandle> bound) {
  const Plan::Slot& slot = plan_->slots[index];
  const TensorHandle& given = bound[*slot.binding];
  const std::shared_ptr<TensorHandleFactory>& factory = slot.layout.factory();
  const auto decline = [&](std::string_view reason) {
    if (!forbid_copies_) return nullptr;
    fail(ErrorCode::unsupported, "copies are forbidden, but {} needs one: {}", name_binding(*plan_, *slot.binding),
         reason);
  };
  if (given.byte_count() == 0) return nullptr;
  if (!same_layout(given, slot.layout)) {
    return decline(*slot.binding < plan_->input_count
                       ? "its backend does not read these strides, or they are not among the model's input_strides"
                       : "backends write dense rows");
  }
  if (given.factory() == factory) return &given;

  const std::optional<MemorySource> source = common_source(*given.factory(), given.export_sources(), *factory);
  if (!source) return decline("its backend cannot import memory of this kind");
  const auto is_imported_too = [&](size_t other) {
    return slots_[other].in_place && slots_[other].handle.factory() == factory &&
           bound[*plan_->slots[other].binding].overlaps(given);
  };
  // OpenCL leaves that undefined.
  if (source == MemorySource::host && factory != host_factory() && std::ranges::any_of(bound_slots_, is_imported_too)) {
    return decline("it overlaps another input, and a device cannot import the same bytes twice");
  }
  std::optional<TensorHandle>& import = slots_[index].import;
  if (!import) import.emplace(factory, slot.layout.info());
  try {
    const ExportedMemory offer = given.export_memory(*source);
    // Where a copy is forbidden, the import's own error gives the reason.
    if (!forbid_copies_ && !import->can_import(offer.memory, offer.strides)) return nullptr;
    import->import(offer.memory, offer.strides, [kept = offer.owner] {});
    return &*import;
  } catch (const Error& error) {  // a driver may refuse what its factory saw no fault in
    return decline(error.what());
  }
}

void Execution::attach(size_t index, std::span<const TensorHandle> bound) {
  Slot& slot = slots_[index];
  if (const TensorHandle* const shared = share(index, bound)) {
    for (User& user : slot.users) user.parked = std::exchange(*user.handle, *shared);
    slot.in_place = true;
  } else if (!slot.handle.has_memory()) {
    slot.handle.allocate();  // for a copy that the plan did not expect
  }
}

void Execution::detach() noexcept {
  for (const size_t index : bound_slots_) {
    Slot& slot = slots_[index];
    if (!std::exchange(slot.in_place, false)) continue;
    for (User& user : slot.users) *user.handle = *std::exchange(user.parked, std::nullopt);
    if (slot.import && slot.import->has_memory()) slot.import->unimport();
  }
}

std::vector<double> Execution::run_partition(const Runner& runner, const TensorHandle& pool, bool is_timed) {
  for (TensorHandleFactory* factory : runner.awaited) factory->finish();
  FirstError error;
  size_t begun = 0;
  std::vector<double> seconds;
  error.attempt([&] {
    for (; begun < runner.brackets.size(); ++begun)
      runner.brackets[begun].handle->begin_use(runner.brackets[begun].access);
    const Frame frame{runner.inputs, runner.outputs, pool};
    is_timed ? void(seconds = runner.executor->profile(frame)) : runner.executor->run(frame);
  });
  while (begun-- > 0) error.attempt([&] { runner.brackets[begun].handle->end_use(runner.brackets[begun].access); });
  error.rethrow();
  return seconds;
}

// A blocking read of each output would go to the device and back once for each.
void Execution::start_fetches(const Runner& runner, std::span<const TensorHandle> bound) {
  const auto leaves_device = [&](size_t index) {
    const Slot& slot = slots_[index];
    return !slot.in_place && slot.handle.byte_count() != 0 &&
           bound[*plan_->slots[index].binding].factory() != slot.handle.factory();
  };
  if (std::ranges::count_if(runner.fetchable, leaves_device) < 2) return;
  for (const size_t index : runner.fetchable) {
    if (leaves_device(index)) slots_[index].fetch.emplace(slots_[index].handle.map_async(Access::read));
  }
}

const TensorHandle* Execution::move_tensor(const Plan::Step& step, std::span<const TensorHandle> bound) {
  if (const auto* between = std::get_if<Plan::Copy>(&step)) {
    return copy(slots_[between->from].handle, slots_[between->to].handle);
  }
  const auto [index, access] = std::get<Plan::Exchange>(step);
  Slot& slot = slots_[index];
  const TensorHandle& given = bound[*plan_->slots[index].binding];
  if (slot.fetch) {
    given.copy_from(slot.fetch->wait().bytes());
    return &given;
  }
  if (!slot.in_place) return access == Access::read ? copy(given, slot.handle) : copy(slot.handle, given);
  // It may be an output that an earlier partition is still writing.
  if (access == Access::read && given.factory() != slot.handle.factory()) given.factory()->finish();
  return nullptr;
}

size_t Execution::run_steps(std::span<const TensorHandle> bound, Profiler* profiler) {
  size_t bytes_copied = 0;
  const Runner* runner = runners_.data();
  for (size_t index = 0; index < plan_->steps.size(); ++index) {
    checkpoint();
    const Plan::Step& step = plan_->steps[index];
    const Clock::time_point start = profiler != nullptr ? Clock::now() : Clock::time_point();
    if (const auto* run = std::get_if<Plan::Run>(&step)) {
      const std::vector<double> seconds = run_partition(*runner, pools_[run->pool], profiler != nullptr);
      if (profiler != nullptr) {
        pools_[run->pool].factory()->finish();
        profiler->add_partition(plan_, index, seconds, seconds_since(start));
      }
      show_tensors(*plan_, *run, runner->outputs);
      start_fetches(*runner++, bound);
    } else if (const TensorHandle* copied = move_tensor(step, bound)) {
      bytes_copied += copied->byte_count();
      if (profiler != nullptr) profiler->add_copy(plan_, index, copied->info(), seconds_since(start));
    }
  }
  return bytes_copied;
}

size_t Execution::run(std::span<const TensorHandle> bound, Profiler* profiler) {
  const Arena::State::Turn turn(arena_.state());
  check_bindings(bound);
  if (generation_ != arena_.state().generation()) lay_out();
  size_t bytes_copied = 0;
  FirstError error;
  error.attempt([&] {
    for (const size_t index : bound_slots_) attach(index, bound);
    bytes_copied = run_steps(bound, profiler);
  });
  for (const size_t index : bound_slots_) slots_[index].fetch.reset();
  // Even after an error, no device may go on working in the caller's memory.
  for (const Plan::Pool& pool : plan_->pools) error.attempt([&] { pool.kind.factory->finish(); });
  detach();
  error.rethrow();
  return bytes_copied;
}

}  // namespace tenon
