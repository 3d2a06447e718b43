// Operators that read a picture at computed positions, or write it there.
#include <algorithm>

#include "formats/common/error_codes.hpp"
#include "formats/onnx/operators/layers.hpp"
#include "formats/onnx/operators/patches.hpp"

namespace tenon::onnx {
namespace {

using enum Need;
using Outside = op::Pad::Mode;

Results grid_sample(Call& call) {
  using enum Interpolation;
  const bool aligned = call.flag("align_corners");
  const op::Sample sample{
      call.choice<Interpolation>(
          "mode",
          {{"linear", linear}, {"bilinear", linear}, {"nearest", nearest}, {"cubic", cubic}, {"bicubic", cubic}}),
      call.choice<Outside>("padding_mode", {{"zeros", Outside::constant},
                                            {"border", Outside::edge},
                                            {"reflection", aligned ? Outside::reflect : Outside::symmetric}})};
  return compose(call, {shape, shape}, {rank_like(call.builder, call.float_input(0))}, [=](const Operands& in) {
    // The grid lists the last axis first, and spans each from -1 to 1.
    const Term sizes = table_of(in.builder, spatial_sizes(in[0])).as(in[0].type());
    const Term doubled = in[1].as(in[0].type()).reversed(-1) + 1;
    const Term positions = aligned ? doubled / 2 * (sizes - 1) : (doubled * sizes - 1) / 2;
    return in[0].moved(1, -1).then(sample, positions).moved(-1, 1);
  });
}

Results affine_grid(Call& call) {
  const bool aligned = call.flag("align_corners");
  return compose(call, {shape, value}, {elements_like(call.builder, call.float_input(0))}, [=](const Operands& in) {
    Shape sizes = in.builder.integers(in[1].id);
    if (sizes.size() != 4 && sizes.size() != 5) fail(invalid, "{} is no size of a picture or volume", to_string(sizes));
    const auto axes = static_cast<int>(sizes.size()) - 2;
    in[0].require_shape({sizes[0], axes, axes + 1});
    const auto column = [&](int index) {
      return in[0].part(2, index, index + 1).regrouped(1, 2, {axes}).regrouped(1, 0, Shape(axes, 1));
    };
    Term grid = column(axes);
    for (int index = 0; index < axes; ++index) {
      const int64_t size = sizes[sizes.size() - 1 - index];
      const Term steps = counting(in.builder, size, index + 1).as(in[0].type()) * 2;
      const auto span = static_cast<double>(aligned ? std::max<int64_t>(size - 1, 1) : size);
      grid = grid + column(index) * ((aligned ? steps : steps + 1) / span - 1);
    }
    return grid;
  });
}

// RoiAlign.

/// The samples along one axis, each as [regions, bins * most].
struct Samples {
  Term positions;
  Term weights;
};

/// `start`, `bin_size` and `count` are [regions, 1, 1]. Each bin gets `most` samples, of which `count` have weight.
Samples samples_along(Term start, Term bin_size, Term count, int64_t bins, int64_t most, int64_t pixels) {
  const Term bin = counting(start.builder, bins, 1).as(start.type());
  const Term sample = counting(start.builder, most).as(start.type());
  const Term divisor = count.with(BinaryFunction::max, 1);
  const Term positions = start + bin * bin_size + (sample + 0.5) * bin_size / divisor;
  const Term is_far = (positions < -1).with(BinaryFunction::logical_or, positions > static_cast<double>(pixels));
  const Term weights = where(is_far, start.number(0), (sample < count).as(start.type()) / divisor);
  return {positions.regrouped(1, 2, {times(bins, most)}), weights.regrouped(1, 2, {times(bins, most)})};
}

/// `in` is x, each region's picture, its start, bin size and count of samples as (y, x), and the largest counts.
Term pool_regions(const Shape& bins, const Operands& in) {
  const Shape x = in[0].shape_of_rank(4);
  const int64_t regions = in[2].size(0);
  Shape most = in.builder.integers(in[5].id);
  const auto along = [&](int axis) {
    most[axis] = std::max<int64_t>(most[axis], 1);
    const auto column = [&](size_t index) { return in[index].part(1, axis, axis + 1).reshaped({regions, 1, 1}); };
    return samples_along(column(2), column(3), column(4), bins[axis], most[axis], x[2 + axis]);
  };
  const Samples down = along(0);
  const Samples across = along(1);
  const Shape points{1, regions, down.positions.size(1), across.positions.size(1), 1};
  const Term pictures = counting(in.builder, x[0]).gathered(in[1]).as(in[0].type());  // checks the indices
  const Term positions = concatenate({pictures.reshaped({regions, 1, 1, 1}).broadcast(points),
                                      down.positions.regrouped(2, 0, {1, 1}).broadcast(points),
                                      across.positions.regrouped(1, 1, {1, points[3], 1}).broadcast(points)},
                                     4);
  const Term weights = down.weights.regrouped(2, 0, {1, 1}) * across.weights.regrouped(1, 1, {1, points[3], 1});
  const Term values =
      in[0].moved(1, 3).regrouped(0, 0, {1}).then(op::Sample{Interpolation::linear, Outside::edge}, positions);
  return where(weights > 0, values * weights, values.number(0))
      .reshaped({regions, bins[0], most[0], bins[1], most[1], x[1]})
      .then(op::Reduce{op::Reduce::Function::sum, {2, 4}})
      .moved(3, 1);
}

Results roi_align(Call& call) {
  Builder& builder = call.builder;
  call.choice<bool>("mode", {{"avg", true}});
  const Shape bins{call.integer("output_height", 1), call.integer("output_width", 1)};
  const int64_t ratio = call.integer("sampling_ratio", 0);
  const bool half_pixel = call.opset >= 16 && call.choice<bool>("coordinate_transformation_mode",
                                                                {{"half_pixel", true}, {"output_half_pixel", false}});
  const Term corners = operand(call, 1) * call.real("spatial_scale", 1) - (half_pixel ? 0.5 : 0);
  const Term start = corners.gathered(table_of<int64_t>(builder, {1, 0}), 1);
  const Term size = corners.gathered(table_of<int64_t>(builder, {3, 2}), 1) - start;
  const Term bin_size =
      (half_pixel ? size : size.with(BinaryFunction::max, 1)) / table_of(builder, bins).as(size.type());
  const auto stated = static_cast<double>(ratio);
  const Term count =
      ratio > 0 ? bin_size.then(op::Unary{UnaryFunction::clamp, stated, stated}) : bin_size.then(UnaryFunction::ceil);
  const Term most = ratio > 0 ? table_of(builder, Shape{ratio, ratio})
                              : count.reduced(op::Reduce::Function::max, 0).as(DataType::int64);
  return compose(builder,
                 {Awaited{call.float_input(0), shape}, Awaited{call.input(2), shape}, Awaited{start.id, shape},
                  Awaited{bin_size.id, shape}, Awaited{count.id, shape}, Awaited{most.id, value}},
                 {result_of_rank(call, 4)}, [=](const Operands& in) { return pool_regions(bins, in); });
}

// Operators on the patches of a sliding kernel.

/// Samples each tap where its offset puts it. What is left is a convolution whose kernel covers all of a patch.
Term convolve_deformed(const Convolution& convolution, int64_t offset_groups, const Operands& in) {
  const Shape picture = spatial_sizes(in[0]);
  const Shape weights = in[1].shape_of_rank(in[0].rank());
  const Shape kernel(weights.begin() + 1, weights.end() - 1);
  if (!convolution.kernel.empty() && convolution.kernel != kernel)
    fail(invalid, "\"kernel_shape\" does not fit the weights");
  const Patches patches = patches_of(in.builder, picture, {op::Pool::Function::max, kernel, convolution.window});
  const int64_t batch = in[0].size(0);
  const int64_t channels = in[0].size(1);
  if (offset_groups < 1 || channels % offset_groups != 0)
    fail(invalid, "{} channels do not make {} groups", channels, offset_groups);
  const int64_t planes = times(batch, offset_groups);
  const int64_t positions = patches.coordinates.size(0);
  const int64_t taps = patches.coordinates.size(1);
  const auto per_tap = [&](Term x, int64_t width) { return x.reshaped({planes, taps, width, positions}).moved(3, 1); };

  const Term places = per_tap(in[2], std::ssize(picture)) + patches.coordinates.as(in[0].type());
  Term samples = in[0].regrouped(0, 2, {planes, channels / offset_groups}).moved(1, -1).then(op::Sample{}, places);
  if (in.has(4)) samples = samples * per_tap(in[4], 1);
  samples = samples.regrouped(0, 1, {batch, offset_groups}).moved(1, 3).regrouped(3, 2, {channels});
  std::vector<ValueId> operands{samples.id, in[1].reshaped({weights.front(), 1, taps, weights.back()}).id};
  if (in.has(3)) operands.push_back(in[3].id);
  const Term y{in.builder, in.builder.add(op::Conv{{}, convolution.groups}, std::move(operands))};
  return y.regrouped(1, 2, patches.outputs).moved(-1, 1);
}

Results deform_conv(Call& call) {
  Builder& builder = call.builder;
  const Convolution convolution = read_convolution(call);
  const int64_t offset_groups = call.integer("offset_group", 1);
  auto inputs = awaited(call, std::vector(5, shape));
  const ValueId weights = defer(builder, {{call.input(1), rank}}, rank_like(builder, call.input(1)),
                                [](Builder& b, Inputs in) { return Term{b, in[0]}.moved(1, -1).id; });
  inputs[1] = {weights, shape};
  return compose(builder, inputs, {rank_like(builder, call.float_input(0))},
                 [=](const Operands& in) { return convolve_deformed(convolution, offset_groups, in); });
}

Results col2im(Call& call) {
  const Window window = read_window(call);
  return compose(call, {shape, value, value}, {elements_like(call.builder, call.input(0))}, [=](const Operands& in) {
    const Shape picture = in.builder.integers(in[1].id);
    if (std::ranges::any_of(picture, [](int64_t size) { return size < 0; })) fail(invalid, "a size is negative");
    const Patches patches =
        patches_of(in.builder, picture, {op::Pool::Function::max, in.builder.integers(in[2].id), window});
    const Shape x = in[0].shape_of_rank(3);
    const int64_t taps = patches.coordinates.size(1);
    const int64_t pixels = element_count(picture);
    const Term updates = in[0].reshaped({x[0], x[1] / taps, times(taps, patches.coordinates.size(0))});
    // What falls on the padding goes to one more pixel, which is cut off.
    const Term offsets = patches.offsets(dense_strides(picture));
    const Term places = where(patches.is_inside, offsets, offsets.number(-1)).moved(1, 0).reshaped({free_dim});
    const Term zeros = updates.number(0).broadcast({x[0], x[1] / taps, pixels + 1});
    const Term sums{in.builder, in.builder.add(op::ScatterElements{2, ScatterReduction::add},
                                               {zeros.id, places.broadcast(updates.shape()).id, updates.id})};
    return sums.part(2, 0, pixels).regrouped(2, 1, picture);
  });
}

}  // namespace

Family sampling_operators() {
  return {
      {"AffineGrid", affine_grid}, {"Col2Im", col2im},      {"DeformConv", deform_conv},
      {"GridSample", grid_sample}, {"RoiAlign", roi_align},
  };
}

}  // namespace tenon::onnx
