#include "tenon/runtime/session.hpp"

#include <atomic>
#include <optional>

#include "core/fail.hpp"
#include "core/watch.hpp"
#include "runtime/bindings.hpp"
#include "runtime/execution.hpp"
#include "runtime/model_state.hpp"
#include "runtime/profiler.hpp"
#include "runtime/staged_session.hpp"
#include "runtime/worker.hpp"

namespace tenon {

class Session::State {
 public:
  State(std::shared_ptr<ModelState> shared, SessionOptions options)
      : model(std::move(shared)),
        arena(options.arena ? std::move(*options.arena) : Arena()),
        bindings(model->inputs(), model->outputs()),
        forbid_copies_(options.forbid_copies) {}

  /// Null unless one plan runs the whole model for the inputs now bound.
  Execution* execution_for_inputs() {
    if (model->is_always_staged()) return nullptr;
    if (!has_stage_for_inputs()) {
      stage_.reset();
      execution_.reset();
      layouts_ = bindings.input_layouts();
      std::shared_ptr<const Stage> stage = model->first_stage(layouts_);
      if (!stage->rest) execution_.emplace(stage->plan, arena, forbid_copies_);
      stage_ = std::move(stage);
    }
    return execution_ ? &*execution_ : nullptr;
  }

  StagedSession& staged() {
    if (!staged_) within(model->budget(), [&] { staged_.emplace(*model, arena, forbid_copies_, bindings); });
    return *staged_;
  }

  const Stage& first_stage() {
    return within(model->budget(),
                  [&]() -> const Stage& { return execution_for_inputs() ? *stage_ : staged().first_stage(); });
  }

  bool is_prepared() {
    if (!model->is_always_staged() && !has_stage_for_inputs()) return false;
    return execution_ || staged().is_prepared();
  }

  const PlanDescription& describe() {
    const Stage& stage = first_stage();
    if (!description_ || described_ != stage.plan) {
      description_ = stage.description();
      described_ = stage.plan;
    }
    return *description_;
  }

  void run(const RunOptions& options, Profiler* profiler = nullptr, int runs = 1) {
    if (options.timeout && !(options.timeout->count() > 0)) {
      fail(ErrorCode::invalid_argument, "timeout must be a positive number of seconds, not {}",
           options.timeout->count());
    }
    has_results = false;
    Watch watch(cancelled, options.timeout, options.should_stop);
    try {
      for (int run = 0; run < runs; ++run) {
        watch.check();
        stats.bytes_copied = within(model->budget(), [&] { return run_plans(profiler); });
        if (profiler != nullptr) profiler->end_run();
      }
    } catch (const Interruption& interruption) {
      if (!interruption.is_timeout || !options.timeout) throw Error(ErrorCode::cancelled, interruption.what());
      fail(ErrorCode::timeout, "the run passed its timeout of {} seconds", options.timeout->count());
    }
    has_results = true;
  }

  std::future<void> run_async(RunOptions options) {
    if (!worker_) worker_.emplace();
    const auto promise = std::make_shared<std::promise<void>>();
    std::function<void()> job = [this, promise, options = std::move(options)] {
      std::exception_ptr error;
      try {
        run(options);
      } catch (...) {
        error = std::current_exception();
      }
      is_running = false;
      error ? promise->set_exception(error) : promise->set_value();
    };
    std::future<void> future = promise->get_future();
    is_running = true;
    worker_->start(std::move(job));
    return future;
  }

  std::shared_ptr<ModelState> model;
  Arena arena;
  Bindings bindings;
  bool has_results = false;
  RunStats stats;
  std::atomic<bool> is_running = false;  // on the worker
  std::atomic<bool> cancelled = false;

 private:
  size_t run_plans(Profiler* profiler) {
    Execution* execution = execution_for_inputs();
    if (!execution) return staged().run(profiler);
    const Plan& plan = execution->plan();
    for (size_t index = plan.input_count; index < plan.bindings.size(); ++index) {
      bindings.prepare_output(index - plan.input_count, plan.bindings[index].info);
    }
    return execution->run(bindings.handles(), profiler);
  }

  bool has_stage_for_inputs() const { return stage_ && bindings.inputs_have(layouts_); }

  bool forbid_copies_;
  std::vector<InputLayout> layouts_;
  std::shared_ptr<const Stage> stage_;  // for `layouts_`
  std::optional<Execution> execution_;
  std::optional<StagedSession> staged_;
  std::shared_ptr<const Plan> described_;
  std::optional<PlanDescription> description_;
  std::optional<Worker> worker_;  // last, so that its run ends before anything else goes
};

Session::Session(std::shared_ptr<ModelState> model, SessionOptions options)
    : state_(std::make_unique<State>(std::move(model), std::move(options))) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Session::State& Session::idle() const {
  if (state_->is_running) fail(ErrorCode::invalid_argument, "the session is still running; wait for its future first");
  return *state_;
}

size_t Session::input_index(std::string_view name) const { return find_name(idle().model->inputs(), name, "input"); }
size_t Session::output_index(std::string_view name) const { return find_name(idle().model->outputs(), name, "output"); }

void Session::bind_input(size_t index, const TensorView& tensor) { idle().bindings.bind_input(index, tensor); }
void Session::bind_input(size_t index, const TensorHandle& handle) { idle().bindings.bind_input(index, handle); }
void Session::bind_output(size_t index, std::span<std::byte> bytes) { idle().bindings.bind_output(index, bytes); }
void Session::bind_output(size_t index, const TensorHandle& handle) { idle().bindings.bind_output(index, handle); }

void Session::unbind() {
  idle().bindings.clear();
  idle().has_results = false;
}

const TensorInfo& Session::output_info(size_t index) {
  spec_at(idle().model->outputs(), index, "output");
  return idle().first_stage().output_info(index);
}

const PlanDescription& Session::describe() { return idle().describe(); }
bool Session::is_prepared() { return idle().is_prepared(); }

void Session::run(const RunOptions& options) { idle().run(options); }
std::future<void> Session::run_async(RunOptions options) { return idle().run_async(std::move(options)); }
void Session::cancel() noexcept { state_->cancelled = true; }

Profile Session::profile(int runs, const RunOptions& options) {
  if (runs < 1) fail(ErrorCode::invalid_argument, "a profile needs at least 1 run, not {}", runs);
  Profiler profiler;
  idle().run(options, &profiler, runs);
  return std::move(profiler).finish();
}

void Session::reset() { idle().staged().reset(); }

TensorView Session::output(size_t index) const {
  const TensorSpec& spec = spec_at(idle().model->outputs(), index, "output");
  if (!idle().has_results) fail(ErrorCode::invalid_argument, "the output \"{}\" has no value before a run", spec.name);
  return idle().bindings.output_view(index);
}

const RunStats& Session::stats() const { return idle().stats; }
Arena Session::arena() const { return idle().arena; }

}  // namespace tenon
