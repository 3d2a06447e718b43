// From blocks to routines. Each function here throws through `refuse` for what it cannot compute rightly, so that one
// piece of code decides both whether a node runs and how. None of them calls the driver or packs weights.
#pragma once

#include <span>

#include "opencl/generator/routine.hpp"
#include "opencl/generator/scene.hpp"

namespace tenon::opencl {

/// At least one. They refer to the task's scene.
Choices lower(const Task& task);

/// The ways to run these consecutive blocks as one routine, if they are of a kind that can: an inverted residual block
/// or two of its layers, or a squeeze-and-excite gate. Each block's result must have no reader but the next block.
Choices lower_together(std::span<const Task> tasks);

/// The most blocks that it takes.
inline constexpr size_t most_blocks_together = 3;

Choices lower_product(const Task& task);
Choices lower_depthwise(const Task& task);
Choices lower_reduction(const Task& task);
Choices lower_attention(const Task& task);

/// Keeps the few best, in order.
Choices best_of(Choices choices);

}  // namespace tenon::opencl
