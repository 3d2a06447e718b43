// Softmax along rows and along columns. A NaN reaches its whole line through the sum.
#pragma once

#include "cpu/kernels/folds.hpp"
#include "cpu/kernels/maps.hpp"
#include "cpu/kernels/operator_kernels.hpp"
#include "cpu/kernels/special_functions.hpp"

namespace tenon::cpu::TENON_ISA {

// Each pass goes over several rows, so that the processor need not wait for one row's sum or largest element.
inline void softmax_rows(const RealSoftmax& shared, Block block, ptrdiff_t stride, const std::byte* from,
                         std::byte* to) {
  const RealSoftmax softmax = shared;  // a copy, which no store can change
  const int64_t count = block.columns;
  const auto reader = [](const std::byte* row) TENON_INLINE_LAMBDA {
    return [row](int64_t index, auto used) TENON_INLINE_LAMBDA { return load(FloatTag{}, row + index * 4, used); };
  };
  constexpr int64_t most_rows = 8;
  const int64_t group = count > 256 ? 1 : most_rows;
  for (int64_t left = block.rows; left > 0; left -= group, from += group * stride, to += group * stride) {
    const int64_t rows = smaller(left, group);
    Floats of_rows[most_rows];
    for (int64_t row = 0; row < rows; ++row) {
      const auto larger = [](Floats a, Floats b) TENON_INLINE_LAMBDA { return hn::Max(a, b); };
      of_rows[row] = hn::MaxOfLanes(FloatTag{}, largest_along(count, reader(from + row * stride), larger));
    }
    for (int64_t row = 0; row < rows; ++row) {
      const auto times = [largest = of_rows[row]](Floats x, float factor)
                             TENON_INLINE_LAMBDA { return hn::Mul(hn::Sub(x, largest), splat(factor)); };
      const auto term = [=](Floats x) TENON_INLINE_LAMBDA { return binary_decay(times(x, softmax.beta * 1.442695F)); };
      if (softmax.log) {
        const auto read = reader(from + row * stride);
        const Floats by = logarithm(
            sum_along(count, [&](int64_t index, auto used) TENON_INLINE_LAMBDA { return term(read(index, used)); }));
        map_reals(count, from + row * stride, to + row * stride,
                  [&](Floats x) { return hn::Sub(times(x, softmax.beta), by); });
      } else {
        map_interleaved(count, from + row * stride, to + row * stride, term, group * stride);
      }
    }
    if (softmax.log) continue;
    for (int64_t row = 0; row < rows; ++row)
      of_rows[row] = hn::Div(splat(1), sum_along(count, reader(to + row * stride)));
    for (int64_t row = 0; row < rows; ++row) {
      map(RealCodec({}), RealCodec({}), count, to + row * stride, to + row * stride,
          [by = of_rows[row]](Floats x) { return hn::Mul(x, by); });
    }
  }
}

inline void softmax_columns(const RealSoftmax& shared, Block block, ptrdiff_t stride, const std::byte* from,
                            std::byte* to) {
  const RealSoftmax softmax = shared;  // a copy, which no store can change
  for_each_vector_once(block.columns, [&](int64_t column, auto used) TENON_INLINE_LAMBDA {
    const std::byte* top = from + column * 4;
    const Floats largest = maximum_of(
        block.rows, [&](int64_t row) TENON_INLINE_LAMBDA { return load(FloatTag{}, top + row * stride, used); });
    std::byte* const results = to + column * 4;
    const Floats sum = sum_of(0, block.rows, [&](int64_t row) TENON_INLINE_LAMBDA {
      const Floats exponent =
          hn::Mul(hn::Sub(load(FloatTag{}, top + row * stride, used), largest), splat(softmax.beta));
      const Floats term = decay(exponent);
      store(softmax.log ? exponent : term, results + row * stride, used);
      return term;
    });
    const Floats by = softmax.log ? logarithm(sum) : hn::Div(splat(1), sum);
    for (int64_t row = 0; row < block.rows; ++row) {
      const Floats x = load(FloatTag{}, results + row * stride, used);
      store(softmax.log ? hn::Sub(x, by) : hn::Mul(x, by), results + row * stride, used);
    }
  });
}

/// Table look-ups bound its speed, so only the rounding is done in vectors.
TENON_INLINE void byte_softmax_line(const ByteSoftmax& softmax, int64_t count, ptrdiff_t step, const std::byte* from,
                                    std::byte* to) {
  const uint8_t sign = softmax.from.format == Format::int8 ? 128 : 0;
  const auto read = [&](int64_t index) -> uint8_t { return static_cast<uint8_t>(from[index * step]) ^ sign; };
  uint8_t largest = 0;
  for (int64_t index = 0; index < count; ++index) largest = read(index) > largest ? read(index) : largest;
  constexpr int64_t piece = 1024;
  int32_t terms[piece];
  // Returns the sum of a piece's terms.
  const auto find_terms = [&](int64_t first) TENON_INLINE_LAMBDA {
    int64_t sum = 0;
    for (int64_t index = 0; index < smaller(piece, count - first); ++index)
      sum += terms[index] = softmax.exponentials[largest - read(first + index)];
    return sum;
  };
  // Going backward leaves the first piece's terms at hand.
  int64_t sum = 0;
  for (int64_t first = (count - 1) / piece * piece; first >= 0; first -= piece) sum += find_terms(first);
  const int64_t reciprocal = (int64_t{1} << 62) / sum;
  const Floats multiplier = splat(static_cast<float>(reciprocal) * softmax.multiplier);

  const ByteCodec writer(softmax.to);
  const Clamp bounds = softmax.clamp;
  std::byte results[piece];
  for (int64_t first = 0; first < count; first += piece) {
    if (first > 0) find_terms(first);
    const int64_t used = smaller(piece, count - first);
    std::byte* const target = step == 1 ? to + first : results;
    for_each_vector(used, [&](int64_t index, auto some) TENON_INLINE_LAMBDA {
      const Floats scaled = hn::Mul(as_floats(load(IntTag{}, terms + index, some)), multiplier);
      writer.write(saturate(scaled, bounds), target + index, some);
    });
    for (int64_t index = 0; step != 1 && index < used; ++index) to[(first + index) * step] = results[index];
  }
}

inline void byte_softmax_rows(const ByteSoftmax& softmax, Block block, ptrdiff_t stride, const std::byte* from,
                              std::byte* to) {
  for (int64_t row = 0; row < block.rows; ++row)
    byte_softmax_line(softmax, block.columns, 1, from + row * stride, to + row * stride);
}

inline void byte_softmax_columns(const ByteSoftmax& softmax, Block block, ptrdiff_t stride, const std::byte* from,
                                 std::byte* to) {
  for (int64_t column = 0; column < block.columns; ++column)
    byte_softmax_line(softmax, block.rows, stride, from + column, to + column);
}

}  // namespace tenon::cpu::TENON_ISA
