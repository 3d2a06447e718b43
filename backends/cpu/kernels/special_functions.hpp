// The rarer unary functions, each right to a few units in the last place, and for infinities and NaN.
#pragma once

#include <math.h>

#include "cpu/kernels/exponential.hpp"

namespace tenon::cpu::TENON_ISA {

TENON_INLINE Floats logarithm(Floats x) {
  // Highway's takes positive, finite values. Of the others, the square root is right for all but zero.
  const auto is_usual = hn::And(hn::Gt(x, splat(0)), hn::Lt(x, splat(infinity)));
  const Floats usual = hn::Log(FloatTag{}, x);
  if (hn::AllTrue(FloatTag{}, is_usual)) return usual;
  return hn::IfThenElse(is_usual, usual, hn::IfThenElse(hn::Eq(x, splat(0)), splat(-infinity), hn::Sqrt(x)));
}

TENON_INLINE Floats half_power(Floats x) {
  return hn::IfThenElse(hn::Eq(x, splat(-infinity)), splat(infinity), hn::Abs(hn::Sqrt(x)));
}

template <bool Cosine>
TENON_INLINE Floats sine(Floats x) {
  if constexpr (!HWY_NATIVE_FMA) return Cosine ? hn::Cos(FloatTag{}, x) : hn::Sin(FloatTag{}, x);
  // Adding this rounds to a whole number of half turns, and leaves in the lowest bit whether that is odd.
  const Floats shift = splat(0x1.8p23F);
  const Floats shifted = Cosine ? hn::Add(hn::MulAdd(x, splat(0.31830987F), splat(0.5F)), shift)
                                : hn::MulAdd(x, splat(0.31830987F), shift);
  Floats halves = hn::Sub(shifted, shift);
  if constexpr (Cosine) halves = hn::Sub(halves, splat(0.5F));
  constexpr float parts_of_pi[] = {3.1415927F, -8.742278e-08F, -3.430249e-15F};
  for (const float part_of_pi : parts_of_pi) x = hn::NegMulAdd(halves, splat(part_of_pi), x);
  const Floats square = hn::Mul(x, x);
  const Floats result =
      hn::MulAdd(hn::Mul(x, square), polynomial(square, 2.6040232e-06F, -0.00019808847F, 0.008333056F, -0.1666666F), x);
  return hn::Xor(result, hn::BitCast(FloatTag{}, hn::ShiftLeft<31>(hn::BitCast(IntTag{}, shifted))));
}

/// `sine` reduces wider angles badly.
TENON_INLINE auto is_narrow_angle(Floats x) { return hn::Le(hn::Abs(x), splat(39000)); }

/// `result`, but the C library's `exact` for wide angles.
TENON_INLINE Floats mend_wide_angles(Floats x, Floats result, float (*exact)(float)) {
  if (hn::AllTrue(FloatTag{}, is_narrow_angle(x))) return result;
  float angles[lanes];
  store(x, angles);
  for (float& angle : angles) angle = exact(angle);
  return hn::IfThenElse(is_narrow_angle(x), result, load_floats(angles));
}

TENON_INLINE Floats softplus(Floats x) {
  return hn::Add(clamp(x, {0, infinity}), hn::Log1p(FloatTag{}, decay(minus_magnitude(x))));
}

TENON_INLINE Floats elu(Floats x, float alpha) {
  return hn::IfThenElse(is_negative(x), hn::Mul(decay_less_one(x), splat(alpha)), x);
}

/// The share of the standard normal distribution that lies below -|x|, as power * factor. It is 0 from about 13.3 on.
struct NormalTail {
  TENON_INLINE explicit NormalTail(Floats x) : minus_size(hn::Max(minus_magnitude(x), splat(-13.27F))) {
    // This stands for 2 log(2), and multiplies exactly. The ratio makes up for its error.
    constexpr float unit = 0x1.62e4p0F;
    const Floats shifted =
        hn::MulAdd(hn::Mul(minus_size, minus_size), splat(-1 / unit), splat(SplitExponential::shift));
    const Floats whole = hn::Mul(hn::Sub(splat(SplitExponential::shift), shifted), splat(unit));
    // The exponential would magnify a rounding of the square.
#if HWY_NATIVE_FMA
    const Floats rest = hn::NegMulAdd(minus_size, minus_size, whole);
#else
    const Floats head = hn::And(minus_size, hn::BitCast(FloatTag{}, hn::Set(IntTag{}, -4096)));  // its square is exact
    const Floats rest =
        hn::NegMulAdd(hn::Sub(minus_size, head), hn::Add(minus_size, head), hn::NegMulAdd(head, head, whole));
#endif
    const Floats above = polynomial(minus_size, 9.719708e-07F, -0.01312195F, 0.10180917F, -0.328231F, 0.5F);
    const Floats below = polynomial(minus_size, 0.032949436F, -0.2543172F, 0.8640486F, -1.4543436F, 1.0F);
    power = SplitExponential::power_in(shifted);
    factor = hn::Mul(polynomial(rest, 0.00025907232F, 0.002618671F, 0.020834679F, 0.12499838F, 0.5000009F, 1.0F),
                     hn::Div(above, below));
  }

  Floats minus_size;
  Floats power;
  Floats factor;
};

TENON_INLINE Floats gelu(Floats x) {
  const NormalTail tail(x);
  return hn::MulAdd(hn::Mul(hn::Min(x, tail.minus_size), tail.power), tail.factor, at_least(x, splat(0)));
}

/// (1 + tanh(u)) / 2 is sigmoid(2 * u).
TENON_INLINE Floats gelu_tanh(Floats x) {
  constexpr float slope = 1.5957691F;  // 2 * sqrt(2 / pi)
  return hn::Mul(x, sigmoid(hn::Mul(x, polynomial(hn::Mul(x, x), slope * 0.044715F, slope))));
}

TENON_INLINE Floats error_function(Floats x) {
  const Floats near = hn::Mul(x, polynomial(hn::Mul(x, x), 7.853858e-05F, -0.00080101925F, 0.0051883277F, -0.026853811F,
                                            0.112835854F, -0.37612626F, 1.1283791F));
  const NormalTail tail(hn::Mul(x, splat(1.4142135F)));
  const Floats far = hn::NegMulAdd(hn::Add(tail.power, tail.power), tail.factor, splat(1));
  return hn::IfThenElse(hn::Gt(hn::Abs(x), splat(1)), hn::CopySign(far, x), near);
}

}  // namespace tenon::cpu::TENON_ISA
