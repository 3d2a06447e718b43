#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "runtime/memory_policy.hpp"
#include "tenon/backend/backend.hpp"
#include "tenon/runtime/plan_description.hpp"

namespace tenon {

/// A model compiled for one set of input shapes and strides. It holds no working memory, so sessions share it.
struct Plan {
  /// One of the model's inputs or outputs. Whatever memory the caller binds to it, the plan stays the same.
  struct Binding {
    std::string name;
    TensorInfo info;
  };

  struct Pool {
    MemoryKind kind;
    MemoryGroup group;
  };

  /// A tensor between steps, as one factory sees it.
  struct Slot {
    TensorHandle layout;  ///< has no memory
    /// The slot whose place in a pool holds its bytes: itself, or one that it imports. A binding's slot has none
    /// where no copy is to be expected.
    std::optional<size_t> home = {};
    /// It is this binding's own memory wherever that can be used in place, and otherwise a copy.
    std::optional<size_t> binding = {};
  };

  /// One of a partition's outputs that the observer is shown.
  struct Sight {
    size_t output;
    size_t node;
    TensorOrigin origin;
  };

  struct Run {
    std::vector<size_t> inputs;  ///< slots
    std::vector<size_t> outputs;
    size_t pool;
    std::unique_ptr<Program> program = {};
    std::vector<double> macs = {};  ///< of each of its nodes
    std::vector<Sight> sights = {};
  };
  struct Copy {
    size_t from;  ///< slots
    size_t to;
  };
  /// Copies between a slot and its binding, unless they share their memory.
  struct Exchange {
    size_t slot;
    Access access;  ///< to the binding
  };
  using Step = std::variant<Run, Copy, Exchange>;

  std::vector<Binding> bindings;  ///< the inputs, and then the outputs
  size_t input_count = 0;
  std::vector<Pool> pools;
  std::vector<Slot> slots;
  std::vector<Step> steps;
  bool protected_mode = false;
  size_t arena_limit = 0;
  Observer observer;
  PlanDescription description;  ///< without the backends' steps, which a load has no time to spell out

  /// With them.
  PlanDescription describe() const;

  /// The position in `pools` of this factory's.
  size_t pool_of(const std::shared_ptr<TensorHandleFactory>& factory) const;
};

/// What a model's options ask its plans to tell.
struct Scrutiny {
  Observer observer = {};
  bool is_detailed = false;
};

/// Gives a backend's program for a partition, as `Backend::compile` does.
using PartitionCompiler = std::function<std::unique_ptr<Program>(const NamedBackend&, const Graph&, MemoryGroup&)>;

/// Partitions, compiles and plans a specialized graph, whose input ports give the strides that the caller will use.
/// Weights that only `graph` has are freed as soon as the last partition that reads them has packed them.
Plan make_plan(Graph graph, std::span<const NamedBackend> backends, const MemoryPolicy& policy,
               const Scrutiny& scrutiny, const PartitionCompiler& compiler);

}  // namespace tenon
