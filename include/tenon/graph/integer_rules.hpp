// What operators give on quantized tensors, bit for bit, on every backend.
//
// Sums and products of integers are exact. They are converted to float32 and scaled by a multiplier from this
// header, one rounded operation at a time (never a fused multiply-add), and `round_to` makes the stored value.
// Below, a and b are stored values less their zero points.
//
//   Conv, ConvTranspose, MatMul   round_to(float(sum(a * b) + bias) * product_multiplier)
//   mul                           round_to(float(a * b) * product_multiplier)
//   add, sub                      round_to(float(a) * rescale_multiplier +- float(b) * rescale_multiplier)
//   average Pool, mean, sum       round_to(float(sum(a)) * rescale_multiplier(count)), with a count of 1 for sum
//   Quantize of quantized values  round_to(float(a) * rescale_multiplier)
//   Quantize of floats            round_to(x / scale)
//   Dequantize                    float(a) * scale
//   linear Resize                 round_to(the result in float32 on a)
//   Unary                         unary_table; for 16 bits, the same formula
//   Softmax                       see SoftmaxRule
//
// Operators that only move or pick elements work on the stored values, and keep their type.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "tenon/core/tensor_info.hpp"
#include "tenon/graph/operators.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// Whether the table above defines `op` from these operands to `result`.
///
/// Activations are integers of 8 or 16 bits (8 for Softmax) with one scale. Weights are 8-bit, with one scale or one
/// for each output channel. A bias is int32 or int64, in units of the input's scale times the weights'.
bool has_integer_form(const Operator& op, std::span<const TensorInfo* const> inputs, const ElementType& result);

/// Whether `op` only moves or picks elements, so that it gives the same on stored values as on real ones.
bool only_picks_elements(const Operator& op);

struct IntegerRange {
  int32_t low;
  int32_t high;
};

/// The values that a quantized tensor of `type` can store.
IntegerRange range_of(DataType type);

/// Rounds half to even, adds the zero point and saturates. NaN gives the lowest value.
int32_t round_to(float scaled, int32_t zero_point, DataType type);

/// The stored value nearest to `real`, for a type with one scale.
int32_t quantize(float real, const ElementType& type);

/// from / (to * count)
float rescale_multiplier(float from_scale, float to_scale, int64_t count = 1);

/// a * b / result
float product_multiplier(float a_scale, float b_scale, float result_scale);

/// A unary function's stored result for one stored input.
int32_t apply(const op::Unary& unary, int32_t stored, const ElementType& input, const ElementType& output);

/// The result's byte for each byte of an 8-bit input, where the output is 8-bit too.
std::array<uint8_t, 256> unary_table(const op::Unary& unary, const ElementType& input, const ElementType& output);

/// Softmax in integers. With e = exponentials[largest - x] and r = 2^62 / sum(e) in 64-bit integer division, the
/// result is round_to(float(e) * (float(r) * multiplier)).
struct SoftmaxRule {
  std::array<int32_t, 256> exponentials;
  float multiplier;
};

SoftmaxRule softmax_rule(const op::Softmax& softmax, float input_scale, float output_scale);

}  // namespace tenon
