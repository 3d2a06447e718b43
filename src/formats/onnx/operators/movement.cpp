#include <algorithm>
#include <cmath>

#include "formats/common/error_codes.hpp"
#include "formats/onnx/operators/layers.hpp"

namespace tenon::onnx {
namespace {

Results concat(Call& call) { return call.builder.add(op::Concat{call.axis()}, call.inputs()); }

Results gather(Call& call) { return call.builder.add(op::Gather{call.axis(0)}, {call.input(0), call.input(1)}); }

Results transpose(Call& call) {
  Builder& builder = call.builder;
  const std::vector<int64_t> order = read_sizes(call, "perm");
  const ValueId x = call.input(0);
  if (!order.empty()) return builder.add(op::Transpose{{order.begin(), order.end()}}, {x});
  return defer(builder, {{x, Need::rank}}, rank_like(builder, x), [](Builder& b, Inputs in) {
    const std::vector<int> axes = axes_between(0, b.info(in[0]).rank());
    return b.add(op::Transpose{{axes.rbegin(), axes.rend()}}, {in[0]});
  });
}

/// `in` is x, starts, ends, axes and steps, of which the last two may be empty.
ValueId lower_slice(Builder& builder, Inputs in) {
  const Shape shape = builder.info(in[0]).shape;
  const std::vector<int64_t> starts = builder.integers(in[1]);
  const std::vector<int64_t> ends = builder.integers(in[2]);
  std::vector<int> axes = resolve_axes(builder.integers(in[3]), builder.info(in[0]).rank());
  std::vector<int64_t> steps = builder.integers(in[4]);
  if (axes.empty()) axes = axes_between(0, static_cast<int>(std::min(starts.size(), shape.size())));
  if (steps.empty()) steps.assign(axes.size(), 1);
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
    fail(invalid, "starts, ends, axes and steps do not fit each other and {}", to_string(shape));
  }
  std::vector<formats::SliceRange> ranges(shape.size());
  for (size_t index = 0; index < axes.size(); ++index) {
    // Unlike in Python, a backward slice that starts before the first element takes that element.
    ranges[axes[index]] = {std::max(starts[index], -shape[axes[index]]), ends[index], steps[index]};
  }
  return formats::slice(builder, in[0], ranges);
}

Results slice(Call& call) {
  const ValueId x = call.input(0);
  if (call.opset < 10 ? !call.has("starts") : !call.has_input(1)) fail(invalid, "the starts are missing");
  const std::vector<Awaited> inputs{{x, Need::shape},
                                    {call.list("starts", 10, 1), Need::value},
                                    {call.list("ends", 10, 2), Need::value},
                                    {call.list("axes", 10, 3), Need::value},
                                    {call.list("steps", 10, 4), Need::value}};
  return defer(call.builder, inputs, rank_like(call.builder, x), lower_slice);
}

Results split(Call& call) {
  Builder& builder = call.builder;
  const int axis = call.axis(0);
  const auto count = static_cast<int64_t>(call.output_count());
  const bool last_may_be_smaller = call.opset >= 18;
  if (count == 0 || (last_may_be_smaller && call.integer("num_outputs", count) != count)) {
    fail(invalid, "it has the wrong number of outputs");
  }
  const ValueId x = call.input(0);
  const ValueId list = call.list("split", 13, 1);
  const std::vector<TensorInfo> results(count, rank_like(builder, x));
  return formats::defer_many(builder, {{x, Need::shape}, {list, Need::value}}, results, [=](Builder& b, Inputs in) {
    std::vector<int64_t> sizes = b.integers(in[1]);
    if (sizes.empty()) {
      const int64_t total = b.info(in[0]).shape[resolve_axis(axis, b.info(in[0]).rank())];
      sizes.assign(count, total / count + (total % count != 0 ? 1 : 0));
      if (last_may_be_smaller) sizes.back() = total - sizes.front() * (count - 1);
    }
    if (std::ssize(sizes) != count) fail(invalid, "{} sizes are given for {} outputs", sizes.size(), count);
    return formats::split(b, in[0], axis, sizes);
  });
}

/// Cuts off what the negative amounts of `padding` take away, and makes them 0.
ValueId crop(Builder& builder, ValueId x, op::Pad& padding) {
  std::vector<formats::SliceRange> ranges(padding.before.size());
  bool crops = false;
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    crops = crops || padding.before[axis] < 0 || padding.after[axis] < 0;
    if (padding.before[axis] < 0) ranges[axis].start = -std::exchange(padding.before[axis], 0);
    if (padding.after[axis] < 0) ranges[axis].stop = std::exchange(padding.after[axis], 0);
  }
  if (!crops) return x;
  return defer(builder, {{x, Need::shape}}, rank_like(builder, x), [=](Builder& b, Inputs in) {
    const Shape& shape = b.info(in[0]).shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (ranges[axis].start.value_or(0) - ranges[axis].stop.value_or(0) <= shape[axis]) continue;
      fail(ErrorCode::unsupported, "negative pads take more than all of axis {} of {}", axis, to_string(shape));
    }
    return formats::slice(b, in[0], ranges);
  });
}

