// A square depthwise window that slides along a line of pixels. Each column of input is loaded once, and added to
// the sums of every output whose window holds it.
#pragma once

#include "cpu/kernels/products.hpp"

namespace tenon::cpu::TENON_ISA {

/// One panel's windows. Its taps go in pairs, in the order of `sliding_order`.
template <class Mac, int Size, int Stride, int Vectors>
class SlidingWindow {
 public:
  using Sums = typename Mac::Sums[Vectors];

  TENON_INLINE SlidingWindow(const Product& product, int panel)
      : along_(product.slide.along), across_(product.slide.across) {
    const std::byte* const weights = product.weights + product.panels[panel].weights_offset;
    _Pragma("GCC unroll 128") for (int index = 0; index < weight_count; ++index) {
      weights_[index] = Mac::weights(weights + index * vector_bytes);
    }
    for (int vector = 0; vector < Vectors; ++vector)
      initial_[vector] = Mac::initial(product.initial + (panel * 2 + vector) * vector_bytes);
  }

  /// Calls `finish(sums)` for each of `count` outputs, of which the first reads from `input` on.
  template <class Finish>
  TENON_INLINE void run(const std::byte* input, int count, const Finish& finish) const {
    Line line{.input = input, .left = {}, .sums = {}};
    TENON_UNROLL
    for (Sums& sums : line.sums) assign(sums, initial_);
    add_columns<0, Size - Stride>(line);
    do {
      add_columns<Size - Stride, Size>(line);
      finish(line.sums[0]);
      TENON_UNROLL
      for (int output = 0; output < open_outputs; ++output)
        assign(line.sums[output], output + 1 < open_outputs ? line.sums[output + 1] : initial_);
    } while (--count > 0);
  }

 private:
  using Vector = typename Mac::Weights;
  static constexpr int open_outputs = (Size - 1) / Stride + 1;
  static constexpr int weight_count = Mac::quantized ? Size * Size + 1 : Size * Size * Vectors;
  static constexpr int inputs = Mac::quantized ? 1 : Vectors;  // vectors of each pixel

  struct Line {
    const std::byte* input;
    Vector left[inputs];  // the bottom of the column before
    Sums sums[open_outputs];
  };

  TENON_INLINE static void assign(Sums& to, const Sums& from) {
    TENON_UNROLL
    for (int vector = 0; vector < Vectors; ++vector) to[vector] = from[vector];
  }

  /// The next columns, which are these of the oldest open output.
  template <int Begin, int End>
  TENON_INLINE void add_columns(Line& line) const {
    TENON_UNROLL
    for (int column = Begin; column < End; ++column, line.input += along_) {
      TENON_UNROLL
      for (int part = 0; part < inputs; ++part) add_column(line, column, part);
    }
  }

  TENON_INLINE void add_column(Line& line, int column, int part) const {
    const auto read = [&](int row) TENON_INLINE_LAMBDA {
      return Mac::weights(line.input + row * across_ + part * vector_bytes);
    };
    TENON_UNROLL
    for (int row = 0; row < Size; row += 2) {
      const bool bottom = row == Size - 1;
      const Vector first = read(row);
      const Vector second = bottom ? line.left[part] : read(row + 1);
      TENON_UNROLL
      for (int own = column; own >= 0; own -= Stride) {
        // Each earlier column had its upper taps, and each earlier pair of columns its bottom ones.
        const int tap = own * (Size - 1) + own / 2 * 2 + row;
        Sums& sums = line.sums[(column - own) / Stride];
        if (!bottom || own % 2 == 1) {
          add<true>(sums, part, first, second, tap);
        } else if (own == Size - 1) {
          add<false>(sums, part, first, second, tap);
        }
      }
      if (bottom) line.left[part] = first;
    }
  }

  template <bool Both>
  TENON_INLINE void add(Sums& sums, int part, Vector first, Vector second, int tap) const {
    if constexpr (Mac::quantized) {
      (Both ? add_taps : add_tap)(sums, first, second, {weights_[tap], weights_[tap + 1]});
    } else {
      sums[part] = hn::MulAdd(first, weights_[tap * Vectors + part], sums[part]);
      if constexpr (Both) sums[part] = hn::MulAdd(second, weights_[(tap + 1) * Vectors + part], sums[part]);
    }
  }

  ptrdiff_t along_;
  ptrdiff_t across_;
  Sums initial_;
  Vector weights_[weight_count];
};

template <class Mac, int Size, int Stride, int Vectors, bool ToBytes>
[[gnu::noinline]] void slide_panel(const Product& product, const Band& band, int panel) {
  const SlidingWindow<Mac, Size, Stride, Vectors> window(product, panel);
  const Finisher<Mac, Vectors, KnownChoices<Vectors * lanes, ToBytes, false>> finisher(product, band, panel);
  const Slide slide = product.slide;
  const int rows = band.pixels / slide.width;
  const int length = slide.down ? rows : slide.width;
  const ptrdiff_t pixel_step = slide.down ? slide.width : 1;
  const std::byte* const input = band.input + product.panels[panel].input_offset;
  for (int line = 0; line < (slide.down ? slide.width : rows); ++line) {
    // Dilation makes several lines of one, whose outputs take turns.
    for (int turn = 0; turn < smaller(slide.dilation, length); ++turn) {
      ptrdiff_t pixel = (slide.down ? line : line * slide.width) + turn * pixel_step;
      const int count = slide.dilation == 1 ? length : (length - turn + slide.dilation - 1) / slide.dilation;
      window.run(input + product.input_pixels[pixel], count, [&](const auto& sums) TENON_INLINE_LAMBDA {
        finisher.finish_pixel(sums, pixel);
        pixel += slide.dilation * pixel_step;
      });
    }
  }
}

template <class Mac, int Size, int Stride>
void slide_panels(const Product& product, const Band& band) {
  [[maybe_unused]] const bool to_bytes = stores_bytes(product.epilogue);
  for (int panel = band.first_panel; panel < band.end_panel; ++panel) {
    const int vectors = product.panels[panel].vectors;
    if (product.panels[panel].channels < vectors * lanes || band.residual != nullptr || band.pixel_scales != nullptr) {
      run_product<Mac>(product,
                       {band.input, band.output, band.residual, band.pixel_scales, band.pixels, panel, panel + 1});
    } else if constexpr (Mac::quantized) {
      (to_bytes ? slide_panel<Mac, Size, Stride, 2, true> : slide_panel<Mac, Size, Stride, 2, false>)(product, band,
                                                                                                      panel);
    } else {
      (vectors == 2 ? slide_panel<Mac, Size, Stride, 2, false> : slide_panel<Mac, Size, Stride, 1, false>)(product,
                                                                                                           band, panel);
    }
  }
}

template <class Mac>
void run_slides(const Product& product, const Band& band) {
  const bool strided = product.slide.stride == 2;
  if (product.slide.size == 3) return (strided ? slide_panels<Mac, 3, 2> : slide_panels<Mac, 3, 1>)(product, band);
  if (product.slide.size == 5) return (strided ? slide_panels<Mac, 5, 2> : slide_panels<Mac, 5, 1>)(product, band);
  if constexpr (!Mac::quantized) slide_panels<Mac, 7, 1>(product, band);
}

}  // namespace tenon::cpu::TENON_ISA
