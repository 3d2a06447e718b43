// Max pools and real averages, over windows that hold no padding.
#pragma once

#include "cpu/kernels/foldings.hpp"
#include "cpu/kernels/operator_kernels.hpp"

namespace tenon::cpu::TENON_ISA {

/// Where a vector of results has its first tap, its own bytes and its factors, in bytes from the block's.
struct PoolPlace {
  ptrdiff_t from;
  ptrdiff_t to;
  ptrdiff_t factors;
};

template <class Folding, int Vectors, class Count>
TENON_INLINE void pool_vectors(const Folding& folding, const Pooling& pooling, const PoolPlace (&places)[Vectors],
                               Count used, const std::byte* from, std::byte* to) {
  const bool is_empty = pooling.taps.rows == 0 || pooling.taps.columns == 0;
  typename Folding::Vector results[Vectors];
  TENON_UNROLL
  for (int index = 0; index < Vectors; ++index)
    results[index] = is_empty ? Folding::neutral() : folding.read(from + places[index].from, used);
  for (int64_t row = 0; row < pooling.taps.rows; ++row, from += pooling.tap_strides.row) {
    for (int64_t column = row == 0 ? 1 : 0; column < pooling.taps.columns; ++column) {
      const std::byte* const tap = from + column * pooling.tap_strides.column;
      TENON_UNROLL
      for (int index = 0; index < Vectors; ++index)
        results[index] = Folding::combine(results[index], folding.read(tap + places[index].from, used));
    }
  }
  TENON_UNROLL
  for (int index = 0; index < Vectors; ++index) {
    if constexpr (std::is_same_v<Folding, RealSum>) {
      const auto* const factors = reinterpret_cast<const std::byte*>(pooling.factors);
      const Floats factor = factors ? load_floats(factors + places[index].factors) : splat(pooling.factor);
      store(hn::Mul(results[index], factor), to + places[index].to, used);
    } else {
      store(folding.flip(results[index]), to + places[index].to, used);
    }
  }
}

/// Takes four vectors at a time: of one row if it is long enough, and else of four rows. Any may overlap the one
/// before.
template <class Folding>
[[gnu::noinline]] void pool_with(const Folding folding, const Pooling& shared, Block block, const std::byte* from,
                                 std::byte* to) {
  const Pooling pooling = shared;  // a copy, which no store can change
  const auto place_of = [&](int64_t row, ptrdiff_t place) TENON_INLINE_LAMBDA {
    return PoolPlace{row * pooling.from_row + place, row * pooling.to_row + place,
                     row * pooling.factor_row * 4 + place};
  };
  const auto pool_four = [&](const auto& at) TENON_INLINE_LAMBDA {
    pool_vectors(folding, pooling, {at(0), at(1), at(2), at(3)}, Known<Folding::width>{}, from, to);
  };
  const ptrdiff_t bytes = block.columns * Folding::size;
  if (bytes >= (block.rows < 3 ? 4 : 7) * vector_bytes || bytes == 4 * vector_bytes) {
    for (int64_t row = 0; row < block.rows; ++row) {
      for (ptrdiff_t next = 0; next < bytes; next += 4 * vector_bytes) {
        const ptrdiff_t first = smaller(next, bytes - 4 * vector_bytes);
        pool_four([&](int index) TENON_INLINE_LAMBDA { return place_of(row, first + index * vector_bytes); });
      }
    }
    return;
  }
  // A vector may run past a narrow row into the next ones, which then overwrite that part.
  int64_t whole_rows = block.rows;
  if (bytes < vector_bytes) {
    const bool may_overrun = pooling.to_row == bytes && pooling.from_row >= bytes;
    whole_rows = may_overrun ? block.rows - smaller<int64_t>((vector_bytes - 1) / bytes, block.rows) : 0;
  }
  const ptrdiff_t last = bytes > vector_bytes ? bytes - vector_bytes : 0;
  for (int64_t row = 0; row < whole_rows; row += 4) {
    for (ptrdiff_t next = 0; next < bytes; next += vector_bytes) {
      pool_four([&](int index) TENON_INLINE_LAMBDA {
        return place_of(smaller(row + index, whole_rows - 1), smaller(next, last));
      });
    }
  }
  for (int64_t row = whole_rows; row < block.rows; ++row)
    pool_vectors(folding, pooling, {place_of(row, 0)}, static_cast<int>(block.columns), from, to);
}

inline void pool(const Pooling& pooling, Block block, const std::byte* from, std::byte* to) {
  const auto with = [&](auto folding) TENON_INLINE_LAMBDA { pool_with(folding, pooling, block, from, to); };
  if (pooling.adds) return with(RealSum{});
  if (pooling.format == Format::real) return with(Largest<float>(0));
  if (pooling.format == Format::int16) return with(Largest<uint16_t>(0x8000));
  with(Largest<uint8_t>(sign_bit(pooling.format)));
}

}  // namespace tenon::cpu::TENON_ISA
