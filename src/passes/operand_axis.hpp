#pragma once

#include <cstddef>
#include <optional>

#include "tenon/graph/graph.hpp"

namespace tenon::passes {

inline constexpr int read_whole = -1;

/// Nothing, unless a node computes each index along `axis` of its first output alike and by itself. Then it is the axis
/// of the operand along which that takes the same index, or `read_whole`. The caller checks that their sizes are equal.
std::optional<int> operand_axis(const Graph& graph, const Node& node, size_t operand, int axis);

}  // namespace tenon::passes
