// Which element types each operator takes and gives.
#include <algorithm>
#include <limits>

#include "core/overloaded.hpp"
#include "graph/shape_rules.hpp"
#include "tenon/graph/integer_rules.hpp"

namespace tenon {
namespace {

constexpr size_t largest_rank = 32;

struct Arity {
  size_t least;
  size_t most;
};

Arity arity_of(const Operator& op) {
  if (is_any<op::Binary, op::Gather, op::GatherElements, op::GatherNd, op::NonMaxSuppression, op::Sample, op::Random>(
          op))
    return {2, 2};
  if (is_any<op::Select, op::ScatterElements, op::ScatterNd>(op)) return {3, 3};
  if (is_any<op::Conv, op::ConvTranspose, op::MatMul>(op)) return {2, 3};
  if (is_any<op::Norm>(op)) return {1, 3};
  if (is_any<op::Attention>(op)) return {3, 4};
  if (is_any<op::FixedPointLstm>(op)) return {6, 6};
  // The rules for these count their operands themselves.
  if (is_any<op::Concat, op::Recurrent, op::Custom, op::Loop>(op)) return {1, std::numeric_limits<size_t>::max()};
  return {1, 1};
}

ElementType accept_number(const TensorInfo& input) { return accept(input, input.type != DataType::boolean); }
ElementType accept_real(const TensorInfo& input) { return accept(input, is_float(input.type) || input.quantization); }

// Quantized operands need not match: the builder has checked them with `has_integer_form`.
const TensorInfo& common(Operands inputs) {
  for (const TensorInfo* input : inputs) {
    if (input->type != inputs[0]->type && !inputs[0]->quantization) {
      reject("the operands are {} and {}, not of one type", to_string(inputs[0]->type), to_string(input->type));
    }
  }
  return *inputs[0];
}

ElementType element_of(const op::Unary& unary, const TensorInfo& x) {
  if (unary.function == UnaryFunction::logical_not) return accept(x, x.type == DataType::boolean);
  if (unary.function == UnaryFunction::bitwise_not) return accept(x, is_integer(x.type));
  return unary.function < UnaryFunction::abs ? accept_real(x) : accept_number(x);
}

ElementType element_of(const op::Binary& binary, const TensorInfo& x) {
  if (binary.function >= BinaryFunction::logical_and) return accept(x, x.type == DataType::boolean);
  if (binary.function >= BinaryFunction::equal) return {DataType::boolean};
  if (binary.function >= BinaryFunction::bitwise_and) return accept(x, is_integer(x.type));
  return binary.function == BinaryFunction::atan2 ? accept_real(x) : accept_number(x);
}

ElementType element_of(const op::Reduce& reduce, const TensorInfo& x) {
  if (reduce.function >= op::Reduce::Function::arg_max) return {DataType::int64};
  return only_picks_elements(reduce) ? x.element() : accept_number(x);
}

ElementType with_axis(const TensorInfo& x, int axis) {
  const Quantization& from = x.quantization;
  return {x.type, Quantization({from.scales().begin(), from.scales().end()},
                               {from.zero_points().begin(), from.zero_points().end()}, axis)};
}

ElementType element_of(const op::Transpose& transpose, const TensorInfo& x) {
  if (!x.quantization.per_axis()) return x.element();
  const auto moved = std::ranges::find_if(
      transpose.permutation, [&](int axis) { return (axis < 0 ? axis + x.rank() : axis) == x.quantization.axis(); });
  return with_axis(x, static_cast<int>(moved - transpose.permutation.begin()));
}

ElementType element_of(const op::Reshape& reshape, const TensorInfo& x) {
  if (!x.quantization.per_axis()) return x.element();
  const std::optional<int> axis = axis_after_reshape(x, reshape);
  if (!axis) reject("the reshape breaks up the axis along which {} is quantized", to_string(x));
  return with_axis(x, *axis);
}

void validate_quantization(const TensorInfo& info) {
  const Quantization& quantization = info.quantization;
  if (!is_integer(info.type)) reject("a {} tensor cannot be quantized", to_string(info.type));
  const auto [low, high] = range_of(info.type);
  for (const int32_t zero_point : quantization.zero_points()) {
    if (zero_point < low || zero_point > high)
      reject("{} cannot hold the zero point {}", to_string(info.type), zero_point);
  }
  if (!quantization.per_axis() || !is_ranked(info.shape)) return;
  const int axis = quantization.axis();
  if (axis < 0 || axis >= info.rank() || !may_equal(info.shape[axis], std::ssize(quantization.scales()))) {
    reject("{} scales do not fit axis {} of {}", quantization.scales().size(), axis, to_string(info.shape));
  }
}

}  // namespace

ElementType accept(const TensorInfo& input, bool acceptable) {
  if (!acceptable) reject("an operand cannot be {}{}", input.quantization ? "quantized " : "", to_string(input.type));
  return input.element();
}

void accept_indices(const TensorInfo& input) {
  accept(input, (input.type == DataType::int32 || input.type == DataType::int64) && !input.quantization);
}

bool is_dynamic_range(const Operator& op, Operands inputs) {
  if (!is_any<op::Conv, op::MatMul>(op)) return false;
  const auto* matmul = std::get_if<op::MatMul>(&op);
  const TensorInfo& weights = *inputs[1];
  const Quantization& quantization = weights.quantization;
  return inputs[0]->type == DataType::float32 && (inputs.size() < 3 || inputs[2]->type == DataType::float32) &&
         weights.type == DataType::int8 && quantization && (matmul == nullptr || weights.rank() == 2) &&
         std::ranges::count(quantization.zero_points(), 0) == std::ssize(quantization.zero_points()) &&
         (!quantization.per_axis() || quantization.axis() == (matmul != nullptr && !matmul->transpose_b ? 1 : 0));
}

std::optional<int> axis_after_reshape(const TensorInfo& input, const op::Reshape& reshape) {
  if (!is_fixed(input.shape)) return {};
  Operator settled = reshape;
  const TensorInfo* operand = &input;
  const Shape shape = infer_shape(settled, {&operand, 1});
  const int from = input.quantization.axis();
  const int64_t outer = element_count(std::span(input.shape).first(from));
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == input.shape[from] && element_count(std::span(shape).first(axis)) == outer) return axis;
  }
  return {};
}

