// The operators that read between a picture's elements, through a filter.
#include <algorithm>
#include <array>

#include "core/watch.hpp"
#include "ref/elements.hpp"
#include "ref/scratch.hpp"
#include "ref/steps.hpp"
#include "ref/walk.hpp"
#include "tenon/graph/geometry.hpp"

namespace tenon::ref {
namespace {

/// Positions beyond this are as good as infinitely far, and have no fraction in float32.
constexpr double farthest = 0x1p60;

/// A filter's taps along one axis.
struct Taps {
  std::array<FilterTap, 4> taps = {};
  int count = 0;
};

Taps taps_at(const op::Sample& sample, double position, int64_t size) {
  constexpr double slope = -0.75;
  position = std::clamp(position, -farthest, farthest);
  if (sample.interpolation == Interpolation::nearest) position = std::nearbyint(position);
  const double low = std::floor(position);
  Taps found;
  for (const int offset : {-1, 0, 1, 2}) {
    const double weight = filter_weight(sample.interpolation, offset - (position - low), slope);
    if (weight == 0 || size == 0) continue;
    const int64_t source = padded_source(sample.outside, static_cast<int64_t>(low) + offset, size);
    if (source >= 0) found.taps[found.count++] = {source, weight};
  }
  return found;
}

/// Calls `visit(pixel, weight)` for each combination of the axes' taps.
void for_each_pixel(std::span<const Taps> axes, const int64_t* sizes, int64_t pixel, double weight, const auto& visit) {
  if (axes.empty()) return visit(pixel, weight);
  for (const FilterTap& tap : std::span(axes[0].taps).first(axes[0].count)) {
    for_each_pixel(axes.subspan(1), sizes + 1, pixel * *sizes + tap.source, weight * tap.weight, visit);
  }
}

}  // namespace

Step step_for(const op::Resample& resample, const Signature& signature) {
  const TensorInfo& x = signature.inputs[0];
  const AxisSplit axis = split_at(x.shape, resample.axis);
  const int64_t most_taps = std::min(axis.size, static_cast<int64_t>(4 * resample.stretch) + 1);
  const HeldRoom room = hold_room(resample.size, sizeof(std::vector<FilterTap>) + most_taps * sizeof(FilterTap));
  return [room, axis, fill = resample.fill, filters = resample_taps(resample, axis.size), read = reader<double>(x.type),
          write = writer<double>(x.type)](Operands operands) {
    int64_t next = 0;
    for (int64_t outer = 0; outer < axis.outer; ++outer) {
      for (const std::vector<FilterTap>& taps : filters) {
        checkpoint();
        for (int64_t inner = 0; inner < axis.inner; ++inner) {
          double sum = taps.empty() ? fill : 0;
          for (const FilterTap& tap : taps)
            sum += tap.weight * read(operands[0], (outer * axis.size + tap.source) * axis.inner + inner);
          write(operands[1], next++, sum);
        }
      }
    }
  };
}

Step step_for(const op::Sample& sample, const Signature& signature) {
  const TensorInfo& x = signature.inputs[0];
  return [sample, shape = x.shape, points = signature.output.element_count() / x.shape.back(),
          read = reader<double>(x.type), write = writer<double>(x.type)](Operands operands) {
    const int64_t channels = shape.back();
    const std::span<Taps> axes = scratch<Taps>(std::ssize(shape) - 2);
    const std::span<double> sums = scratch<double>(channels);
    for (int64_t point = 0; point < points; ++point) {
      checkpoint();
      bool is_finite = true;
      for (int64_t axis = 0; axis < std::ssize(axes); ++axis) {
        const double position = read(operands[1], point * std::ssize(axes) + axis);
        is_finite = is_finite && std::isfinite(position);
        axes[axis] = is_finite ? taps_at(sample, position, shape[axis + 1]) : Taps();
      }
      std::ranges::fill(sums, is_finite ? 0 : std::numeric_limits<double>::quiet_NaN());
      for_each_pixel(axes, &shape[1], point / (points / shape[0]), 1, [&](int64_t pixel, double weight) {
        for (int64_t channel = 0; channel < channels; ++channel)
          sums[channel] += weight * read(operands[0], pixel * channels + channel);
      });
      for (int64_t channel = 0; channel < channels; ++channel)
        write(operands[2], point * channels + channel, sums[channel]);
    }
  };
}

}  // namespace tenon::ref
