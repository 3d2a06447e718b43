#pragma once

#include <span>

#include "runtime/partition.hpp"
#include "tenon/runtime/backends.hpp"
#include "tenon/runtime/plan_description.hpp"

namespace tenon {

/// All but the buffers, which are planned later. `graph` is the one that the partitions were made of.
PlanDetails detail_partitions(const Graph& graph, std::span<const Partition> partitions,
                              std::span<const NamedBackend> backends);

}  // namespace tenon
