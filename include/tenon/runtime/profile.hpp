#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tenon/runtime/plan_description.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// Where the time of a run goes.
struct Profile {
  /// One of a backend's steps; a whole partition, if its backend cannot time those; or a copy, which has no backend.
  struct Step {
    std::string backend;
    std::string kernel;
    std::vector<std::string> nodes;  ///< such as `Conv "stem"`
    bool is_fallback = false;        ///< whether it runs `ref`'s plain loops for want of a kernel
    size_t stage = 0;                ///< a position in `stages`
    int64_t calls = 0;               ///< in one run; more than 1 in a loop's body
    double seconds = 0;              ///< of all those calls; the median over the runs
    /// The multiply-accumulates of all those calls, by the operators' definitions, however the kernel computes them.
    double macs = 0;
  };

  std::vector<Step> steps;  ///< in the order in which they first ran
  /// Each plan that ran, in that order. Most models have one. Each is described whole, so none is partial.
  std::vector<PlanDescription> stages;
};

}  // namespace tenon
