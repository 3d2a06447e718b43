#pragma once

#include <vector>

#include "passes/passes.hpp"

namespace tenon::passes {

/// Throws unless a simplified graph is proved to give each row of inputs of these shapes what it gives that row alone.
/// Their first sizes must be equal, and at least 2.
void prove_independent_rows(const Graph& graph, std::vector<Shape> input_shapes, const Context& context);

}  // namespace tenon::passes
