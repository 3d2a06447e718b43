// Each command does its work and returns a report, which print.hpp shows as text or as JSON.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "arguments.hpp"
#include "labels.hpp"
#include "tenon/runtime/backends.hpp"
#include "tensor_values.hpp"

namespace tenon::cli {

struct RunReport {
  std::vector<NamedTensor> outputs;
  std::vector<RankedClass> top;  ///< empty without labels
};

struct BenchReport {
  double load_ms;
  double first_run_ms;  ///< with the making of its session
  double median_ms;
  double min_ms;
  size_t runs;
  std::optional<Profile> profile = {};
};

struct InspectReport {
  Model model;
  std::vector<Shape> input_shapes;  ///< that the plan is for
  PlanDescription plan;
  /// If the plan is partial and the model was given inputs: every stage that they took, and the arena after them.
  std::vector<PlanDescription> stages = {};
  size_t run_arena_bytes = 0;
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
PlanReport execute(const PlanCommand& command);
std::vector<BackendStatus> execute(const BackendsCommand& command);
conformance::Report execute(const CheckCommand& command);

}  // namespace tenon::cli
