#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tenon/core/tensor.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// Where an inner tensor comes from.
struct TensorOrigin {
  /// Its node's, with a suffix where one layer of the file became several nodes or a node has several results. It is
  /// the same on every backend, and unique within a stage. A loop shows its tensors again in each turn.
  std::string name;
  std::string node;  ///< such as `Conv "stem"`
  std::string backend;
  std::string kernel;                   ///< empty if the backend does not tell, or the node costs nothing
  std::vector<std::string> step_nodes;  ///< all that the kernel computes, `node` among them
};

/// A fused step never stores the tensors between its nodes, so one cannot both keep it and see them.
enum class Observed {
  steps,  ///< The results of an ordinary run's steps. Nodes stay fused, and a fault in their fusion stays.
  nodes,  ///< Every node's results. That undoes fusion, so other kernels run than in an ordinary run.
};

/// Sees the tensors inside a model, as they are after optimizing: pictures have their channels last.
///
/// Each tensor that is shown takes memory of its own until its partition ends, and is shown then.
struct Observer {
  /// Called on the thread of the run, in the order of the nodes. What it throws ends the run, and reaches its caller.
  std::function<void(const TensorOrigin&, Tensor)> on_tensor = {};
  Observed tensors = Observed::steps;
};

}  // namespace tenon
