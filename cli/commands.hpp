// Each command does its work and returns a report, which print.hpp shows as text or as JSON.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "arguments.hpp"
#include "commands/labels.hpp"
#include "tenon/runtime/backends.hpp"
#include "tenon/runtime/compile.hpp"
#include "tensor_values.hpp"

namespace tenon::cli {

struct RunResult {
  std::string file;   ///< within the folder, if one was given
  std::string error;  ///< if that file could not be run
  std::vector<NamedTensor> outputs;
  std::vector<std::vector<std::string>> value_labels;  ///< for each output: one for each element, or none
  std::vector<RankedClass> top;                        ///< empty without labels
};

struct RunReport {
  std::vector<RunResult> results = {};
  bool is_folder;
  int top_shown;  ///< in the line of text for each file of a folder
};

struct BenchReport {
  double load_ms;
  double first_run_ms = 0;  ///< with the making of its session
  double min_ms = 0;
  double median_ms = 0;
  double p90_ms = 0;
  double p99_ms = 0;
  double max_ms = 0;
  double mean_ms = 0;
  size_t runs = 0;
  size_t peak_memory_bytes = 0;  ///< resident, of the whole process
  size_t arena_bytes = 0;
  std::optional<Profile> profile = {};
};

struct TraceSpan {
  std::string name;
  double start_ms;
  double ms;
  std::vector<Profile::Step> steps = {};
};

struct InspectReport {
  std::string file;
  Model model;
  std::vector<Shape> input_shapes = {};  ///< that the plan is for
  PlanDescription plan = {};
  /// If the plan is partial and the model was run: every stage that it took, and the arena after them.
  std::vector<PlanDescription> stages = {};
  size_t run_arena_bytes = 0;
  std::optional<Profile> profile = {};
};

struct Departure {
  TensorOrigin origin;
  Difference difference;
  size_t agreed_before;  ///< how many tensors
};

/// How far the search for the cause came.
enum class Cause {
  unknown,  ///< There were no inner tensors to compare.
  node,     ///< One node departs, also when it runs on its own.
  step,     ///< A step departs, and its nodes could not be compared.
  fusion,   ///< A step departs, but not when every node runs on its own.
  hidden,   ///< Nothing departs when the steps' results are shown.
};

struct CompareReport {
  std::string backends;
  std::string against;
  std::vector<Difference> outputs = {};
  Cause cause = Cause::unknown;
  std::optional<Departure> first = {};

  bool agrees() const;
};

struct CompiledFileReport {
  std::string file;
  CompileReport content;
};

struct PlanReport {
  size_t buffers;
  size_t arena_bytes;
  size_t peak_live_bytes;
  size_t lower_bound;
  double seconds;
};

RunReport execute(const RunCommand& command);
BenchReport execute(const BenchCommand& command);
InspectReport execute(const InspectCommand& command);
CompareReport execute(const CompareCommand& command);
CompiledFileReport execute(const CompileCommand& command);
PlanReport execute(const PlanCommand& command);
std::vector<BackendStatus> execute(const BackendsCommand& command);
conformance::Report execute(const CheckCommand& command);

}  // namespace tenon::cli
