#include "tenon/graph/fixed_point.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "graph/shape_rules.hpp"

namespace tenon {
namespace {

constexpr int gate_integer_bits = 3;
constexpr int most_cell_integer_bits = 6;

template <class T>
T saturate(int64_t x) {
  return static_cast<T>(std::clamp<int64_t>(x, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

/// x / 2^bits, rounded half away from zero.
int64_t round_off(int64_t x, int bits) {
  return bits == 0 ? x : (x + (int64_t{1} << (bits - 1)) - (x < 0 ? 1 : 0)) >> bits;
}

/// The nearest to 1 that 15 fractional bits get.
constexpr int one = std::numeric_limits<int16_t>::max();

int fixed(double real, int integer_bits = 0) {
  return static_cast<int>(std::lround(std::ldexp(real, 15 - integer_bits)));
}

/// The product has the integer bits of both factors.
int times(int a, int b) { return saturate<int16_t>((a * b + (1 << 14)) >> 15); }

/// exp(x) for x from -1/4 to 0: Taylor's polynomial of degree 4 about -1/8.
int exp_near_zero(int x) {
  const int centre = fixed(std::exp(-0.125));
  const int d = x + fixed(0.125);
  const int square = times(d, d);
  const int higher = static_cast<int>(round_off(times(square, square), 2)) + times(square, d);
  const auto curve = static_cast<int>(round_off(times(higher, fixed(1.0 / 3)) + square, 1));
  return saturate<int16_t>(centre + times(centre, d + curve));
}

/// exp(-size) for a positive size: the polynomial takes what is left over from whole quarters, and each bit of their
/// count is a factor.
int exp_of_minus(int size, int integer_bits) {
  const int quarter = 1 << (13 - integer_bits);
  const int quarters = (size - 1) / quarter;
  if (quarters >= 4 * 32) return 0;
  int result = exp_near_zero((quarters * quarter - size) * (1 << integer_bits));
  for (int bit = 1; bit <= quarters; bit *= 2) {
    if ((quarters & bit) != 0) result = times(result, fixed(std::exp(-bit / 4.0)));
  }
  return result;
}

/// 2 / (1 + x) with 2 integer bits, by three of Newton's steps.
int two_over_one_plus(int x) {
  const int half = (x + one + 1) / 2;
  int result = fixed(48.0 / 17, 2) + times(half, fixed(-32.0 / 17, 2));
  for (int step = 0; step < 3; ++step) result += 4 * times(result, fixed(1, 2) - times(half, result));
  return result;
}

// Both give 15 fractional bits.
int sigmoid(int x) {
  if (x == 0) return fixed(0.5);
  const int upper = saturate<int16_t>(int64_t{2} * two_over_one_plus(exp_of_minus(std::abs(x), gate_integer_bits)));
  return x > 0 ? upper : one - upper;
}

int hyperbolic_tangent(int x, int integer_bits) {
  if (x == 0) return 0;
  // One more integer bit doubles the argument.
  const int upper =
      saturate<int16_t>(int64_t{4} * (two_over_one_plus(exp_of_minus(std::abs(x), integer_bits + 1)) - fixed(1, 2)));
  return x > 0 ? upper : -upper;
}

FixedMultiplier multiplier(float factor) {
  if (!(factor < 0x1p30F)) reject("its scales give the multiplier {}", factor);
  if (factor < 0x1p-32F) return {0, 0};
  int exponent = 0;
  const auto fraction = static_cast<int32_t>(std::frexp(factor, &exponent) * 0x1p31F);
  return {fraction, exponent};
}

}  // namespace

int64_t FixedMultiplier::operator()(int32_t value) const {
  const int bits = 31 - std::max(exponent, 0);
  return round_off((int64_t{value} * fraction + (int64_t{1} << (bits - 1))) >> bits, std::max(-exponent, 0));
}

LstmState LstmRule::step(const Sums& x_sums, const Sums& h_sums, int16_t c) const {
  Sums arguments{};
  for (int gate = 0; gate < lstm_gates; ++gate)
    arguments[gate] = saturate<int16_t>(saturate<int16_t>(from_x[gate](x_sums[gate])) + from_h[gate](h_sums[gate]));
  const auto [i, f, u, o] = arguments;
  const int64_t kept = round_off(int64_t{sigmoid(f)} * c, 15);
  const int64_t added =
      round_off(int64_t{sigmoid(i)} * hyperbolic_tangent(u, gate_integer_bits), 15 + cell_integer_bits);
  c = static_cast<int16_t>(std::clamp<int64_t>(kept + added, lowest_cell, highest_cell));
  return {saturate<int8_t>(output(sigmoid(o) * hyperbolic_tangent(c, cell_integer_bits)) + h_zero), c};
}

std::optional<int> cell_integer_bits(const ElementType& c) {
  for (int bits = 0; bits <= most_cell_integer_bits; ++bits) {
    if (c == ElementType{DataType::int16, {std::ldexp(1.0F, bits - 15), 0}}) return bits;
  }
  return {};
}

LstmRule lstm_rule(const op::FixedPointLstm& layer, Operands operands) {
  using enum LstmOperand::Place;
  const auto scale = [&](size_t operand, int gate = 0) { return operands[operand]->quantization.scale(gate); };
  const auto to_arguments = [&](size_t weights, size_t factor) {
    std::array<FixedMultiplier, lstm_gates> gates{};
    for (int gate = 0; gate < lstm_gates; ++gate)
      gates[gate] = multiplier(std::ldexp(scale(weights, gate) * scale(factor), 15 - gate_integer_bits));
    return gates;
  };
  const float clip = layer.cell_clip / scale(c);
  const auto limit = static_cast<int16_t>(clip > 0 ? std::min<float>(clip, one) : 0);
  return {.from_x = to_arguments(w, x),
          .from_h = to_arguments(r, h),
          .output = multiplier(0x1p-30F / scale(h)),
          .x_zero = operands[x]->quantization.zero_point(),
          .h_zero = operands[h]->quantization.zero_point(),
          .cell_integer_bits = cell_integer_bits(operands[c]->element()).value_or(0),
          .lowest_cell = saturate<int16_t>(limit > 0 ? -limit : -one - 1),
          .highest_cell = saturate<int16_t>(limit > 0 ? limit : one)};
}

}  // namespace tenon