/// `in` is x, the amounts, the fill, and the axes, which may be empty.
ValueId lower_pad(Builder& builder, op::Pad::Mode mode, Inputs in) {
  const int rank = builder.info(in[0]).rank();
  const std::vector<int64_t> amounts = builder.integers(in[1]);
  std::vector<int> axes = resolve_axes(builder.integers(in[3]), rank);
  if (axes.empty()) axes = axes_between(0, rank);
  if (amounts.size() != 2 * axes.size()) fail(invalid, "{} pads are given for {} axes", amounts.size(), axes.size());
  if (!std::ranges::all_of(amounts, std::in_range<int32_t, int64_t>)) fail(invalid, "a pad is too large");

  op::Pad padding{Shape(rank), Shape(rank), mode, formats::single_real(builder, in[2])};
  constexpr double exact_integers = 0x1p53;
  if (is_integer(builder.info(in[2]).type) && std::abs(padding.fill) >= exact_integers) {
    fail(ErrorCode::unsupported, "an integer fill of 2^53 or more is not supported");
  }
  for (size_t index = 0; index < axes.size(); ++index) {
    padding.before[axes[index]] = amounts[index];
    padding.after[axes[index]] = amounts[axes.size() + index];
  }
  const ValueId cropped = crop(builder, in[0], padding);
  return builder.add(padding, {cropped});
}

Results pad(Call& call) {
  using enum op::Pad::Mode;
  Builder& builder = call.builder;
  const auto mode = call.choice<op::Pad::Mode>(
      "mode", {{"constant", constant}, {"reflect", reflect}, {"edge", edge}, {"wrap", wrap}});
  const ValueId x = call.input(0);
  const ValueId fill = call.opset < 11 ? builder.scalar(call.real("value", 0)) : call.input_or(2, 0, DataType::float32);
  const std::vector<Awaited> inputs{{x, Need::rank},
                                    {call.list("pads", 11, 1), Need::value},
                                    {fill, Need::value},
                                    {call.list("axes", 18, 3), Need::value}};
  return defer(builder, inputs, rank_like(builder, x), [=](Builder& b, Inputs in) { return lower_pad(b, mode, in); });
}

/// The input and the listed shape broadcast against each other.
ValueId lower_expand(Builder& builder, Inputs in) {
  const Shape& from = builder.info(in[0]).shape;
  Shape to = builder.integers(in[1]);
  if (std::ranges::any_of(to, [](int64_t size) { return size < 0; })) fail(invalid, "a size is negative");
  if (to.size() < from.size()) to.insert(to.begin(), from.size() - to.size(), 1);
  std::transform(from.rbegin(), from.rend(), to.rbegin(), to.rbegin(),
                 [](int64_t a, int64_t b) { return b == 1 ? a : b; });
  return builder.add(op::Broadcast{to}, {in[0]});
}

Results expand(Call& call) {
  Builder& builder = call.builder;
  const ValueId x = call.input(0);
  const ValueId list = call.list_input(1);
  const Shape& from = builder.info(x).shape;
  const Shape to = shape_listed_by(builder, list);
  const Shape known =
      is_ranked(from) && is_ranked(to) ? free_shape(std::max(from.size(), to.size())) : Shape{unknown_rank};
  return defer(builder, {{x, Need::shape}, {list, Need::value}}, elements_like(builder, x, known), lower_expand);
}

Results tile(Call& call) {
  const ValueId x = call.input(0);
  return defer(call.builder, {{x, Need::shape}, {call.list_input(1), Need::value}}, rank_like(call.builder, x),
               [](Builder& b, Inputs in) { return formats::tile(b, in[0], b.integers(in[1])); });
}

Translator move_blocks(ValueId (*move)(Builder&, ValueId, int64_t, formats::BlockOrder)) {
  return [=](Call& call) {
    using enum formats::BlockOrder;
    Builder& builder = call.builder;
    const int64_t block = call.integer("blocksize");
    const auto order = call.choice<formats::BlockOrder>("mode", {{"DCR", pixels_first}, {"CRD", channels_first}});
    const ValueId x = to_channels_last(builder, call.input(0), 4);
    const ValueId y = defer(builder, {{x, Need::shape}}, elements_like(builder, x, free_shape(4)),
                            [=](Builder& b, Inputs in) { return move(b, in[0], block, order); });
    return to_channels_first(builder, y, 4);
  };
}

}  // namespace

Family movement_operators() {
  return {
      {"Concat", concat},
      {"DepthToSpace", move_blocks(formats::depth_to_space)},
      {"Expand", expand},
      {"Gather", gather},
      {"Pad", pad},
      {"Slice", slice},
      {"SpaceToDepth", move_blocks(formats::space_to_depth)},
      {"Split", split},
      {"Tile", tile},
      {"Transpose", transpose},
  };
}

}  // namespace tenon::onnx
