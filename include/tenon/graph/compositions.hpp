// Branches, and sizes that depend on data. Both are `Deferred` nodes that need a value: where it is not constant, the
// runtime computes it first, and then compiles what follows.
#pragma once

#include <memory>
#include <vector>

#include "tenon/graph/builder.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// Makes a graph fit to be a branch or a loop's body, by copying the constants that it borrows.
std::shared_ptr<const Graph> share(Graph graph);

/// The outputs of `if_true` or of `if_false`, as the one element of `condition` says. Both graphs take all of `inputs`,
/// and their outputs agree in number and element type, though not necessarily in shape.
std::vector<ValueId> branch(Builder& builder, ValueId condition, std::shared_ptr<const Graph> if_true,
                            std::shared_ptr<const Graph> if_false, std::vector<ValueId> inputs);

/// The first `count` entries of `x` along `axis`. `count` is an integer tensor of one element.
ValueId take_first(Builder& builder, ValueId x, int axis, ValueId count);

/// The positions, as int64 [count], of the true elements of the flattened boolean `mask`.
ValueId true_positions(Builder& builder, ValueId mask);

}  // namespace tenon
