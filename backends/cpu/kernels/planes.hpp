// Convolutions of pictures whose channels come first. The lanes take adjacent pixels, and the weights are broadcast.
#pragma once

#include "cpu/kernels/functions.hpp"
#include "cpu/kernels/operator_kernels.hpp"

namespace tenon::cpu::TENON_ISA {

/// Where a vector of outputs has its input and its own bytes, in the first plane.
struct PlanePlace {
  const std::byte* from;
  std::byte* to;
};

/// The sums of adjacent outputs, or else of one output's adjacent rows, which are `Stacked` and share their input too.
template <int Sums, int Vectors, bool Stacked>
TENON_INLINE void convolve_tile(const PlanarProduct& product, const PlanePlace (&places)[Vectors], int64_t output) {
  const float* const weights = product.weights + output * product.term_count;
  const int64_t weights_apart = Stacked ? -product.row_terms : product.term_count;
  Floats sums[Sums][Vectors];
  TENON_UNROLL
  for (int sum = 0; sum < Sums; ++sum) {
    TENON_UNROLL
    for (Floats& vector : sums[sum]) vector = splat(product.biases[output + (Stacked ? 0 : sum)]);
  }
  int64_t term = 0;
  const auto add_terms = [&](int first_sum, int end_sum, int64_t end) TENON_INLINE_LAMBDA {
    for (; term < end; ++term) {
      Floats x[Vectors];
      TENON_UNROLL
      for (int vector = 0; vector < Vectors; ++vector)
        x[vector] = load_floats(places[vector].from + product.terms[term]);
      TENON_UNROLL
      for (int sum = first_sum; sum < end_sum; ++sum) {
        const Floats weight = splat(weights[sum * weights_apart + term]);
        TENON_UNROLL
        for (int vector = 0; vector < Vectors; ++vector)
          sums[sum][vector] = hn::MulAdd(x[vector], weight, sums[sum][vector]);
      }
    }
  };
  // The first rows of input reach only the upper sums, and the last only the lower ones.
  TENON_UNROLL
  for (int row = 1; Stacked && row < Sums; ++row) add_terms(0, row, row * product.row_terms);
  add_terms(0, Sums, product.term_count);
  TENON_UNROLL
  for (int row = 1; Stacked && row < Sums; ++row) add_terms(row, Sums, product.term_count + row * product.row_terms);
  ptrdiff_t place = output * product.to_plane;
  TENON_UNROLL
  for (int sum = 0; sum < Sums; ++sum, place += Stacked ? product.to_row : product.to_plane) {
    TENON_UNROLL
    for (int vector = 0; vector < Vectors; ++vector)
      store(clamp(sums[sum][vector], product.clamp), places[vector].to + place);
  }
}

/// A row's last vector may overlap the one before, and the block's last is repeated to fill its tile.
template <int Sums, int Vectors, bool Stacked = false>
[[gnu::noinline]] void convolve_outputs(const PlanarProduct& shared, Block block, int64_t first, int64_t end,
                                        const std::byte* from, std::byte* to) {
  const PlanarProduct product = shared;  // a copy, which no store can change
  const ptrdiff_t last = (block.columns - lanes) * 4;
  constexpr int rows = Stacked ? Sums : 1;
  ptrdiff_t column = 0;
  for (int64_t rows_left = block.rows / rows; rows_left > 0;) {
    PlanePlace places[Vectors];
    TENON_UNROLL
    for (PlanePlace& place : places) {
      place = {from + column, to + column};
      if (column < last) {
        column = smaller(column + vector_bytes, last);
      } else if (--rows_left > 0) {
        from += rows * product.from_row;
        to += rows * product.to_row;
        column = 0;
      }
    }
    for (int64_t output = first; output < end; output += Sums / rows)
      convolve_tile<Sums, Vectors, Stacked>(product, places, output);
  }
}

inline void convolve_planes(const PlanarProduct& product, Block block, const std::byte* from, std::byte* to) {
  constexpr int vectors = has_32_registers ? 6 : 3;
  const int64_t fours = product.outputs / 4 * 4;
  if (fours > 0) convolve_outputs<4, vectors>(product, block, 0, fours, from, to);
  if (fours == product.outputs) return;
  if (const int64_t rows = block.rows / stacked_rows * stacked_rows; product.row_terms > 0 && rows > 0) {
    convolve_outputs<stacked_rows, vectors, true>(product, block, fours, product.outputs, from, to);
    block.rows -= rows;
    if (block.rows == 0) return;
    from += rows * product.from_row;
    to += rows * product.to_row;
  }
  const int64_t twos = product.outputs / 2 * 2;
  if (twos > fours) convolve_outputs<2, has_32_registers ? 6 : 4>(product, block, fours, twos, from, to);
  if (product.outputs > twos) convolve_outputs<1, 8>(product, block, twos, product.outputs, from, to);
}

}  // namespace tenon::cpu::TENON_ISA
