#include <cmath>
#include <numbers>

#include "formats/common/error_codes.hpp"
#include "formats/onnx/operators/table.hpp"

namespace tenon::onnx {
namespace {

using enum Need;

int64_t positive(int64_t number, std::string_view what) {
  if (number < 1 || !std::in_range<int32_t>(number)) fail(invalid, "{} is {}", what, number);
  return number;
}

/// The real signal of `length` whose spectrum starts as `half` does. The rest is its conjugate, mirrored.
Term real_inverse(Term half, int axis, int64_t length) {
  if (half.size(-1) != 2) fail(invalid, "the spectrum {} is not complex", to_string(half.shape()));
  half = half.fitted(axis, length / 2 + 1);
  const Term conjugate = table_of(half.builder, std::vector{1.0F, -1.0F}).as(half.type());
  const Term mirrored = half.part(axis, 1, length - length / 2).reversed(axis) * conjugate;
  return concatenate({half, mirrored}, axis).then(op::Fourier{axis, true}).part(-1, 0, 1);
}

Results dft(Call& call) {
  const bool inverse = call.flag("inverse");
  const bool one_sided = call.flag("onesided");
  const int usual_axis = call.opset < 20 ? call.axis(1) : -2;
  const std::vector<Need> needs = call.opset < 20 ? std::vector{shape, value} : std::vector{shape, value, value};
  return compose(call, needs, {rank_like(call.builder, call.float_input(0))}, [=](const Operands& in) {
    const int axis = resolve_axis(in.has(2) ? in.integer(2) : usual_axis, in[0].rank());
    const int64_t size = in[0].size(axis);
    const int64_t length = positive(in.has(1)              ? in.integer(1)
                                    : inverse && one_sided ? 2 * (size - 1)
                                                           : size,
                                    "the length");
    if (inverse && one_sided) return real_inverse(in[0], axis, length);
    return in[0].fitted(axis, length).then(op::Fourier{axis, inverse, one_sided});
  });
}

Results stft(Call& call) {
  const bool one_sided = call.flag("onesided", true);
  return compose(call, {shape, value, shape, value}, {result_of_rank(call, 4)}, [=](const Operands& in) {
    // PyTorch leaves the last axis off a real signal.
    const Term signal = in[0].rank() == 2 ? in[0].regrouped(2, 0, {1}) : in[0];
    const int64_t samples = signal.shape_of_rank(3)[1];
    const int64_t step = positive(in.integer(1), "the frame step");
    const int64_t length = positive(in.has(3)   ? in.integer(3)
                                    : in.has(2) ? in[2].size(0)
                                                : samples,
                                    "the frame length");
    if (length > samples) fail(invalid, "a frame of {} is longer than the signal of {}", length, samples);
    const Term starts = counting(in.builder, (samples - length) / step + 1, 1) * static_cast<double>(step);
    Term frames = signal.gathered(starts + counting(in.builder, length), 1);
    if (in.has(2)) frames = frames * in[2].reshaped({length, 1});
    return frames.then(op::Fourier{2, false, one_sided});
  });
}

DataType read_result_type(Call& call) {
  const DataType type = data_type(call.integer("output_datatype", 1));
  call.declare_results(type);
  return working_type(type);
}

/// a - b cos(t) + c cos(2 t), as t goes once around the circle.
Results cosine_window(Call& call, double a, double b, double c) {
  const bool periodic = call.flag("periodic", true);
  const DataType type = read_result_type(call);
  return compose(call, {value}, {{type, {free_dim}}}, [=](const Operands& in) {
    const int64_t size = positive(in.integer(0), "the size");
    const double step = 2 * std::numbers::pi / static_cast<double>(periodic ? size : size - 1);
    const Term t = counting(in.builder, size).as(DataType::float64) * step;
    return (t.then(UnaryFunction::cos) * -b + (t * 2).then(UnaryFunction::cos) * c + a).as(type);
  });
}

Results hann_window(Call& call) { return cosine_window(call, 0.5, 0.5, 0); }

Results blackman_window(Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }

Results hamming_window(Call& call) {
  if (call.opset < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(call, call.real("alpha", 0.54F), call.real("beta", 0.46F), 0);
}

/// A triangle for each band, whose corners are evenly spaced in mels and rounded down to bins of the spectrum.
Term mel_weights(const Operands& in) {
  const int64_t bands = positive(in.integer(0), "the number of bands");
  const int64_t length = positive(in.integer(1), "the length");
  const auto rate = static_cast<double>(positive(in.integer(2), "the sample rate"));
  constexpr double knee = 700;  // in hertz
  const double low = std::log1p(in.real(3) / knee);
  const double step = (std::log1p(in.real(4) / knee) - low) / static_cast<double>(bands + 2);
  const Term hertz =
      ((counting(in.builder, bands + 2).as(DataType::float64) * step + low).then(UnaryFunction::exp) - 1) * knee;
  const Term corners = (hertz * static_cast<double>(length + 1) / rate).then(UnaryFunction::floor);
  const Term peak = corners.part(0, 1, bands + 1);
  const Term bin = counting(in.builder, length / 2 + 1, 1).as(DataType::float64);
  const Term foot = where(bin < peak, corners.part(0, 0, bands), corners.part(0, 2, bands + 2));
  const Term width = (peak - foot).then(UnaryFunction::abs).with(BinaryFunction::max, 1);
  return (bin.number(1) - (bin - peak).then(UnaryFunction::abs) / width).with(BinaryFunction::max, 0);
}

Results mel_weight_matrix(Call& call) {
  const DataType type = read_result_type(call);
  return compose(call, std::vector(5, value), {{type, free_shape(2)}},
                 [=](const Operands& in) { return mel_weights(in).as(type); });
}

}  // namespace

Family signal_operators() {
  return {
      {"BlackmanWindow", blackman_window},    {"DFT", dft},
      {"HammingWindow", hamming_window},      {"HannWindow", hann_window},
      {"MelWeightMatrix", mel_weight_matrix}, {"STFT", stft},
  };
}

}  // namespace tenon::onnx
