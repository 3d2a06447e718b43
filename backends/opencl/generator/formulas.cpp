// Formulas for the elementwise operators. The operands a, b and c are floats, ints or longs.
#include <algorithm>
#include <cmath>

#include "opencl/generator/accessor.hpp"
#include "tenon/graph/integer_rules.hpp"

namespace tenon::opencl {
namespace {

/// {0} and {1} are alpha and beta.
std::string_view float_pattern(UnaryFunction function) {
  using enum UnaryFunction;
  switch (function) {
    case sqrt: return "sqrt(a)";
    case rsqrt: return "rsqrt(a)";
    case reciprocal: return "1.0f / a";
    case exp: return "exp(a)";
    case log: return "log(a)";
    case sin: return "sin(a)";
    case cos: return "cos(a)";
    case tan: return "tan(a)";
    case asin: return "asin(a)";
    case acos: return "acos(a)";
    case atan: return "atan(a)";
    case sinh: return "sinh(a)";
    case cosh: return "cosh(a)";
    case asinh: return "asinh(a)";
    case acosh: return "acosh(a)";
    case atanh: return "atanh(a)";
    case erf: return "erf(a)";
    case tanh: return "tanh(a)";
    case sigmoid: return "SIGMOID(a)";
    case softplus: return "fmax(a, 0.0f) + log1p(exp(-fabs(a)))";
    case softsign: return "a / (1.0f + fabs(a))";
    case swish: return "a * SIGMOID(a)";
    case hard_sigmoid: return "isnan({0} * a + {1}) ? NAN : clamp({0} * a + {1}, 0.0f, 1.0f)";
    case hard_swish: return "a * fmin(fmax((a + 3.0f) * (1.0f / 6), 0.0f), 1.0f)";
    case leaky_relu: return "a < 0.0f ? {0} * a : a";
    case elu: return "a < 0.0f ? {0} * expm1(a) : a";
    case gelu: return "gelu(a)";
    // Written as a sigmoid, since a driver's tanh need not reach -1, and the input would magnify what is left.
    case gelu_tanh: return "a * SIGMOID(1.5957691216f * (a + 0.044715f * a * a * a))";
    case floor: return "floor(a)";
    case ceil: return "ceil(a)";
    case round: return "rint(a)";
    case abs: return "fabs(a)";
    case neg: return "-a";
    case sign: return "isnan(a) ? a : sign(a)";
    case clamp: return "SMALLER(LARGER(a, {0}), {1})";
    default: return {};
  }
}

std::string_view integer_pattern(UnaryFunction function) {
  using enum UnaryFunction;
  switch (function) {
    case abs: return "abs(a)";
    case neg: return "-(ulong)a";
    case sign: return "(a > 0) - (a < 0)";
    case clamp: return "min(max(a, {0}), {1})";
    case bitwise_not: return "~a";
    case logical_not: return "!a";
    default: return {};
  }
}

/// The functions that read the same on floats and on integers.
std::string_view common_pattern(BinaryFunction function) {
  using enum BinaryFunction;
  switch (function) {
    case add: return "a + b";
    case sub: return "a - b";
    case mul: return "a * b";
    case min: return "SMALLER(a, b)";
    case max: return "LARGER(a, b)";
    case squared_difference: return "(a - b) * (a - b)";
    case prelu: return "a < 0 ? a * b : a";
    case equal: return "a == b";
    case not_equal: return "a != b";
    case less: return "a < b";
    case less_equal: return "a <= b";
    case greater: return "a > b";
    case greater_equal: return "a >= b";
    case logical_and: return "a && b";
    case logical_or: return "a || b";
    default: return {};
  }
}

std::string_view float_pattern(BinaryFunction function) {
  using enum BinaryFunction;
  switch (function) {
    case div: return "a / b";
    // A quotient just below a whole number may have been rounded up to it, which the remainder shows.
    case floor_div: return "floor(a / b) - (fma(-floor(a / b), b, a) * sign(b) < 0.0f)";
    case floor_mod: return "fmod(a, b) + (fmod(a, b) * sign(b) < 0.0f ? b : 0.0f)";
    case trunc_mod: return "fmod(a, b)";
    case atan2: return "atan2(a, b)";
    case pow: return "pow(a, b)";
    default: return common_pattern(function);
  }
}

/// Signed overflow is undefined, so what may wrap is unsigned. {0} is the type's width in bits.
std::string_view integer_pattern(BinaryFunction function) {
  using enum BinaryFunction;
  switch (function) {
    case add: return "(ulong)a + b";
    case sub: return "(ulong)a - b";
    case mul: return "(ulong)a * b";
    case squared_difference: return "((ulong)a - b) * ((ulong)a - b)";
    case prelu: return "a < 0 ? (ulong)a * b : a";
    case div: return "QUOTIENT(a, b)";
    case floor_div: return "QUOTIENT(a, b) - ROUNDS_UP(a, b)";
    case floor_mod: return "REMAINDER(a, b) + (ROUNDS_UP(a, b) ? b : 0)";
    case trunc_mod: return "REMAINDER(a, b)";
    case bitwise_and: return "a & b";
    case bitwise_or: return "a | b";
    case bitwise_xor: return "a ^ b";
    case shift_left: return "b < 0 || b >= {0} ? 0 : (ulong)a << b";
    case shift_right: return "b < 0 || b >= {0} ? -(a < 0) : a >> b";
    default: return common_pattern(function);
  }
}

bool divides(const Node& node) {
  const auto* binary = node.as<op::Binary>();
  return binary && binary->function >= BinaryFunction::div && binary->function <= BinaryFunction::trunc_mod;
}

template <class... Values>
std::string fill_in(const Task& task, std::string_view pattern, const Values&... values) {
  if (pattern.empty()) refuse("it has no kernel for {} on {}", name_of(task.node().op), to_string(task.input().type));
  return fmt::vformat(pattern, fmt::make_format_args(values...));
}

void require_exact_division(const Task& task) {
  if (!task.traits().exact_division) refuse("the device cannot divide with correct rounding");
}

std::string centered(std::string_view stored, const TensorInfo& info) {
  return fmt::format("({}{} - {})", size_of(info.type) > 2 ? "(long)" : "", stored, info.quantization.zero_point());
}

std::string scaled(const std::string& integer, float multiplier) {
  return fmt::format("convert_float({}) * {}", integer, literal(multiplier));
}

std::string rescaled(std::string_view stored, const TensorInfo& from, const TensorInfo& to) {
  return scaled(centered(stored, from), rescale_multiplier(from.quantization.scale(), to.quantization.scale()));
}

/// A table, unless it does no more than clamp the stored values.
std::string quantized_unary(const Task& task, const op::Unary& unary, Routine& routine) {
  const ElementType input = task.input().element();
  const ElementType output = task.output().element();
  const auto [low, high] = range_of(input.type);
  std::vector<int32_t> table(high - low + 1);
  for (int32_t stored = low; stored <= high; ++stored) table[stored - low] = apply(unary, stored, input, output);
  bool only_clamps = true;
  for (int32_t stored = low; stored <= high; ++stored) {
    only_clamps = only_clamps && table[stored - low] == std::min(std::max(stored, table.front()), table.back());
  }
  if (only_clamps) return fmt::format("min(max(a, {}), {})", table.front(), table.back());
  return fmt::format("{}[a - {}]", routine.add_table(Tensor({std::ssize(table)}, table)), low);
}

std::string unary_formula(const Task& task, const op::Unary& unary, Routine& routine) {
  const DataType type = task.input().type;
  if (task.input().quantization) return quantized_unary(task, unary, routine);
  const bool is_narrow = task.scene.storage.info(task.node().output()).type == DataType::float16;
  if (is_narrow && unary.function == UnaryFunction::gelu) return "quick_gelu(a)";
  return fill_in(task, is_float(type) ? float_pattern(unary.function) : integer_pattern(unary.function),
                 element_literal(unary.alpha, type), element_literal(unary.beta, type));
}

std::string quantized_binary(const Task& task, BinaryFunction function) {
  const TensorInfo& left = task.input(0);
  const TensorInfo& right = task.input(1);
  const TensorInfo& result = task.output();
  if (function == BinaryFunction::mul) {
    const float multiplier =
        product_multiplier(left.quantization.scale(), right.quantization.scale(), result.quantization.scale());
    const std::string product = fmt::format("{}{} * {}", size_of(left.type) + size_of(right.type) > 3 ? "(long)" : "",
                                            centered("a", left), centered("b", right));
    return rounded(scaled(product, multiplier), result);
  }
  const std::string_view sum =
      function == BinaryFunction::add ? "{} + {}" : (function == BinaryFunction::sub ? "{} - {}" : "");
  return rounded(fill_in(task, sum, rescaled("a", left, result), rescaled("b", right, result)), result);
}

std::string binary_formula(const Task& task, BinaryFunction function) {
  const DataType type = task.input().type;
  if (task.input().quantization) return quantized_binary(task, function);
  if (!is_float(type)) return fill_in(task, integer_pattern(function), size_of(type) * 8);
  if (function == BinaryFunction::floor_div) require_exact_division(task);
  return fill_in(task, float_pattern(function));
}

std::string cast_formula(DataType from, DataType to) {
  if (to == DataType::boolean) return "a != 0";
  if (to == DataType::float16) return "from_halves(to_halves(a))";
  if (is_float(from) && is_integer(to)) return fmt::format("isnan(a) ? 0 : convert_{}_sat(a)", type_name(to));
  return "a";
}

std::string quantize_formula(const Task& task) {
  if (task.input().quantization) return rounded(rescaled("a", task.input(), task.output()), task.output());
  require_exact_division(task);
  return rounded("a / " + literal(task.output().quantization.scale()), task.output());
}

std::string result_of(const Task& task, Routine& routine) {
  const Node& node = task.node();
  if (const auto* unary = node.as<op::Unary>()) return unary_formula(task, *unary, routine);
  if (const auto* binary = node.as<op::Binary>()) return binary_formula(task, binary->function);
  if (node.as<op::Select>()) return "a ? b : c";
  if (node.as<op::Cast>()) return cast_formula(task.input().type, task.output().type);
  if (node.as<op::Quantize>()) return quantize_formula(task);
  return scaled(centered("a", task.input()), task.input().quantization.scale());
}

}  // namespace

std::string formula(const Scene& scene, const Node& node, Routine& routine) {
  const Task task{scene, {&node}};
  const DataType type = task.output().type;
  std::string check;
  if (divides(node) && is_integer(type)) {
    check = fmt::format("  b = checked_divisor(b, {});\n",
                        routine.add_fault(describe(node) + ": an integer is divided by zero"));
  }
  // The cast wraps an integer, as storing it would.
  return fmt::format("{}  return ({})({});\n", check, is_float(type) ? "float" : type_name(type),
                     result_of(task, routine));
}

}  // namespace tenon::opencl
