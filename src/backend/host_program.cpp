#include "tenon/backend/host_program.hpp"

#include <algorithm>
#include <chrono>

#include "core/sanitizer.hpp"
#include "core/watch.hpp"

namespace tenon {

class [[gnu::visibility("hidden")]] HostProgram::Runner final : public Executor {
 public:
  explicit Runner(const HostProgram& program) : program_(program), pointers_(program.operands_.size()) {
    for (size_t operand = 0; operand < pointers_.size(); ++operand) {
      const Location location = program.buffers_.locate(program.operands_[operand]);
      if (location.kind == Location::Kind::constant) {
        pointers_[operand] = const_cast<std::byte*>(program.buffers_.constants()[location.index].bytes().data());
      } else {
        (location.kind == Location::Kind::pool ? pooled_ : bound_).push_back({operand, location});
      }
    }
  }

  void run(const Frame& frame) override {
    resolve(frame);
    if (has_address_sanitizer) return run_fenced();
    Watch* const watch = Watch::current();
    for (const Call& call : program_.calls_) {
      if (watch != nullptr) watch->check();
      call.step(pointers_.data() + call.first_operand);
    }
  }

  std::vector<double> profile(const Frame& frame) override {
    using Clock = std::chrono::steady_clock;
    const std::vector<size_t> steps = program_.steps_of_calls();
    std::vector<double> seconds(steps.empty() ? 0 : steps.back() + 1);
    resolve(frame);
    const size_t* step = steps.data();
    Clock::time_point start = Clock::now();
    for (const Call& call : program_.calls_) {
      checkpoint();
      call.step(pointers_.data() + call.first_operand);
      const Clock::time_point end = Clock::now();
      seconds[*step++] += std::chrono::duration<double>(end - std::exchange(start, end)).count();
    }
    return seconds;
  }

 private:
  struct Movable {
    size_t operand;
    Location location;
  };

  void resolve(const Frame& frame) {
    if (std::byte* pool = frame.pool.address(); pool != pool_) {
      resolve(pooled_, frame);
      pool_ = pool;
    }
    resolve(bound_, frame);
  }

  void resolve(std::span<const Movable> operands, const Frame& frame) {
    for (const auto& [operand, location] : operands) {
      pointers_[operand] = location.handle_in(frame).address() + location.offset;
    }
  }

  /// Marks the operands' bytes, and the padding up to the next buffer.
  void mark(std::span<const Movable> operands, void (*set_access)(const std::byte*, size_t)) {
    constexpr size_t alignment = 64;
    for (const auto& [operand, location] : operands) {
      if (location.reach == 0) continue;
      set_access(pointers_[operand], location.reach + -(location.offset + location.reach) % alignment);
    }
  }

  /// Lets each step touch only its own operands in the pool, which is one block to the sanitizer.
  void run_fenced() {
    const auto open_all = [](Runner* runner) { runner->mark(runner->pooled_, permit_access); };
    const std::unique_ptr<Runner, decltype(open_all)> opener(this);
    mark(pooled_, forbid_access);
    for (auto call = program_.calls_.begin(); call != program_.calls_.end(); ++call) {
      checkpoint();
      const size_t end = call + 1 == program_.calls_.end() ? pointers_.size() : call[1].first_operand;
      const std::span own(std::ranges::lower_bound(pooled_, call->first_operand, {}, &Movable::operand),
                          std::ranges::lower_bound(pooled_, end, {}, &Movable::operand));
      for (const auto& [operand, location] : own) permit_access(pointers_[operand], location.reach);
      call->step(pointers_.data() + call->first_operand);
      mark(own, forbid_access);
    }
  }

  const HostProgram& program_;
  std::vector<std::byte*> pointers_;
  std::vector<Movable> pooled_;
  std::vector<Movable> bound_;
  std::byte* pool_ = nullptr;
};

void HostProgram::add_step(std::span<const BufferId> reads, std::span<const BufferId> writes, Step step) {
  buffers_.add_step(reads, writes);
  calls_.push_back({std::move(step), operands_.size()});
  operands_.insert(operands_.end(), reads.begin(), reads.end());
  operands_.insert(operands_.end(), writes.begin(), writes.end());
}

void HostProgram::name_kernel(KernelName name, bool is_fallback) {
  const size_t named = kernels_.empty() ? 0 : kernels_.back().end;
  if (named != calls_.size()) kernels_.push_back({std::move(name), calls_.size(), is_fallback});
}

std::vector<size_t> HostProgram::steps_of_calls() const {
  std::vector<size_t> steps;
  size_t step = 0;
  for (; step < kernels_.size(); ++step) steps.resize(kernels_[step].end, step);
  while (steps.size() < calls_.size()) steps.push_back(step++);
  return steps;
}

std::vector<StepDescription> HostProgram::steps() const {
  std::vector<StepDescription> steps;
  steps.reserve(kernels_.size());
  for (const Kernel& kernel : kernels_) steps.push_back({kernel.name(), {}, kernel.is_fallback});
  const std::vector<StepDescription> calls = buffers_.steps();
  const StepDescription* call = calls.data();
  for (const size_t step : steps_of_calls()) {
    if (step == steps.size()) steps.emplace_back();
    steps[step].nodes.insert(steps[step].nodes.end(), call->nodes.begin(), call->nodes.end());
    ++call;
  }
  return steps;
}

std::unique_ptr<Executor> HostProgram::instantiate() const { return std::make_unique<Runner>(*this); }

}  // namespace tenon
