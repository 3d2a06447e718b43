// Operators that make constants, read shapes, or change a shape and nothing else.
#include <algorithm>
#include <limits>

#include "formats/common/error_codes.hpp"
#include "formats/onnx/operators/layers.hpp"

namespace tenon::onnx {
namespace {

Results constant(Call& call) {
  Builder& builder = call.builder;
  if (call.has("value")) return call.tensor("value");
  if (call.has("sparse_value")) return call.tensor("sparse_value");
  if (call.has("value_float")) return builder.scalar(call.real("value_float"));
  if (call.has("value_floats")) return add_list(builder, call.reals("value_floats"));
  if (call.has("value_int")) return builder.constant(Tensor({}, std::vector{call.integer("value_int")}));
  if (call.has("value_ints")) return add_list(builder, call.integers("value_ints"));
  call.refuse_unread();
  fail(invalid, "it has no value");
}

Results constant_of_shape(Call& call) {
  Builder& builder = call.builder;
  const ValueId value = call.has("value") ? call.tensor("value") : builder.scalar(0);
  const ValueId sizes = call.list_input(0);
  return defer(builder, {{sizes, Need::value}, {value, Need::nothing}},
               elements_like(builder, value, shape_listed_by(builder, sizes)),
               [](Builder& b, Inputs in) { return formats::fill(b, b.integers(in[0]), in[1]); });
}

Results range(Call& call) {
  call.require("stash_type", 1);  // float32, in which float16 is computed anyway
  return defer(call.builder, {{call.input(0), Need::value}, {call.input(1), Need::value}, {call.input(2), Need::value}},
               elements_like(call.builder, call.input(0), {free_dim}),
               [](Builder& b, Inputs in) { return formats::range(b, in[0], in[1], in[2]); });
}

Results input_shape(Call& call) {
  Builder& builder = call.builder;
  const int64_t start = call.integer("start", 0);
  const int64_t end = call.integer("end", std::numeric_limits<int64_t>::max());
  const auto part_of = [=](const Shape& sizes) {
    const int64_t rank = std::ssize(sizes);
    const auto place = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
    return Shape(sizes.begin() + place(start), sizes.begin() + std::max(place(start), place(end)));
  };
  const ValueId x = call.input(0);
  const Shape& known = builder.info(x).shape;
  return defer(builder, {{x, Need::shape}},
               {DataType::int64, {is_ranked(known) ? std::ssize(part_of(known)) : free_dim}},
               [=](Builder& b, Inputs in) { return add_list(b, part_of(b.info(in[0]).shape)); });
}

Results size(Call& call) {
  return defer(call.builder, {{call.input(0), Need::shape}}, {DataType::int64}, [](Builder& b, Inputs in) {
    return b.constant(Tensor({}, std::vector{b.info(in[0]).element_count()}));
  });
}

/// Reshapes to `sizes`, in which a 0 stands for the input's size along the same axis.
ValueId reshape_copying_zeros(Builder& builder, ValueId x, const Shape& sizes) {
  Shape known = sizes;
  std::ranges::replace(known, 0, free_dim);
  return defer(builder, {{x, Need::shape}}, elements_like(builder, x, known), [=](Builder& b, Inputs in) {
    const Shape& from = b.info(in[0]).shape;
    Shape to = sizes;
    for (size_t axis = 0; axis < to.size(); ++axis) {
      if (to[axis] != 0) continue;
      if (axis >= from.size()) fail(invalid, "{} has no axis {} to copy the size of", to_string(from), axis);
      to[axis] = from[axis];
    }
    return b.add(op::Reshape{to}, {in[0]});
  });
}

Results reshape(Call& call) {
  Builder& builder = call.builder;
  const bool zero_is_a_size = call.flag("allowzero");
  const ValueId x = call.input(0);
  const ValueId list = call.list_input(1);
  return defer(builder, {{x, Need::nothing}, {list, Need::value}},
               elements_like(builder, x, shape_listed_by(builder, list)), [=](Builder& b, Inputs in) {
                 const Shape sizes = b.integers(in[1]);
                 if (std::ranges::any_of(sizes, [](int64_t n) { return n < -1; })) fail(invalid, "a size is below -1");
                 if (zero_is_a_size || std::ranges::count(sizes, 0) == 0) return b.add(op::Reshape{sizes}, {in[0]});
                 return reshape_copying_zeros(b, in[0], sizes);
               });
}

Results flatten(Call& call) {
  const int axis = call.axis(1);
  const ValueId x = call.input(0);
  return defer(call.builder, {{x, Need::shape}}, elements_like(call.builder, x, free_shape(2)),
               [=](Builder& b, Inputs in) {
                 const int rank = b.info(in[0]).rank();
                 return flatten_at(b, in[0], axis == rank ? rank : resolve_axis(axis, rank));
               });
}

/// Squeeze or Unsqueeze, which changes the rank by `direction` for each axis.
Translator with_axes(ValueId (*change)(Builder&, ValueId, std::span<const int64_t>), int direction) {
  return [=](Call& call) {
    Builder& builder = call.builder;
    const ValueId x = call.input(0);
    const ValueId axes = call.list("axes", 13, 1);
    const Shape listed = shape_listed_by(builder, axes);
    const TensorInfo result = is_ranked(listed) && !listed.empty()
                                  ? rank_like(builder, x, direction * static_cast<int>(listed.size()))
                                  : elements_like(builder, x);
    return defer(builder, {{x, Need::shape}, {axes, Need::value}}, result,
                 [=](Builder& b, Inputs in) { return change(b, in[0], b.integers(in[1])); });
  };
}

}  // namespace

Shape shape_listed_by(const Builder& builder, ValueId list) {
  // The length is only the file's claim, so it may not decide how much is allocated.
  constexpr int64_t longest = 64;
  const Shape& length = builder.info(list).shape;
  return length.size() == 1 && length[0] >= 0 && length[0] <= longest ? free_shape(length[0]) : Shape{unknown_rank};
}

ValueId flatten_at(Builder& builder, ValueId x, int axis) {
  const std::span<const int64_t> sizes = builder.info(x).shape;
  return builder.add(op::Reshape{{element_count(sizes.first(axis)), element_count(sizes.subspan(axis))}}, {x});
}

Family shape_operators() {
  return {
      {"Constant", constant},
      {"ConstantOfShape", constant_of_shape},
      {"Flatten", flatten},
      {"Range", range},
      {"Reshape", reshape},
      {"Shape", input_shape},
      {"Size", size},
      {"Squeeze", with_axes(formats::squeeze, -1)},
      {"Unsqueeze", with_axes(formats::unsqueeze, 1)},
  };
}

}  // namespace tenon::onnx
