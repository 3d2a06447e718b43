#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/backend/step_description.hpp"
#include "tenon/core/tensor_info.hpp"
#include "tenon/memory/planner.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// How a tensor gets from its maker to a reader, cheapest first.
enum class EdgeKind {
  direct,  ///< both use one factory
  import,  ///< one uses the other's memory in place
  copy,
};

std::string_view to_string(EdgeKind kind);

/// What it takes to draw a plan, and to say why it is as it is.
struct PlanDetails {
  struct Value {
    TensorInfo info;
    bool is_constant;
  };

  struct Port {
    std::string name;
    size_t tensor;  ///< a position in `tensors`
  };

  struct Refusal {
    std::string backend;
    std::string reason;
  };

  struct Node {
    std::vector<size_t> inputs = {};  ///< positions in `tensors`
    std::vector<size_t> outputs = {};
    double macs = 0;                     ///< as in a `Profile`
    std::vector<Refusal> refusals = {};  ///< one for each backend that is listed before its own
  };

  struct Buffer {
    Lifetime lifetime;  ///< on a clock that ticks whenever a buffer of its pool starts or ends
    size_t offset;
  };

  std::vector<Value> tensors;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<std::vector<Node>> nodes;      ///< of each partition
  std::vector<std::vector<Buffer>> buffers;  ///< of each pool
};

/// What a model does for one set of input shapes and strides.
struct PlanDescription {
  struct Partition {
    std::string backend;
    std::string memory;              ///< its factory's id
    std::vector<std::string> nodes;  ///< such as `Conv "stem"`
    /// None if the backend does not tell. A node that is in no step costs nothing, as a reshape does.
    std::vector<StepDescription> steps = {};
  };

  /// The caller's tensors are taken to be in well-aligned host memory; `RunStats` tells what a run did copy.
  struct Edge {
    std::optional<size_t> from;  ///< a position in `partitions`, or none for the caller
    std::optional<size_t> to;
    TensorInfo tensor;
    EdgeKind kind;
    size_t bytes;  ///< the tensor's
  };

  struct Pool {
    std::string memory;
    size_t arena_bytes;
    size_t peak_live_bytes;  ///< the largest sum of buffers that live at once, which no plan can beat
  };

  std::vector<Partition> partitions;  ///< in the order in which they run
  std::vector<Edge> edges;
  std::vector<Pool> pools;
  size_t arena_bytes = 0;  ///< of all pools
  size_t peak_live_bytes = 0;
  /// What the tensors would need at once, the caller's included, if the nodes ran one at a time and shared nothing.
  size_t unfused_peak_bytes = 0;
  size_t bytes_copied = 0;  ///< by each run; readers in one kind of memory share a copy
  /// The model runs in stages, and all of the above is of the first alone. The others are planned during a run.
  bool is_partial = false;
  std::optional<PlanDetails> details = {};  ///< with `LoadOptions::detailed_plans`
};

/// The `arena_bytes` of a whole run. Throws if the description is partial.
size_t whole_arena_bytes(const PlanDescription& description);

}  // namespace tenon
