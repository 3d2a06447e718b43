#pragma once

#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "runtime/plan.hpp"
#include "tenon/runtime/profile.hpp"

namespace tenon {

/// Gathers the times of one run after another. `step` is a position in the plan's steps.
class Profiler {
 public:
  /// Takes the times that the backend gave, or if there are none, that of the whole partition.
  void add_partition(const std::shared_ptr<const Plan>& plan, size_t step, std::span<const double> seconds,
                     double whole_seconds);
  void add_copy(const std::shared_ptr<const Plan>& plan, size_t step, const TensorInfo& tensor, double seconds);
  void end_run();

  Profile finish() &&;

 private:
  struct Entry {
    Profile::Step step;
    double macs_per_call = 0;
    int64_t calls = 0;  // in this run
    double seconds = 0;
    std::vector<double> runs = {};
  };
  struct Range {
    size_t first;
    size_t count;
  };

  size_t stage_of(const std::shared_ptr<const Plan>& plan);
  Range list_steps(size_t stage, size_t step, bool one_by_one);
  void add_call(size_t entry, double seconds);

  std::vector<std::shared_ptr<const Plan>> plans_;
  std::vector<PlanDescription> stages_;
  std::vector<Entry> entries_;
  std::map<std::pair<size_t, size_t>, Range> ranges_;  // of entries, by stage and step
};

}  // namespace tenon
