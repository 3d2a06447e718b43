// In the file, quantized tensors are plain integers, and each operator is told their scales and zero points. Here an
// operator retypes its operands to those and its result back, and the builder cancels the pairs that meet.
#include <algorithm>
#include <cmath>

#include "formats/common/error_codes.hpp"
#include "formats/onnx/operators/layers.hpp"
#include "formats/onnx/tensors.hpp"

namespace tenon::onnx {
namespace {

/// The quantization that constant scales and zero points give. Several need an axis to lie along, and the rank.
Quantization quantization_of(const Builder& builder, ValueId scale, ValueId zero, std::optional<int> axis = {},
                             int rank = 0) {
  const std::vector<double> scales = builder.reals(scale);
  std::vector<int64_t> zeros = builder.integers(zero);
  if (zeros.size() == 1) zeros.resize(scales.size(), zeros.front());
  if (scales.empty() || zeros.size() != scales.size()) fail(invalid, "the scales and zero points differ in number");
  const bool per_axis = scales.size() > 1;
  if (per_axis && (!axis || builder.info(scale).rank() != 1)) {
    fail(unsupported, "scales of {} are not supported here", to_string(builder.info(scale).shape));
  }
  return {{scales.begin(), scales.end()}, {zeros.begin(), zeros.end()}, per_axis ? resolve_axis(*axis, rank) : 0};
}

/// `operand` starts with integers, their scale and their zero point.
ValueId as_quantized(Builder& builder, Inputs operand, std::optional<int> axis) {
  const int rank = builder.info(operand[0]).rank();
  return builder.add(op::Retype{quantization_of(builder, operand[1], operand[2], axis, rank)}, {operand[0]});
}

ValueId as_plain(Builder& builder, ValueId value) {
  return builder.info(value).quantization ? builder.add(op::Retype{}, {value}) : value;
}

/// Only more than one scale needs the rank, to place the axis.
Need need_for_scale(const Builder& builder, ValueId scale) {
  const Shape& shape = builder.info(scale).shape;
  return shape.empty() || shape == Shape{1} ? Need::nothing : Need::rank;
}

ValueId zero_point(Call& call, size_t index, DataType type) {
  if (!is_integer(type) || size_of(type) > sizeof(int32_t) || type == DataType::uint32) {
    fail(invalid, "{} cannot be quantized values", to_string(type));
  }
  const ValueId zero = call.input_or(index, 0, type);
  if (call.builder.info(zero).type != type)
    fail(invalid, "input {} must be a zero point of {}", index, to_string(type));
  return zero;
}

// QuantizeLinear and DequantizeLinear. Scales that a type cannot carry, being computed in the run or not positive,
// are applied by arithmetic.

/// Which elements share a scale: those with one index along the axis, or else runs of `block` along it.
struct Granularity {
  int axis;
  int64_t block;
};

bool fits_a_type(const Builder& builder, Inputs in, Granularity granularity) {
  if (granularity.block != 0) return false;
  return builder.is_constant(in[1]) && builder.is_constant(in[2]) &&
         std::ranges::all_of(builder.reals(in[1]), [](double scale) { return scale > 0 && std::isfinite(scale); });
}

/// A scale or zero point as floats, shaped to broadcast along `axis` of `x`.
Term along_axis(Term x, ValueId parameter, Granularity granularity) {
  const auto [axis, block] = granularity;
  const TensorInfo info = x.builder.info(parameter);
  if (block != 0 && info.element_count() != 1) {
    const Term blocks = Term{x.builder, parameter}.as(DataType::float32);
    Shape sizes = x.shape();
    sizes[resolve_axis(axis, x.rank())] = parts_for(x.size(axis), block);
    blocks.require_shape(sizes);
    return blocks.gathered(counting(x.builder, x.size(axis)) / static_cast<double>(block), axis);
  }
  Shape shape;
  if (info.element_count() != 1) {
    if (info.rank() != 1) fail(invalid, "a scale or zero point is {}", to_string(info.shape));
    const int rank = x.builder.info(x.id).rank();
    shape.assign(rank - resolve_axis(axis, rank), 1);
    shape.front() = info.shape.front();
  }
  return Term{x.builder, parameter}.as(DataType::float32).then(op::Reshape{shape});
}

ValueId lower_quantize(Builder& builder, Inputs in, Granularity by) {
  const DataType type = builder.info(in[2]).type;
  const Term x = Term{builder, in[0]}.as(DataType::float32);
  if (!fits_a_type(builder, in, by)) {
    const Term stored = (x / along_axis(x, in[1], by)).then(UnaryFunction::round) + along_axis(x, in[2], by);
    // As `op::Quantize` has it, NaN gives the lowest value.
    return where(stored.equals(stored), stored, x.number(-HUGE_VAL)).as(type).id;
  }
  const Quantization quantization = quantization_of(builder, in[1], in[2], by.axis, builder.info(x.id).rank());
  return as_plain(builder, x.then(op::Quantize{{type, quantization}}).id);
}

ValueId lower_dequantize(Builder& builder, Inputs in, Granularity by) {
  if (fits_a_type(builder, in, by)) return builder.add(op::Dequantize{}, {as_quantized(builder, in, by.axis)});
  const Term x = Term{builder, in[0]}.as(DataType::float32);
  return ((x - along_axis(x, in[2], by)) * along_axis(x, in[1], by)).id;
}

ValueId convert_linearly(Call& call, DataType stored, DataType result,
                         ValueId (*lower)(Builder&, Inputs, Granularity)) {
  Builder& builder = call.builder;
  const Granularity by{call.axis(1), call.integer("block_size", 0)};
  if (by.block < 0) fail(invalid, "the block size is {}", by.block);
  const ValueId x = call.input(0);
  const ValueId scale = call.float_input(1);
  const Need need = by.block == 0 && call.is_foldable(1) && call.is_foldable(2) ? Need::value : Need::shape;
  const std::vector<Awaited> inputs{{x, by.block != 0 ? Need::shape : need_for_scale(builder, scale)},
                                    {scale, need},
                                    {zero_point(call, 2, stored), need}};
  return defer(builder, inputs, {result, builder.info(x).shape},
               [=](Builder& b, Inputs in) { return lower(b, in, by); });
}

Results quantize_linear(Call& call) {
  call.disregard({"saturate"});  // for 8-bit floats alone
  const int64_t precision = call.integer("precision", 0);
  if (precision != 0 && data_type(precision) != DataType::float32) call.require("precision", 0);
  const int64_t code = call.integer("output_dtype", 0);
  const DataType type = code != 0 ? data_type(code) : call.has_input(2) ? call.declared_type(2) : DataType::uint8;
  return convert_linearly(call, type, type, lower_quantize);
}

Results dequantize_linear(Call& call) {
  call.widen_four_bits();
  if (const int64_t code = call.integer("output_dtype", 0); code != 0) {
    if (working_type(data_type(code)) != DataType::float32) call.require("output_dtype", 0);
    call.declare_results(data_type(code));
  }
  return convert_linearly(call, call.declared_type(0), DataType::float32, lower_dequantize);
}

// Operators on quantized operands.

/// Where a node's inputs are. An operand is followed by its scale and zero point, as is the result's scale.
struct Layout {
  struct Operand {
    size_t index;
    std::optional<int> axis = {};  ///< for an operand that may have several scales
    Need need = Need::nothing;
  };
  std::vector<Operand> operands;
  std::optional<size_t> result_scale;  ///< without one, the result is float32
  std::optional<size_t> bias = {};
};

/// Is given the quantized operands, and then the bias, if any, as plain integers.
using QuantizedLowering = std::function<ValueId(Builder&, std::vector<ValueId> operands, const ElementType& result)>;

ValueId translate_quantized(Call& call, const Layout& layout, const QuantizedLowering& lower) {
  Builder& builder = call.builder;
  std::vector<Awaited> inputs;
  for (const auto& [index, axis, need] : layout.operands) {
    const ValueId scale = call.float_input(index + 1);
    inputs.insert(inputs.end(), {{call.input(index), std::max(need, need_for_scale(builder, scale))},
                                 {scale, Need::value},
                                 {zero_point(call, index + 2, call.declared_type(index)), Need::value}});
  }
  const bool has_bias = layout.bias && call.has_input(*layout.bias);
  if (has_bias && call.declared_type(*layout.bias) != DataType::int32) fail(invalid, "the bias must be int32");
  if (has_bias) inputs.push_back({call.input(*layout.bias), Need::shape});
  DataType type = DataType::float32;
  if (const auto scale = layout.result_scale) {
    type = call.declared_type(call.has_input(*scale + 1) ? *scale + 1 : layout.operands.front().index);
    inputs.insert(inputs.end(),
                  {{call.float_input(*scale), Need::value}, {zero_point(call, *scale + 1, type), Need::value}});
  }
  return defer(builder, inputs, {type, {unknown_rank}}, [=](Builder& b, Inputs in) {
    std::vector<ValueId> operands;
    for (const Layout::Operand& operand : layout.operands) {
      operands.push_back(as_quantized(b, in, operand.axis));
      in = in.subspan(3);
    }
    if (has_bias) operands.push_back(in.front());
    ElementType result{type};
    if (layout.result_scale) result.quantization = quantization_of(b, in[in.size() - 2], in.back());
    return as_plain(b, lower(b, std::move(operands), result));
  });
}

Results qlinear_conv(Call& call) {
  const Convolution convolution = read_convolution(call);
  return translate_quantized(call, {{{0}, {3, 0, Need::rank}}, 6, 8},
                             [=](Builder& b, std::vector<ValueId> operands, const ElementType& result) {
                               return convolve(b, convolution, std::move(operands), result);
                             });
}

Results qlinear_mat_mul(Call& call) {
  return translate_quantized(call, {{{0, -2}, {3, -1, Need::rank}}, 6},
                             [](Builder& b, const std::vector<ValueId>& operands, const ElementType& result) {
                               return multiply_matrices(b, operands[0], operands[1], result);
                             });
}

/// alpha * (a * b + c), where c is in the product's units. So alpha can join the scale of a.
ValueId lower_qgemm(Builder& builder, const Gemm& gemm, std::vector<ValueId> operands, const ElementType& result) {
  const Quantization a = builder.info(operands[0]).quantization;
  operands[0] = builder.add(op::Retype{{a.scale() * gemm.alpha, a.zero_point()}}, {operands[0]});
  if (operands.size() == 3) {
    const std::optional<ValueId> bias = as_bias(builder, gemm, operands[1], operands[2]);
    if (!bias) fail(unsupported, "C must have one element for each column");
    operands[2] = *bias;
  }
  return multiply_for_gemm(builder, gemm, std::move(operands), result);
}

Results qgemm(Call& call) {
  const Gemm gemm = read_gemm(call);
  if (!(gemm.alpha > 0)) call.refuse("alpha must be positive");
  const Layout layout{{{0}, {3, gemm.transpose_b ? 0 : 1, Need::shape}},
                      call.has_input(7) ? std::optional<size_t>(7) : std::nullopt,
                      6};
  return translate_quantized(call, layout, [=](Builder& b, std::vector<ValueId> operands, const ElementType& result) {
    return lower_qgemm(b, gemm, std::move(operands), result);
  });
}

/// For nodes that are one of the graph's operators as it stands.
ValueId translate_as(Call& call, const Layout& layout, const Operator& op) {
  return translate_quantized(call, layout, [=](Builder& b, std::vector<ValueId> operands, const ElementType& result) {
    return b.add(op, std::move(operands), result);
  });
}

Layout one_operand(Need need = Need::nothing) { return {{{0, {}, need}}, 3}; }

Translator qlinear_binary(BinaryFunction function) {
  return [=](Call& call) { return translate_as(call, {{{0}, {3}}, 6}, op::Binary{function}); };
}

Results qlinear_sigmoid(Call& call) { return translate_as(call, one_operand(), op::Unary{UnaryFunction::sigmoid}); }

Results qlinear_leaky_relu(Call& call) {
  return translate_as(call, one_operand(), op::Unary{UnaryFunction::leaky_relu, call.real("alpha", 0.01F)});
}

Results qlinear_concat(Call& call) {
  Layout layout{{{2}}, 0};
  for (size_t index = 5; index < call.input_count(); index += 3) layout.operands.push_back({index});
  return translate_as(call, layout, op::Concat{call.axis()});
}

Results qlinear_where(Call& call) {
  const auto convert = [](Builder& b, const std::vector<ValueId>& x, const ElementType& result) {
    return b.convert(x[0], result);
  };
  const auto requantized = [&](size_t index) {
    return Term{call.builder, translate_quantized(call, {{{index}}, 7}, convert)};
  };
  return where(operand(call, 0), requantized(1), requantized(4));
}

Results qlinear_average_pool(Call& call) {
  const op::Pool pooling = read_pool(call, op::Pool::Function::average);
  if (call.flag("channels_last")) return translate_as(call, one_operand(), pooling);
  return translate_quantized(call, one_operand(),
                             [=](Builder& b, const std::vector<ValueId>& x, const ElementType& result) {
                               return pool(b, pooling, x[0], result);
                             });
}

Results qlinear_global_average_pool(Call& call) {
  const bool channels_last = call.flag("channels_last");
  return translate_quantized(
      call, one_operand(Need::rank), [=](Builder& b, const std::vector<ValueId>& x, const ElementType& result) {
        constexpr auto mean = op::Reduce::Function::mean;
        if (!channels_last) return pool_globally(b, mean, x[0], result);
        return b.add(op::Reduce{mean, axes_between(1, b.info(x[0]).rank() - 1), true}, x, result);
      });
}

Results qlinear_softmax(Call& call) {
  const int64_t opset = call.integer("opset");
  const op::Softmax along{call.axis(-1)};
  return translate_quantized(call, one_operand(),
                             [=](Builder& b, const std::vector<ValueId>& x, const ElementType& result) {
                               return softmax(b, along, opset, x[0], result);
                             });
}

}  // namespace

Family quantized_operators() {
  return {
      {"DequantizeLinear", dequantize_linear},
      {"QLinearConv", qlinear_conv},
      {"QLinearMatMul", qlinear_mat_mul},
      {"QuantizeLinear", quantize_linear},

      {"DequantizeLinear", dequantize_linear, microsoft_domain},
      {"QGemm", qgemm, microsoft_domain},
      {"QLinearAdd", qlinear_binary(BinaryFunction::add), microsoft_domain},
      {"QLinearAveragePool", qlinear_average_pool, microsoft_domain},
      {"QLinearConcat", qlinear_concat, microsoft_domain},
      {"QLinearGlobalAveragePool", qlinear_global_average_pool, microsoft_domain},
      {"QLinearLeakyRelu", qlinear_leaky_relu, microsoft_domain},
      {"QLinearMul", qlinear_binary(BinaryFunction::mul), microsoft_domain},
      {"QLinearSigmoid", qlinear_sigmoid, microsoft_domain},
      {"QLinearSoftmax", qlinear_softmax, microsoft_domain},
      {"QLinearWhere", qlinear_where, microsoft_domain},
      {"QuantizeLinear", quantize_linear, microsoft_domain},
  };
}

}  // namespace tenon::onnx
