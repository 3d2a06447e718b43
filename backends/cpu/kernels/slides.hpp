// A square depthwise window that slides along a line of pixels. Each column of input is loaded once, and added to
// the sums of every output whose window holds it.
#pragma once

#include "cpu/kernels/products.hpp"

namespace tenon::cpu::TENON_ISA {

/// One panel's windows. Its taps go in pairs, in the order of `sliding_order`.
template <class Mac, int Size, int Stride, int Vectors, bool SkipsPadding>
class SlidingWindow {
 public:
  using Sums = typename Mac::Sums[Vectors];

  TENON_INLINE SlidingWindow(const Product& product, int panel)
      : along_(product.slide.along),
        dilation_(product.slide.dilation),
        real_columns_(product.slide.end_column - product.slide.first_column) {
    const std::byte* const weights = product.weights + product.panels[panel].weights_offset;
    _Pragma("GCC unroll 128") for (int index = 0; index < weight_count; ++index) {
      weights_[index] = Mac::weights(weights + index * vector_bytes);
    }
    for (int vector = 0; vector < Vectors; ++vector)
      initial_[vector] = Mac::initial(product.initial + (panel * 2 + vector) * vector_bytes);
  }

  /// Calls `finish(sums)` for each of `count` outputs. The first reads from `input` on, which is this `column` past the
  /// padding. Its rows are at the distances `across`.
  template <class Finish>
  TENON_INLINE void run(const std::byte* input, const ptrdiff_t (&across)[Size], int column, int count,
                        const Finish& finish) const {
    Line line{.input = input, .across = across, .column = static_cast<unsigned>(column), .left = {}, .sums = {}};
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

  struct Line {
    const std::byte* input;
    const ptrdiff_t (&across)[Size];
    unsigned column;
    Vector left;  // the bottom of the column before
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
    for (int column = Begin; column < End; ++column, line.input += along_, line.column += dilation_) {
      if constexpr (Mac::quantized) {
        add_pairs_of(line, column);
      } else if (!SkipsPadding || line.column < real_columns_) [[likely]] {
        add_reals_of(line, column);
      }
    }
  }

  /// Each earlier column had its upper taps, and each earlier pair of columns its bottom ones.
  static constexpr int tap_at(int column, int row) { return column * (Size - 1) + column / 2 * 2 + row; }

  TENON_INLINE void add_reals_of(Line& line, int column) const {
    TENON_UNROLL
    for (int index = 0; index < Size * Vectors; ++index) {
      const int row = index % Size;
      const int part = index / Size;
      const Floats x = load_floats(line.input + line.across[row] + part * vector_bytes);
      TENON_UNROLL
      for (int own = column; own >= 0; own -= Stride) {
        const int tap = row == Size - 1 && own % 2 == 0 && own < row ? tap_at(own + 1, Size) : tap_at(own, row);
        Floats& sum = line.sums[(column - own) / Stride][part];
        sum = hn::MulAdd(x, weights_[tap * Vectors + part], sum);
      }
    }
  }

  TENON_INLINE void add_pairs_of(Line& line, int column) const {
    TENON_UNROLL
    for (int row = 0; row < Size; row += 2) {
      const bool bottom = row == Size - 1;
      const Vector first = Mac::weights(line.input + line.across[row]);
      const Vector second = bottom ? line.left : Mac::weights(line.input + line.across[row + 1]);
      TENON_UNROLL
      for (int own = column; own >= 0; own -= Stride) {
        const int tap = tap_at(own, row);
        Sums& sums = line.sums[(column - own) / Stride];
        if (!bottom || own % 2 == 1) {
          add_taps(sums, first, second, {weights_[tap], weights_[tap + 1]});
        } else if (own == Size - 1) {
          add_tap(sums, first, second, {weights_[tap], weights_[tap + 1]});
        }
      }
      if (bottom) line.left = first;
    }
  }

  ptrdiff_t along_;
  int dilation_;
  unsigned real_columns_;
  Sums initial_;
  Vector weights_[weight_count];
};

/// With `SkipsPadding` it can read the picture in place, and so also fetches a large one ahead.
template <class Mac, int Size, int Stride, int Vectors, bool ToBytes, bool SkipsPadding = false>
[[gnu::noinline]] void slide_panel(const Product& product, const Band& band, int panel) {
  const SlidingWindow<Mac, Size, Stride, Vectors, SkipsPadding> window(product, panel);
  using Choices = KnownChoices<has_masks && Mac::quantized ? masked_channels : Vectors * lanes, ToBytes, false>;
  const Finisher<Mac, Vectors, Choices> finisher(product, band, panel);
  const Slide slide = product.slide;
  const int rows = band.pixels / slide.width;
  const int length = slide.down ? rows : slide.width;
  const ptrdiff_t pace = slide.output_ahead > 0 ? Vectors * vector_bytes : 0;
  [[maybe_unused]] ptrdiff_t ahead = pace * panel * band.pixels;
  const ptrdiff_t pixel_step = slide.down ? slide.width : 1;
  const std::byte* const input = band.input + product.panels[panel].input_offset;
  for (int line = 0; line < (slide.down ? slide.width : rows); ++line) {
    ptrdiff_t across[Size];
    TENON_UNROLL
    for (int row = 0; row < Size; ++row) {
      const int source = band.top + line * slide.row_stride + row * slide.row_dilation;
      const bool is_padding = SkipsPadding && band.zeros != nullptr && (source < 0 || source >= slide.input_rows);
      across[row] =
          is_padding ? band.zeros - band.input - product.input_pixels[line * slide.width] : row * slide.across;
    }
    // Dilation makes several lines of one, whose outputs take turns.
    for (int turn = 0; turn < smaller(slide.dilation, length); ++turn) {
      ptrdiff_t pixel = (slide.down ? line : line * slide.width) + turn * pixel_step;
      const int count = slide.dilation == 1 ? length : (length - turn + slide.dilation - 1) / slide.dilation;
      window.run(input + product.input_pixels[pixel], across, turn - slide.first_column, count,
                 [&](const auto& sums) TENON_INLINE_LAMBDA {
                   finisher.finish_pixel(sums, pixel);
                   if constexpr (SkipsPadding) {
                     ahead += pace;
                     fetch_ahead(band.output + slide.output_ahead, ahead);
                     fetch_ahead(band.input + slide.input_ahead, ahead);
                   }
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
    // Narrow real layers must add their taps in the same order whether or not their pixels fold.
    const bool is_partial = !(has_masks && Mac::quantized) && product.panels[panel].channels < vectors * lanes;
    if (is_partial || band.residual != nullptr || band.pixel_scales != nullptr) {
      run_product<Mac>(product,
                       {band.input, band.output, band.residual, band.pixel_scales, band.pixels, panel, panel + 1});
    } else if constexpr (Mac::quantized) {
      (to_bytes ? slide_panel<Mac, Size, Stride, 2, true> : slide_panel<Mac, Size, Stride, 2, false>)(product, band,
                                                                                                      panel);
    } else {
      const auto with = [&]<int Vectors>(Known<Vectors>) {
        // Small windows are quicker without the check for padding, and large ones gain more from skipping it.
        (band.zeros != nullptr ? slide_panel<Mac, Size, Stride, Vectors, false, true>
                               : slide_panel<Mac, Size, Stride, Vectors, false, (Size > 5)>)(product, band, panel);
      };
      vectors == 2 ? with(Known<2>{}) : with(Known<1>{});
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
