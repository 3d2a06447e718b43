// Products with a vector, which read the matrix once and in place: packing it would take longer than they do.
#pragma once

#include "cpu/kernels/folds.hpp"

namespace tenon::cpu::TENON_ISA {

// Rows are taken from this many parts of the matrix at once. The prefetchers then follow as many long streams, which
// fetches a matrix from memory up to 1.7 times as fast as one stream does.
inline constexpr int row_streams = 4;

// Calls `visit(Known<count>, first, apart)` for each `count` rows that are taken together.
template <class Visit>
TENON_INLINE void for_each_row_set(int64_t rows, const Visit& visit) {
  const int64_t apart = rows / row_streams;
  for (int64_t row = 0; row < apart; ++row) visit(Known<row_streams>{}, row, apart);
  for (int64_t row = apart * row_streams; row < rows; ++row) visit(Known<1>{}, row, apart);
}

inline void dot_rows(Block block, const std::byte* matrix, ptrdiff_t stride, const float* vector, float* to) {
  for_each_row_set(block.rows, [&]<int Rows>(Known<Rows>, int64_t first, int64_t apart) TENON_INLINE_LAMBDA {
    Floats sums[Rows];
    for (Floats& sum : sums) sum = splat(0);
    for_each_vector_once(block.columns, [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
      const Floats x = load(FloatTag{}, vector + index, used);
      TENON_UNROLL
      for (int row = 0; row < Rows; ++row)
        sums[row] =
            hn::MulAdd(x, load(FloatTag{}, matrix + (first + row * apart) * stride + index * 4, used), sums[row]);
    });
    TENON_UNROLL
    for (int row = 0; row < Rows; ++row) to[first + row * apart] = hn::GetLane(hn::SumOfLanes(FloatTag{}, sums[row]));
  });
}

inline void weigh_rows(Block block, const std::byte* matrix, ptrdiff_t stride, const float* vector, float* to) {
  for_each_vector_once(block.columns,
                       [&](int64_t index, auto used) TENON_INLINE_LAMBDA { store(splat(0), to + index, used); });
  for_each_row_set(block.rows, [&]<int Rows>(Known<Rows>, int64_t first, int64_t apart) TENON_INLINE_LAMBDA {
    Floats weights[Rows];
    TENON_UNROLL
    for (int row = 0; row < Rows; ++row) weights[row] = splat(vector[first + row * apart]);
    for_each_vector_once(block.columns, [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
      Floats sum = load(FloatTag{}, to + index, used);
      TENON_UNROLL
      for (int row = 0; row < Rows; ++row)
        sum =
            hn::MulAdd(weights[row], load(FloatTag{}, matrix + (first + row * apart) * stride + index * 4, used), sum);
      store(sum, to + index, used);
    });
  });
}

}  // namespace tenon::cpu::TENON_ISA
