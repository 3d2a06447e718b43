// Finds out what Tenon can run by translating it.
#pragma once

#include <span>
#include <vector>

#include "piece.hpp"
#include "tenon/runtime/backends.hpp"

namespace tenon::litert {

/// Whether the piece translates at its present shapes. Unless `backends` is empty, which stands for a list that runs
/// everything, one of them must also accept each node.
bool can_run(const Piece& piece, std::span<const NamedBackend> backends);

/// Likewise for each node by itself, given the shapes and constants that the nodes before it make.
std::vector<bool> runnable_nodes(tflite::ParsedSubgraph subgraph, std::span<const NamedBackend> backends);

}  // namespace tenon::litert
