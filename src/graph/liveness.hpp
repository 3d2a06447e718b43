#pragma once

#include <cstddef>
#include <span>

#include "tenon/graph/graph.hpp"

namespace tenon {

/// The most memory that the graph's tensors need at once, inputs and outputs included and constants not, if it runs
/// a node at a time and none shares another's bytes. Every shape is fixed.
size_t unfused_peak_bytes(const Graph& graph);
/// Likewise, if its nodes ran in this order.
size_t unfused_peak_bytes(const Graph& graph, std::span<const size_t> order);

}  // namespace tenon
