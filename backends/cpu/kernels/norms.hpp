// Normalization. Variances are sums of squared distances from the mean, since a difference of two sums would cancel.
#pragma once

#include "cpu/kernels/folds.hpp"
#include "cpu/kernels/operator_kernels.hpp"

namespace tenon::cpu::TENON_ISA {

TENON_INLINE Floats squared(Floats x) { return hn::Mul(x, x); }

/// For each of up to `lanes` rows, the mean of `term(x, row)` over its elements.
template <class Term>
TENON_INLINE Floats row_means(Block block, const float* from, const Term& term) {
  const FloatTag tag;
  Floats sums = splat(0);
  if (has_short_rows(block, lanes)) {
    fold_short_rows<FloatTag>(
        block, block.columns * 4, reinterpret_cast<const std::byte*>(from),
        [&](const std::byte* place, int64_t row, auto is_fresh)
            TENON_INLINE_LAMBDA { return hn::IfThenElseZero(is_fresh, term(load_floats(place), row)); },
        [](Floats a, Floats b) TENON_INLINE_LAMBDA { return hn::Add(a, b); },
        [&](Floats totals, int64_t, int) TENON_INLINE_LAMBDA { sums = totals; });
  } else {
    for (int64_t row = block.rows; row-- > 0;) {
      const Floats sum = sum_along(block.columns, [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
        return term(load(tag, from + row * block.columns + index, used), row);
      });
      sums = hn::IfThenElse(hn::FirstN(tag, row + 1), sum, sums);
    }
  }
  return hn::Div(sums, splat(static_cast<float>(block.columns)));
}

// As many rows as stay in cache share the division and the root, for which a row would otherwise wait.
inline void normalize_rows(const RowNorm& shared, Block block, const float* from, const float* scale, const float* bias,
                           float* to) {
  const RowNorm norm = shared;  // a copy, which no store can change
  const FloatTag tag;
  const int64_t count = block.columns;
  const int64_t group = count * lanes <= 4096 ? lanes : count <= 1024 ? 4 : 1;
  for (int64_t left = block.rows; left > 0; left -= group) {
    const Block some{smaller(left, group), count};
    float means[lanes];
    float factors[lanes];
    store(norm.centered ? row_means(some, from, [](Floats x, int64_t) TENON_INLINE_LAMBDA { return x; }) : splat(0),
          means);
    const Floats variances = row_means(
        some, from, [&](Floats x, int64_t row) TENON_INLINE_LAMBDA { return squared(hn::Sub(x, splat(means[row]))); });
    store(hn::Div(splat(1), hn::Sqrt(hn::Add(variances, splat(norm.epsilon)))), factors);
    for (int64_t row = 0; row < some.rows; ++row, from += count, to += count) {
      const Floats mean = splat(means[row]);
      const Floats factor = splat(factors[row]);
      for_each_vector_once(count, [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
        Floats x = hn::Mul(hn::Sub(load(tag, from + index, used), mean), factor);
        if (scale != nullptr) x = hn::Mul(x, load(tag, scale + index, used));
        if (bias != nullptr) x = hn::Add(x, load(tag, bias + index, used));
        store(clamp(x, norm.clamp), to + index, used);
      });
    }
  }
}

inline void column_moments(bool centered, Block block, const float* from, float* means, float* squares) {
  const Floats divisor = splat(static_cast<float>(block.rows));
  for_each_vector(block.columns, [&](int64_t column, auto used) TENON_INLINE_LAMBDA {
    const auto read = [&](int64_t row)
                          TENON_INLINE_LAMBDA { return load(FloatTag{}, from + row * block.columns + column, used); };
    const Floats mean = centered ? hn::Div(sum_of(0, block.rows, read), divisor) : splat(0);
    store(mean, means + column, used);
    store(sum_of(0, block.rows, [&](int64_t row) TENON_INLINE_LAMBDA { return squared(hn::Sub(read(row), mean)); }),
          squares + column, used);
  });
}

inline void normalize_columns(const ColumnNorm& shared, Block block, const float* from, float* to) {
  const ColumnNorm norm = shared;
  for (int64_t row = 0; row < block.rows; ++row, from += block.columns, to += block.columns) {
    for_each_vector_once(block.columns, [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
      const auto read = [&](const float* values) TENON_INLINE_LAMBDA { return load(FloatTag{}, values + index, used); };
      const Floats x = hn::MulAdd(hn::Sub(read(from), read(norm.means)), read(norm.factors), read(norm.biases));
      store(clamp(x, norm.clamp), to + index, used);
    });
  }
}

}  // namespace tenon::cpu::TENON_ISA
