// Rounds rows of reals to int16, each row with a scale of its own, for products with 8-bit weights.
#pragma once

#include "cpu/kernels/instructions.hpp"

namespace tenon::cpu::TENON_ISA {

/// The least power of two at which a row's elements fit in int16, and 128 times the sum of their magnitudes in int32.
/// NaN if the row is not finite.
TENON_INLINE Floats rounding_step(int64_t count, const std::byte* from) {
  constexpr float margin = 1.02F;  // for the rounding of the elements, and of their sum
  const FloatTag tag;
  Floats largest = splat(0);
  Floats total = splat(0);
  for_each_vector(count, [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
    const Floats magnitude = hn::Abs(load(tag, from + index * 4, used));
    largest = hn::Max(largest, magnitude);
    total = hn::MulAdd(magnitude, splat(margin * 0x1p-24F), total);
  });
  total = hn::SumOfLanes(tag, total);
  const Floats least =
      hn::Max(hn::Max(hn::Mul(hn::MaxOfLanes(tag, largest), splat(1.0F / 32767)), total), splat(0x1p-125F));
  const auto bits = hn::BitCast(hn::RebindToUnsigned<FloatTag>{}, least);
  const hn::DFromV<decltype(bits)> words;
  const auto raised = hn::And(hn::Add(bits, hn::Set(words, 0x007FFFFFU)), hn::Set(words, 0x7F800000U));
  return hn::MulAdd(total, splat(0), hn::BitCast(tag, raised));
}

inline void round_rows(Block block, const std::byte* from, ptrdiff_t from_row, std::byte* to, ptrdiff_t to_row,
                       float* scales) {
  for (int64_t row = 0; row < block.rows; ++row, from += from_row, to += to_row) {
    const Floats step = rounding_step(block.columns, from);
    scales[row] = hn::GetLane(step);
    const Floats factor = hn::Div(splat(1), step);
    for_each_vector(block.columns, [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
      const Ints rounded = nearest(hn::Mul(load(FloatTag{}, from + index * 4, used), factor));
      store(hn::DemoteTo(hn::Half<WordTag>{}, rounded), to + index * 2, used);
    });
  }
}

}  // namespace tenon::cpu::TENON_ISA
