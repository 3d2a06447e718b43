#include "formats/common/lowerings.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "formats/common/error_codes.hpp"

namespace tenon::formats {
namespace {

int64_t product(int64_t a, int64_t b) { return element_count(std::array{a, b}); }

/// How many of from, from + step, ... come before `to`. Unsigned arithmetic holds any distance between two int64s.
uint64_t count_steps(int64_t from, int64_t to, int64_t step) {
  if (step == 0) fail(invalid, "the step is 0");
  if (step > 0 ? to <= from : to >= from) return 0;
  const uint64_t distance = static_cast<uint64_t>(std::max(from, to)) - static_cast<uint64_t>(std::min(from, to));
  const uint64_t stride = step > 0 ? static_cast<uint64_t>(step) : -static_cast<uint64_t>(step);
  return (distance - 1) / stride + 1;
}

op::Slice whole(const Shape& shape) {
  return {std::vector<int64_t>(shape.size(), 0), std::vector<int64_t>(shape.size(), 1), shape};
}

void require_single(const Builder& builder, ValueId value) {
  const TensorInfo& info = builder.info(value);
  if (info.element_count() != 1) fail(invalid, "expected a single value, but found {}", to_string(info));
}

std::array<int64_t, 4> picture_sizes(const Builder& builder, ValueId x, int64_t block) {
  const Shape& shape = builder.info(x).shape;
  if (shape.size() != 4) fail(invalid, "the input must have 4 dimensions, but is {}", to_string(shape));
  if (block < 1) fail(invalid, "the block size is {}", block);
  return {shape[0], shape[1], shape[2], shape[3]};
}

/// A list of `count` elements of the type `T`, where `element` gives each from its index.
template <class T, class Element>
ValueId tabulate(Builder& builder, double count, Element element) {
  if (!(count <= std::numeric_limits<int32_t>::max())) fail(invalid, "a range cannot have {} elements", count);
  Tensor list(TensorInfo{data_type_of<T>(), {static_cast<int64_t>(count)}});
  uint64_t index = 0;
  for (T& value : list.values<T>()) value = static_cast<T>(element(index++));
  return builder.constant(std::move(list));
}

}  // namespace

int resolve_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail(invalid, "axis {} is out of range for {} dimensions", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> resolve_axes(std::span<const int64_t> axes, int rank) {
  std::vector<int> resolved;
  std::vector<bool> seen(rank);
  for (const int64_t axis : axes) {
    resolved.push_back(resolve_axis(axis, rank));
    if (seen[resolved.back()]) fail(invalid, "axis {} is given twice", axis);
    seen[resolved.back()] = true;
  }
  return resolved;
}

int64_t single_integer(const Builder& builder, ValueId value) {
  require_single(builder, value);
  return builder.integers(value).front();
}

double single_real(const Builder& builder, ValueId value) {
  require_single(builder, value);
  return builder.reals(value).front();
}

ValueId squeeze(Builder& builder, ValueId x, std::span<const int64_t> axes) {
  Shape shape = builder.info(x).shape;
  constexpr int64_t dropped = std::numeric_limits<int64_t>::min();
  for (const int axis : resolve_axes(axes, builder.info(x).rank())) {
    if (shape[axis] != 1) fail(invalid, "cannot drop axis {} of {}", axis, to_string(builder.info(x).shape));
    shape[axis] = dropped;
  }
  std::erase(shape, axes.empty() ? 1 : dropped);
  return builder.add(op::Reshape{std::move(shape)}, {x});
}

ValueId unsqueeze(Builder& builder, ValueId x, std::span<const int64_t> axes) {
  const Shape& sizes = builder.info(x).shape;
  Shape shape(sizes.size() + axes.size(), 0);
  for (const int axis : resolve_axes(axes, static_cast<int>(shape.size()))) shape[axis] = 1;
  auto next = sizes.begin();
  for (int64_t& size : shape) size = size == 1 ? 1 : *next++;
  return builder.add(op::Reshape{std::move(shape)}, {x});
}

ValueId slice(Builder& builder, ValueId x, std::span<const SliceRange> ranges) {
  op::Slice part = whole(builder.info(x).shape);
  if (ranges.size() > part.shape.size())
    fail(invalid, "cannot slice {} on {} axes", to_string(part.shape), ranges.size());
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    const auto& [start, stop, step] = ranges[axis];
    const int64_t size = part.shape[axis];
    const int64_t low = step > 0 ? 0 : -1;
    const int64_t high = low + size;
    const auto place = [&](int64_t index) { return std::clamp(index < 0 ? index + size : index, low, high); };
    const int64_t from = start ? place(*start) : step > 0 ? low : high;
    const int64_t to = stop ? place(*stop) : step > 0 ? high : low;
    const auto count = static_cast<int64_t>(count_steps(from, to, step));
    part.shape[axis] = count;
    if (count > 0) part.starts[axis] = from;
    if (count > 1) part.steps[axis] = step;
  }
  return builder.add(std::move(part), {x});
}

std::vector<ValueId> split(Builder& builder, ValueId x, int64_t axis, std::span<const int64_t> sizes) {
  op::Slice part = whole(builder.info(x).shape);
  const int along = resolve_axis(axis, builder.info(x).rank());
  const int64_t total = part.shape[along];
  std::vector<ValueId> parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    if (size < 0 || size > total - start) break;
    part.starts[along] = size > 0 ? start : 0;
    part.shape[along] = size;
    parts.push_back(builder.add(part, {x}));
    start += size;
  }
  if (parts.size() != sizes.size() || start != total) fail(invalid, "cannot split {} into {}", total, to_string(sizes));
  return parts;
}

