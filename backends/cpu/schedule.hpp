#pragma once

#include <span>
#include <vector>

#include "cpu/bands.hpp"
#include "cpu/machine.hpp"
#include "tenon/backend/aliases.hpp"

namespace tenon::cpu {

/// Groups layers, which are in the graph's order, into the chains that the cost model finds fastest. It gives up
/// some speed to keep the arena within the peak of running one node at a time, and may shrink a layer's tiles for that.
std::vector<Chain> make_chains(const Graph& graph, const Aliases& aliases, std::span<Layer> layers,
                               const Machine& machine);

}  // namespace tenon::cpu
