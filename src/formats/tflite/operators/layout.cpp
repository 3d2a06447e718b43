// Operators that reshape, join, pad or repeat tensors, and those that tell or fill a shape.
#include <algorithm>
#include <array>

#include "formats/common/error_codes.hpp"
#include "formats/common/lowerings.hpp"
#include "formats/tflite/list_write.hpp"
#include "formats/tflite/translation.hpp"

namespace tenon::tflite {
namespace {

Shape read_sizes(const Call& call, size_t input) {
  Shape shape = call.integers(input);
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) fail(invalid, "a size is negative");
  return shape;
}

Values reshape(const Call& call) {
  const bool has_shape_input =
      call.inputs.size() > 1 && call.info(1).rank() == 1 && call.info(1).type == DataType::int32;
  Shape shape = has_shape_input ? call.integers(1) : call.list("new_shape");
  // Early converters could not write an empty list.
  if (!has_shape_input && shape == Shape{0}) shape.clear();
  if (std::ranges::any_of(shape, [](int64_t size) { return size < free_dim; })) fail(invalid, "a size is below -1");
  return {call.builder.add(op::Reshape{shape}, {call.inputs[0]})};
}

Values squeeze(const Call& call) {
  std::vector<int64_t> axes;
  for (const int64_t axis : call.list("squeeze_dims")) axes.push_back(formats::resolve_axis(axis, call.info(0).rank()));
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return {formats::squeeze(call.builder, call.inputs[0], axes)};
}

Values expand_dims(const Call& call) {
  const std::array axis{formats::single_integer(call.builder, call.inputs[1])};
  return {formats::unsqueeze(call.builder, call.inputs[0], axis)};
}

Values transpose(const Call& call) {
  const op::Transpose order{formats::resolve_axes(call.integers(1), call.info(0).rank())};
  return {call.builder.add(order, {call.inputs[0]})};
}

/// Parts may each have a scale of their own.
ValueId join(const Call& call, Values parts) {
  for (ValueId& part : parts) {
    const DataType type = call.builder.info(part).type;
    if (type != call.result().type) fail(invalid, "it joins {} to {}", to_string(type), to_string(call.result().type));
    if (call.result().quantization && call.builder.info(part).quantization) {
      part = call.builder.convert(part, call.result());
    } else {
      part = retype(call.builder, part, call.result().quantization);
    }
  }
  return call.builder.add(op::Concat{static_cast<int>(call.integer("axis"))}, parts);
}

Values concatenation(const Call& call) {
  const bool joins_lists = call.integer("axis") == 0 && call.result() == call.builder.info(call.inputs[0]).element();
  const std::optional<ValueId> written = joins_lists ? add_list_write(call.builder, call.inputs) : std::nullopt;
  return {written ? *written : join(call, call.inputs)};
}

Values pack(const Call& call) {
  if (call.integer("values_count") != std::ssize(call.inputs)) {
    fail(invalid, "it has {} inputs, but values_count is {}", call.inputs.size(), call.integer("values_count"));
  }
  Values parts;
  for (const ValueId x : call.inputs) {
    parts.push_back(formats::unsqueeze(call.builder, x, std::array{call.integer("axis")}));
  }
  return {join(call, parts)};
}

Values add_pad(const Call& call, op::Pad::Mode mode, double fill) {
  const std::vector<int64_t> amounts = call.integers(1);
  if (call.info(1).rank() != 2 || call.info(1).shape.back() != 2) {
    fail(invalid, "the paddings must be a pair for each axis, but are {}", to_string(call.info(1).shape));
  }
  op::Pad pad{{}, {}, mode, fill};
  for (size_t at = 0; at < amounts.size(); at += 2) {
    pad.before.push_back(amounts[at]);
    pad.after.push_back(amounts[at + 1]);
  }
  return {call.builder.add(pad, {retype(call.builder, call.inputs[0], call.result().quantization)})};
}

Values pad(const Call& call) {
  if (call.inputs.size() < 3) return add_pad(call, op::Pad::Mode::constant, 0);
  const Quantization quantization = call.result().quantization;
  const double stored = formats::single_real(call.builder, call.inputs[2]);
  return add_pad(call, op::Pad::Mode::constant, (stored - quantization.zero_point()) * quantization.scale());
}

Values mirror_pad(const Call& call) {
  return add_pad(call, call.integer("mode") == 0 ? op::Pad::Mode::reflect : op::Pad::Mode::symmetric, 0);
}

/// (x, dilations, fill): sets the elements so many places apart.
Values dilate(const Call& call) {
  Builder& builder = call.builder;
  const std::vector<int64_t> dilations = call.integers(1);
  if (std::ssize(dilations) != call.info(0).rank()) fail(invalid, "it needs a dilation for each axis");
  // Each axis gets a new one after it, which is padded.
  Shape spread;
  Shape merged;
  std::vector<formats::SliceRange> ranges;
  op::Pad gaps{
      Shape(2 * dilations.size(), 0), {}, op::Pad::Mode::constant, formats::single_real(builder, call.inputs[2])};
  for (const int64_t size : call.info(0).shape) {
    const int64_t dilation = dilations[merged.size()];
    if (dilation < 1) fail(invalid, "dilations must be positive");
    spread.insert(spread.end(), {size, 1});
    gaps.after.insert(gaps.after.end(), {0, dilation - 1});
    merged.push_back(element_count(std::array{size, dilation}));
    ranges.push_back({0, merged.back() - dilation + 1});
  }
  const ValueId padded = builder.add(gaps, {reshaped(builder, retype(builder, call.inputs[0]), spread)});
  return {formats::slice(builder, reshaped(builder, padded, merged), ranges)};
}

Values tile(const Call& call) { return {formats::tile(call.builder, call.inputs[0], call.integers(1))}; }

Values broadcast_to(const Call& call) {
  return {call.builder.add(op::Broadcast{read_sizes(call, 1)}, {call.inputs[0]})};
}

/// The shape to which two others broadcast.
Values broadcast_args(const Call& call) {
  Shape shape = read_sizes(call, 0);
  Shape other = read_sizes(call, 1);
  if (shape.size() < other.size()) shape.swap(other);
  auto size = shape.end() - std::ssize(other);
  for (const int64_t wanted : other) {
    if (*size != 1 && wanted != 1 && *size != wanted) fail(invalid, "sizes {} and {} do not broadcast", *size, wanted);
    if (*size == 1) *size = wanted;
    ++size;
  }
  return {call.builder.convert(call.builder.constant(Tensor({std::ssize(shape)}, shape)), {call.result().type})};
}

Values shape(const Call& call) { return {formats::shape_of(call.builder, call.inputs[0], call.result().type)}; }
Values rank(const Call& call) { return {call.builder.scalar(call.info(0).rank(), DataType::int32)}; }
Values fill(const Call& call) { return {formats::fill(call.builder, call.integers(0), call.inputs[1])}; }
Values range(const Call& call) {
  return {formats::range(call.builder, call.inputs[0], call.inputs[1], call.inputs[2])};
}

Values zeros_like(const Call& call) {
  const TensorInfo x = call.info(0);
  return {formats::fill(call.builder, x.shape, call.builder.scalar(call.result().quantization.zero_point(), x.type))};
}

}  // namespace

