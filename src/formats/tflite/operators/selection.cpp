// Operators that take parts of a tensor: slices and splits.
#include <algorithm>
#include <array>

#include "formats/common/error_codes.hpp"
#include "formats/common/lowerings.hpp"
#include "formats/tflite/translation.hpp"

namespace tenon::tflite {
namespace {

using formats::SliceRange;

Values slice(const Call& call) {
  const Shape shape = call.info(0).shape;
  const std::vector<int64_t> starts = call.integers(1);
  const std::vector<int64_t> sizes = call.integers(2);
  if (starts.size() != shape.size() || sizes.size() != shape.size()) {
    fail(invalid, "it needs a start and a size for each axis of {}", to_string(shape));
  }
  std::vector<SliceRange> ranges;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t start = starts[axis];
    const int64_t size = sizes[axis];
    if (start < 0 || start > shape[axis] || size < -1 || size > shape[axis] - start) {
      fail(invalid, "{} elements from {} on do not fit axis {} of {}", size, start, axis, to_string(shape));
    }
    ranges.push_back({start, size == -1 ? shape[axis] : start + size});
  }
  return {formats::slice(call.builder, call.inputs[0], ranges)};
}

/// One item between the brackets of x[...], as STRIDED_SLICE encodes it.
struct Subscript {
  enum class Kind { range, index, new_axis, ellipsis };
  Kind kind;
  SliceRange range;
};

std::vector<Subscript> read_subscripts(const Call& call) {
  constexpr size_t mask_bits = 32;
  const std::vector<int64_t> begins = call.integers(1);
  const std::vector<int64_t> ends = call.integers(2);
  const std::vector<int64_t> steps = call.integers(3);
  if (ends.size() != begins.size() || steps.size() != begins.size() || begins.size() > mask_bits) {
    fail(invalid, "it has {} begins, {} ends and {} strides", begins.size(), ends.size(), steps.size());
  }
  std::vector<Subscript> subscripts;
  for (size_t at = 0; at < begins.size(); ++at) {
    using enum Subscript::Kind;
    const auto marked = [&](std::string_view mask) { return (call.integer(mask) >> at & 1) != 0; };
    Subscript subscript{range, {begins[at], ends[at], steps[at]}};
    if (marked("begin_mask")) subscript.range.start.reset();
    if (marked("end_mask")) subscript.range.stop.reset();
    if (marked("shrink_axis_mask")) subscript.kind = index;
    if (marked("new_axis_mask")) subscript.kind = new_axis;
    if (marked("ellipsis_mask")) subscript.kind = ellipsis;
    subscripts.push_back(subscript);
  }
  return subscripts;
}

/// The range of a subscript that takes one of `size` elements.
SliceRange single_element(const SliceRange& range, int64_t size) {
  if (range.step < 1) fail(invalid, "a single index cannot have the stride {}", range.step);
  const int64_t index = range.start.value_or(0);
  if (index < -size || index >= size) fail(invalid, "index {} is out of range for size {}", index, size);
  const int64_t start = index < 0 ? index + size : index;
  return {start, start + 1};
}

/// A range whose stop counts from its start, along an axis of `size` elements.
SliceRange with_absolute_stop(SliceRange range, int64_t size) {
  if (!range.stop) fail(ErrorCode::unsupported, "offset together with end_mask is not supported");
  const int64_t low = range.step > 0 ? 0 : -1;
  const int64_t given = range.start.value_or(range.step > 0 ? 0 : -1);
  const int64_t start = std::clamp(given < 0 ? given + size : given, low, low + size);
  range.stop = start + std::clamp(*range.stop, -2 * size - 1, size + 1);
  return range;
}

Values strided_slice(const Call& call) {
  using Kind = Subscript::Kind;
  const Shape shape = call.info(0).shape;
  const std::vector<Subscript> subscripts = read_subscripts(call);
  const auto count = [&](Kind kind) { return std::ranges::count(subscripts, kind, &Subscript::kind); };
  const int64_t unnamed_axes = std::ssize(shape) - count(Kind::range) - count(Kind::index);
  if (unnamed_axes < 0 || count(Kind::ellipsis) > 1) fail(invalid, "its subscripts do not fit {}", to_string(shape));

  std::vector<SliceRange> ranges;
  std::vector<int64_t> dropped;
  std::vector<int64_t> inserted;
  for (const auto& [kind, range] : subscripts) {
    switch (kind) {
      case Kind::range:
        ranges.push_back(call.flag("offset") ? with_absolute_stop(range, shape[ranges.size()]) : range);
        break;
      case Kind::ellipsis: ranges.resize(ranges.size() + unnamed_axes); break;
      case Kind::new_axis: inserted.push_back(std::ssize(ranges) - std::ssize(dropped) + std::ssize(inserted)); break;
      case Kind::index:
        dropped.push_back(std::ssize(ranges));
        ranges.push_back(single_element(range, shape[ranges.size()]));
        break;
    }
  }
  ValueId y = formats::slice(call.builder, call.inputs[0], ranges);
  if (!dropped.empty()) y = formats::squeeze(call.builder, y, dropped);
  if (!inserted.empty()) y = formats::unsqueeze(call.builder, y, inserted);
  return {y};
}

Values reverse(const Call& call) {
  std::vector<SliceRange> ranges(call.info(0).rank());
  for (const int axis : formats::resolve_axes(call.integers(1), call.info(0).rank())) ranges[axis].step = -1;
  return {formats::slice(call.builder, call.inputs[0], ranges)};
}

int64_t part_count(const Call& call, std::string_view option) {
  const int64_t count = call.integer(option);
  if (count != std::ssize(call.node.outputs)) {
    fail(invalid, "it has {} outputs, but {} is {}", call.node.outputs.size(), option, count);
  }
  return count;
}

/// (axis, x)
Values split(const Call& call) {
  const int axis = formats::resolve_axis(formats::single_integer(call.builder, call.inputs[0]), call.info(1).rank());
  const int64_t count = part_count(call, "num_splits");
  return formats::split(call.builder, call.inputs[1], axis, Shape(count, call.info(1).shape[axis] / count));
}

/// (x, sizes, axis), where a size of -1 takes what is left.
Values split_v(const Call& call) {
  const int axis = formats::resolve_axis(formats::single_integer(call.builder, call.inputs[2]), call.info(0).rank());
  std::vector<int64_t> sizes = call.integers(1);
  if (std::ssize(sizes) != part_count(call, "num_splits")) fail(invalid, "it needs a size for each output");
  if (const auto rest = std::ranges::find(sizes, -1); rest != sizes.end()) {
    int64_t left = call.info(0).shape[axis];
    for (const int64_t size : sizes) left -= std::clamp<int64_t>(size, 0, left);
    *rest = left;
  }
  return formats::split(call.builder, call.inputs[0], axis, sizes);
}

Values unpack(const Call& call) {
  const int64_t axis = call.integer("axis");
  Values parts = formats::split(call.builder, call.inputs[0], axis, Shape(part_count(call, "num"), 1));
  for (ValueId& part : parts) part = formats::squeeze(call.builder, part, std::array{axis});
  return parts;
}

}  // namespace

Family selection_family() {
  const std::vector bounds_known{Need::shape, Need::value};
  const OptionLayout masks{
      32,
      {integer_option("begin_mask"), integer_option("end_mask"), integer_option("ellipsis_mask"),
       integer_option("new_axis_mask"), integer_option("shrink_axis_mask"), byte_option("offset")}};
  constexpr OptionField axis = integer_option("axis");
  constexpr OptionField splits = integer_option("num_splits");
  return {
      {"SLICE", slice, {3}, bounds_known},
      {"STRIDED_SLICE", strided_slice, {4}, bounds_known, masks},
      {"REVERSE_V2", reverse, {2}, bounds_known},
      {"SPLIT", split, {2}, {Need::value, Need::shape}, {35, {splits}}},
      {"SPLIT_V", split_v, {3}, bounds_known, {79, {splits}}},
      {"UNPACK", unpack, {1}, {Need::shape}, {64, {integer_option("num"), axis}}},
  };
}

}  // namespace tenon::tflite
