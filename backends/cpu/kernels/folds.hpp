// Loops that combine many vectors, in an order that depends on their number alone.
#pragma once

#include "cpu/kernels/exponential.hpp"

namespace tenon::cpu::TENON_ISA {

// Summing in groups keeps the error of a long real sum small, and a group's rows in cache.
inline constexpr int64_t group_size = 64;

/// Combines `term(index)` over [first, end), in independent chains. `neutral` must change no result.
template <class Vector, class Term, class Combine>
TENON_INLINE Vector fold(int64_t first, int64_t end, Vector neutral, const Term& term, const Combine& combine) {
  Vector chains[4] = {neutral, neutral, neutral, neutral};
  for (; first + 4 <= end; first += 4) {
    TENON_UNROLL
    for (int chain = 0; chain < 4; ++chain) chains[chain] = combine(chains[chain], term(first + chain));
  }
#pragma GCC unroll 1
  for (; first < end; ++first) chains[0] = combine(chains[0], term(first));
  return combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
}

/// Adds `term(index)` over [first, end).
template <class Term>
TENON_INLINE auto sum_of(int64_t first, int64_t end, const Term& term) {
  using Vector = decltype(term(first));
  const Vector zero = hn::Zero(hn::DFromV<Vector>{});
  Vector total = zero;
  for (; first < end; first += group_size) {
    total = hn::Add(total, fold(first, smaller(first + group_size, end), zero, term,
                                [](Vector a, Vector b) TENON_INLINE_LAMBDA { return hn::Add(a, b); }));
  }
  return total;
}

/// NaN if any term is.
template <class Term>
TENON_INLINE Floats maximum_of(int64_t count, const Term& term) {
  return fold(0, count, splat(-infinity), term, [](Floats a, Floats b) TENON_INLINE_LAMBDA { return maximum(b, a); });
}

/// Adds `term(index, lane_count)` over a row of `count` elements. The sum is in every lane.
template <class Term>
TENON_INLINE auto sum_along(int64_t count, const Term& term) {
  auto total =
      sum_of(0, count / lanes, [&](int64_t vector) TENON_INLINE_LAMBDA { return term(vector * lanes, AllLanes{}); });
  const hn::DFromV<decltype(total)> tag;
  const auto rest = static_cast<int>(count % lanes);
  if (count < lanes) {
    total = hn::IfThenElseZero(hn::FirstN(tag, rest), term(int64_t{0}, rest));
  } else if (rest > 0) {
    total = hn::Add(total, hn::IfThenZeroElse(hn::FirstN(tag, lanes - rest), term(count - lanes, AllLanes{})));
  }
  return hn::SumOfLanes(tag, total);
}

/// Likewise their `larger`, lane by lane.
template <class Term, class Larger>
TENON_INLINE Floats largest_along(int64_t count, const Term& term, const Larger& larger) {
  if (count < lanes) {
    return hn::IfThenElse(hn::FirstN(FloatTag{}, count), term(int64_t{0}, static_cast<int>(count)), splat(-infinity));
  }
  return fold(
      0, count / lanes, term(count - lanes, AllLanes{}),
      [&](int64_t vector) TENON_INLINE_LAMBDA { return term(vector * lanes, AllLanes{}); }, larger);
}

/// A lane for each of the vectors, which combines all of that one's lanes. They are spent.
template <class Vector, class Combine>
TENON_INLINE Vector fold_lanes(Vector (&vectors)[lanes], const Combine& combine) {
  const hn::DFromV<Vector> tag;
  TENON_UNROLL
  for (int count = lanes / 2; count > 0; count /= 2) {
    TENON_UNROLL
    for (int index = 0; index < count; ++index) {
      const Vector first = vectors[2 * index], second = vectors[2 * index + 1];
      vectors[index] = combine(hn::ConcatEven(tag, second, first), hn::ConcatOdd(tag, second, first));
    }
  }
  return vectors[0];
}

/// Rows of a few vectors would spend most of their time on combining lanes, so `fold_short_rows` shares that work.
TENON_INLINE bool has_short_rows(Block block, int width) {
  return block.columns >= width && block.columns <= 32 * width;
}

/// Calls `write(results, first_row, count)` for each vector of rows. `read(place, row, is_fresh)` gives the terms of
/// one `Tag` vector. A row's last overlaps the one before in the lanes that are not fresh.
template <class Tag, class Read, class Combine, class Write>
TENON_INLINE void fold_short_rows(Block block, ptrdiff_t stride, const std::byte* from, const Read& read,
                                  const Combine& combine, const Write& write) {
  constexpr int width = lanes_of<Tag>;
  constexpr int size = sizeof(hn::TFromD<Tag>);
  const int64_t last = block.columns - width;
  const auto all = hn::FirstN(Tag{}, width);
  const auto is_fresh = hn::Not(hn::FirstN(Tag{}, (width - block.columns % width) % width));
  using Vector = decltype(read(from, 0, all));
  for (int64_t top = 0; top < block.rows; top += lanes) {
    const int count = static_cast<int>(smaller<int64_t>(block.rows - top, lanes));
    Vector results[lanes];
    int first = 0;
    for (; first < count; first += 4) {
      int64_t rows[4];
      Vector four[4];
      TENON_UNROLL
      for (int index = 0; index < 4; ++index) {
        rows[index] = top + smaller(first + index, count - 1);
        four[index] = read(from + rows[index] * stride + last * size, rows[index], is_fresh);
      }
      for (int64_t column = 0; column < last; column += width) {
        TENON_UNROLL
        for (int index = 0; index < 4; ++index)
          four[index] = combine(four[index], read(from + rows[index] * stride + column * size, rows[index], all));
      }
      TENON_UNROLL
      for (int index = 0; index < 4; ++index) results[first + index] = four[index];
    }
    for (; first < lanes; ++first) results[first] = results[0];
    write(fold_lanes(results, combine), top, count);
  }
}

/// As `for_each_vector`, but with no overlap, for work in place.
template <class Visit>
TENON_INLINE void for_each_vector_once(int64_t count, const Visit& visit) {
  int64_t index = 0;
  for (; index + lanes <= count; index += lanes) visit(index, AllLanes{});
  if (index < count) visit(index, static_cast<int>(count - index));
}

}  // namespace tenon::cpu::TENON_ISA
