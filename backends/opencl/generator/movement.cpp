// The operators that pick elements, and Resize, which mixes a few of them.
#include <algorithm>

#include "opencl/generator/accessor.hpp"
#include "tenon/graph/geometry.hpp"
#include "tenon/graph/integer_rules.hpp"

namespace tenon::opencl {
namespace {

constexpr int most_mixed_axes = 4;  // each doubles the loads of an output

/// One node's output at one position.
struct Pick {
  Accessor& accessor;
  const Node& node;
  const Position& at;

  const TensorInfo& input(size_t index = 0) const { return accessor.graph().info(node.inputs[index]); }
  const TensorInfo& output() const { return accessor.graph().info(node.output()); }
  Term source(const Layout& layout) const { return accessor.read(node.inputs[0], layout, at); }
  Term source(const std::string& index, size_t operand = 0) const {
    return accessor.read(node.inputs[operand], {accessor.let_index(index), at.width});
  }

  /// Whether vectors stay whole when runs of this many elements move together.
  bool keeps_vectors(int64_t run) const { return run % at.width == 0; }
  Term by_lanes() const {
    return accessor.by_lanes(at, [&](const Position& lane) { return move(accessor, node, lane); });
  }

  /// Adds a table with an entry for each coordinate along `axis` of `shape`, and returns the position's entry.
  template <class Entry>
  std::string axis_table(const Shape& shape, size_t axis, const Entry& entry) const {
    std::vector<decltype(entry(0))> table(shape[axis]);
    for (int64_t position = 0; position < shape[axis]; ++position) table[position] = entry(position);
    const std::string name = accessor.routine().add_table(Tensor({shape[axis]}, table));
    return accessor.let(data_type_of<decltype(entry(0))>(), 1, name + "[" + coordinate(at.index, shape, axis) + "]")
        .name;
  }

  /// The element of the second input at `index`, as a position along an axis of `size`.
  std::string position(const std::string& index, int64_t size) const {
    const Term given = accessor.read(node.inputs[1], {accessor.let_index(index), 1});
    if (const Constant& indices = accessor.graph().constant(node.inputs[1]); indices && are_all_below(indices, size)) {
      return accessor.let_index(fmt::format("{0} < 0 ? {0} + {1} : {0}", given.name, size));
    }
    const std::string fault =
        accessor.routine().add_fault(fmt::format("{}: an index is outside an axis of size {}", describe(node), size));
    return accessor.let_index(fmt::format("checked_index({}, {}, {})", given.name, size, fault));
  }

  bool are_all_below(const Constant& indices, int64_t size) const {
    const auto fits = [&](int64_t index) { return index >= -size && index < size; };
    return input(1).type == DataType::int32 ? std::ranges::all_of(indices.values<int32_t>(), fits)
                                            : std::ranges::all_of(indices.values<int64_t>(), fits);
  }
};

int64_t count_from(const Shape& shape, size_t axis) { return element_count(std::span(shape).subspan(axis)); }

Term move(const Pick& pick, const op::Transpose& transpose) {
  const std::vector<int64_t> input_strides = dense_strides(pick.input().shape);
  std::vector<int64_t> strides(input_strides.size());
  for (size_t axis = 0; axis < strides.size(); ++axis) strides[axis] = input_strides[transpose.permutation[axis]];
  return pick.source(Layout(pick.output().shape, strides));
}

Term move(const Pick& pick, const op::Slice& slice) {
  std::vector<int64_t> strides = dense_strides(pick.input().shape);
  int64_t start = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    start += slice.starts[axis] * strides[axis];
    if (slice.shape[axis] > 1) strides[axis] *= slice.steps[axis];  // a step that is never taken may be huge
  }
  return pick.source(Layout(slice.shape, strides, start));
}

Term move(const Pick& pick, const op::Broadcast& broadcast) {
  return pick.accessor.read(pick.node.inputs[0], broadcast.shape, pick.at);
}

std::string fill_literal(double fill, const TensorInfo& info) {
  if (info.quantization) return std::to_string(quantize(static_cast<float>(fill), info.element()));
  return element_literal(fill, info.type);
}

Term move(const Pick& pick, const op::Pad& pad) {
  const Shape& input = pick.input().shape;
  const Shape& shape = pick.output().shape;
  std::vector<int64_t> strides = dense_strides(input);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != input[axis] && !pick.keeps_vectors(strides[axis])) return pick.by_lanes();
  }
  std::string offset;
  std::string is_inside = "true";
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == input[axis]) continue;
    std::string source;
    if (pad.mode == op::Pad::Mode::constant) {
      source =
          pick.accessor.let_index(fmt::format("{} - {}u", coordinate(pick.at.index, shape, axis), pad.before[axis]));
      is_inside += fmt::format(" && {} < {}u", source, input[axis]);
    } else {
      source = pick.axis_table(shape, axis, [&](int64_t position) {
        return static_cast<int32_t>(padded_source(pad.mode, position - pad.before[axis], input[axis]));
      });
    }
    offset += fmt::format("{} * {} + ", source, std::exchange(strides[axis], 0));
  }
  const Term inside =
      pick.source(fmt::format("{} ? {}{} : 0", is_inside, offset, Layout(shape, strides).offset(pick.at.index)));
  const DataType type = number_type(inside.type);
  return pick.accessor.let(type, pick.at.width,
                           fmt::format("{} ? {} : ({})({})", is_inside, Accessor::numbers(inside, pick.at.width),
                                       type_name(type, pick.at.width), fill_literal(pad.fill, pick.output())));
}