ValueId tile(Builder& builder, ValueId x, std::span<const int64_t> repeats) {
  Shape shape = builder.info(x).shape;
  if (repeats.size() != shape.size() || std::ranges::any_of(repeats, [](int64_t count) { return count < 0; })) {
    fail(invalid, "cannot repeat {} by {}", to_string(shape), to_string(repeats));
  }
  // Each repeated axis gets a new one before it, along which the tensor is broadcast.
  Shape spread;
  Shape repeated;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (repeats[axis] != 1) {
      spread.push_back(1);
      repeated.push_back(repeats[axis]);
    }
    spread.push_back(shape[axis]);
    repeated.push_back(shape[axis]);
    shape[axis] = product(shape[axis], repeats[axis]);
  }
  x = builder.add(op::Reshape{std::move(spread)}, {x});
  x = builder.add(op::Broadcast{std::move(repeated)}, {x});
  return builder.add(op::Reshape{std::move(shape)}, {x});
}

ValueId shuffle(Builder& builder, ValueId x, Shape parts, std::vector<int> permutation, Shape shape) {
  x = builder.add(op::Reshape{std::move(parts)}, {x});
  x = builder.add(op::Transpose{std::move(permutation)}, {x});
  return builder.add(op::Reshape{std::move(shape)}, {x});
}

ValueId depth_to_space(Builder& builder, ValueId x, int64_t block, BlockOrder order) {
  const auto [n, h, w, depth] = picture_sizes(builder, x, block);
  if (depth % product(block, block) != 0) fail(invalid, "{} channels do not make blocks of {}", depth, block);
  const int64_t c = depth / (block * block);
  const Shape shape{n, product(h, block), product(w, block), c};
  if (order == BlockOrder::pixels_first)
    return shuffle(builder, x, {n, h, w, block, block, c}, {0, 1, 3, 2, 4, 5}, shape);
  return shuffle(builder, x, {n, h, w, c, block, block}, {0, 1, 4, 2, 5, 3}, shape);
}

ValueId space_to_depth(Builder& builder, ValueId x, int64_t block, BlockOrder order) {
  const auto [n, h, w, c] = picture_sizes(builder, x, block);
  if (h % block != 0 || w % block != 0) fail(invalid, "{} by {} pixels do not make blocks of {}", h, w, block);
  return shuffle(builder, x, {n, h / block, block, w / block, block, c},
                 order == BlockOrder::pixels_first ? std::vector{0, 1, 3, 2, 4, 5} : std::vector{0, 1, 3, 5, 2, 4},
                 {n, h / block, w / block, product(c, product(block, block))});
}

ValueId shape_of(Builder& builder, ValueId x, DataType type) {
  const TensorInfo& info = builder.info(x);
  return builder.convert(builder.constant(Tensor({info.rank()}, info.shape)), {type});
}

ValueId range(Builder& builder, ValueId start, ValueId limit, ValueId step) {
  const DataType type = builder.info(start).type;
  if (builder.info(limit).type != type || builder.info(step).type != type) {
    fail(invalid, "a range's start, limit and step differ in type");
  }
  if (is_float(type)) {
    const double from = single_real(builder, start);
    const double by = single_real(builder, step);
    if (by == 0) fail(invalid, "the step is 0");
    double steps = (single_real(builder, limit) - from) / by;
    // In float32, 0.3 / 0.1 is 3; in more bits it is a little over, which would add an element.
    if (type != DataType::float64) steps = static_cast<float>(steps);
    const auto element = [&](uint64_t index) { return from + static_cast<double>(index) * by; };
    return builder.convert(tabulate<double>(builder, std::max(std::ceil(steps), 0.0), element), {type});
  }
  const int64_t from = single_integer(builder, start);
  const int64_t by = single_integer(builder, step);
  const auto count = static_cast<double>(count_steps(from, single_integer(builder, limit), by));
  return builder.convert(tabulate<int64_t>(builder, count, [&](uint64_t index) { return from + index * by; }), {type});
}

ValueId fill(Builder& builder, Shape shape, ValueId value) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) fail(invalid, "a size is negative");
  return builder.add(op::Broadcast{std::move(shape)}, {builder.add(op::Reshape{}, {value})});
}

ValueId local_response_norm(Builder& builder, ValueId x, const ResponseNorm& norm) {
  const TensorInfo info = builder.info(x);
  if (info.shape.empty() || norm.before < 0 || norm.after < 0) fail(invalid, "there are no channels to sum over");
  if (info.element_count() == 0) return x;
  const int64_t channels = info.shape.back();
  const int64_t before = std::min(norm.before, channels - 1);
  const int64_t after = std::min(norm.after, channels - 1);
  const int64_t size = before + 1 + after;
  const auto with = [&](BinaryFunction function, ValueId a, double b) {
    return builder.add(op::Binary{function}, {a, builder.scalar(b, info.type)});
  };

  // The channels stand in as the one spatial axis of an average pool.
  ValueId norms = builder.add(op::Binary{BinaryFunction::mul}, {x, x});
  norms = builder.add(op::Reshape{{info.element_count() / channels, channels, 1}}, {norms});
  norms = builder.add(op::Pool{.function = op::Pool::Function::average,
                               .kernel = {size},
                               .window = {.pads_before = {before}, .pads_after = {after}},
                               .count_padding = true},
                      {norms});
  norms = builder.add(op::Reshape{info.shape}, {norms});
  norms = with(BinaryFunction::mul, norms, norm.alpha * static_cast<double>(size));
  norms = with(BinaryFunction::pow, with(BinaryFunction::add, norms, norm.bias), -norm.beta);
  return builder.add(op::Binary{BinaryFunction::mul}, {x, norms});
}

}  // namespace tenon::formats
