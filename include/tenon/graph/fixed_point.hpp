// What `op::FixedPointLstm` gives, bit for bit, on every backend.
//
// The rule of "tenon/graph/integer_rules.hpp" will not do here. A recurrence spreads one flipped rounding to every
// later output, so these are the very roundings that such layers are made for.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "tenon/graph/operators.hpp"

namespace [[gnu::visibility("default")]] tenon {

inline constexpr int lstm_gates = 4;
/// Keeps sums of products within an int32.
inline constexpr int64_t longest_lstm_row = 1 << 15;

struct LstmOperand {
  enum Place { x, w, r, bias, h, c };
};

/// The factor `fraction` * 2^(`exponent` - 31). It rounds twice: half up after the fraction and a positive exponent,
/// and half away from zero after a negative exponent.
struct FixedMultiplier {
  int32_t fraction;  ///< 0, or at least 2^30
  int exponent;      ///< from -31 to 30

  int64_t operator()(int32_t value) const;
};

/// One cell's stored h and c.
struct LstmState {
  int8_t h;
  int16_t c;
};

struct LstmRule {
  using Sums = std::array<int32_t, lstm_gates>;

  /// These take a gate's sums to its argument, which has 12 fractional bits.
  std::array<FixedMultiplier, lstm_gates> from_x;
  std::array<FixedMultiplier, lstm_gates> from_h;
  FixedMultiplier output;  ///< takes 30 fractional bits to h's scale
  int32_t x_zero;
  int32_t h_zero;
  int cell_integer_bits;
  int16_t lowest_cell;
  int16_t highest_cell;

  /// One step of one cell, from its products with x and with h, each less its zero point. The first include the bias,
  /// and wrap around.
  LstmState step(const Sums& x_sums, const Sums& h_sums, int16_t c) const;
};

/// From 0 to 6, if an LSTM's c can be of this type.
std::optional<int> cell_integer_bits(const ElementType& c);

/// Throws if the scales give a multiplier of 2^30 or more.
LstmRule lstm_rule(const op::FixedPointLstm& layer, std::span<const TensorInfo* const> operands);

}  // namespace tenon
