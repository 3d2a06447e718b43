// Operators on complex tensors. The translations here take and give each such tensor as its two parts.
#include "formats/tflite/complex.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "formats/common/lowerings.hpp"

namespace tenon::tflite {
namespace {

using Binary = BinaryFunction;

constexpr std::array<int64_t, 1> parts_axis{-1};

/// Those that treat both parts alike.
constexpr auto linear_operators = std::to_array<std::string_view>(
    {"ADD", "BROADCAST_TO", "CONCATENATION", "EXPAND_DIMS", "GATHER", "PACK", "PAD", "RESHAPE", "REVERSE_V2", "SLICE",
     "SPLIT", "SPLIT_V", "SQUEEZE", "STRIDED_SLICE", "SUB", "TILE", "TRANSPOSE", "UNPACK"});

/// (x, [rows, columns]), where the last two axes are first cut or padded to those sizes.
Values real_fourier(const Call& call) {
  Builder& builder = call.builder;
  const Shape sizes = call.integers(1);
  const int rank = call.info(0).rank();
  if (rank < 2 || sizes.size() != 2 || sizes[0] < 1 || sizes[1] < 1) {
    fail(ErrorCode::invalid_model, "cannot transform {} at the lengths {}", to_string(call.info(0)), to_string(sizes));
  }
  std::vector<formats::SliceRange> cuts(rank);
  op::Pad pad{Shape(rank, 0), Shape(rank, 0)};
  for (const int axis : {rank - 2, rank - 1}) {
    const int64_t size = sizes[axis + 2 - rank];
    cuts[axis].stop = size;
    pad.after[axis] = std::max<int64_t>(size - call.info(0).shape[axis], 0);
  }
  ValueId x = builder.add(pad, {formats::slice(builder, call.inputs[0], cuts)});
  x = builder.add(op::Fourier{.axis = -2, .one_sided = true}, {formats::unsqueeze(builder, x, parts_axis)});
  if (sizes[0] > 1) x = builder.add(op::Fourier{.axis = -3}, {x});
  const Parts parts = split_parts(builder, x);
  return {parts.real, parts.imaginary};
}

template <size_t Part>
Values take_part(const Call& call) {
  return {call.inputs[Part]};
}

/// In float64, where the squares of float32s cannot overflow.
Values magnitude(const Call& call) {
  Builder& builder = call.builder;
  Values squares;
  for (const ValueId part : call.inputs) {
    const ValueId wide = builder.convert(part, {DataType::float64});
    squares.push_back(combine(builder, Binary::mul, wide, wide));
  }
  return {builder.add(op::Unary{UnaryFunction::sqrt}, {builder.add(op::Binary{Binary::add}, squares)}, call.result())};
}

Values multiply(const Call& call) {
  const auto product = [&](size_t a, size_t b) {
    return combine(call.builder, Binary::mul, call.inputs[a], call.inputs[b]);
  };
  const Values terms{product(0, 2), product(1, 3), product(0, 3), product(1, 2)};
  return {combine(call.builder, Binary::sub, terms[0], terms[1]),
          combine(call.builder, Binary::add, terms[2], terms[3])};
}

/// An imaginary part is dropped, or starts as zero.
Values complex_cast(const Call& call) {
  Builder& builder = call.builder;
  Values parts = call.inputs;
  if (parts.size() == 1) parts.push_back(formats::fill(builder, call.info(0).shape, builder.scalar(0)));
  parts.resize(std::min(parts.size(), call.node.outputs.size()));
  for (ValueId& part : parts) part = builder.convert(retype(builder, part), {call.result().type});
  return parts;
}

Values complex_shape(const Call& call) { return {formats::shape_of(call.builder, call.inputs[0], call.result().type)}; }

std::vector<Parts> translate_each_part(Builder& builder, const NodeDescription& node, std::span<const Parts> inputs) {
  Values reals;
  Values imaginaries;
  for (const auto& [real, imaginary] : inputs) {
    reals.push_back(real);
    imaginaries.push_back(imaginary == absent ? real : imaginary);
  }
  reals = translate(builder, node, reals);
  std::vector<Parts> results;
  for (const ValueId imaginary : translate(builder, node, imaginaries))
    results.push_back({reals[results.size()], imaginary});
  return results;
}

}  // namespace

Parts split_parts(Builder& builder, ValueId pairs) {
  const Values parts = formats::split(builder, pairs, -1, std::array<int64_t, 2>{1, 1});
  return {formats::squeeze(builder, parts[0], parts_axis), formats::squeeze(builder, parts[1], parts_axis)};
}

std::vector<Parts> translate_complex(Builder& builder, NodeDescription node, std::span<const Parts> inputs,
                                     bool gives_complex) {
  if (std::ranges::count(linear_operators, node.type) > 0) return translate_each_part(builder, node, inputs);
  static const Family family = complex_family();
  const auto has = [](const std::string& type) { return std::ranges::count(family, type, &Translation::type) > 0; };
  if (!has(node.type)) node.type.insert(0, "complex ");
  if (!has(node.type)) fail(ErrorCode::unsupported, "complex numbers are not supported here");
  if (node.outputs.size() != 1) fail(ErrorCode::invalid_model, "it must have one output");

  Values values;
  for (const auto& [real, imaginary] : inputs) {
    values.push_back(real);
    if (imaginary != absent) values.push_back(imaginary);
  }
  if (gives_complex) node.outputs.push_back(node.outputs.front());
  const Values parts = translate(builder, node, values);
  return {{parts.front(), gives_complex ? parts.back() : absent}};
}

Family complex_family() {
  return {
      {"RFFT2D", real_fourier, {2}, {Need::shape, Need::value}},
      {"REAL", take_part<0>, {2}},
      {"IMAG", take_part<1>, {2}},
      {"COMPLEX_ABS", magnitude, {2}},
      {"complex CAST", complex_cast, {1, 2}, {Need::shape}},
      {"complex MUL", multiply, {4}, {}, {21, {no_activation_option}}},
      {"complex SHAPE", complex_shape, {2}, {Need::shape}},
  };
}

}  // namespace tenon::tflite
