// Operators that write at indices. They move or add stored values, whatever those stand for.
#include <algorithm>
#include <array>
#include <limits>

#include "formats/common/error_codes.hpp"
#include "formats/common/lowerings.hpp"
#include "formats/tflite/translation.hpp"

namespace tenon::tflite {
namespace {

using Binary = BinaryFunction;
using formats::positions_along;

constexpr std::array<int64_t, 1> last_axis{-1};

ValueId stored(const Call& call, size_t input) { return retype(call.builder, call.inputs[input]); }

/// (indices, updates, shape): updates at the same place add up.
Values scatter_nd(const Call& call) {
  Builder& builder = call.builder;
  const ValueId zeros = formats::fill(builder, call.integers(2), builder.scalar(0, call.info(1).type));
  return {
      builder.add(op::ScatterNd{ScatterReduction::add}, {zeros, as_indices(builder, call.inputs[0]), stored(call, 1)})};
}

/// (indices, shape, values or one for all, default)
Values sparse_to_dense(const Call& call) {
  Builder& builder = call.builder;
  const Shape shape = call.integers(1);
  const int64_t count = call.info(0).shape.empty() ? 1 : call.info(0).shape.front();
  const ValueId indices = reshaped(builder, as_indices(builder, call.inputs[0]), {count, std::ssize(shape)});
  const ValueId values = builder.add(op::Broadcast{{count}}, {stored(call, 2)});
  return {builder.add(op::ScatterNd{}, {formats::fill(builder, shape, stored(call, 3)), indices, values})};
}

/// What a segment without members holds.
double neutral_value(ScatterReduction reduction, DataType type) {
  // Converted to an integer type, this saturates.
  const double largest =
      type == DataType::float64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
  if (reduction == ScatterReduction::min) return largest;
  if (reduction == ScatterReduction::max) return -largest;
  return reduction == ScatterReduction::mul ? 1 : 0;
}

/// (x, segment ids for its leading axes, segment count). Members with a negative id are dropped.
template <ScatterReduction Reduction>
Values reduce_segments(const Call& call) {
  Builder& builder = call.builder;
  const TensorInfo x = call.info(0);
  const int64_t count = formats::single_integer(builder, call.inputs[2]);
  if (count < 0 || count > std::numeric_limits<int32_t>::max() || call.info(1).rank() > x.rank()) {
    fail(invalid, "{} segments with the ids {} do not fit {}", count, to_string(call.info(1)), to_string(x));
  }
  // An extra segment at the start takes what is dropped.
  Shape shape(x.shape.begin() + call.info(1).rank(), x.shape.end());
  shape.insert(shape.begin(), count + 1);
  ValueId ids = combine_with(builder, Binary::max, builder.convert(call.inputs[1], {DataType::int64}), -1);
  ids = formats::unsqueeze(builder, combine_with(builder, Binary::add, ids, 1), last_axis);
  const ValueId start = formats::fill(builder, shape, builder.scalar(neutral_value(Reduction, x.type), x.type));
  const ValueId segments = builder.add(op::ScatterNd{Reduction}, {start, ids, stored(call, 0)});
  return {formats::slice(builder, segments, std::array{formats::SliceRange{1}})};
}

std::vector<Need> segments_known() { return {Need::shape, Need::shape, Need::value}; }

/// (x, segment ids), where the largest id tells how many segments there are.
Values segment_sum(const Call& call) {
  Builder& builder = call.builder;
  const ValueId largest = builder.add(op::Reduce{op::Reduce::Function::max, {0}}, {call.inputs[1]});
  Call counted = call;
  counted.inputs.push_back(combine_with(builder, Binary::add, combine_with(builder, Binary::max, largest, -1), 1));
  return when_known(counted, segments_known(), reduce_segments<ScatterReduction::add>);
}

/// (x, update, start), where the start is moved as far as the update needs to fit.
Values update_slice(const Call& call) {
  Builder& builder = call.builder;
  const Shape whole = call.info(0).shape;
  const Shape part = call.info(1).shape;
  if (!std::ranges::equal(part, whole, std::less_equal()) || call.info(2).shape != Shape{std::ssize(whole)}) {
    fail(invalid, "{} from {} does not fit into {}", to_string(part), to_string(call.info(2)), to_string(whole));
  }
  if (part == whole) return {call.inputs[1]};
  // The axes at the end that the update covers whole need no indices.
  const int depth =
      static_cast<int>(std::mismatch(part.rbegin(), part.rend(), whole.rbegin()).first.base() - part.begin());
  Shape points(part.begin(), part.begin() + depth);
  points.push_back(1);
  const Values starts =
      formats::split(builder, builder.convert(call.inputs[2], {DataType::int64}), 0, Shape(whole.size(), 1));
  Values coordinates;
  for (int axis = 0; axis < depth; ++axis) {
    const op::Unary keep_inside{UnaryFunction::clamp, 0, static_cast<double>(whole[axis] - part[axis])};
    const ValueId offsets = positions_along(builder, part[axis], axis, depth + 1);
    const ValueId along = combine(builder, Binary::add, offsets, builder.add(keep_inside, {starts[axis]}));
    coordinates.push_back(builder.add(op::Broadcast{points}, {along}));
  }
  return {builder.add(op::ScatterNd{}, {stored(call, 0), builder.add(op::Concat{-1}, coordinates), stored(call, 1)})};
}

Values matrix_diagonal(const Call& call) {
  const TensorInfo x = call.info(0);
  if (x.shape.empty()) fail(invalid, "a scalar is no diagonal");
  return {formats::with_diagonal(call.builder, call.builder.scalar(0, x.type), stored(call, 0), x.shape.back(),
                                 x.shape.back())};
}

/// (matrices, diagonals)
Values set_diagonal(const Call& call) {
  Shape shape = call.info(0).shape;
  if (shape.size() < 2) fail(invalid, "{} holds no matrices", to_string(shape));
  const int64_t columns = shape.back();
  shape.pop_back();
  const int64_t rows = std::exchange(shape.back(), std::min(shape.back(), columns));
  if (call.info(1).shape != shape) fail(invalid, "the diagonals must be {}", to_string(shape));
  return {formats::with_diagonal(call.builder, stored(call, 0), stored(call, 1), rows, columns)};
}

}  // namespace

Family scatter_family() {
  // LiteRT does not act on it either.
  const OptionLayout validation{50, {byte_option("validate_indices")}};
  return {
      {"SCATTER_ND", scatter_nd, {3}, {Need::nothing, Need::nothing, Need::value}},
      {"SPARSE_TO_DENSE", sparse_to_dense, {4}, {Need::shape, Need::value, Need::nothing}, validation},
      {"SEGMENT_SUM", segment_sum, {2}},
      {"UNSORTED_SEGMENT_SUM", reduce_segments<ScatterReduction::add>, {3}, segments_known()},
      {"UNSORTED_SEGMENT_PROD", reduce_segments<ScatterReduction::mul>, {3}, segments_known()},
      {"UNSORTED_SEGMENT_MAX", reduce_segments<ScatterReduction::max>, {3}, segments_known()},
      {"UNSORTED_SEGMENT_MIN", reduce_segments<ScatterReduction::min>, {3}, segments_known()},
      {"DYNAMIC_UPDATE_SLICE", update_slice, {3}, {Need::shape}},
      {"MATRIX_DIAG", matrix_diagonal, {1}, {Need::shape}},
      {"MATRIX_SET_DIAG", set_diagonal, {2}, {Need::shape}},
  };
}

}  // namespace tenon::tflite
