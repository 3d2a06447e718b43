#include "ref/patches.hpp"

#include <algorithm>

#include "core/memory_budget.hpp"

namespace tenon::ref {
namespace {

struct SlidingAxis {
  int64_t size;  // the input's
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t pad;
};

/// Tap k reads input position * stride + k * dilation - pad.
TapRun forward_run(const SlidingAxis& axis, int64_t position) {
  const int64_t start = position * axis.stride - axis.pad;
  const auto taps_before = [&](int64_t input) {
    return input <= start ? 0 : std::min(axis.kernel, (input - start - 1) / axis.dilation + 1);
  };
  const int64_t first = taps_before(0);
  const int64_t count = taps_before(axis.size) - first;
  if (count == 0) return {};
  return {count, start + first * axis.dilation, count > 1 ? axis.dilation : 0, first, 1};
}

/// Tap k reads the input i, if there is one, for which i * stride + k * dilation - pad is the position.
TapRun transposed_run(const SlidingAxis& axis, int64_t position) {
  TapRun run;
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    const int64_t scaled = position + axis.pad - tap * axis.dilation;
    const int64_t input = scaled / axis.stride;
    if (scaled < 0 || scaled % axis.stride != 0 || input >= axis.size) continue;
    if (run.count == 0) run = {0, input, 0, tap, 0};
    if (run.count == 1) run = {1, run.pixel, input - run.pixel, run.tap, tap - run.tap};
    ++run.count;
  }
  return run;
}

}  // namespace

Patches::Patches(const Window& window, std::span<const int64_t> kernel, const Shape& input, const Shape& output,
                 Direction direction)
    : batch_(output[0]), runs_(kernel.size()) {
  const auto picture = std::span(input).subspan(1, kernel.size());
  picture_pixels_ = element_count(picture);
  const std::vector<int64_t> pixel_strides = dense_strides(picture);
  const std::vector<int64_t> tap_strides = dense_strides(kernel);
  for (size_t index = 0; index < kernel.size(); ++index) {
    const SlidingAxis axis{picture[index], kernel[index], window.strides[index], window.dilations[index],
                           window.pads_before[index]};
    require_room(output[index + 1], sizeof(TapRun));
    runs_[index].reserve(output[index + 1]);
    for (int64_t position = 0; position < output[index + 1]; ++position) {
      const TapRun run = (direction == Direction::forward ? forward_run : transposed_run)(axis, position);
      runs_[index].push_back({run.count, run.pixel * pixel_strides[index], run.pixel_step * pixel_strides[index],
                              run.tap * tap_strides[index], run.tap_step * tap_strides[index]});
    }
  }
}

}  // namespace tenon::ref
