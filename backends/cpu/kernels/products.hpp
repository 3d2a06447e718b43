// Covers a band's pixels and panels with tiles.
#pragma once

#include "cpu/kernels/epilogue.hpp"
#include "cpu/kernels/tile.hpp"

namespace tenon::cpu::TENON_ISA {

/// Computes pixels until at most `leave` are left, and returns the first of those. The band has at least `Rows` pixels,
/// and the last tile may overlap the one before. The panels' weights stay in cache meanwhile.
template <class Mac, int Rows, int Vectors, int Panels, class Choices>
[[gnu::noinline]] int strip(const Product& product, const Band& band, int panel, int leave) {
  Tile<Mac, Rows, Vectors, Panels> tile(product, band, panel);
  using Finish = Finisher<Mac, Vectors, Choices>;
  const Finish finish(product, band, panel);
  const ptrdiff_t last = band.pixels - Rows;
  const ptrdiff_t end = band.pixels - leave;
  ptrdiff_t next = 0;
  for (; next < end; next += Rows) {
    const ptrdiff_t pixel = smaller(next, last);
    typename Mac::Sums sums[Rows][Vectors * Panels];
    finish.template fetch<Rows>(pixel);
    tile.compute(pixel, sums);
    finish(sums, pixel, 0);
    TENON_UNROLL
    for (int other = 1; other < Panels; ++other) Finish(product, band, panel + other)(sums, pixel, other * Vectors);
  }
  return static_cast<int>(next);
}

/// One copy of a long epilogue serves all short tiles, of which a band has too few to pay for their own.
template <class Mac, int Vectors>
[[gnu::noinline]] void finish_rows(const Product& product, const Band& band, int panel, ptrdiff_t pixel, int rows,
                                   const typename Mac::Sums (*sums)[1][Vectors]) {
  const Finisher<Mac, Vectors, AnyChoices> finish(product, band, panel);
#pragma GCC unroll 1
  for (int row = 0; row < rows; ++row) finish(sums[row], pixel + row, 0);
}

/// One tile, from `pixel` on.
template <class Mac, int Rows, int Vectors, int Panels>
[[gnu::noinline]] void short_tile(const Product& product, const Band& band, int panel, ptrdiff_t pixel) {
  typename Mac::Sums sums[Rows][Vectors * Panels];
  Tile<Mac, Rows, Vectors, Panels>(product, band, panel, pixel).compute(pixel, sums);
  if constexpr (std::is_same_v<Mac, DenseReal> || Mac::raw) {
    TENON_UNROLL
    for (int other = 0; other < Panels; ++other)
      Finisher<Mac, Vectors, AnyChoices>(product, band, panel + other)(sums, pixel, other * Vectors);
    return;
  }
  typename Mac::Sums by_panel[Panels][Rows][1][Vectors];
  TENON_UNROLL
  for (int row = 0; row < Rows; ++row) {
    TENON_UNROLL
    for (int column = 0; column < Vectors * Panels; ++column)
      by_panel[column / Vectors][row][0][column % Vectors] = sums[row][column];
  }
  for (int other = 0; other < Panels; ++other)
    finish_rows<Mac, Vectors>(product, band, panel + other, pixel, Rows, by_panel[other]);
}

/// `strip` with the quickest epilogue that does the job.
template <class Mac, int Rows, int Vectors, int Panels>
TENON_INLINE int main_strip(const Product& product, const Band& band, int panel, int leave) {
  const auto with = [&]<class Choices>(Choices) TENON_INLINE_LAMBDA {
    return strip<Mac, Rows, Vectors, Panels, Choices>(product, band, panel, leave);
  };
  constexpr bool is_masked = has_masks && Panels == 1;
  constexpr int all = is_masked ? masked_channels : Vectors * lanes;
  const int channels = product.panels[panel].channels;
  const bool is_usual = is_masked || channels == all;
  const bool to_bytes = stores_bytes(product.epilogue);
  if (Mac::raw) return with(KnownChoices<all, false, false>{});
  if (Mac::channelwise && band.pixel_scales != nullptr) return with(AnyChoices{});
  if (band.residual != nullptr) {
    if constexpr (!Mac::channelwise) {
      if (is_usual && to_bytes == Mac::quantized) return with(KnownChoices<all, Mac::quantized, true>{});
    }
  } else if (is_usual) {
    return to_bytes ? with(KnownChoices<all, Mac::quantized, false>{}) : with(KnownChoices<all, false, false>{});
  } else if constexpr (Mac::channelwise && Mac::quantized && !is_masked) {
    if (channels == lanes)
      return to_bytes ? with(KnownChoices<lanes, true, false>{}) : with(KnownChoices<lanes, false, false>{});
  }
  return with(AnyChoices{});
}

/// The most pixels to leave after tall tiles of `rows`. A short channelwise tile would save less than its slower
/// epilogue costs.
TENON_INLINE int pixels_for_short_tiles(int pixels, int rows) {
  // Each step waits for the one before, so two pixels take as long as four, and two tiles of four beat six and two.
  if (rows == 6 && (pixels % rows == 1 || pixels % rows == 2)) return 8;
  return smaller(rows - 2, 4);
}

/// All of a band's pixels for some panels: tall tiles, and then short ones for what is left.
template <class Mac, int Vectors, int Panels>
void run_panels(const Product& product, const Band& band, int panel) {
  constexpr int one_vector_rows = std::is_same_v<Mac, DenseReal> || (lanes == 16 && !Mac::channelwise) ? 10 : 8;
  constexpr int rows = Vectors == 1 ? one_vector_rows : Mac::rows;
  const int leave = Mac::channelwise ? 0 : pixels_for_short_tiles(band.pixels, rows);
  int done = band.pixels < rows ? 0 : main_strip<Mac, rows, Vectors, Panels>(product, band, panel, leave);
  const auto finish_with = [&]<int Rows>(Known<Rows>, int most_left) TENON_INLINE_LAMBDA {
    for (; band.pixels >= Rows && band.pixels - done > most_left; done += Rows)
      short_tile<Mac, Rows, Vectors, Panels>(product, band, panel, smaller(done, band.pixels - Rows));
  };
  if constexpr (std::is_same_v<Mac, DenseReal>) finish_with(Known<5>{}, band.pixels == 5 || Vectors == 1 ? 4 : 8);
  finish_with(Known<4>{}, Mac::rows_together == 2 ? 2 : 3);
  if constexpr (Mac::rows_together == 1) finish_with(Known<3>{}, 2);
  finish_with(Known<2>{}, 0);
  finish_with(Known<1>{}, 0);
}

/// The band has at least `Rows` pixels.
template <class Mac, int Rows>
[[gnu::noinline]] void find_shifts(Product product, Band band) {
  static constexpr std::byte zeros[vector_bytes] = {};
  int32_t* const shifts = band.shifts;
  product.panels = product.shift_panel;
  product.initial = zeros;
  band.shifts = nullptr;
  Tile<Mac, Rows, 1, 1> tile(product, band, 0);
  for (ptrdiff_t next = 0; next < band.pixels; next += Rows) {
    const ptrdiff_t pixel = smaller<ptrdiff_t>(next, band.pixels - Rows);
    IntSums sums[Rows][1];
    tile.compute(pixel, sums);
    TENON_UNROLL
    for (int row = 0; row < Rows; ++row) shifts[pixel + row] = static_cast<int32_t>(sums[row][0][0]);
  }
}

template <class Mac>
void run_product(const Product& product, const Band& band) {
  if constexpr (Mac::takes_shifts) {
    if (band.shifts != nullptr) (band.pixels >= 8 ? find_shifts<Mac, 8> : find_shifts<Mac, 1>)(product, band);
  }
  for (int panel = band.first_panel; panel < band.end_panel; ++panel) {
    const auto can_join = [&](int count) {
      const int last = panel + count - 1;
      return last < band.end_panel && product.panels[last].vectors == 2 &&
             product.panels[last].input_offset == product.panels[panel].input_offset;
    };
    if constexpr (!Mac::channelwise) {
      // A lone pixel needs more vectors to hide each step's latency.
      if (band.pixels == 1 && can_join(4)) {
        short_tile<Mac, 1, 2, 4>(product, band, panel, 0);
        panel += 3;
        continue;
      }
      if constexpr (has_32_registers) {
        if (can_join(2)) {
          run_panels<Mac, 2, 2>(product, band, panel++);
          continue;
        }
      }
    }
    if (product.panels[panel].vectors == 2) {
      run_panels<Mac, 2, 1>(product, band, panel);
    } else if constexpr (!Mac::channelwise || !Mac::quantized) {
      run_panels<Mac, 1, 1>(product, band, panel);
    }
  }
}

/// Null unless vectors are so wide that layers often fill only half of one.
template <class Dense>
constexpr auto twin_product() -> void (*)(const Product&, const Band&) {
#if defined(__AVX512F__)
  return [](const Product& product, const Band& band) {
    for (int panel = band.first_panel; panel < band.end_panel; ++panel)
      run_panels<Twin<Dense>, 1, 1>(product, band, panel);
  };
#else
  return nullptr;
#endif
}

}  // namespace tenon::cpu::TENON_ISA
