#pragma once

#include <vector>

#include "opencl/generator/scene.hpp"

namespace tenon::opencl {

/// Whether each output depends on the operands at its own position alone.
bool is_elementwise(const Node& node);

/// Whether the node is no more than an expression for one output element, which its readers could compute.
bool is_expression(const Node& node);

struct Fusion {
  std::vector<Block> blocks;  ///< in an order in which they can run
  Inlined inlined;
};

/// Takes elementwise nodes into the epilogues of the nodes before them, and other expressions into their readers, as
/// long as no routine then has more than `most_arguments`.
Fusion fuse(const Graph& graph, const Aliases& aliases, size_t most_arguments);

/// `graph` with float16 in place of float32 for each value that follows from a product, unless it shares bytes with one
/// that does not, or with an output. Masks and the like, which come from the inputs alone, keep their range.
Graph with_half_storage(const Graph& graph);

}  // namespace tenon::opencl
