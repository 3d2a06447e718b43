// `op::FixedPointLstm`, a vector of int16 cells at a time. "graph/fixed_point.cpp" has each function in scalar form.
#pragma once

#include "cpu/kernels/instructions.hpp"
#include "cpu/kernels/operator_kernels.hpp"

namespace tenon::cpu::TENON_ISA::fixed_point {

constexpr int block_cells = 2 * lanes;
constexpr int gate_integer_bits = 3;

using HalfTag = hn::Half<WordTag>;
using ByteTag = hn::Rebind<int8_t, WordTag>;

TENON_INLINE Words words(int value) { return hn::Set(WordTag{}, static_cast<int16_t>(value)); }
TENON_INLINE Ints ints(int32_t value) { return hn::Set(IntTag{}, value); }

TENON_INLINE Ints widen(Words x, int half) {
  return hn::PromoteTo(IntTag{}, half == 0 ? hn::LowerHalf(HalfTag{}, x) : hn::UpperHalf(HalfTag{}, x));
}

/// Joins `compute(0)` and `compute(1)`, saturating.
template <class Compute>
TENON_INLINE Words from_halves(const Compute& compute) {
  return hn::Combine(WordTag{}, hn::DemoteTo(HalfTag{}, compute(1)), hn::DemoteTo(HalfTag{}, compute(0)));
}

TENON_INLINE Ints round_off(Ints x, int bits) {
  const hn::RebindToUnsigned<IntTag> tag;
  const auto raised = hn::Add(hn::BitCast(tag, hn::Abs(x)), hn::Set(tag, (uint32_t{1} << bits) / 2));
  const Ints size = hn::BitCast(IntTag{}, hn::ShiftRightSame(raised, bits));
  const Ints sign = hn::BroadcastSignBit(x);
  return hn::Sub(hn::Xor(size, sign), sign);
}

/// Right while the result is below 2^29 in magnitude, and else at least that. It is never above 2^30 unless `x` is.
TENON_INLINE Ints scaled(Ints x, FixedFactor factor) {
  if (factor.exponent > 0) {
    const int32_t limit = int32_t{1} << (30 - factor.exponent);
    x = hn::ShiftLeftSame(hn::Clamp(x, ints(-limit), ints(limit)), factor.exponent);
  }
  const hn::Repartition<uint64_t, IntTag> wide;
  const auto even_products = [&](Ints values) TENON_INLINE_LAMBDA {
    return hn::Add(hn::BitCast(wide, hn::MulEven(values, ints(factor.fraction))), hn::Set(wide, uint64_t{1} << 30));
  };
  const auto odd = even_products(hn::BitCast(IntTag{}, hn::ShiftRight<32>(hn::BitCast(wide, x))));
  const Ints high = hn::OddEven(hn::BitCast(IntTag{}, hn::Add(odd, odd)),
                                hn::BitCast(IntTag{}, hn::ShiftRight<31>(even_products(x))));
  return round_off(high, factor.exponent < 0 ? -factor.exponent : 0);
}

TENON_INLINE Words times(Words a, Words b) { return hn::MulFixedPoint15(a, b); }
TENON_INLINE Words doubled(Words x) { return hn::SaturatedAdd(x, x); }
TENON_INLINE auto is_negative(Words x) { return hn::Lt(x, words(0)); }

TENON_INLINE Words exp_near_zero(Words x) {
  const Words centre = words(28918);  // exp(-1/8)
  const Words d = hn::Add(x, words(1 << 12));
  const Words square = times(d, d);
  const Words higher = hn::Add(hn::ShiftRight<2>(hn::Add(times(square, square), words(2))), times(square, d));
  const Words curve = hn::ShiftRight<1>(hn::Add(hn::Add(times(higher, words(10923)), square), words(1)));
  return hn::SaturatedAdd(centre, times(centre, hn::Add(d, curve)));
}

/// exp(-|x|), unless x is 0.
TENON_INLINE Words decay(Words x, int integer_bits) {
  const Words minus_size = hn::Neg(hn::Abs(x));
  const int quarter_bits = 13 - integer_bits;
  const Words quarters = hn::ShiftRightSame(hn::Not(minus_size), quarter_bits);
  Words result = exp_near_zero(hn::ShiftLeftSame(hn::Or(minus_size, words(-(1 << quarter_bits))), integer_bits));
  constexpr int factors[] = {25520, 19875, 12055, 4435, 600, 11};  // exp(-1/4), exp(-1/2), and so on
  TENON_UNROLL
  for (int bit = 0; bit < 6; ++bit)
    result = hn::IfThenElse(hn::TestBit(quarters, words(1 << bit)), times(result, words(factors[bit])), result);
  return hn::IfThenElseZero(hn::Lt(quarters, words(1 << 6)), result);
}

TENON_INLINE Words two_over_one_plus(Words x) {
  const Words half = hn::Add(hn::ShiftRight<1>(x), words(1 << 14));
  Words result = hn::Add(words(23130), times(half, words(-15420)));  // (48 - 32 * half) / 17
  TENON_UNROLL
  for (int step = 0; step < 3; ++step)
    result = hn::Add(result, hn::ShiftLeft<2>(times(result, hn::Sub(words(1 << 13), times(half, result)))));
  return result;
}

TENON_INLINE Words sigmoid(Words x) {
  const Words upper = doubled(two_over_one_plus(decay(x, gate_integer_bits)));
  const Words result = hn::IfThenElse(is_negative(x), hn::Sub(words(32767), upper), upper);
  return hn::IfThenElse(hn::Eq(x, words(0)), words(1 << 14), result);
}

TENON_INLINE Words hyperbolic_tangent(Words x, int integer_bits) {
  const Words upper = doubled(doubled(hn::Sub(two_over_one_plus(decay(x, integer_bits + 1)), words(1 << 13))));
  return hn::IfThenZeroElse(hn::Eq(x, words(0)), hn::IfThenElse(is_negative(x), hn::Neg(upper), upper));
}

/// One block's sums: for each gate, those of either half.
struct GateSums {
  TENON_INLINE GateSums(const int32_t* biases, const int16_t* values, int64_t pairs, const int16_t* weights) {
    IntSums totals[8];
    TENON_UNROLL
    for (int index = 0; index < 8; ++index)
      totals[index] = as_sums((biases == nullptr ? ints(0) : load(IntTag{}, biases + index * lanes)).raw);
    for (int64_t pair = 0; pair < pairs; ++pair, weights += 8 * block_cells) {
      int32_t both;
      std::memcpy(&both, values + 2 * pair, sizeof(both));
      const Words repeated = hn::BitCast(WordTag{}, ints(both));
      TENON_UNROLL
      for (int index = 0; index < 8; ++index)
        totals[index] = add_pairs(totals[index], repeated, load(WordTag{}, weights + index * block_cells));
    }
    TENON_UNROLL
    for (int index = 0; index < 8; ++index) sums[index / 2][index % 2] = Ints{as_raw(totals[index])};
  }

