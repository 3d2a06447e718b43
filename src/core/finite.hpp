#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace tenon {

/// Whether each is finite, also in a narrower type whose magnitudes round to infinity from `overflow` on.
inline bool all_finite(std::span<const float> values, float overflow = std::numeric_limits<float>::infinity()) {
  return std::ranges::all_of(values, [=](float value) { return std::abs(value) < overflow; });
}

}  // namespace tenon
