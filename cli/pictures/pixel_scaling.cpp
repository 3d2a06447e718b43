#include "pictures/pixel_scaling.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "messages.hpp"
#include "tensor_values.hpp"

namespace tenon::cli {
namespace {

/// real = (lerp(black, white, brightness) - mean) / deviation
struct Scaling {
  double black = 0;
  double white = 255;
  std::vector<float> mean = {};
  std::vector<float> deviation = {};
};

bool is_byte(DataType type) { return type == DataType::uint8 || type == DataType::int8; }

StoredRange to_stored(const Quantization& quantization, double black, double white) {
  return {black / quantization.scale() + quantization.zero_point(),
          white / quantization.scale() + quantization.zero_point()};
}

/// Whether black and white fall on the ends of an 8-bit type, give or take how a converter rounds its zero point.
bool fills_type(const StoredRange& range, DataType type) {
  constexpr double steps_off = 2.5;
  const auto [lowest, highest] = integer_limits(type);
  return is_byte(type) && std::abs(range.black - lowest) <= steps_off && std::abs(range.white - highest) <= steps_off;
}

Scaling choose_scaling(const TensorSpec& spec, const PictureOptions& options) {
  if (!options.range.empty()) return {options.range[0], options.range[1], options.mean, options.deviation};
  if (!options.mean.empty() || !options.deviation.empty())
    return {.mean = options.mean, .deviation = options.deviation};

  // Plain bytes cannot hold normalized values: such a model takes raw pixels, and its metadata tells what it does next.
  const bool raw_bytes = spec.info.type == DataType::uint8 && !spec.info.quantization;
  if (spec.pixel_scaling && !raw_bytes) {
    return {.mean = spec.pixel_scaling->mean, .deviation = spec.pixel_scaling->deviation};
  }
  for (const Scaling& usual : {Scaling{0, 1}, Scaling{-1, 1}, Scaling{0, 255}}) {
    if (fills_type(to_stored(spec.info.quantization, usual.black, usual.white), spec.info.type)) return usual;
  }
  fail(
      "the model does not say how to scale pixels for input \"{}\" ({}). Give the scaling that it was trained with: "
      "usually --pixel-range 0,1 or --pixel-range -1,1 or --pixel-range 0,255; for ImageNet models from PyTorch, "
      "--pixel-range 0,1 --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225",
      spec.name, to_string(spec.info));
}

double for_channel(const std::vector<float>& values, int channel, int channels, double otherwise) {
  if (values.size() <= 1) return values.empty() ? otherwise : values[0];
  if (std::ssize(values) != channels) {
    fail("the scaling has {} values, but the input has {} channel(s); give --mean and --std to fit", values.size(),
         channels);
  }
  return values[channel];
}

/// Calibration trims a little from the ends of a range. To lose most of it, or to use almost none, is a mistake.
void require_representable(const StoredRange& range, const TensorSpec& spec) {
  constexpr double fewest_levels = 16;
  const auto [lowest, highest] = integer_limits(spec.info.type);
  const double kept = std::abs(std::clamp(range.white, lowest, highest) - std::clamp(range.black, lowest, highest));
  if (kept >= fewest_levels && kept > 0.55 * std::abs(range.white - range.black)) return;
  const Quantization& quantization = spec.info.quantization;
  const auto real = [&](double stored) { return (stored - quantization.zero_point()) * quantization.scale(); };
  fail(
      "pixels scaled to {:.4g} to {:.4g} would be mostly lost in input \"{}\", which holds {:.4g} to {:.4g} in steps "
      "of "
      "{:.4g}; give a --pixel-range, --mean and --std that suit the model",
      real(range.black), real(range.white), spec.name, real(lowest), real(highest), quantization.scale());
}

}  // namespace

std::vector<StoredRange> stored_ranges(const TensorSpec& spec, const PictureOptions& options, int channels) {
  const TensorInfo& info = spec.info;
  if (info.quantization.per_axis()) fail("input \"{}\" is quantized along an axis; give a .npy file", spec.name);
  const Scaling scaling = choose_scaling(spec, options);
  std::vector<StoredRange> ranges;
  for (int channel = 0; channel < channels; ++channel) {
    const double mean = for_channel(scaling.mean, channel, channels, 0);
    const double deviation = for_channel(scaling.deviation, channel, channels, 1);
    StoredRange range =
        to_stored(info.quantization, (scaling.black - mean) / deviation, (scaling.white - mean) / deviation);
    if (!std::isfinite(range.white - range.black)) fail("the model's pixel scaling is invalid; give --pixel-range");
    if (!is_float(info.type)) require_representable(range, spec);
    // Such a model is meant to get each pixel's own byte.
    if (fills_type(range, info.type)) std::tie(range.black, range.white) = integer_limits(info.type);
    ranges.push_back(range);
  }
  return ranges;
}

}  // namespace tenon::cli
