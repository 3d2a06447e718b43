#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "ref/elements.hpp"
#include "ref/steps.hpp"
#include "tenon/graph/geometry.hpp"

namespace tenon::ref {
namespace {

/// Each interpolated axis doubles the inputs that an output reads.
constexpr int max_linear_axes = 8;

template <class Real, class Read, class Write>
class LinearResize {
 public:
  LinearResize(const op::Resize& resize, const Shape& input, Read read, Write write) : read_(read), write_(write) {
    const std::vector<int64_t> strides = dense_strides(input);
    for (int axis = 0; axis < std::ssize(input); ++axis) {
      axes_.push_back({resize_taps(resize, axis, input[axis]), strides[axis], resizes_axis(resize, axis, input[axis])});
    }
    if (std::ranges::count(axes_, true, &Axis::resized) > max_linear_axes) {
      fail(ErrorCode::unsupported, "linear resizing is limited to {} axes", max_linear_axes);
    }
  }

  void operator()(Operands operands) const {
    Cursor cursor{operands};
    walk(0, 0, 0, cursor);
  }

 private:
  struct Axis {
    std::vector<ResizeTap> taps;
    int64_t stride;
    bool resized;
  };

  struct Cursor {
    Operands operands;
    int64_t output = 0;
    std::array<ResizeTap, max_linear_axes> taps = {};  // of the resized axes, as offsets into the input
  };

  void walk(size_t depth, int64_t offset, size_t tap_count, Cursor& cursor) const {
    if (depth == axes_.size()) {
      const Real value = interpolate(cursor.operands[0], offset, std::span(cursor.taps).first(tap_count));
      write_(cursor.operands[1], cursor.output++, value);
      return;
    }
    const Axis& axis = axes_[depth];
    for (int64_t position = 0; position < std::ssize(axis.taps); ++position) {
      if (axis.resized) {
        const ResizeTap& tap = axis.taps[position];
        cursor.taps[tap_count] = {tap.low * axis.stride, tap.high * axis.stride, tap.weight};
        walk(depth + 1, offset, tap_count + 1, cursor);
      } else {
        walk(depth + 1, offset + position * axis.stride, tap_count, cursor);
      }
    }
  }

  Real interpolate(const std::byte* input, int64_t offset, std::span<const ResizeTap> taps) const {
    if (taps.empty()) return static_cast<Real>(read_(input, offset));
    const Real weight = taps[0].weight;
    return interpolate(input, offset + taps[0].low, taps.subspan(1)) * (1 - weight) +
           interpolate(input, offset + taps[0].high, taps.subspan(1)) * weight;
  }

  std::vector<Axis> axes_;
  Read read_;
  Write write_;
};

template <class Real, class Read, class Write>
Step linear_step(const op::Resize& resize, const Shape& input, Read read, Write write) {
  return LinearResize<Real, Read, Write>(resize, input, read, write);
}

Step nearest_step(const op::Resize& resize, const TensorInfo& input) {
  std::vector<std::vector<int64_t>> sources(input.shape.size());
  for (int axis = 0; axis < input.rank(); ++axis) {
    for (const ResizeTap& tap : resize_taps(resize, axis, input.shape[axis])) sources[axis].push_back(tap.low);
  }
  return picking_step(std::move(sources), input);
}

}  // namespace

Step step_for(const op::Resize& resize, const Signature& signature) {
  const TensorInfo& input = signature.inputs[0];
  const HeldRoom room = hold_axis_tables(resize.shape, sizeof(ResizeTap));
  if (resize.method == op::Resize::Method::nearest) return holding(room, nearest_step(resize, input));
  if (input.quantization) {
    return holding(room,
                   linear_step<float>(resize, input.shape, centered_reader(input), rounding_writer(signature.output)));
  }
  return holding(room,
                 linear_step<double>(resize, input.shape, reader<double>(input.type), writer<double>(input.type)));
}

}  // namespace tenon::ref
