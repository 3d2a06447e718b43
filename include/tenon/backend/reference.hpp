// The plain loops of the `ref` backend, one node at a time: what a backend's tests compare against.
// They are in the library, and not in the plug-in kit.
#pragma once

#include "tenon/backend/host_program.hpp"

namespace [[gnu::visibility("default")]] tenon {
namespace ref {

/// A step that reads the node's inputs and writes its outputs. `ref` must accept the node. The step does not refer to
/// the graph.
HostProgram::Step make_step(const Graph& graph, const Node& node);

/// Computes a node with one output, whose inputs are all constant.
Tensor evaluate(const Graph& graph, const Node& node);

}  // namespace ref
}  // namespace tenon
