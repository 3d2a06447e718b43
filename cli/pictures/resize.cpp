// stb has a resizer too, but its triangle filter fails an assertion for sizes as common as 451 x 300 to 224 x 224.
#include "pictures/resize.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

namespace tenon::cli {
namespace {

/// The run of old pixels that one new pixel is made of.
struct Taps {
  int64_t first;
  std::vector<float> weights;  ///< they add up to 1
};

Taps taps_for(int position, int old_size, int new_size) {
  const double step = static_cast<double>(old_size) / new_size;
  const double radius = std::max(step, 1.0);
  const double centre = (position + 0.5) * step - 0.5;
  Taps taps{std::max(0LL, std::llround(std::ceil(centre - radius))), {}};
  for (int64_t index = taps.first; index < old_size && index < centre + radius; ++index) {
    taps.weights.push_back(std::max(0.0, 1 - std::abs(index - centre) / radius));
  }
  const double total = std::reduce(taps.weights.begin(), taps.weights.end(), 0.0);
  for (float& weight : taps.weights) weight /= total;
  return taps;
}

/// Makes one new row of the old width.
void blend_rows(const Picture& picture, const Taps& taps, std::vector<float>& row) {
  std::ranges::fill(row, 0.0F);
  float* sums = row.data();
  const size_t length = picture.row(0).size();
  int64_t y = taps.first;
  for (const float weight : taps.weights) {
    const uint16_t* source = picture.row(y++).data();
#pragma omp simd
    for (size_t at = 0; at < length; ++at) sums[at] += weight * source[at];
  }
}

/// A pixel and the sample after it, which fill a vector register.
using Lanes = float __attribute__((vector_size(16)));

/// `row` has a spare sample at its end.
void blend_columns(const float* row, std::span<const Taps> columns, uint16_t* target) {
  for (const Taps& taps : columns) {
    Lanes sums{};
    const float* pixel = row + taps.first * Picture::channels;
    for (const float weight : taps.weights) {
      sums += weight * Lanes{pixel[0], pixel[1], pixel[2], pixel[3]};
      pixel += Picture::channels;
    }
    sums += 0.5F;
#pragma GCC unroll 3
    for (int channel = 0; channel < Picture::channels; ++channel)
      *target++ = std::min<int>(static_cast<int>(sums[channel]), Picture::white);
  }
}

}  // namespace

Picture resize(const Picture& picture, int width, int height) {
  std::vector<Taps> columns;
  columns.reserve(width);
  for (int x = 0; x < width; ++x) columns.push_back(taps_for(x, picture.width(), width));
  Picture result(width, height);
  std::vector<float> row(picture.row(0).size() + 1);
  for (int y = 0; y < height; ++y) {
    blend_rows(picture, taps_for(y, picture.height(), height), row);
    blend_columns(row.data(), columns, result.row(y).data());
  }
  return result;
}

}  // namespace tenon::cli
