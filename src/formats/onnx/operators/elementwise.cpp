#include <limits>

#include "core/fail.hpp"
#include "formats/onnx/operators/table.hpp"
#include "formats/onnx/tensors.hpp"

namespace tenon::onnx {
namespace {

using U = UnaryFunction;
using B = BinaryFunction;

Translator unary(U function) {
  return [=](Call& call) {
    return call.builder.add(op::Unary{function}, {function < U::abs ? call.float_input(0) : call.input(0)});
  };
}

Translator binary(B function) {
  return [=](Call& call) { return operand(call, 0).with(function, operand(call, 1)); };
}

/// Joins any number of inputs, from the left.
Term combine(Call& call, B function) {
  ValueId result = call.input(0);
  for (size_t index = 1; index < call.input_count(); ++index) {
    result = call.builder.add(op::Binary{function}, {result, call.input(index)});
  }
  return {call.builder, result};
}

Translator variadic(B function) {
  return [=](Call& call) { return combine(call, function); };
}

Results mean_of_inputs(Call& call) { return combine(call, B::add) / static_cast<double>(call.input_count()); }

Results mod(Call& call) { return binary(call.flag("fmod") ? B::trunc_mod : B::floor_mod)(call); }

/// The exponent may be of another type than the base, whose type the result has.
Results power(Call& call) {
  const Term base = operand(call, 0);
  const Term exponent = operand(call, 1);
  DataType common = base.type();
  if (!is_float(common) && exponent.type() != common) {
    common = is_float(exponent.type()) ? DataType::float64 : DataType::int64;
  }
  return base.as(common).with(B::pow, exponent.as(common)).as(base.type());
}

Results bit_shift(Call& call) {
  call.text("direction");  // which has no default
  return binary(call.choice<B>("direction", {{"LEFT", B::shift_left}, {"RIGHT", B::shift_right}}))(call);
}

/// The logarithm of the rounded sum u = 1 + x, corrected by how far u - 1 is from x.
Results log1p(Call& call) {
  const Term x{call.builder, call.float_input(0)};
  const Term u = x + 1;
  const Term correction = where(u.equals(x), x.number(1), x / (u - 1));
  return where(u.equals(1), x, u.then(U::log) * correction);
}

/// Near 0, where the difference would cancel, exp(x) - 1 is computed as 2 sinh(x / 2) exp(x / 2).
Results expm1(Call& call) {
  const Term x{call.builder, call.float_input(0)};
  const Term half = x * 0.5;
  return where(x.then(U::abs) < 1, half.then(U::sinh) * 2 * half.then(U::exp), x.then(U::exp) - 1);
}

Results is_nan(Call& call) { return operand(call, 0).with(B::not_equal, operand(call, 0)); }

Results is_inf(Call& call) {
  constexpr double infinite = std::numeric_limits<double>::infinity();
  const bool negative = call.flag("detect_negative", true);
  const bool positive = call.flag("detect_positive", true);
  const Term x{call.builder, call.float_input(0)};
  if (negative && positive) return x.then(U::abs).equals(infinite);
  return negative || positive ? x.equals(positive ? infinite : -infinite) : x > infinite;
}

Results select(Call& call) { return where(operand(call, 0), operand(call, 1), operand(call, 2)); }

/// A cast to float16 rounds, though its result is held in float32.
Results cast_to(Call& call, DataType type) {
  call.disregard({"saturate", "round_mode"});  // for 8-bit floats alone
  call.declare_results(type);
  return operand(call, 0).as(type).as(working_type(type));
}

Results cast(Call& call) { return cast_to(call, data_type(call.integer("to"))); }

Results cast_like(Call& call) { return cast_to(call, call.declared_type(1)); }

/// Integers wrap, which keeps their bits.
Results bit_cast(Call& call) {
  const DataType from = call.declared_type(0);
  const DataType to = data_type(call.integer("to"));
  if (size_of(from) != size_of(to))
    fail(ErrorCode::invalid_model, "{} and {} differ in size", to_string(from), to_string(to));
  if (from == to) return call.input(0);
  if (is_float(from) || !is_integer(to)) {
    fail(ErrorCode::unsupported, "reading {} as {} is not supported", to_string(from), to_string(to));
  }
  return operand(call, 0).as(to);
}

Results identity(Call& call) { return call.input(0); }

/// Outside training, nothing is dropped and the mask is all true.
Results dropout(Call& call) {
  Builder& builder = call.builder;
  call.disregard({"ratio", "seed"});
  call.disregard_input(1);
  const ValueId x = call.input(0);
  const TensorInfo info = builder.info(x);
  const ValueId training = call.input_or(2, 0, DataType::boolean);
  const ValueId y = defer(builder, {{x, Need::nothing}, {training, Need::value}}, info, [](Builder& b, Inputs in) {
    if (formats::single_integer(b, in[1]) != 0) fail(ErrorCode::unsupported, "training mode is not supported");
    return in[0];
  });
  if (call.output_count() < 2) return y;

  const DataType type = call.opset < 10 ? info.type : DataType::boolean;
  const ValueId mask = defer(builder, {{y, Need::shape}}, {type, info.shape}, [=](Builder& b, Inputs in) {
    const ValueId one = b.scalar(1, type);
    return formats::fill(b, b.info(in[0]).shape, one);
  });
  return std::vector{y, mask};
}

}  // namespace

Family elementwise_operators() {
  return {
      {"Abs", unary(U::abs)},
      {"Acos", unary(U::acos)},
      {"Acosh", unary(U::acosh)},
      {"Asin", unary(U::asin)},
      {"Asinh", unary(U::asinh)},
      {"Atan", unary(U::atan)},
      {"Atanh", unary(U::atanh)},
      {"BitwiseNot", unary(U::bitwise_not)},
      {"Ceil", unary(U::ceil)},
      {"Cos", unary(U::cos)},
      {"Cosh", unary(U::cosh)},
      {"Erf", unary(U::erf)},
      {"Exp", unary(U::exp)},
      {"Expm1", expm1},
      {"Floor", unary(U::floor)},
      {"HardSwish", unary(U::hard_swish)},
      {"Log", unary(U::log)},
      {"Log1p", log1p},
      {"Neg", unary(U::neg)},
      {"Not", unary(U::logical_not)},
      {"Reciprocal", unary(U::reciprocal)},
      {"Round", unary(U::round)},
      {"Sigmoid", unary(U::sigmoid)},
      {"Sign", unary(U::sign)},
      {"Sin", unary(U::sin)},
      {"Sinh", unary(U::sinh)},
      {"Softplus", unary(U::softplus)},
      {"Sqrt", unary(U::sqrt)},
      {"Tan", unary(U::tan)},
      {"Tanh", unary(U::tanh)},

      {"Add", binary(B::add)},
      {"And", binary(B::logical_and)},
      {"BitShift", bit_shift},
      {"BitwiseAnd", binary(B::bitwise_and)},
      {"BitwiseOr", binary(B::bitwise_or)},
      {"BitwiseXor", binary(B::bitwise_xor)},
      {"Div", binary(B::div)},
      {"Equal", binary(B::equal)},
      {"Greater", binary(B::greater)},
      {"GreaterOrEqual", binary(B::greater_equal)},
      {"Less", binary(B::less)},
      {"LessOrEqual", binary(B::less_equal)},
      {"Mod", mod},
      {"Mul", binary(B::mul)},
      {"Or", binary(B::logical_or)},
      {"PRelu", binary(B::prelu)},
      {"Pow", power},
      {"Sub", binary(B::sub)},
      {"Xor", binary(B::not_equal)},

      {"Max", variadic(B::max)},
      {"Mean", mean_of_inputs},
      {"Min", variadic(B::min)},
      {"Sum", variadic(B::add)},

      {"BitCast", bit_cast},
      {"Cast", cast},
      {"CastLike", cast_like},
      {"Dropout", dropout},
      {"Identity", identity},
      {"IsInf", is_inf},
      {"IsNaN", is_nan},
      {"Where", select},
  };
}

}  // namespace tenon::onnx
