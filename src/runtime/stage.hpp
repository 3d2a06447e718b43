#pragma once

#include <memory>
#include <vector>

#include "runtime/plan.hpp"
#include "runtime/specs.hpp"

namespace tenon {

/// All that compiling a graph depends on.
struct StageKey {
  std::shared_ptr<const Graph> graph;
  std::vector<InputLayout> layouts;
  std::vector<Constant> values = {};  ///< as in `passes::Arguments`

  bool operator==(const StageKey& other) const;
};

/// As much of a graph as can be compiled for one key, and what follows it: a `passes::Split` whose head is a plan.
/// Most models are one stage with no rest.
struct Stage {
  std::shared_ptr<const Plan> plan;  ///< null if nothing runs before the loops and the rest
  std::vector<Node> loops;
  std::shared_ptr<const Graph> rest;  ///< null if the plan gives the graph's outputs
  std::vector<ValueId> rest_inputs;

  /// Of one of the graph's outputs. The shape may be open if there is a rest.
  const TensorInfo& output_info(size_t index) const {
    return rest ? rest->info(rest->outputs[index].value) : plan->bindings[plan->input_count + index].info;
  }

  PlanDescription description() const {
    PlanDescription described = plan ? plan->describe() : PlanDescription();
    described.is_partial = rest != nullptr;
    return described;
  }
};

}  // namespace tenon
