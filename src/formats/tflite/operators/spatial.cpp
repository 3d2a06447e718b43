// Pooling, resizing, and moving blocks of pixels between axes.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "formats/common/error_codes.hpp"
#include "formats/common/lowerings.hpp"
#include "formats/tflite/named_options.hpp"
#include "formats/tflite/translation.hpp"
#include "tenon/graph/geometry.hpp"

namespace tenon::tflite {
namespace {

/// Bounds the tables that a resize needs, which a few bytes of a file could otherwise make huge.
constexpr int64_t longest_side = 1 << 20;

ValueId add_pool(const Call& call, op::Pool::Function function, ValueId x) {
  const std::vector kernel{call.integer("filter_height"), call.integer("filter_width")};
  return call.builder.add(op::Pool{function, kernel, read_window(call, 2)}, {x});
}

/// LiteRT pools stored values, and never rescales them.
template <op::Pool::Function Function>
Values pool(const Call& call) {
  const ValueId x = retype(call.builder, call.inputs[0], call.result().quantization);
  return activated(call, add_pool(call, Function, x));
}

Values l2_pool(const Call& call) {
  const ValueId x = call.builder.convert(call.inputs[0], {DataType::float32});
  const ValueId squares = call.builder.add(op::Binary{BinaryFunction::mul}, {x, x});
  const ValueId means = add_pool(call, op::Pool::Function::average, squares);
  return activated(call, call.builder.add(op::Unary{UnaryFunction::sqrt}, {means}, call.result()));
}

/// The sizes for the three spatial axes, from a list that has a 1 for the batch and for the channels.
std::vector<int64_t> spatial_sizes(const NamedOptions& options, std::string_view name) {
  const std::vector<int64_t> sizes = options.integers(name);
  if (sizes.size() != 5 || sizes.front() != 1 || sizes.back() != 1)
    fail(invalid, "{} cannot be {}", name, to_string(sizes));
  return {sizes.begin() + 1, sizes.end() - 1};
}

template <op::Pool::Function Function>
Values pool_3d(const Call& call) {
  const NamedOptions options(call.node.options.custom, {"T", "data_format", "ksize", "padding", "strides"});
  const std::string layout = options.text("data_format");
  const std::string padding = options.text("padding");
  if (layout != "NDHWC") fail(ErrorCode::unsupported, "data_format {} is not supported", layout);
  if (padding != "SAME" && padding != "VALID") fail(ErrorCode::unsupported, "padding {} is not supported", padding);
  const Window window{.strides = spatial_sizes(options, "strides"),
                      .padding = padding == "SAME" ? PaddingRule::same_upper : PaddingRule::given};
  const ValueId x = retype(call.builder, call.inputs[0], call.result().quantization);
  return {call.builder.add(op::Pool{Function, spatial_sizes(options, "ksize"), window}, {x})};
}

op::Resize read_resize(const Call& call, op::Resize::Method method) {
  using Mapping = op::Resize::Mapping;
  const Shape x = call.info(0).shape;
  const std::vector<int64_t> size = call.integers(1);
  if (x.size() != 4 || x[1] < 1 || x[2] < 1 || size.size() != 2 || size[0] < 1 || size[1] < 1) {
    fail(invalid, "cannot resize {} to {} pixels", to_string(x), to_string(size));
  }
  if (std::max(size[0], size[1]) > longest_side) {
    fail(ErrorCode::unsupported, "a side of more than {} pixels is not supported", longest_side);
  }
  const Shape shape{x[0], size[0], size[1], x[3]};
  if (call.flag("align_corners")) return {method, shape, Mapping::align_corners};
  if (call.flag("half_pixel_centers")) return {method, shape, Mapping::half_pixel};
  return {method, shape, Mapping::asymmetric, op::Resize::Rounding::floor};
}

Values resize_linear(const Call& call) {
  if (call.flag("align_corners") && call.flag("half_pixel_centers")) {
    fail(invalid, "align_corners cannot go together with half_pixel_centers");
  }
  return {call.builder.add(read_resize(call, op::Resize::Method::linear), {call.inputs[0]})};
}

/// The input that LiteRT takes for each output along an axis, which it works out in float32.
std::vector<int64_t> nearest_sources(const Call& call, int64_t inputs, int64_t outputs) {
  const bool corners = call.flag("align_corners");
  const int ends = corners && outputs > 1 ? 1 : 0;
  const float scale = static_cast<float>(inputs - ends) / static_cast<float>(outputs - ends);
  const float offset = call.flag("half_pixel_centers") ? 0.5F : 0;
  std::vector<int64_t> sources;
  for (int64_t output = 0; output < outputs; ++output) {
    const float position = (static_cast<float>(output) + offset) * scale;
    sources.push_back(std::min(static_cast<int64_t>(corners ? std::round(position) : position), inputs - 1));
  }
  return sources;
}

/// Where an output lies just between two inputs, LiteRT's rounding may pick the other one than `Resize` does. Such an
/// axis is gathered instead.
Values resize_nearest(const Call& call) {
  Builder& builder = call.builder;
  const op::Resize resize = read_resize(call, op::Resize::Method::nearest);
  ValueId x = call.inputs[0];
  for (const int axis : {1, 2}) {
    const int64_t size = builder.info(x).shape[axis];
    const std::vector<int64_t> sources = nearest_sources(call, size, resize.shape[axis]);
    if (!std::ranges::equal(sources, resize_taps(resize, axis, size), {}, {}, &ResizeTap::low)) {
      x = builder.add(op::Gather{axis}, {x, builder.constant(Tensor({resize.shape[axis]}, sources))});
    }
  }
  return {builder.add(resize, {x})};
}

Values depth_to_space(const Call& call) {
  return {formats::depth_to_space(call.builder, call.inputs[0], call.integer("block_size"))};
}

Values space_to_depth(const Call& call) {
  return {formats::space_to_depth(call.builder, call.inputs[0], call.integer("block_size"))};
}

/// The operands that SPACE_TO_BATCH_ND and its inverse share.
struct Blocks {
  std::vector<int64_t> sizes;    ///< for each spatial axis
  std::vector<int64_t> margins;  ///< padding or cropping: before and after each spatial axis
  int count() const { return static_cast<int>(sizes.size()); }
};

Blocks read_blocks(const Call& call) {
  Blocks blocks{call.integers(1), call.integers(2)};
  bool fits = blocks.count() + 2 == call.info(0).rank() && blocks.margins.size() == 2 * blocks.sizes.size();
  for (const int64_t size : blocks.sizes) fits = fits && size > 0 && std::in_range<int32_t>(size);
  for (const int64_t margin : blocks.margins) fits = fits && margin >= 0 && std::in_range<int32_t>(margin);
  if (!fits) fail(invalid, "the blocks or their margins do not fit {}", to_string(call.info(0).shape));
  return blocks;
}

Values space_to_batch(const Call& call) {
  Builder& builder = call.builder;
  const Blocks blocks = read_blocks(call);
  op::Pad pad{Shape(blocks.count() + 2, 0), Shape(blocks.count() + 2, 0)};
  for (int axis = 0; axis < blocks.count(); ++axis) {
    pad.before[axis + 1] = blocks.margins[2 * axis];
    pad.after[axis + 1] = blocks.margins[2 * axis + 1];
  }
  const ValueId padded = builder.add(pad, {retype(builder, call.inputs[0], call.result().quantization)});

  // [n, h, block_h, w, block_w, c] becomes [block_h, block_w, n, h, w, c].
  Shape shape = builder.info(padded).shape;
  Shape parts{shape.front()};
  std::vector<int> order;
  for (int axis = 0; axis < blocks.count(); ++axis) {
    const int64_t block = blocks.sizes[axis];
    if (shape[axis + 1] % block != 0) fail(invalid, "{} pixels do not make blocks of {}", shape[axis + 1], block);
    shape[axis + 1] /= block;
    shape.front() = element_count(std::array{shape.front(), block});
    parts.insert(parts.end(), {shape[axis + 1], block});
    order.push_back(2 * axis + 2);
  }
  parts.push_back(shape.back());
  order.push_back(0);
  for (int axis = 0; axis <= blocks.count(); ++axis) order.push_back(2 * axis + 1);
  return {formats::shuffle(builder, padded, parts, order, shape)};
}

Values batch_to_space(const Call& call) {
  const Blocks blocks = read_blocks(call);
  Shape shape = call.info(0).shape;
  const int64_t block_pixels = element_count(blocks.sizes);
  if (shape.front() % block_pixels != 0) fail(invalid, "{} images do not make blocks of {}", shape[0], block_pixels);
  shape.front() /= block_pixels;

  // [block_h, block_w, n, h, w, c] becomes [n, h, block_h, w, block_w, c].
  Shape parts = blocks.sizes;
  parts.insert(parts.end(), shape.begin(), shape.end());
  std::vector<int> order{blocks.count()};
  std::vector<formats::SliceRange> crops(1);
  for (int axis = 0; axis < blocks.count(); ++axis) {
    order.insert(order.end(), {blocks.count() + 1 + axis, axis});
    const int64_t size = shape[axis + 1] = element_count(std::array{shape[axis + 1], blocks.sizes[axis]});
    const int64_t start = blocks.margins[2 * axis];
    const int64_t stop = size - blocks.margins[2 * axis + 1];
    if (stop < start) fail(invalid, "it crops more than the {} pixels that there are", size);
    crops.push_back({start, stop});
  }
  order.push_back(2 * blocks.count() + 1);
  return {formats::slice(call.builder, formats::shuffle(call.builder, call.inputs[0], parts, order, shape), crops)};
}

}  // namespace

Family spatial_family() {
  const OptionLayout pooling{5,
                             {padding_option, integer_option("stride_w"), integer_option("stride_h"),
                              integer_option("filter_width"), integer_option("filter_height"), activation_option}};
  const std::vector size_known{Need::shape, Need::value};
  constexpr OptionField retired{"", OptionField::Kind::retired};
  constexpr OptionField corners = byte_option("align_corners");
  constexpr OptionField centers = byte_option("half_pixel_centers");
  constexpr OptionField block_size = integer_option("block_size");
  return {
      {"AVERAGE_POOL_2D", pool<op::Pool::Function::average>, {1}, {}, pooling},
      {"MAX_POOL_2D", pool<op::Pool::Function::max>, {1}, {}, pooling},
      {"L2_POOL_2D", l2_pool, {1}, {}, pooling},
      {"CUSTOM AveragePool3D", pool_3d<op::Pool::Function::average>, {1}},
      {"CUSTOM MaxPool3D", pool_3d<op::Pool::Function::max>, {1}},
      {"RESIZE_BILINEAR", resize_linear, {2}, size_known, {15, {retired, retired, corners, centers}}},
      {"RESIZE_NEAREST_NEIGHBOR", resize_nearest, {2}, size_known, {74, {corners, centers}}},
      {"DEPTH_TO_SPACE", depth_to_space, {1}, {Need::shape}, {94, {block_size}}},
      {"SPACE_TO_DEPTH", space_to_depth, {1}, {Need::shape}, {19, {block_size}}},
      {"BATCH_TO_SPACE_ND", batch_to_space, {3}, {Need::shape, Need::value}},
      {"SPACE_TO_BATCH_ND", space_to_batch, {3}, {Need::shape, Need::value}},
  };
}

}  // namespace tenon::tflite
