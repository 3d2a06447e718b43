// Which inputs each output reads, for the operators where that takes arithmetic. Every backend uses these, so that
// all of them agree at the edges.
#pragma once

#include <cstdint>
#include <vector>

#include "tenon/graph/operators.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// One output along one axis: input[low] * (1 - weight) + input[high] * weight. For `nearest`, low and high are equal.
struct ResizeTap {
  int64_t low;
  int64_t high;
  float weight;
};

/// A tap for each output along `axis`. Linear resizing goes axis by axis, from the last to the first.
std::vector<ResizeTap> resize_taps(const op::Resize& resize, int axis, int64_t input_size);

/// Whether resizing changes anything along `axis`.
bool resizes_axis(const op::Resize& resize, int axis, int64_t input_size);

struct FilterTap {
  int64_t source;
  double weight;
};

/// The weight of an input at this distance from a position. For `nearest`, the position must be rounded already.
double filter_weight(Interpolation interpolation, double distance, double cubic_a);

/// The taps of each output. One that has none is the fill.
std::vector<std::vector<FilterTap>> resample_taps(const op::Resample& resample, int64_t input_size);

/// What an average's divisor counts along one spatial axis, for the window of output `position`. The divisor is the
/// product over the axes, or 1 if that is 0.
int64_t pool_divisor(const op::Pool& pool, int spatial_axis, int64_t input_size, int64_t position);

/// The input that stands at `index`, which may lie outside [0, size); -1 for the fill.
int64_t padded_source(op::Pad::Mode mode, int64_t index, int64_t size);

}  // namespace tenon
