// stb has a resizer too, but its triangle filter fails an assertion for sizes as common as 451 x 300 to 224 x 224.
#include "pictures/resize.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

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
  const uint16_t* source = &picture.samples[taps.first * row.size()];
  float* sums = row.data();
  const size_t length = row.size();
  for (const float weight : taps.weights) {
#pragma omp simd
    for (size_t at = 0; at < length; ++at) sums[at] += weight * source[at];
    source += length;
  }
}

template <int channels>
uint16_t* blend_columns(const float* row, std::span<const Taps> columns, uint16_t* target) {
  for (const Taps& taps : columns) {
    std::array<float, channels> sums{};
    const float* pixel = row + taps.first * channels;
    for (const float weight : taps.weights) {
#pragma GCC unroll 3
      for (float& sum : sums) sum += weight * *pixel++;
    }
    for (const float sum : sums) *target++ = static_cast<uint16_t>(std::min<float>(sum + 0.5F, Picture::white));
  }
  return target;
}

}  // namespace

Picture resize(const Picture& picture, int width, int height) {
  std::vector<Taps> columns;
  columns.reserve(width);
  for (int x = 0; x < width; ++x) columns.push_back(taps_for(x, picture.width, width));
  const size_t channels = picture.channels;
  Picture result{width, height, picture.channels, std::vector<uint16_t>(channels * width * height)};
  std::vector<float> row(channels * picture.width);
  uint16_t* target = result.samples.data();
  for (int y = 0; y < height; ++y) {
    blend_rows(picture, taps_for(y, picture.height, height), row);
    target = (channels == 1 ? blend_columns<1> : blend_columns<3>)(row.data(), columns, target);
  }
  return result;
}

}  // namespace tenon::cli