Family layout_family() {
  constexpr OptionField axis = integer_option("axis");
  return {
      {"RESHAPE", reshape, {1, 2}, {Need::nothing, Need::value}, {17, {list_option("new_shape")}}},
      {"SQUEEZE", squeeze, {1}, {Need::shape}, {30, {list_option("squeeze_dims")}}},
      {"EXPAND_DIMS", expand_dims, {2}, {Need::shape, Need::value}},
      {"TRANSPOSE", transpose, {2}, {Need::rank, Need::value}},
      {"CONCATENATION", concatenation, {1, InputCount::any}, {}, {10, {axis, no_activation_option}}},
      {"PACK", pack, {1, InputCount::any}, {Need::shape}, {59, {integer_option("values_count"), axis}}},
      {"PAD", pad, {2, 3}, {Need::nothing, Need::value}},
      {"PADV2", pad, {2, 3}, {Need::nothing, Need::value}},
      {"MIRROR_PAD", mirror_pad, {2}, {Need::nothing, Need::value}, {77, {byte_option("mode", 2)}}},
      {"DILATE", dilate, {3}, {Need::shape, Need::value}},
      {"TILE", tile, {2}, {Need::shape, Need::value}},
      {"BROADCAST_TO", broadcast_to, {2}, {Need::nothing, Need::value}},
      {"BROADCAST_ARGS", broadcast_args, {2}, {Need::value}},
      // Its option repeats the output tensor's type.
      {"SHAPE", shape, {1}, {Need::shape}, {55, {byte_option("out_type")}}},
      {"RANK", rank, {1}, {Need::rank}},
      {"FILL", fill, {2}, {Need::value, Need::nothing}},
      {"ZEROS_LIKE", zeros_like, {1}, {Need::shape}},
      {"RANGE", range, {3}, {Need::value}},
  };
}

}  // namespace tenon::tflite
