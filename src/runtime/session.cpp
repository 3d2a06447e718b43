#include "tenon/runtime/session.hpp"

#include <atomic>
#include <optional>
#include <tuple>
#include <utility>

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

  /// Calls `work` with the session to itself, or throws if it is in use.
  template <class Work>
  decltype(auto) alone(const Work& work) {
    return reporting_memory([&]() -> decltype(auto) {
      const Turn turn = take_turn();
      return work();
    });
  }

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

  void prepare(const RunOptions& options) {
    Watch watch(cancelled, options.timeout, options.should_stop);
    watch.over("run", [&] { first_stage(); });
  }

  void run(const RunOptions& options, Profiler* profiler = nullptr, int runs = 1) {
    Watch watch(cancelled, options.timeout, options.should_stop);
    has_results = false;
    watch.over("run", [&] {
      for (int run = 0; run < runs; ++run) {
        watch.check();
        model->require_file_unchanged();
        stats.bytes_copied = within(model->budget(), [&] { return run_plans(profiler); });
        model->require_file_unchanged();
        if (profiler != nullptr) profiler->end_run();
      }
    });
    has_results = true;
  }

  void run_async(RunOptions options, Completion done) {
    if (!done) fail(ErrorCode::invalid_argument, "the callback of an asynchronous run is empty");
    Turn turn = take_turn();
    if (!worker_ || !worker_->has_thread()) worker_.emplace();
    std::function<void()> job = [this, options = std::move(options), done = std::move(done)] {
      done(run_in_turn(Turn(&is_in_use_), options));  // after which the session may be gone
    };
    if (is_closing_) cancelled = true;
    std::ignore = turn.release();  // It is the job's now.
    worker_->start(std::move(job));
  }

  /// Waits for asynchronous runs while the session, which their callbacks may use, is still whole.
  void close() noexcept {
    is_closing_ = true;
    if (worker_) worker_->finish();
  }

  std::shared_ptr<ModelState> model;
  Arena arena;
  Bindings bindings;
  bool has_results = false;
  RunStats stats;
  std::atomic<bool> cancelled = false;

 private:
  struct EndTurn {
    void operator()(std::atomic<bool>* is_in_use) const { is_in_use->store(false, std::memory_order_release); }
  };
  using Turn = std::unique_ptr<std::atomic<bool>, EndTurn>;

  Turn take_turn() {
    if (is_in_use_.exchange(true, std::memory_order_acquire)) {
      fail(ErrorCode::invalid_argument,
           "the session is still running another call; wait for that, or give each thread its own session");
    }
    return Turn(&is_in_use_);
  }

  std::exception_ptr run_in_turn(Turn given, const RunOptions& options) noexcept try {
    const Turn turn = std::move(given);
    reporting_memory([&] { run(options); });
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }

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
  std::atomic<bool> is_in_use_ = false;
  std::atomic<bool> is_closing_ = false;
  std::optional<Worker> worker_;
};

Session::Session(std::shared_ptr<ModelState> model, SessionOptions options)
    : state_(reporting_memory([&] { return std::make_unique<State>(std::move(model), std::move(options)); })) {}
Session::Session(Session&&) noexcept = default;

Session& Session::operator=(Session&& other) noexcept {
  if (state_ && this != &other) state_->close();
  state_ = std::move(other.state_);
  return *this;
}

Session::~Session() {
  if (state_) state_->close();
}

size_t Session::input_index(std::string_view name) const { return find_name(state_->model->inputs(), name, "input"); }
size_t Session::output_index(std::string_view name) const {
  return find_name(state_->model->outputs(), name, "output");
}

void Session::bind_input(size_t index, const TensorView& tensor) {
  state_->alone([&] { state_->bindings.bind_input(index, tensor); });
}

void Session::bind_input(size_t index, const TensorHandle& handle) {
  state_->alone([&] { state_->bindings.bind_input(index, handle); });
}

void Session::bind_output(size_t index, std::span<std::byte> bytes) {
  state_->alone([&] { state_->bindings.bind_output(index, bytes); });
}

void Session::bind_output(size_t index, const TensorHandle& handle) {
  state_->alone([&] { state_->bindings.bind_output(index, handle); });
}

void Session::unbind() {
  state_->alone([&] {
    state_->bindings.clear();
    state_->has_results = false;
  });
}

const TensorInfo& Session::output_info(size_t index) {
  return state_->alone([&]() -> const TensorInfo& {
    spec_at(state_->model->outputs(), index, "output");
    return state_->first_stage().output_info(index);
  });
}

const PlanDescription& Session::describe() {
  return state_->alone([&]() -> const PlanDescription& { return state_->describe(); });
}

bool Session::is_prepared() {
  return state_->alone([&] { return state_->is_prepared(); });
}

void Session::prepare(const RunOptions& options) {
  state_->alone([&] { state_->prepare(options); });
}

void Session::run(const RunOptions& options) {
  state_->alone([&] { state_->run(options); });
}

void Session::run_async(RunOptions options, Completion done) {
  reporting_memory([&] { state_->run_async(std::move(options), std::move(done)); });
}

std::future<void> Session::run_async(RunOptions options) {
  return reporting_memory([&] {
    const auto promise = std::make_shared<std::promise<void>>();
    std::future<void> future = promise->get_future();
    run_async(std::move(options), [promise](const std::exception_ptr& error) {
      error ? promise->set_exception(error) : promise->set_value();
    });
    return future;
  });
}

void Session::cancel() noexcept { state_->cancelled = true; }

Profile Session::profile(int runs, const RunOptions& options) {
  return state_->alone([&] {
    if (runs < 1) fail(ErrorCode::invalid_argument, "a profile needs at least 1 run, not {}", runs);
    Profiler profiler;
    state_->run(options, &profiler, runs);
    return std::move(profiler).finish();
  });
}

void Session::reset() {
  state_->alone([&] { state_->staged().reset(); });
}

TensorView Session::output(size_t index) const {
  return state_->alone([&] {
    const TensorSpec& spec = spec_at(state_->model->outputs(), index, "output");
    if (!state_->has_results) {
      fail(ErrorCode::invalid_argument, "the output \"{}\" has no value before a run", spec.name);
    }
    return state_->bindings.output_view(index);
  });
}

RunStats Session::stats() const {
  return state_->alone([&] { return state_->stats; });
}

Arena Session::arena() const { return state_->arena; }

}  // namespace tenon
