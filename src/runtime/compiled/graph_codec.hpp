#pragma once

#include <span>
#include <vector>

#include "passes/passes.hpp"

namespace tenon::compiled {

/// A specialized graph, as only the build that wrote it can read it. Graphs that differ in nothing but the numbers of
/// their values have the same bytes.
struct EncodedGraph {
  std::vector<std::byte> bytes;
  std::vector<Constant> constants;  ///< which `bytes` refers to by position
};

/// Whether the graph holds no code of the application's, and no other graph.
bool can_encode(const Graph& graph);
EncodedGraph encode_graph(const Graph& graph);

/// Makes the graph with a `Builder`, so that it is checked like any other, and is ready for backends.
Graph decode_graph(std::span<const std::byte> bytes, std::span<const Constant> constants,
                   const passes::Context& context);

}  // namespace tenon::compiled
