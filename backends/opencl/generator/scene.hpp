#pragma once

#include <unordered_map>

#include "opencl/traits.hpp"
#include "tenon/backend/aliases.hpp"
#include "tenon/graph/graph.hpp"

namespace tenon::opencl {

/// The values that are never stored, since their readers compute them, with the node that defines each.
using Inlined = std::unordered_map<ValueId, const Node*>;

/// All that lowering knows of a partition.
struct Scene {
  const Traits& traits;
  const Graph& graph;
  const Graph& storage;  ///< the same graph, with the types in which values lie in memory
  const Aliases& aliases;
  const Inlined& inlined;
};

/// The work of one routine: a node, and the elementwise nodes after it, up to `last`.
struct Block {
  const Node* node = nullptr;
  const Node* last = nullptr;  ///< null if there is no such epilogue
  size_t part = 0;             ///< of a Concat, the input that this block copies
  size_t arguments = 0;        ///< of a node that is no expression, a bound on those of its routine

  ValueId result() const { return (last ? last : node)->output(); }
};

struct Task {
  const Scene& scene;
  Block block;
  int64_t siblings = 1;  ///< the routines that share the device at once, this one included

  const Node& node() const { return *block.node; }
  const Traits& traits() const { return scene.traits; }
  const TensorInfo& input(size_t index = 0) const { return scene.graph.info(node().inputs[index]); }
  const TensorInfo& output() const { return scene.graph.info(node().output()); }
};

}  // namespace tenon::opencl
