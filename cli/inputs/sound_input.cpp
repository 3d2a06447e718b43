#include "inputs/sound_input.hpp"

#include <algorithm>
#include <numeric>

#include "inputs/tensor_input.hpp"
#include "messages.hpp"
#include "tensor_values.hpp"

namespace tenon::cli {
namespace {

void require_rate(const Sound& sound, const TensorSpec& spec, std::optional<uint32_t> rate) {
  if (!rate) {
    fail(
        "the model does not say what sample rate input \"{}\" takes. Give the one that it was trained with, as in "
        "--sample-rate 16000; this file's is {} Hz",
        spec.name, sound.rate);
  }
  if (std::cmp_equal(*rate, sound.rate)) return;
  fail(
      "the sound is at {0} Hz, but input \"{1}\" takes {2} Hz; resample it, as with `ffmpeg -i IN.wav -ar {2} OUT.wav`",
      sound.rate, spec.name, *rate);
}

/// Where an input has its time, and how many channels it takes.
struct Track {
  size_t time_axis;
  int channels;
};

Track find_track(const Shape& shape, const Sound& sound, const TensorSpec& spec) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  if (is_ranked(shape) && axes.size() == 1) return {axes[0], 1};
  if (axes.size() == 2 && (shape[axes[0]] == sound.channels) != (shape[axes[1]] == sound.channels)) {
    return {shape[axes[0]] == sound.channels ? axes[1] : axes[0], sound.channels};
  }
  fail(
      "input \"{}\" is {}, which is not the shape of one sound of {} channel(s); give --shape if it is free, or else a "
      ".npy file",
      spec.name, to_string(spec.info), sound.channels);
}

void check_length(const Sound& sound, int64_t frames, int64_t wanted, const TensorSpec& spec, bool may_fit) {
  if (frames == wanted) return;
  if (!may_fit) {
    fail("the sound has {} samples ({:.3g} s), but input \"{}\" takes {} ({:.3g} s); to {}, give --fit-length", frames,
         static_cast<double>(frames) / sound.rate, spec.name, wanted, static_cast<double>(wanted) / sound.rate,
         frames < wanted ? "pad it with silence" : "use only its start");
  }
  note(fmt::format("sound is {} to the {} samples of input \"{}\"", frames < wanted ? "padded" : "cut", wanted,
                   spec.name));
}

}  // namespace

Tensor sound_input(const Sound& sound, const TensorSpec& spec, const SoundOptions& options) {
  TensorInfo info = spec.info;
  const bool is_pcm = info.type == DataType::int16 && !info.quantization;
  if (!is_pcm && !is_float(info.type) && !info.quantization) {
    fail("input \"{}\" is {}, and sound needs floats, int16 or a quantized type; give a .npy file", spec.name,
         to_string(info));
  }
  if (info.rank() > 1) info.shape = with_batch_of_one(info.shape);
  // In [?, 1], and in [?, 2] for stereo, the free size is the time rather than a batch.
  const auto is_one_frame = [&](int64_t channels) { return is_fixed(info.shape) && info.element_count() == channels; };
  if (is_one_frame(1) || is_one_frame(sound.channels)) info.shape = spec.info.shape;
  const auto [time_axis, channels] = find_track(info.shape, sound, spec);
  require_rate(sound, spec, options.rate);
  const int64_t frames = std::ssize(sound.samples) / sound.channels;
  int64_t& length = info.shape[time_axis];
  if (length == free_dim) length = frames;
  check_length(sound, frames, length, spec, options.fits_length);
  const int mixed = sound.channels / channels;
  if (mixed > 1) note(fmt::format("{} channels are averaged into the one of input \"{}\"", mixed, spec.name));

  const int64_t time_stride = dense_strides(info.shape)[time_axis];
  const int64_t channel_stride = time_stride == 1 ? length : 1;
  std::vector<double> values(info.element_count());
  for (int64_t frame = 0; frame < std::min(frames, length); ++frame) {
    for (int channel = 0; channel < channels; ++channel) {
      const float* first = &sound.samples[frame * sound.channels + channel];
      const double sample = std::accumulate(first, first + mixed, 0.0) / mixed;
      values[frame * time_stride + channel * channel_stride] = is_pcm ? 32768 * sample : sample;
    }
  }
  return from_real_values(info, std::move(values), spec.name);
}

}  // namespace tenon::cli
