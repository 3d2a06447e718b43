// Dynamic quantization: scales and zero points are computed in the run, and products of 8-bit integers give int32.
//
// A quantized type cannot carry such scales, so these products run in float32, which is exact while every sum stays
// below 2^24. A longer sum is cut into runs that do, and those are added as integers.
#include <algorithm>

#include "formats/common/error_codes.hpp"
#include "formats/onnx/operators/layers.hpp"
#include "tenon/graph/integer_rules.hpp"

namespace tenon::onnx {
namespace {

using enum Need;
constexpr int64_t exact_in_float32 = int64_t{1} << 24;
constexpr int64_t most_runs = 1024;

/// 8-bit integers less their zero point, as floats.
struct Centred {
  Term values;
  int64_t reach;  ///< their largest magnitude
};

Centred centred(Term stored, const std::optional<Term>& zero) {
  if (!is_integer(stored.type()) || size_of(stored.type()) != 1 || (zero && zero->type() != stored.type())) {
    fail(invalid, "an operand and its zero point must both be int8 or uint8");
  }
  const auto [low, high] = range_of(stored.type());
  const Term values = stored.as(DataType::float32);
  if (!zero) return {values, std::max(high, -low)};
  int64_t reach = high - low;
  if (stored.builder.is_constant(zero->id)) {
    reach = 1;
    for (const int64_t point : stored.builder.integers(zero->id)) reach = std::max({reach, high - point, point - low});
  }
  return {values - zero->as(DataType::float32), reach};
}

/// Likewise for a right operand. A constant int8 matrix without a zero point stays so, for a dynamic-range product.
Centred centred_matrix(Term stored, const std::optional<Term>& zero) {
  Builder& builder = stored.builder;
  const auto is_zero = [&](Term term) {
    return term.type() == DataType::int8 && builder.is_constant(term.id) &&
           std::ranges::all_of(builder.integers(term.id), [](int64_t point) { return point == 0; });
  };
  if (stored.type() != DataType::int8 || stored.rank() != 2 || !builder.is_constant(stored.id) ||
      (zero && !is_zero(*zero)))
    return centred(stored, zero);
  return {{builder, builder.add(op::Retype{{1.0F, 0}}, {stored.id})}, 128};
}

/// An input that is one number, or a list to be laid along the axis that has `trailing` axes after it.
std::optional<Term> parameter(const Operands& in, size_t index, int trailing) {
  if (!in.has(index)) return {};
  if (element_count(in[index].shape()) == 1) return in[index].reshaped({});
  return in[index].rank() == 1 ? in[index].regrouped(1, 0, Shape(trailing, 1)) : in[index];
}

/// How a product sums over one axis of each operand.
struct Contraction {
  std::function<Term(Term x, Term weights)> multiply;
  int x_axis;
  int weights_axis;
  int64_t taps = 1;    ///< the terms of a sum, for each place along those axes
  int64_t groups = 1;  ///< Along its axis, x is so many times as long as the weights.
};

/// The places from `start` to `stop` in each group of `x`, once its shape is known.
Term run_of(Term x, const Contraction& contraction, int64_t length, int64_t start, int64_t stop) {
  const auto cut = [=, axis = contraction.x_axis, groups = contraction.groups](Builder& b, Inputs in) {
    const Term whole{b, in[0]};
    if (whole.size(axis) != times(groups, length))
      fail(invalid, "{} does not fit weights of depth {}", to_string(whole.shape()), length);
    if (groups == 1) return whole.part(axis, start, stop).id;
    const Term parts = whole.regrouped(axis, 1, {groups, length}).part(axis + 1, start, stop);
    return parts.regrouped(axis, 2, {groups * (stop - start)}).id;
  };
  return {x.builder, defer(x.builder, {{x.id, shape}}, rank_like(x.builder, x.id), cut)};
}

/// The sums, as int32. The shape of the weights is known; they are cut without waiting for that of `x`.
Term exact_product(const Centred& x, const Centred& weights, const Contraction& contraction) {
  const int64_t length = weights.values.size(contraction.weights_axis);
  const int64_t longest = exact_in_float32 / (x.reach * weights.reach) / std::max<int64_t>(contraction.taps, 1);
  if (longest == 0 || parts_for(length, longest) > most_runs)
    return contraction.multiply(x.values.as(DataType::int32), weights.values.as(DataType::int32));
  if (length <= longest) return contraction.multiply(x.values, weights.values).as(DataType::int32);
  const int64_t run = parts_for(length, parts_for(length, longest));
  const auto product_from = [&](int64_t start) {
    const int64_t stop = std::min(start + run, length);
    return contraction
        .multiply(run_of(x.values, contraction, length, start, stop),
                  weights.values.part(contraction.weights_axis, start, stop))
        .as(DataType::int32);
  };
  Term sum = product_from(0);
  for (int64_t start = run; start < length; start += run) sum = sum + product_from(start);
  return sum;
}

Term matrix_product(const Centred& a, const Centred& b) {
  const auto multiply = [](Term x, Term weights) {
    return Term{x.builder, multiply_matrices(x.builder, x.id, weights.id)};
  };
  return exact_product(a, b, {multiply, -1, b.values.rank() == 1 ? 0 : -2});
}

Results mat_mul_integer(Call& call) {
  return compose(call, {nothing, shape, shape, shape}, {{DataType::int32, {unknown_rank}}}, [](const Operands& in) {
    return matrix_product(centred(in[0], parameter(in, 2, 1)), centred_matrix(in[1], parameter(in, 3, 0)));
  });
}

Results conv_integer(Call& call) {
  Convolution convolution = read_convolution(call);
  convolution.direct = true;
  const TensorInfo result{DataType::int32, rank_like(call.builder, call.input(0)).shape};
  return compose(call, {nothing, shape, shape, shape}, {result}, [=](const Operands& in) {
    const auto multiply = [&](Term x, Term weights) {
      return Term{x.builder, convolve(x.builder, convolution, {x.id, weights.id})};
    };
    const Contraction contraction{multiply, 1, 1, element_count(spatial_sizes(in[1])), convolution.groups};
    const std::optional<Term> zero = in.has(2) ? std::optional(in[2].reshaped({})) : std::nullopt;
    return exact_product(centred(in[0], zero), centred(in[1], parameter(in, 3, in[1].rank() - 1)), contraction);
  });
}

struct Quantized {
  Term values;
  Term scale;
  Term zero;
};

/// To uint8, over a range that takes in every element and 0.
Quantized quantize_dynamically(Term x) {
  const Term all = x.reshaped({free_dim});
  const Term low = all.reduced(op::Reduce::Function::min, 0).with(BinaryFunction::min, 0);
  const Term high = all.reduced(op::Reduce::Function::max, 0).with(BinaryFunction::max, 0);
  const Term scale = where(high.equals(low), x.number(1), (high - low) / 255);
  const Term zero =
      (low / scale).then(UnaryFunction::neg).then(op::Unary{UnaryFunction::clamp, 0, 255}).then(UnaryFunction::round);
  return {((x / scale).then(UnaryFunction::round) + zero).as(DataType::uint8), scale, zero.as(DataType::uint8)};
}

Results dynamic_quantize_linear(Call& call) {
  const auto [values, scale, zero] = quantize_dynamically({call.builder, call.float_input(0)});
  return {values, scale, zero};
}

Term scaled_product_of(const Operands& in, const Centred& a, Term a_scale, const ScaledProduct& at) {
  const Term y = matrix_product(a, centred_matrix(in[1], parameter(in, at.b_zero, 0))).as(DataType::float32) *
                 (a_scale * in[at.b_scale]);
  return in.has(at.bias) ? y + in[at.bias] : y;
}

Results dynamic_quantize_mat_mul(Call& call) {
  return compose(call, {nothing, shape, nothing, shape, nothing}, {{DataType::float32, {unknown_rank}}},
                 [](const Operands& in) {
                   const auto [values, scale, zero] = quantize_dynamically(in[0]);
                   return scaled_product_of(in, centred(values, zero), scale, {2, 3, 4});
                 });
}

Results mat_mul_integer_to_float(Call& call) {
  return compose(call, {nothing, shape, nothing, nothing, shape, shape, nothing}, {{DataType::float32, {unknown_rank}}},
                 [](const Operands& in) { return scaled_product(in, {3, 5, 6, 2, 4}); });
}

}  // namespace

Term scaled_product(const Operands& in, const ScaledProduct& at) {
  return scaled_product_of(in, centred(in[0], parameter(in, at.a_zero, 1)), in[at.a_scale].reshaped({}), at);
}

Family integer_product_operators() {
  return {
      {"ConvInteger", conv_integer},
      {"DynamicQuantizeLinear", dynamic_quantize_linear},
      {"MatMulInteger", mat_mul_integer},

      {"DynamicQuantizeMatMul", dynamic_quantize_mat_mul, microsoft_domain},
      {"MatMulIntegerToFloat", mat_mul_integer_to_float, microsoft_domain},
  };
}

}  // namespace tenon::onnx
