#include "tenon/graph/operators.hpp"

#include <array>

#include "tenon/graph/operator_fields.hpp"

namespace tenon {
namespace {

using Names = std::span<const std::string_view>;

/// The names of all the values of the enumeration that ends with `Last`.
template <auto Last, class... Texts>
Names names_up_to(Texts... texts) {
  static_assert(sizeof...(texts) == static_cast<size_t>(Last) + 1);
  static const std::array all{std::string_view(texts)...};
  return all;
}

}  // namespace

Names operator_names() {
  return names_up_to<std::variant_size_v<Operator> - 1>(
      "Unary", "Binary", "Select", "Cast", "Quantize", "Dequantize", "Retype", "Conv", "ConvTranspose", "MatMul",
      "Pool", "Reduce", "Resize", "Softmax", "Reshape", "Transpose", "Slice", "Broadcast", "Concat", "Pad", "Gather",
      "GatherElements", "GatherNd", "ScatterElements", "ScatterNd", "CumulativeScan", "TopK", "TruePositions", "Unique",
      "NonMaxSuppression", "Fourier", "Resample", "Sample", "Random", "Norm", "Attention", "Recurrent",
      "FixedPointLstm", "Custom", "Loop", "Deferred");
}

Names enum_names(UnaryFunction /*any*/) {
  return names_up_to<UnaryFunction::logical_not>(
      "sqrt", "rsqrt", "reciprocal", "exp", "log", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh",
      "acosh", "atanh", "erf", "tanh", "sigmoid", "softplus", "softsign", "swish", "hard_sigmoid", "hard_swish",
      "leaky_relu", "elu", "gelu", "gelu_tanh", "floor", "ceil", "round", "abs", "neg", "sign", "clamp", "bitwise_not",
      "logical_not");
}

Names enum_names(BinaryFunction /*any*/) {
  return names_up_to<BinaryFunction::logical_or>(
      "add", "sub", "mul", "div", "floor_div", "floor_mod", "trunc_mod", "pow", "min", "max", "squared_difference",
      "prelu", "atan2", "bitwise_and", "bitwise_or", "bitwise_xor", "shift_left", "shift_right", "equal", "not_equal",
      "less", "less_equal", "greater", "greater_equal", "logical_and", "logical_or");
}

Names enum_names(PaddingRule /*any*/) {
  return names_up_to<PaddingRule::same_lower>("given", "same_upper", "same_lower");
}

Names enum_names(ScatterReduction /*any*/) {
  return names_up_to<ScatterReduction::max>("replace", "add", "mul", "min", "max");
}

Names enum_names(Interpolation /*any*/) { return names_up_to<Interpolation::cubic>("nearest", "linear", "cubic"); }

Names enum_names(DataType /*any*/) {
  return names_up_to<DataType::boolean>("float32", "float16", "float64", "int8", "int16", "int32", "int64", "uint8",
                                        "uint16", "uint32", "uint64", "bool");
}

Names enum_names(op::Pool::Function /*any*/) { return names_up_to<op::Pool::Function::average>("max", "average"); }

Names enum_names(op::Reduce::Function /*any*/) {
  return names_up_to<op::Reduce::Function::arg_min>("sum", "mean", "product", "max", "min", "arg_max", "arg_min");
}

Names enum_names(op::Resize::Method /*any*/) { return names_up_to<op::Resize::Method::linear>("nearest", "linear"); }

Names enum_names(op::Resize::Mapping /*any*/) {
  return names_up_to<op::Resize::Mapping::asymmetric>("half_pixel", "half_pixel_or_zero", "align_corners",
                                                      "asymmetric");
}

Names enum_names(op::Resize::Rounding /*any*/) {
  return names_up_to<op::Resize::Rounding::half_up>("floor", "ceil", "half_down", "half_up");
}

Names enum_names(op::Pad::Mode /*any*/) {
  return names_up_to<op::Pad::Mode::wrap>("constant", "reflect", "symmetric", "edge", "wrap");
}

Names enum_names(op::CumulativeScan::Function /*any*/) {
  return names_up_to<op::CumulativeScan::Function::product>("sum", "product");
}

Names enum_names(op::Random::Distribution /*any*/) {
  return names_up_to<op::Random::Distribution::normal>("uniform", "normal");
}

Names enum_names(op::Recurrent::Cell /*any*/) { return names_up_to<op::Recurrent::Cell::lstm>("plain", "gru", "lstm"); }

std::string_view name_of(const Operator& op) {
  const auto function_name = [](auto function) {
    const Names all = enum_names(function);
    return static_cast<size_t>(function) < all.size() ? all[static_cast<size_t>(function)] : "unknown";
  };
  if (const auto* unary = std::get_if<op::Unary>(&op)) return function_name(unary->function);
  if (const auto* binary = std::get_if<op::Binary>(&op)) return function_name(binary->function);
  if (const auto* custom = std::get_if<op::Custom>(&op)) return custom->name;
  if (const auto* later = std::get_if<op::Deferred>(&op); later && !later->origin.empty()) return later->origin;
  return operator_names()[op.index()];
}

}  // namespace tenon
