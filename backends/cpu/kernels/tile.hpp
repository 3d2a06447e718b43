// One register-tiled loop serves convolutions, depthwise convolutions, matrix products and quantized averages.
#pragma once

#include "cpu/kernels/macs.hpp"

namespace tenon::cpu::TENON_ISA {

/// Computes tiles of `Rows` pixels by `Panels` adjacent panels of one group, each `Vectors` wide.
template <class Mac, int Rows, int Vectors, int Panels>
class Tile {
 public:
  static constexpr int columns = Vectors * Panels;
  using Sums = typename Mac::Sums[Rows][columns];
  static constexpr bool looks_ahead = !Mac::channelwise && Vectors == 2 && Rows > 2;
  // One prefetch in each step would fall behind the widest vectors.
  static constexpr int streams = lanes == 16 ? Panels : 1;

  TENON_INLINE Tile(const Product& product, const Band& band, int panel, ptrdiff_t first_pixel = 0)
      : input_(band.input + product.panels[panel].input_offset),
        input_pixels_(product.input_pixels),
        shifts_(band.shifts),
        segments_(product.segments),
        segments_end_(product.segments + product.segment_count),
        skipped_steps_(product.skipped_steps),
        ends_in_half_(Mac::twin && product.last_step_excess >= 4),
        segment_bytes_(ptrdiff_t{Mac::input_bytes} * (product.segment_steps - (ends_in_half_ ? 1 : 0))),
        initial_(product.initial + panel * 2 * vector_bytes),
        weights_(product.weights + product.panels[panel].weights_offset),
        panel_stride_(Panels > 1 ? product.panels[panel + 1].weights_offset - product.panels[panel].weights_offset : 0),
        ahead_(reinterpret_cast<uintptr_t>(weights_)) {
    if (!looks_ahead || band.pixels < Mac::rows) return;
    constexpr int step_bytes = columns * Mac::weight_bytes / streams;
    const int done = first_pixel == 0 ? 0 : static_cast<int>(step_bytes * first_pixel / band.pixels);
    ahead_ += product.segment_count * ptrdiff_t{product.segment_steps} * (streams * step_bytes + done);
    pace_ = smaller(step_bytes * Rows / band.pixels + 1, 64);
  }

  TENON_INLINE void compute(ptrdiff_t pixel, Sums& sums) {
    if constexpr (Rows < Mac::rows_together) {
      // A lone pixel stands in for its missing partner.
      typename Mac::Sums both[Mac::rows_together][columns];
      accumulate(pixel, both);
      TENON_UNROLL
      for (int column = 0; column < columns; ++column) sums[0][column] = both[0][column];
    } else {
      accumulate(pixel, sums);
    }
    if constexpr (Mac::takes_shifts) {
      if (shifts_ == nullptr) return;
      TENON_UNROLL
      for (int row = 0; row < Rows; ++row) {
        TENON_UNROLL
        for (IntSums& sum : sums[row]) sum += static_cast<uint32_t>(shifts_[pixel + row]);
      }
    }
  }

 private:
  template <int Held>
  TENON_INLINE void accumulate(ptrdiff_t pixel, typename Mac::Sums (&sums)[Held][columns]) {
    const int32_t* const places = input_pixels_ + pixel;
    const std::byte* pixels[Held];
    TENON_UNROLL
    for (int row = 0; row < Held; ++row) {
      pixels[row] = input_ + places[row % Rows];
      asm("" : "+r"(pixels[row]));  // or the compiler adds `input_` again in each step
      TENON_UNROLL
      for (int column = 0; column < columns; ++column)
        sums[row][column] = Mac::twin ? typename Mac::Sums{} : Mac::initial(initial_ + column * vector_bytes);
    }
    exchange(sums);
    const std::byte* weights = weights_;
    const int32_t* segment = segments_;
    const int32_t* skipped = skipped_steps_;
    do {
      if (skipped != nullptr) weights += ptrdiff_t{*skipped++} * Vectors * Mac::weight_bytes;
      if constexpr (Mac::channelwise) {
        step(sums, pixels, {segment[0], segment[Mac::quantized ? 1 : 0]}, weights);
      } else {
        ptrdiff_t place = *segment;
        const ptrdiff_t end = place + segment_bytes_;
        do step(sums, pixels, {place, 0}, weights);
        while ((place += Mac::input_bytes) != end);
        if (Mac::twin && ends_in_half_) step(sums, pixels, {place, 0, true}, weights);
      }
    } while ((segment += Mac::channelwise && Mac::quantized ? 2 : 1) != segments_end_);
    exchange(sums);
    if constexpr (Mac::twin) {
      TENON_UNROLL
      for (int row = 0; row < Held; ++row) sums[row][0] = Mac::total(sums[row][0], Mac::initial(initial_));
    }
  }

  template <int Held>
  TENON_INLINE static void exchange([[maybe_unused]] typename Mac::Sums (&sums)[Held][columns]) {
    if constexpr (Mac::rows_together == 2) {
      TENON_UNROLL
      for (int index = 0; index < Held * columns / 2; ++index)
        Mac::exchange(sums[index / columns * 2][index % columns], sums[index / columns * 2 + 1][index % columns]);
    }
  }

  template <int Held>
  TENON_INLINE void step(typename Mac::Sums (&sums)[Held][columns], const std::byte* (&pixels)[Held], Taps taps,
                         const std::byte*& packed) {
    typename Mac::Weights weights[columns];
    TENON_UNROLL
    for (int column = 0; column < columns; ++column) {
      weights[column] = Mac::weights(packed + column / Vectors * panel_stride_ + column % Vectors * Mac::weight_bytes);
    }
    packed += Vectors * Mac::weight_bytes;
    if constexpr (looks_ahead) {
      ahead_ += pace_;
      TENON_UNROLL
      for (int stream = 0; stream < streams; ++stream) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it may point past the weights
        __builtin_prefetch(reinterpret_cast<const void*>(ahead_ + stream * panel_stride_), 0, 2);
      }
    }
    TENON_UNROLL
    for (int row = 0; row < Held; row += Mac::rows_together) {
      if constexpr (Mac::rows_together == 1) {
        Mac::step(sums[row], pixels[row], taps, weights);
      } else {
        Mac::step(sums + row, pixels + row, taps, weights);
      }
    }
  }

  const std::byte* input_;
  const int32_t* input_pixels_;
  const int32_t* shifts_;
  const int32_t* segments_;
  const int32_t* segments_end_;
  const int32_t* skipped_steps_;
  bool ends_in_half_;
  ptrdiff_t segment_bytes_;  // of whole steps
  const std::byte* initial_;
  const std::byte* weights_;
  ptrdiff_t panel_stride_;
  // The next panels' weights are fetched at an even pace while these are in use.
  uintptr_t ahead_;
  uintptr_t pace_ = 0;
};

}  // namespace tenon::cpu::TENON_ISA
