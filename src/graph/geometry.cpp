#include "tenon/graph/geometry.hpp"

#include <algorithm>
#include <cmath>

#include "core/memory_budget.hpp"

namespace tenon {
namespace {

using Resize = op::Resize;

double source_position(const Resize& resize, int axis, int64_t input_size, int64_t output) {
  const auto inputs = static_cast<double>(input_size);
  const auto outputs = static_cast<double>(resize.shape[axis]);
  const auto index = static_cast<double>(output);
  // A given scale is a rounded ratio. Dividing in its own precision lands on the whole numbers that were meant.
  const auto unscale = [&](double position) -> double {
    return resize.scales.empty() ? position * inputs / outputs : static_cast<float>(position) / resize.scales[axis];
  };
  switch (resize.mapping) {
    case Resize::Mapping::half_pixel: return unscale(index + 0.5) - 0.5;
    case Resize::Mapping::half_pixel_or_zero: return outputs > 1 ? unscale(index + 0.5) - 0.5 : 0;
    case Resize::Mapping::align_corners: return outputs > 1 ? index * (inputs - 1) / (outputs - 1) : 0;
    case Resize::Mapping::asymmetric: break;
  }
  return unscale(index);
}

double round_position(Resize::Rounding rounding, double position) {
  switch (rounding) {
    case Resize::Rounding::floor: return std::floor(position);
    case Resize::Rounding::ceil: return std::ceil(position);
    case Resize::Rounding::half_down: return std::ceil(position - 0.5);
    case Resize::Rounding::half_up: break;
  }
  return std::floor(position + 0.5);
}

// How many of the taps start, start + step, ... lie below `limit`.
int64_t taps_below(int64_t limit, int64_t start, int64_t step, int64_t taps) {
  return limit <= start ? 0 : std::min(taps, (limit - start + step - 1) / step);
}

int64_t floor_mod(int64_t value, int64_t modulus) { return (value % modulus + modulus) % modulus; }

}  // namespace

std::vector<ResizeTap> resize_taps(const Resize& resize, int axis, int64_t input_size) {
  std::vector<ResizeTap> taps;
  require_room(resize.shape[axis], sizeof(ResizeTap));
  taps.reserve(resize.shape[axis]);
  for (int64_t output = 0; output < resize.shape[axis]; ++output) {
    double position =
        std::clamp(source_position(resize, axis, input_size, output), 0.0, static_cast<double>(input_size - 1));
    if (resize.method == Resize::Method::nearest) position = round_position(resize.rounding, position);
    const double low = std::floor(position);
    taps.push_back(
        {static_cast<int64_t>(low), static_cast<int64_t>(std::ceil(position)), static_cast<float>(position - low)});
  }
  return taps;
}

bool resizes_axis(const Resize& resize, int axis, int64_t input_size) {
  return resize.shape[axis] != input_size || (!resize.scales.empty() && resize.scales[axis] != 1);
}

double filter_weight(Interpolation interpolation, double distance, double cubic_a) {
  const double x = std::abs(distance);
  if (interpolation != Interpolation::cubic) return std::max(1 - x, 0.0);
  if (x < 1) return ((cubic_a + 2) * x - (cubic_a + 3)) * x * x + 1;
  return x < 2 ? cubic_a * (x - 1) * (x - 2) * (x - 2) : 0;
}

std::vector<std::vector<FilterTap>> resample_taps(const op::Resample& resample, int64_t input_size) {
  const bool is_nearest = resample.interpolation == Interpolation::nearest;
  const double stretch = is_nearest ? 1 : resample.stretch;
  const double reach = stretch * (resample.interpolation == Interpolation::cubic ? 2 : 1);
  // The step is a rounded ratio, which must not push the last output over the edge.
  const double slack = static_cast<double>(input_size) * 1e-12;
  std::vector<std::vector<FilterTap>> filters(resample.size);
  for (int64_t output = 0; output < resample.size; ++output) {
    double position = resample.start + static_cast<double>(output) * resample.step;
    if (resample.extrapolate && (position < -slack || position > static_cast<double>(input_size - 1) + slack)) continue;
    if (is_nearest) position = round_position(resample.rounding, position);
    std::vector<FilterTap>& taps = filters[output];
    double total = 0;
    for (auto index = static_cast<int64_t>(std::ceil(position - reach)); static_cast<double>(index) < position + reach;
         ++index) {
      const double weight =
          filter_weight(resample.interpolation, (static_cast<double>(index) - position) / stretch, resample.cubic_a);
      const int64_t source = padded_source(op::Pad::Mode::edge, index, input_size);
      if (weight == 0 || (resample.exclude_outside && source != index)) continue;
      if (taps.empty() || taps.back().source != source) taps.push_back({source, 0});
      taps.back().weight += weight;
      total += weight;
    }
    for (FilterTap& tap : taps) tap.weight /= total;
  }
  return filters;
}

int64_t pool_divisor(const op::Pool& pool, int spatial_axis, int64_t input_size, int64_t position) {
  const Window& window = pool.window;
  const int64_t start = position * window.strides[spatial_axis] - window.pads_before[spatial_axis];
  const auto below = [&](int64_t limit) {
    return taps_below(limit, start, window.dilations[spatial_axis], pool.kernel[spatial_axis]);
  };
  return pool.count_padding ? below(input_size + window.pads_after[spatial_axis]) : below(input_size) - below(0);
}

int64_t padded_source(op::Pad::Mode mode, int64_t index, int64_t size) {
  if (index >= 0 && index < size) return index;
  switch (mode) {
    case op::Pad::Mode::reflect: {
      const int64_t phase = size == 1 ? 0 : floor_mod(index, 2 * size - 2);
      return phase < size ? phase : 2 * size - 2 - phase;
    }
    case op::Pad::Mode::symmetric: {
      const int64_t phase = floor_mod(index, 2 * size);
      return phase < size ? phase : 2 * size - 1 - phase;
    }
    case op::Pad::Mode::edge: return index < 0 ? 0 : size - 1;
    case op::Pad::Mode::wrap: return floor_mod(index, size);
    case op::Pad::Mode::constant: break;
  }
  return -1;
}

}  // namespace tenon
