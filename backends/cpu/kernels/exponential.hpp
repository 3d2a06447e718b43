// The exponential and the functions that are made of it. They keep a NaN. The polynomials are minimax fits.
#pragma once

#include "cpu/kernels/functions.hpp"

// Highway's library comes after highway.h.
#include <hwy/contrib/math/math-inl.h>

namespace tenon::cpu::TENON_ISA {

inline constexpr float infinity = __builtin_inff();

/// The highest power's coefficient comes first.
template <class... Rest>
TENON_INLINE Floats polynomial(Floats x, float highest, Rest... rest) {
  Floats sum = splat(highest);
  ((sum = hn::MulAdd(sum, x, splat(rest))), ...);
  return sum;
}

TENON_INLINE auto is_negative(Floats x) { return hn::Lt(x, splat(0)); }
TENON_INLINE Floats minus_magnitude(Floats x) { return hn::Or(x, splat(-0.0F)); }

/// exp(x) as power * (1 + excess), for x from `lowest` to 0.
struct SplitExponential {
  static constexpr float lowest = -87;
  /// Adding this rounds to a whole number, and leaves that number's biased form in the lowest bits.
  static constexpr float shift = 0x1.8p23F + 127;

  TENON_INLINE static Floats power_in(Floats shifted) {
    return hn::BitCast(FloatTag{}, hn::ShiftLeft<23>(hn::BitCast(IntTag{}, shifted)));
  }

  /// x - twos * log(2), with log(2) in two parts, of which the first multiplies exactly.
  TENON_INLINE static Floats less_logs(Floats x, Floats twos) {
    return hn::NegMulAdd(twos, splat(1.4286068e-6F), hn::NegMulAdd(twos, splat(0x1.62e4p-1F), x));
  }

  TENON_INLINE explicit SplitExponential(Floats x) : shifted(hn::MulAdd(x, splat(1.442695F), splat(shift))) {
    const Floats twos = hn::Sub(shifted, splat(shift));
    const Floats rest = less_logs(x, twos);
    power = power_in(shifted);
    excess = hn::MulAdd(hn::Mul(rest, rest),
                        polynomial(rest, 0.0013946479F, 0.008366602F, 0.04166628F, 0.16666543F, 0.5F), rest);
  }

  Floats shifted;
  Floats power;
  Floats excess;
};

TENON_INLINE Floats exponential(Floats x) {
  // The power is taken in two halves, since it may be past the normal floats' range.
  const SplitExponential split(clamp(x, {-105, 90}));
  const Ints biased_twice = hn::Add(hn::BitCast(IntTag{}, split.shifted), hn::Set(IntTag{}, 127));
  const Ints half = hn::ShiftRight<1>(biased_twice);
  const auto power = [](Ints biased)
                         TENON_INLINE_LAMBDA { return SplitExponential::power_in(hn::BitCast(FloatTag{}, biased)); };
  return hn::Mul(hn::MulAdd(power(half), split.excess, power(half)), power(hn::Sub(biased_twice, half)));
}

/// exp(x) for an x that is not positive, at less cost. Results below 2e-38 become 0.
TENON_INLINE Floats decay(Floats x) {
  const SplitExponential split(x);
  return hn::IfThenZeroElse(hn::Lt(x, splat(SplitExponential::lowest)),
                            hn::MulAdd(split.power, split.excess, split.power));
}

/// 2^x, likewise, and cheaper still.
TENON_INLINE Floats binary_decay(Floats x) {
  const Floats bounded = at_least(x, splat(-127));
  const Floats shifted = hn::Add(bounded, splat(SplitExponential::shift));
  const Floats rest = hn::Sub(bounded, hn::Sub(shifted, splat(SplitExponential::shift)));
  return hn::Mul(SplitExponential::power_in(shifted),
                 polynomial(rest, 0.0013264726F, 0.009671512F, 0.055507336F, 0.24022242F, 0.693147F, 1.0F));
}

/// exp(x) - 1, likewise.
TENON_INLINE Floats decay_less_one(Floats x) {
  const SplitExponential split(clamp(x, {SplitExponential::lowest, 0}));
  return hn::MulAdd(split.power, split.excess, hn::Sub(split.power, splat(1)));
}

/// 1 + exp(-x), which is infinite from about 2e38 on. Whole networks wait for this, so its chain of steps is short.
TENON_INLINE Floats logistic_divisor(Floats x) {
  const Floats bounded = clamp(x, {-89, 87});
  const Floats shifted = hn::NegMulAdd(bounded, splat(1.442695F), splat(SplitExponential::shift));
  const Floats twos = hn::Sub(shifted, splat(SplitExponential::shift));
  const Floats rest = HWY_NATIVE_FMA ? hn::NegMulSub(twos, splat(0.6931472F), bounded)
                                     : SplitExponential::less_logs(hn::Neg(bounded), twos);
  const Floats square = hn::Mul(rest, rest);
  const Floats upper =
      hn::MulAdd(polynomial(rest, 0.008312529F, 0.041890167F), square, polynomial(rest, 0.16667114F, 0.4999923F));
  return hn::MulAdd(SplitExponential::power_in(shifted), hn::MulAdd(upper, square, hn::Add(rest, splat(1))), splat(1));
}

TENON_INLINE Floats sigmoid(Floats x) { return hn::Div(splat(1), logistic_divisor(x)); }
TENON_INLINE Floats swish(Floats x) { return hn::Div(x, logistic_divisor(x)); }

/// A ratio of polynomials, which reaches 1 at the bound.
TENON_INLINE Floats hyperbolic_tangent(Floats x) {
  const Floats size = at_most(hn::Abs(x), splat(8.7F));
  const Floats square = hn::Mul(size, size);
  const Floats above = polynomial(square, 1.3962079e-08F, 2.104376e-05F, 0.0035219386F, 0.13403215F, 1.0F);
  const Floats below = polynomial(square, 8.023893e-07F, 0.00033287567F, 0.025977224F, 0.46736538F, 1.0F);
  return hn::CopySignToAbs(at_most(hn::Div(hn::Mul(size, above), below), splat(1)), x);
}

}  // namespace tenon::cpu::TENON_ISA
