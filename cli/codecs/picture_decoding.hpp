// What the decoders of pictures share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

#include "messages.hpp"
#include "pictures/picture.hpp"

namespace tenon::cli {

[[noreturn]] inline void fail_cut_off() { fail("the picture is cut off"); }

[[noreturn]] inline void fail_damaged(std::string_view reason) {
  fail("the picture is damaged or of a rare kind ({}); save it again as PNG", reason);
}

/// Fills a picture's row from pixels of red, green, blue and perhaps alpha, in 8 or 16 bits.
template <class Sample>
void put_on_white(const Sample* stored, bool has_alpha, std::span<uint16_t> row) {
  constexpr uint32_t white = Picture::white;
  constexpr uint16_t step = white / std::numeric_limits<Sample>::max();
  uint16_t* samples = row.data();
  const size_t length = row.size();
  if (!has_alpha) {
#pragma omp simd
    for (size_t at = 0; at < length; ++at) samples[at] = stored[at] * step;
    return;
  }
  for (; samples != row.data() + length; stored += Picture::channels + 1) {
    const uint32_t alpha = stored[Picture::channels] * step;
#pragma GCC unroll 3
    for (const Sample sample : std::span(stored, Picture::channels))
      *samples++ = white - (white - sample * step) * alpha / white;
  }
}

}  // namespace tenon::cli
