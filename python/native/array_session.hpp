#pragma once

#include <nanobind/nanobind.h>
#include <sys/types.h>

#include <vector>

#include "tenon/runtime/model.hpp"

namespace tenon::python {

namespace nb = nanobind;

/// A `should_stop` that lets Python's signal handlers run. What one raises, such as KeyboardInterrupt, ends the work
/// and reaches its caller.
bool run_signal_handlers();

struct Alias {
  nb::str alias;
  nb::str name;
};

/// A `Session` that is given dicts of arrays, and binds them for the length of one call.
class ArraySession {
 public:
  ArraySession(Model model, bool forbid_copies, Arena arena);

  /// `outputs` is None, or has arrays for some of the outputs.
  nb::dict run(nb::handle feeds, nb::handle outputs, nb::handle timeout);
  /// A `concurrent.futures.Future` of that.
  nb::object run_async(nb::handle feeds, nb::handle outputs, nb::handle timeout);
  /// For `Model.run`: takes arrays in order or one mapping, gives a lone output bare, and leaves the initial state.
  nb::object run_once(const nb::tuple& inputs, nb::handle timeout);
  Profile profile(nb::handle feeds, int runs);
  void cancel() { session_.cancel(); }
  void reset();
  RunStats stats() const { return stats_; }
  Arena arena() const { return *options_.arena; }

 private:
  class Call;

  void require_idle() const;
  nb::dict feeds_in_order(const nb::tuple& arrays) const;
  /// Compiles, and takes that time off the timeout.
  void prepare(RunOptions& options);
  /// Returns the bytes that it had to copy.
  size_t bind_inputs(nb::handle arrays);
  nb::dict bind_outputs(nb::handle outputs);
  /// Returns the bytes that it copied.
  size_t copy_late_outputs(nb::dict& results);

  Model model_;
  SessionOptions options_;
  Session session_;
  std::vector<nb::str> input_names_;
  std::vector<nb::str> output_names_;
  std::vector<Alias> input_aliases_;
  std::vector<Alias> output_aliases_;
  std::vector<nb::object> bound_;  // keeps arrays alive while other threads run, whatever they do to the dicts
  std::vector<size_t> late_;       // the outputs whose shapes only the run tells, and that were given no array
  RunStats stats_;
  nb::object executor_;  // of the asynchronous runs
  pid_t executor_process_ = 0;
  bool busy_ = false;  // guarded by the GIL
};

}  // namespace tenon::python