  Ints sums[4][2];
};

/// Each gate's argument for one block of cells.
TENON_INLINE void find_arguments(const FixedCells& layer, int64_t first, const int16_t* x, const int16_t* h,
                                 int16_t* arguments) {
  const int64_t x_pairs = (layer.features + 1) / 2;
  const int64_t h_pairs = (layer.count + 1) / 2;
  const GateSums from_x(layer.biases + 4 * first, x, x_pairs, layer.x_weights + 8 * first * x_pairs);
  const GateSums from_h(nullptr, h, h_pairs, layer.h_weights + 8 * first * h_pairs);
  for (int gate = 0; gate < 4; ++gate) {
    const Words argument = from_halves([&](int half) TENON_INLINE_LAMBDA {
      const Ints saturated = hn::Clamp(scaled(from_x.sums[gate][half], layer.from_x[gate]), ints(-32768), ints(32767));
      return hn::Add(saturated, scaled(from_h.sums[gate][half], layer.from_h[gate]));
    });
    store(argument, arguments + gate * block_cells);
  }
}

TENON_INLINE Words next_cells(const FixedCells& layer, const int16_t* gates, Words c) {
  const Words i = load(WordTag{}, gates);
  const Words f = load(WordTag{}, gates + block_cells);
  const Words u = load(WordTag{}, gates + 2 * block_cells);
  const Words sum = from_halves([&](int half) TENON_INLINE_LAMBDA {
    return hn::Add(round_off(hn::Mul(widen(f, half), widen(c, half)), 15),
                   round_off(hn::Mul(widen(i, half), widen(u, half)), 15 + layer.cell_integer_bits));
  });
  return hn::Clamp(sum, words(layer.lowest_cell), words(layer.highest_cell));
}

/// h less its zero point.
TENON_INLINE Words next_outputs(const FixedCells& layer, Words o, Words c) {
  const Words squashed = hyperbolic_tangent(c, layer.cell_integer_bits);
  const Words h = from_halves([&](int half) TENON_INLINE_LAMBDA {
    return scaled(hn::Mul(widen(o, half), widen(squashed, half)), layer.output);
  });
  return hn::Clamp(h, words(-128 - layer.h_zero), words(127 - layer.h_zero));
}

// In several short sweeps, the processor overlaps the long chains of dependent instructions.
inline void step(const FixedCells& shared, const FixedState& state, const std::byte* input, std::byte* output) {
  const FixedCells layer = shared;  // a copy, which no store can change
  const auto for_each_block = [](int64_t count, const auto& visit) TENON_INLINE_LAMBDA {
    for (int64_t first = 0; first < count; first += block_cells)
      visit(first, static_cast<int>(smaller<int64_t>(count - first, block_cells)));
  };
  for_each_block(layer.features, [&](int64_t first, int used) TENON_INLINE_LAMBDA {
    store(hn::Sub(hn::PromoteTo(WordTag{}, load(ByteTag{}, input + first, used)), words(layer.x_zero)),
          state.x + first);
  });
  for_each_block(layer.count, [&](int64_t first, int) TENON_INLINE_LAMBDA {
    find_arguments(layer, first, state.x, state.h, state.gates + 4 * first);
  });
  for_each_block(layer.count, [&](int64_t first, int) TENON_INLINE_LAMBDA {
    TENON_UNROLL
    for (int gate = 0; gate < 4; ++gate) {
      int16_t* const place = state.gates + 4 * first + gate * block_cells;
      const Words argument = load(WordTag{}, place);
      store(gate == 2 ? hyperbolic_tangent(argument, gate_integer_bits) : sigmoid(argument), place);
    }
  });
  for_each_block(layer.count, [&](int64_t first, int used) TENON_INLINE_LAMBDA {
    const int16_t* const gates = state.gates + 4 * first;
    const Words c = next_cells(layer, gates, load(WordTag{}, state.c + first));
    const Words h = next_outputs(layer, load(WordTag{}, gates + 3 * block_cells), c);
    store(c, state.c + first);
    store(h, state.h + first);
    store(hn::DemoteTo(ByteTag{}, hn::Add(h, words(layer.h_zero))), output + first, used);
  });
}

}  // namespace tenon::cpu::TENON_ISA::fixed_point
