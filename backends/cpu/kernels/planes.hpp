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

template <int Outputs, int Vectors>
TENON_INLINE void convolve_tile(const PlanarProduct& product, const PlanePlace (&places)[Vectors], int64_t first) {
  const int64_t length = product.term_count;
  const float* const weights = product.weights + first * length;
  Floats sums[Outputs][Vectors];
  TENON_UNROLL
  for (int output = 0; output < Outputs; ++output) {
    TENON_UNROLL
    for (Floats& sum : sums[output]) sum = splat(product.biases[first + output]);
  }
  int64_t term = 0;
  do {
    Floats x[Vectors];
    TENON_UNROLL
    for (int vector = 0; vector < Vectors; ++vector) x[vector] = load_floats(places[vector].from + product.terms[term]);
    TENON_UNROLL
    for (int output = 0; output < Outputs; ++output) {
      const Floats weight = splat(weights[output * length + term]);
      TENON_UNROLL
      for (int vector = 0; vector < Vectors; ++vector)
        sums[output][vector] = hn::MulAdd(x[vector], weight, sums[output][vector]);
    }
  } while (++term < length);
  TENON_UNROLL
  for (int output = 0; output < Outputs; ++output) {
    TENON_UNROLL
    for (int vector = 0; vector < Vectors; ++vector)
      store(clamp(sums[output][vector], product.clamp), places[vector].to + (first + output) * product.to_plane);
  }
}

/// A row's last vector may overlap the one before, and the block's last is repeated to fill its tile.
template <int Outputs, int Vectors>
[[gnu::noinline]] void convolve_outputs(const PlanarProduct& shared, Block block, int64_t first, int64_t end,
                                        const std::byte* from, std::byte* to) {
  const PlanarProduct product = shared;  // a copy, which no store can change
  const ptrdiff_t last = (block.columns - lanes) * 4;
  ptrdiff_t column = 0;
  for (int64_t rows_left = block.rows; rows_left > 0;) {
    PlanePlace places[Vectors];
    TENON_UNROLL
    for (PlanePlace& place : places) {
      place = {from + column, to + column};
      if (column < last) {
        column = smaller(column + vector_bytes, last);
      } else if (--rows_left > 0) {
        from += product.from_row;
        to += product.to_row;
        column = 0;
      }
    }
    for (int64_t output = first; output < end; output += Outputs) convolve_tile<Outputs>(product, places, output);
  }
}

inline void convolve_planes(const PlanarProduct& product, Block block, const std::byte* from, std::byte* to) {
  const int64_t fours = product.outputs / 4 * 4;
  const int64_t twos = product.outputs / 2 * 2;
  if (fours > 0) convolve_outputs<4, has_32_registers ? 6 : 3>(product, block, 0, fours, from, to);
  if (twos > fours) convolve_outputs<2, has_32_registers ? 6 : 4>(product, block, fours, twos, from, to);
  if (product.outputs > twos) convolve_outputs<1, 8>(product, block, twos, product.outputs, from, to);
}

}  // namespace tenon::cpu::TENON_ISA
