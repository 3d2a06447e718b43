#pragma once

#include "tenon/graph/graph.hpp"

namespace tenon {

/// The multiply-accumulates in a node's definition, those on padding included. Only sums of products have any.
double count_macs(const Graph& graph, const Node& node);

}  // namespace tenon
