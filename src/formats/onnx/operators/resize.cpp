#include <algorithm>
#include <cmath>

#include "formats/common/error_codes.hpp"
#include "formats/onnx/operators/layers.hpp"
#include "tenon/graph/geometry.hpp"

namespace tenon::onnx {
namespace {

using Method = op::Resize::Method;
using Mapping = op::Resize::Mapping;
using Rounding = op::Resize::Rounding;

/// How the listed sizes or scales give the output's shape.
enum class Target { scales, sizes, not_larger, not_smaller };

Method read_method(Call& call) {
  return call.choice<Method>("mode", {{"nearest", Method::nearest}, {"linear", Method::linear}});
}

int64_t checked_size(double size) {
  if (std::isnan(size) || size < 0 || size >= 0x1p53) fail(invalid, "an output size would be {}", size);
  return static_cast<int64_t>(size);
}

/// `blend(x)`, where integers go through floats and are rounded to the nearest.
Term blended(Term x, const std::function<Term(Term)>& blend) {
  if (!is_integer(x.type())) return blend(x);
  const DataType real = size_of(x.type()) < sizeof(float) ? DataType::float32 : DataType::float64;
  return blend(x.as(real)).then(UnaryFunction::round).as(x.type());
}

Term resized(Term x, const op::Resize& resize) {
  if (resize.method == Method::nearest) return x.then(resize);
  // With a scale, bytes have kernels of their own.
  if (is_integer(x.type()) && size_of(x.type()) == 1) return x.then(op::Retype{{1, 0}}).then(resize).then(op::Retype{});
  return blended(x, [&](Term reals) { return reals.then(resize); });
}

/// Fills in the shape and the scales of `resize`, from a size or scale for each of `axes`.
op::Resize aimed(op::Resize resize, const Shape& input, Target target, const std::vector<int>& axes,
                 const std::vector<double>& listed) {
  if (listed.size() != axes.size())
    fail(invalid, "{} sizes or scales are given for {} axes", listed.size(), axes.size());
  resize.shape = input;
  if (target == Target::sizes) {
    for (size_t index = 0; index < axes.size(); ++index) resize.shape[axes[index]] = checked_size(listed[index]);
    return resize;
  }
  std::vector<float> scales(listed.begin(), listed.end());
  if (target != Target::scales && !scales.empty()) {
    for (size_t index = 0; index < axes.size(); ++index) scales[index] /= static_cast<float>(input[axes[index]]);
    std::ranges::fill(scales, target == Target::not_larger ? std::ranges::min(scales) : std::ranges::max(scales));
  }
  resize.scales.assign(input.size(), 1);
  for (size_t index = 0; index < axes.size(); ++index) {
    if (!(scales[index] > 0)) fail(invalid, "a scale is {}", scales[index]);
    const float size = scales[index] * static_cast<float>(input[axes[index]]);
    resize.scales[axes[index]] = scales[index];
    if (scales[index] != 1)
      resize.shape[axes[index]] = checked_size(target == Target::scales ? size : std::round(size));
  }
  return resize;
}

/// Upsample, and Resize in opset 10, whose nearest input is the one before when enlarging and after when shrinking.
Results resize_by_scales(Call& call) {
  Builder& builder = call.builder;
  const Method method = read_method(call);
  const ValueId x = call.input(0);
  const ValueId list = call.opset < 9 ? add_list(builder, call.reals("scales")) : call.float_input(1);
  return defer(builder, {{x, Need::shape}, {list, Need::value}}, rank_like(builder, x), [=](Builder& b, Inputs in) {
    const std::vector<int> axes = axes_between(0, b.info(in[0]).rank());
    const auto apply = [&](ValueId value, Rounding rounding, const std::vector<double>& scales) {
      const op::Resize resize{method, {}, Mapping::asymmetric, rounding};
      return resized({b, value}, aimed(resize, b.info(value).shape, Target::scales, axes, scales)).id;
    };
    std::vector<double> scales = b.reals(in[1]);
    std::vector<double> shrinking(scales.size(), 1);
    for (size_t axis = 0; axis < scales.size(); ++axis) {
      if (method == Method::nearest && scales[axis] < 1) std::swap(scales[axis], shrinking[axis]);
    }
    const bool shrinks = std::ranges::count(shrinking, 1) != std::ssize(shrinking);
    return apply(shrinks ? apply(in[0], Rounding::ceil, shrinking) : in[0], Rounding::floor, scales);
  });
}

/// Mappings that `op::Resize` lacks.
enum class Special { none, symmetric, cropped, shifted };

struct Sampling {
  op::Resize plain;
  op::Resample filter;  ///< for what `plain` cannot do
  Special special;
  bool antialias;