void check_operand_count(const Operator& op, size_t count) {
  const auto [least, most] = arity_of(op);
  if (count < least || count > most) reject("{} is the wrong number of operands", count);
}

ElementType infer_element(const Operator& op, Operands inputs) {
  const TensorInfo& x = *inputs[0];
  if (is_any<op::Gather, op::GatherElements, op::GatherNd, op::ScatterElements, op::ScatterNd>(op)) {
    accept_indices(*inputs[1]);
    return inputs.size() > 2 ? accept(*inputs[2], inputs[2]->type == x.type) : x.element();
  }
  if (is_dynamic_range(op, inputs)) return x.element();
  if (is_any<op::Fourier, op::Resample, op::Sample, op::Random, op::Norm, op::Attention>(op))
    return accept_real(common(inputs));
  const auto element =
      Overloaded{[&](const op::Unary& unary) { return element_of(unary, x); },
                 [&](const op::Binary& binary) { return element_of(binary, common(inputs)); },
                 [&](const op::Select&) {
                   accept(x, x.type == DataType::boolean);
                   return common(inputs.subspan(1)).element();
                 },
                 [&](const op::Cast& cast) { return ElementType{cast.to}; },
                 [&](const op::Quantize& quantize) {
                   accept(x, x.type == DataType::float32 || x.quantization);
                   if (!quantize.to.quantization) reject("the result has no scale");
                   return quantize.to;
                 },
                 [&](const op::Dequantize&) {
                   accept(x, static_cast<bool>(x.quantization));
                   return ElementType{DataType::float32};
                 },
                 [&](const op::Retype& retype) { return ElementType{x.type, retype.to}; },
                 [&](const op::Conv&) { return accept_number(common(inputs)); },
                 [&](const op::ConvTranspose&) { return accept_number(common(inputs)); },
                 [&](const op::MatMul&) { return accept_number(common(inputs)); },
                 [&](const op::Pool&) { return only_picks_elements(op) ? accept_number(x) : accept_real(x); },
                 [&](const op::Reduce& reduce) { return element_of(reduce, x); },
                 [&](const op::Resize&) { return only_picks_elements(op) ? x.element() : accept_real(x); },
                 [&](const op::Softmax&) { return accept_real(x); },
                 [&](const op::Reshape& reshape) { return element_of(reshape, x); },
                 [&](const op::Transpose& transpose) { return element_of(transpose, x); },
                 [&](const op::Concat&) { return common(inputs).element(); },
                 [&](const op::CumulativeScan&) { return accept_number(x); },
                 [&](const op::TruePositions&) {
                   accept(x, x.type == DataType::boolean);
                   return ElementType{DataType::int64};
                 },
                 [&](const auto&) { return x.element(); }};
  return std::visit(element, op);
}

void validate(const TensorInfo& info) {
  if (info.shape.size() > largest_rank) reject("a rank of {} is above the limit of {}", info.rank(), largest_rank);
  if (is_fixed(info.shape)) {
    info.element_count();
  } else if (is_ranked(info.shape)) {
    Shape known = info.shape;
    std::ranges::replace(known, free_dim, int64_t{1});
    if (!is_fixed(known)) reject("{} has a negative size", to_string(info.shape));
    element_count(known);
  }
  if (info.quantization) validate_quantization(info);
}

}  // namespace tenon
