#pragma once

#include <span>
#include <vector>

#include "tenon/graph/graph.hpp"

namespace tenon {

/// Nodes that one backend runs without interruption, as a graph of their own.
struct Partition {
  size_t backend;  ///< its position in the model's list
  Graph graph;
  std::vector<ValueId> inputs;   ///< `graph`'s inputs, as values of the whole graph
  std::vector<ValueId> outputs;  ///< likewise
  std::vector<ValueId> values;   ///< likewise
};

/// Groups the nodes, given each one's backend, and returns the partitions in an order in which they can run.
/// The nodes move there, and `graph` keeps its values and ports.
std::vector<Partition> partition(Graph& graph, std::span<const size_t> owners, size_t backend_count);

}  // namespace tenon