  bool is_plain() const {
    return special == Special::none && !antialias && filter.interpolation != Interpolation::cubic;
  }
};

Sampling read_sampling(Call& call) {
  using enum Interpolation;
  const auto interpolation =
      call.choice<Interpolation>("mode", {{"nearest", nearest}, {"linear", linear}, {"cubic", cubic}});
  auto rounding = call.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::half_down},
                                                         {"round_prefer_ceil", Rounding::half_up},
                                                         {"floor", Rounding::floor},
                                                         {"ceil", Rounding::ceil}});
  auto [mapping, special] = call.choice<std::pair<Mapping, Special>>(
      "coordinate_transformation_mode", {{"half_pixel", {Mapping::half_pixel, Special::none}},
                                         {"pytorch_half_pixel", {Mapping::half_pixel_or_zero, Special::none}},
                                         {"align_corners", {Mapping::align_corners, Special::none}},
                                         {"asymmetric", {Mapping::asymmetric, Special::none}},
                                         {"half_pixel_symmetric", {Mapping::half_pixel, Special::symmetric}},
                                         {"tf_crop_and_resize", {Mapping::align_corners, Special::cropped}},
                                         {"tf_half_pixel_for_nn", {Mapping::half_pixel, Special::shifted}}});
  if (special == Special::shifted && interpolation == nearest && rounding == Rounding::floor) {
    special = Special::none;
    rounding = Rounding::half_up;  // floor(p + 0.5) is p rounded half up
  }
  return {{interpolation == nearest ? Method::nearest : Method::linear, {}, mapping, rounding},
          {.interpolation = interpolation,
           .rounding = rounding,
           .cubic_a = call.real("cubic_coeff_a", -0.75F),
           .exclude_outside = call.flag("exclude_outside"),
           .extrapolate = special == Special::cropped,
           .fill = call.real("extrapolation_value", 0)},
          special,
          call.flag("antialias") && interpolation != nearest};
}

/// The filter for one axis of `resize`. `from` and `to` are the ends of the cropped part, as shares of the axis.
op::Resample filter_along(const Sampling& sampling, const op::Resize& resize, int axis, int64_t size, double from,
                          double to) {
  op::Resample filter = sampling.filter;
  filter.axis = axis;
  filter.size = resize.shape[axis];
  const auto inputs = static_cast<double>(size);
  const auto outputs = static_cast<double>(filter.size);
  const double step = resize.scales.empty() ? inputs / std::max(outputs, 1.0) : 1.0 / resize.scales[axis];
  filter.stretch = sampling.antialias ? std::max(step, 1.0) : 1;
  filter.step = step;
  if (resize.mapping == Mapping::align_corners) {
    filter.start = (outputs == 1 && sampling.special == Special::cropped ? (from + to) / 2 : from) * (inputs - 1);
    filter.step = (to - from) * (inputs - 1) / std::max(outputs - 1, 1.0);
    // Rounding must not push the last output over the edge.
    if (filter.start + filter.step * (outputs - 1) > to * (inputs - 1)) filter.step *= 1 - 0x1p-50;
  } else if (resize.mapping == Mapping::half_pixel || (resize.mapping == Mapping::half_pixel_or_zero && outputs > 1)) {
    filter.start = step / 2 - (sampling.special == Special::shifted ? 0 : 0.5);
    if (sampling.special == Special::symmetric) filter.start += (inputs - outputs * step) / 2;
  }
  return filter;
}

Term resample(Term x, const Sampling& sampling, const op::Resize& resize, const std::vector<int>& axes,
              const std::vector<double>& region) {
  const bool crops = sampling.special == Special::cropped;
  if (crops && region.size() != 2 * axes.size()) fail(invalid, "the region does not fit {} axes", axes.size());
  for (size_t index = 0; index < axes.size(); ++index) {
    const int64_t size = x.size(axes[index]);
    const double from = crops ? region[index] : 0;
    const double to = crops ? region[axes.size() + index] : 1;
    if (!resizes_axis(resize, axes[index], size) && from == 0 && to == 1) continue;
    x = x.then(filter_along(sampling, resize, axes[index], size, from, to));
  }
  return x;
}

Results resize(Call& call) {
  if (call.opset < 11) return resize_by_scales(call);
  Builder& builder = call.builder;
  const Sampling sampling = read_sampling(call);
  const std::vector<int64_t> listed_axes = call.integers("axes");
  const auto policy = call.choice<Target>(
      "keep_aspect_ratio_policy",
      {{"stretch", Target::sizes}, {"not_larger", Target::not_larger}, {"not_smaller", Target::not_smaller}});

  const ValueId x = call.input(0);
  const ValueId none = add_list<float>(builder, {});
  call.disregard_input(1);
  const std::vector<Awaited> inputs{{x, Need::shape},
                                    {call.has_input(2) ? call.float_input(2) : none, Need::value},
                                    {call.list("sizes", 11, 3), Need::value},
                                    {sampling.special == Special::cropped ? call.float_input(1) : none, Need::value}};
  return defer(builder, inputs, rank_like(builder, x), [=](Builder& b, Inputs in) {
    const Term input{b, in[0]};
    const bool by_scales = b.info(in[1]).element_count() != 0;
    if (by_scales && b.info(in[2]).element_count() != 0) fail(invalid, "both scales and sizes are given");
    const std::vector<int> axes =
        listed_axes.empty() ? axes_between(0, input.rank()) : resolve_axes(listed_axes, input.rank());
    const op::Resize aim =
        aimed(sampling.plain, input.shape(), by_scales ? Target::scales : policy, axes, b.reals(in[by_scales ? 1 : 2]));
    if (sampling.is_plain()) return resized(input, aim).id;
    return blended(input, [&](Term reals) { return resample(reals, sampling, aim, axes, b.reals(in[3])); }).id;
  });
}

}  // namespace

Family resize_operators() { return {{"Resize", resize}, {"Upsample", resize_by_scales}}; }

}  // namespace tenon::onnx
