// Products with too few output channels to fill a vector. The lanes take adjacent terms of one channel's sum instead,
// and are added up at the end.
#pragma once

#include "cpu/kernels/epilogue.hpp"
#include "cpu/kernels/macs.hpp"

namespace tenon::cpu::TENON_ISA {

/// The total of each vector's lanes, in the first lanes of the result.
template <class Vector, int Count>
TENON_INLINE Vector totals(const Vector (&vectors)[Count]) {
  const hn::DFromV<Vector> tag;
  const auto fold = [&](Vector a, Vector b) TENON_INLINE_LAMBDA {
    return hn::Add(hn::InterleaveLower(tag, a, b), hn::InterleaveUpper(tag, a, b));
  };
  const Vector outer = fold(vectors[0], vectors[Count - 1]);
  Vector sums = fold(outer, Count == 1 ? outer : fold(vectors[1 % Count], vectors[1 % Count]));
  if constexpr (lanes == 16) sums = hn::Add(sums, hn::ConcatUpperUpper(tag, sums, sums));
#if defined(__AVX2__)
  sums = hn::Add(sums, hn::SwapAdjacentBlocks(sums));
#endif
  return sums;
}

template <int Count>
TENON_INLINE IntSums totals(const IntSums (&sums)[Count]) {
  Ints vectors[Count];
  TENON_UNROLL
  for (int index = 0; index < Count; ++index) vectors[index] = Ints{as_raw(sums[index])};
  return as_sums(totals(vectors).raw);
}

TENON_INLINE Floats add(Floats a, Floats b) { return hn::Add(a, b); }
TENON_INLINE IntSums add(IntSums a, IntSums b) { return a + b; }

/// The sums of one panel's channels at `Rows` pixels, less their first values.
template <class Mac, int Rows, int Channels>
TENON_INLINE void compute_dots(const Product& product, const std::byte* input, const int32_t* places,
                               const std::byte* packed, typename Mac::Sums (&results)[Rows]) {
  using Vector = typename Mac::Weights;
  const std::byte* pixels[Rows];
  typename Mac::Sums sums[Rows][Channels];
  TENON_UNROLL
  for (int row = 0; row < Rows; ++row) {
    pixels[row] = input + places[row];
    TENON_UNROLL
    for (int channel = 0; channel < Channels; ++channel) sums[row][channel] = Mac::zero();
  }
  const auto step = [&](ptrdiff_t place, const auto& mask) TENON_INLINE_LAMBDA {
    Vector weights[Channels];
    TENON_UNROLL
    for (int channel = 0; channel < Channels; ++channel, packed += vector_bytes)
      weights[channel] = Mac::weights(packed);
    TENON_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const Vector x = mask(Mac::weights(pixels[row] + place));
      TENON_UNROLL
      for (int channel = 0; channel < Channels; ++channel)
        sums[row][channel] = Mac::add(sums[row][channel], x, weights[channel]);
    }
  };
  const ptrdiff_t overlap = product.last_step_excess;
  const ptrdiff_t whole_bytes = (product.segment_steps - (overlap > 0 ? 1 : 0)) * ptrdiff_t{vector_bytes};
  const int32_t* segment = product.segments;
  const int32_t* skipped = product.skipped_steps;
  do {
    if (skipped != nullptr) packed += ptrdiff_t{*skipped++} * Channels * vector_bytes;
    ptrdiff_t place = *segment;
    const ptrdiff_t end = place + whole_bytes;
    do step(place, [](Vector x) TENON_INLINE_LAMBDA { return x; });
    while ((place += vector_bytes) != end);
    if (overlap == 0) continue;
    // Where this step overlaps the one before, its weights are zero, but that would not hide an infinity.
    const auto repeated = hn::FirstN(hn::DFromV<Vector>{}, overlap / sizeof(hn::TFromV<Vector>));
    step(place - overlap, [&](Vector x) TENON_INLINE_LAMBDA { return hn::IfThenZeroElse(repeated, x); });
  } while (++segment != product.segments + product.segment_count);
  TENON_UNROLL
  for (int row = 0; row < Rows; ++row) results[row] = totals(sums[row]);
}

/// The band has at least `Rows` pixels. The last tile may overlap the one before.
template <class Mac, int Rows, int Channels>
[[gnu::noinline]] void dot_strip(const Product& product, const Band& band, int panel) {
  const Finisher<Mac, 1, AnyChoices> finisher(product, band, panel);
  const Panel own = product.panels[panel];
  const typename Mac::Sums initial = Mac::initial(product.initial + panel * 2 * vector_bytes);
  for (ptrdiff_t next = 0; next < band.pixels; next += Rows) {
    const ptrdiff_t pixel = smaller<ptrdiff_t>(next, band.pixels - Rows);
    typename Mac::Sums sums[Rows];
    compute_dots<Mac, Rows, Channels>(product, band.input + own.input_offset, product.input_pixels + pixel,
                                      product.weights + own.weights_offset, sums);
#pragma GCC unroll 1
    for (int row = 0; row < Rows; ++row) finisher.finish_pixel({as_floats(add(sums[row], initial))}, pixel + row);
  }
}

template <class Mac>
void run_dots(const Product& product, const Band& band) {
  static_assert(most_dot_channels == 3);
  for (int panel = band.first_panel; panel < band.end_panel; ++panel) {
    const auto run = [&]<int Channels, int Rows>(Known<Channels>, Known<Rows>) {
      if (product.panels[panel].channels != Channels) return;
      (band.pixels >= Rows ? dot_strip<Mac, Rows, Channels> : dot_strip<Mac, 1, Channels>)(product, band, panel);
    };
    run(Known<1>{}, Known<8>{});
    run(Known<2>{}, Known<5>{});
    run(Known<3>{}, Known<(Mac::quantized && !has_32_registers ? 3 : 4)>{});
  }
}

}  // namespace tenon::cpu::TENON_ISA