Term move(const Pick& pick, const op::Gather& gather) {
  const Shape& input = pick.input().shape;
  const int64_t size = input[gather.axis];
  const int64_t inner = count_from(input, gather.axis + 1);
  if (!pick.keeps_vectors(inner)) return pick.by_lanes();
  const Shape shape = {count_from(input, 0) / (size * inner), pick.input(1).element_count(), inner};
  return pick.source(fmt::format("{} * {} + {}", pick.position(coordinate(pick.at.index, shape, 1), size), inner,
                                 Layout(shape, Shape{size * inner, 0, 1}).offset(pick.at.index)));
}

Term move(const Pick& pick, const op::GatherElements& gather) {
  if (pick.at.width > 1) return pick.by_lanes();
  std::vector<int64_t> strides = dense_strides(pick.input().shape);
  const int64_t stride = std::exchange(strides[gather.axis], 0);
  return pick.source(fmt::format("{} * {} + {}", pick.position(pick.at.index, pick.input().shape[gather.axis]), stride,
                                 Layout(pick.output().shape, strides).offset(pick.at.index)));
}

Term move(const Pick& pick, const op::GatherNd& gather) {
  const Shape& input = pick.input().shape;
  const int64_t axes = pick.input(1).shape.back();
  const int64_t inner = count_from(input, gather.batch_dims + axes);
  if (axes > most_mixed_axes) refuse("it gathers along at most {} axes", most_mixed_axes);
  if (!pick.keeps_vectors(inner)) return pick.by_lanes();
  const int64_t entry = count_from(input, gather.batch_dims);
  const int64_t batch = count_from(input, 0) / entry;
  const Shape shape = {batch, pick.output().element_count() / (batch * inner), inner};
  std::string offset = Layout(shape, Shape{entry, 0, 1}).offset(pick.at.index);
  for (int64_t axis = 0; axis < axes; ++axis) {
    const std::string index = fmt::format("{} / {}u * {} + {}", pick.at.index, inner, axes, axis);
    offset += fmt::format(" + {} * {}", pick.position(index, input[gather.batch_dims + axis]),
                          count_from(input, gather.batch_dims + axis + 1));
  }
  return pick.source(offset);
}

