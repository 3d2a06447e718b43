#include "ref/patches.hpp"

#include <algorithm>

#include <numeric>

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

int64_t modulo(int64_t value, int64_t modulus) { return (value % modulus + modulus) % modulus; }

/// The number that gives 1 when multiplied by `value`, which shares no factor with `modulus`.
int64_t inverse(int64_t value, int64_t modulus) {
  if (value <= 1) return value;
  return (1 + modulus * (value - inverse(modulus % value, value))) / value;
}

/// Tap k reads the input i, if there is one, for which i * stride + k * dilation - pad is the position. Trying each tap
/// would take the square of a long kernel's length.
TapRun transposed_run(const SlidingAxis& axis, int64_t position) {
  const int64_t target = position + axis.pad;
  const int64_t shared = std::gcd(axis.stride, axis.dilation);
  if (target < 0 || target % shared != 0) return {};
  const int64_t tap_step = axis.stride / shared;
  const int64_t pixel_step = axis.dilation / shared;
  const int64_t phase = target / shared % tap_step * inverse(pixel_step % tap_step, tap_step);
  const int64_t least =
      (std::max<int64_t>(target - (axis.size - 1) * axis.stride, 0) + axis.dilation - 1) / axis.dilation;
  const int64_t first = least + modulo(phase - least, tap_step);
  const int64_t last = std::min(axis.kernel - 1, target / axis.dilation);
  if (first > last) return {};
  const int64_t count = (last - first) / tap_step + 1;
  const int64_t pixel = (target - first * axis.dilation) / axis.stride;
  return count == 1 ? TapRun{1, pixel, 0, first, 0} : TapRun{count, pixel, -pixel_step, first, tap_step};
}

}  // namespace

Patches::Patches(const Window& window, std::span<const int64_t> kernel, const Shape& input, const Shape& output,
                 Direction direction)
    : batch_(output[0]),
      room_(hold_room(std::reduce(output.begin() + 1, output.end() - 1), sizeof(TapRun))),
      runs_(kernel.size()) {
  const auto picture = std::span(input).subspan(1, kernel.size());
  picture_pixels_ = element_count(picture);
  const std::vector<int64_t> pixel_strides = dense_strides(picture);
  const std::vector<int64_t> tap_strides = dense_strides(kernel);
  for (size_t index = 0; index < kernel.size(); ++index) {
    const SlidingAxis axis{picture[index], kernel[index], window.strides[index], window.dilations[index],
                           window.pads_before[index]};

    runs_[index].reserve(output[index + 1]);
    for (int64_t position = 0; position < output[index + 1]; ++position) {
      const TapRun run = (direction == Direction::forward ? forward_run : transposed_run)(axis, position);
      runs_[index].push_back({run.count, run.pixel * pixel_strides[index], run.pixel_step * pixel_strides[index],
                              run.tap * tap_strides[index], run.tap_step * tap_strides[index]});
    }
  }
}

}  // namespace tenon::ref
