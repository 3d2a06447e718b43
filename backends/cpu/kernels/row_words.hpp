// Rounds rows of reals to int16, each row with a scale of its own, for products with 8-bit weights.
#pragma once

#include "cpu/kernels/instructions.hpp"

namespace tenon::cpu::TENON_ISA {

/// The bits of magnitudes are in their order, with NaN above infinity.
TENON_INLINE float largest_magnitude(int64_t count, const std::byte* from) {
  const IntTag tag;
  Ints largest = hn::Zero(tag);
  for_each_vector(count, [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
    largest = hn::Max(largest, hn::BitCast(tag, hn::Abs(load(FloatTag{}, from + index * 4, used))));
  });
  return hn::GetLane(hn::BitCast(FloatTag{}, hn::MaxOfLanes(tag, largest)));
}

inline void round_rows(float reach, Block block, const std::byte* from, ptrdiff_t from_row, std::byte* to,
                       ptrdiff_t to_row, float* scales) {
  constexpr float least = 0x1p-110F;  // so that neither scale leaves the normal numbers
  for (int64_t row = 0; row < block.rows; ++row, from += from_row, to += to_row) {
    const float magnitude = largest_magnitude(block.columns, from);
    const float largest = magnitude < least ? least : magnitude;
    // A row that is not finite gets a scale of NaN, and so do its results.
    scales[row] = largest / reach + largest * 0;
    const Floats factor = splat(reach / largest);
    for_each_vector(block.columns, [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
      const Ints rounded = nearest(hn::Mul(load(FloatTag{}, from + index * 4, used), factor));
      store(hn::DemoteTo(hn::Half<WordTag>{}, rounded), to + index * 2, used);
    });
  }
}

}  // namespace tenon::cpu::TENON_ISA
