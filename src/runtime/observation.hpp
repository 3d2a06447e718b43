// Plans that show their inner tensors to an `Observer`, by making them outputs of their partitions.
#pragma once

#include <span>

#include "runtime/partition.hpp"
#include "runtime/plan.hpp"

namespace tenon {

/// Of nodes that share a name, the last keeps it, since it gives the result of the file's layer.
void name_nodes_apart(Graph& graph);

/// Adds the results of each of `ordinary`'s steps to the partitions' outputs, or without it, those of each node.
/// `ordinary` is a plan of the same partitions. Gives what each partition is to show.
std::vector<std::vector<Plan::Sight>> expose_tensors(std::span<Partition> partitions, const PlanDescription* ordinary);

/// Hands the sights to a compiled plan, with the steps that make them.
void add_sights(std::vector<std::vector<Plan::Sight>> sights, Plan& plan);

}  // namespace tenon