/// With constant indices, each output knows which update, if any, replaces it.
Term move(const Pick& pick, const op::ScatterNd& scatter) {
  const Constant& indices = pick.accessor.graph().constant(pick.node.inputs[1]);
  if (!indices || scatter.reduction != ScatterReduction::replace)
    refuse("it only replaces elements, at constant indices");
  const Shape& input = pick.input().shape;
  const int64_t axes = pick.input(1).shape.back();
  const int64_t inner = count_from(input, axes);
  if (!pick.keeps_vectors(inner)) return pick.by_lanes();
  const Shape shape = {count_from(input, 0) / inner, inner};
  std::vector<int32_t> updates(shape[0], -1);
  for (int64_t point = 0; point < pick.input(1).element_count() / axes; ++point) {
    int64_t place = 0;
    for (int64_t axis = 0; axis < axes; ++axis) {
      const int64_t index = pick.input(1).type == DataType::int32 ? indices.values<int32_t>()[point * axes + axis]
                                                                  : indices.values<int64_t>()[point * axes + axis];
      if (index < -input[axis] || index >= input[axis])
        refuse("index {} is out of range for a size of {}", index, input[axis]);
      place = place * input[axis] + (index < 0 ? index + input[axis] : index);
    }
    updates[place] = static_cast<int32_t>(point);
  }
  const std::string update = pick.axis_table(shape, 0, [&](int64_t place) { return updates[place]; });
  const Term kept = pick.source(pick.at.index);
  const Term replaced = pick.source(fmt::format("max({0}, 0) * {1}u + {2} % {1}u", update, inner, pick.at.index), 2);
  return pick.accessor.let(number_type(kept.type), pick.at.width,
                           fmt::format("{} < 0 ? {} : {}", update, Accessor::numbers(kept, pick.at.width),
                                       Accessor::numbers(replaced, pick.at.width)));
}

/// The offsets of two neighbours along an axis, and the weight of the second.
struct Mix {
  std::string low;
  std::string high;
  std::string weight;
};

std::string mixed(const Pick& pick, const std::string& offset, std::span<const Mix> mixes) {
  const int64_t width = pick.at.width;
  if (mixes.empty()) {
    return fmt::format("convert_{}({} - {})", type_name(DataType::float32, width),
                       Accessor::numbers(pick.source(offset), width), pick.input().quantization.zero_point());
  }
  const std::string low = mixed(pick, offset + " + " + mixes[0].low, mixes.subspan(1));
  const std::string high = mixed(pick, offset + " + " + mixes[0].high, mixes.subspan(1));
  return fmt::format("MIX({}, {}, {})", low, high, mixes[0].weight);
}

Term move(const Pick& pick, const op::Resize& resize) {
  const TensorInfo& input = pick.input();
  const Shape& shape = pick.output().shape;
  std::vector<int64_t> strides = dense_strides(input.shape);
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (resizes_axis(resize, axis, input.shape[axis]) && !pick.keeps_vectors(strides[axis])) return pick.by_lanes();
  }
  std::string offset;
  std::vector<Mix> mixes;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!resizes_axis(resize, axis, input.shape[axis])) continue;
    const std::vector<ResizeTap> taps = resize_taps(resize, axis, input.shape[axis]);
    const int64_t stride = std::exchange(strides[axis], 0);
    const auto offsets = [&](int64_t ResizeTap::* end) {
      return pick.axis_table(shape, axis, [&](int64_t at) { return static_cast<int32_t>(taps[at].*end * stride); });
    };
    if (resize.method == op::Resize::Method::nearest) {
      offset += offsets(&ResizeTap::low) + " + ";
    } else {
      mixes.push_back({offsets(&ResizeTap::low), offsets(&ResizeTap::high),
                       pick.axis_table(shape, axis, [&](int64_t at) { return taps[at].weight; })});
    }
  }
  offset = pick.accessor.let_index(offset + Layout(shape, strides).offset(pick.at.index));

  if (mixes.size() > most_mixed_axes) refuse("it interpolates along at most {} axes", most_mixed_axes);
  if (mixes.empty()) return pick.source(offset);
  const std::string result = mixed(pick, offset, mixes);
  if (input.type == DataType::float32) return pick.accessor.let(input.type, pick.at.width, result);
  if (!input.quantization) refuse("it interpolates float32 and quantized values, not {}", to_string(input.type));
  return pick.accessor.let(DataType::int32, pick.at.width, rounded(result, pick.output(), pick.at.width));
}

}  // namespace

Term move(Accessor& accessor, const Node& node, const Position& at) {
  const Pick pick{accessor, node, at};
  if (is_view(node.op)) return accessor.read(node.inputs[0], at);
  return std::visit(
      [&](const auto& op) -> Term {
        if constexpr (requires { move(pick, op); }) {
          return move(pick, op);
        } else {
          refuse("it has no kernel for {}", name_of(node.op));
        }
      },
      node.op);
}

}  // namespace tenon::opencl
