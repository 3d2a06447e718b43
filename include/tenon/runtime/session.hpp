#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "tenon/core/error.hpp"
#include "tenon/core/tensor.hpp"
#include "tenon/memory/tensor_handle.hpp"
#include "tenon/runtime/arena.hpp"
#include "tenon/runtime/plan_description.hpp"
#include "tenon/runtime/profile.hpp"

namespace [[gnu::visibility("default")]] tenon {

class ModelState;

struct SessionOptions {
  /// A run that would copy a tensor fails before it starts, and says which and why.
  bool forbid_copies = false;
  /// To share with other sessions. By default the session has its own.
  std::optional<Arena> arena = {};
};

/// A run looks at these between its steps, within long ones, and in each turn of a loop.
///
/// A run that is stopped throws `ErrorCode::timeout` or `ErrorCode::cancelled`. The session stays usable, and its
/// variables are as they were before that run. Bound outputs may be partly written.
struct RunOptions {
  /// From the start of the run. It must be positive.
  std::optional<std::chrono::duration<double>> timeout = {};
  /// Asked on the run's thread about every 50 ms, so never in a short run. True cancels the run.
  std::function<bool()> should_stop = {};
};

struct RunStats {
  /// Between the caller's memory and a backend's, or between two backends'.
  size_t bytes_copied = 0;
};

/// One thread's working memory and bindings for a model. Bind the inputs, run, and read the outputs:
///
///     session.bind_input("image", image);
///     session.run();
///     TensorView scores = session.output(0);
///
/// Bindings last until they are replaced, and bound memory must be valid during each run.
///
/// Threading: a session serves one call at a time, on any thread. A call that meets another, or an asynchronous run,
/// throws and changes nothing. `cancel`, `arena`, `input_index` and `output_index` may be called at any time.
class Session {
 public:
  /// Is given null, or else the error that ended the run.
  using Completion = std::function<void(const std::exception_ptr& error)>;

  explicit Session(std::shared_ptr<ModelState> model, SessionOptions options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Positions in the model's lists. They throw for an unknown name.
  size_t input_index(std::string_view name) const;
  size_t output_index(std::string_view name) const;

  /// Reads the input in place. Throws if its type or shape is not the model's.
  void bind_input(size_t index, const TensorView& tensor);
  void bind_input(std::string_view name, const TensorView& tensor) { bind_input(input_index(name), tensor); }
  /// Likewise for memory of any source. Each run uses what the handle holds then. Binding the frames of a ring in
  /// turn allocates nothing, and imports nothing again if they are of the factory of the backend that reads them.
  void bind_input(size_t index, const TensorHandle& handle);
  void bind_input(std::string_view name, const TensorHandle& handle) { bind_input(input_index(name), handle); }

  /// The output's type and shape for the inputs now bound. The shape is not fixed if only a run can tell it: unless you
  /// know it, leave such an output unbound, and read it with `output`. The reference lasts until an input changes its
  /// shape, its strides, or a value on which shapes or branches depend.
  const TensorInfo& output_info(size_t index);
  /// The plan for the inputs now bound, or a partial one if there are several. The reference lasts as long.
  const PlanDescription& describe();
  /// Whether those two would answer at once. Otherwise they may have to compile.
  bool is_prepared();
  /// Compiles what those two and a run's first stage would, within these limits. `cancel` stops it as it would a run.
  void prepare(const RunOptions& options = {});

  /// Writes the output in place. At each run, `bytes` must be of its exact size, aligned to its element's size, and
  /// overlap no other binding.
  void bind_output(size_t index, std::span<std::byte> bytes);
  void bind_output(std::string_view name, std::span<std::byte> bytes) { bind_output(output_index(name), bytes); }
  /// Likewise for a handle of the output's type and shape. Padded rows cost a copy.
  void bind_output(size_t index, const TensorHandle& handle);
  void bind_output(std::string_view name, const TensorHandle& handle) { bind_output(output_index(name), handle); }

  /// Forgets every binding.
  void unbind();

  /// Returns once every device is done.
  void run(const RunOptions& options = {});
  /// Starts a run on a thread of the session's own, and returns at once. The future gives the run's error, if any.
  /// The session is in use until the future is ready, and destroying it waits.
  std::future<void> run_async(RunOptions options = {});
  /// Likewise, but calls `done` once on that thread, unless this call throws. By then the session is free: `done` may
  /// read outputs, bind, start the next run, or destroy the session. It must not throw, nor wait for that next run.
  /// Destroying the session elsewhere waits for `done` too, and cancels the runs that it starts meanwhile.
  void run_async(RunOptions options, Completion done);
  /// Runs this many times, and times every step. The options are for all the runs together.
  Profile profile(int runs = 1, const RunOptions& options = {});
  /// Stops the run in progress, or else the next one. Any thread may call it, and so may a signal handler.
  void cancel() noexcept;

  /// Puts the model's variables, such as recurrent state, back to their initial values. Bindings stay.
  void reset();

  /// The last run's result: in the bound memory, or else in the session's own. It lasts until the next call that
  /// binds or runs. An output that is bound to a handle is read through that handle instead.
  TensorView output(size_t index) const;

  /// Of the last run.
  RunStats stats() const;

  Arena arena() const;

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace tenon
