// Elementwise functions that several kernels share.
#pragma once

#include "cpu/kernels/vectors.hpp"

namespace tenon::cpu::TENON_ISA {

/// These keep a NaN in `x`.
#if HWY_ARCH_X86
// The instructions give their second operand if either is NaN.
TENON_INLINE Floats at_most(Floats x, Floats high) { return hn::Min(high, x); }
TENON_INLINE Floats at_least(Floats x, Floats low) { return hn::Max(low, x); }
#else
TENON_INLINE Floats at_most(Floats x, Floats high) { return Floats(vminq_f32(x.raw, high.raw)); }
TENON_INLINE Floats at_least(Floats x, Floats low) { return Floats(vmaxq_f32(x.raw, low.raw)); }
#endif
TENON_INLINE Floats clamp(Floats x, Floats low, Floats high) { return at_most(at_least(x, low), high); }
TENON_INLINE Floats clamp(Floats x, Clamp bounds) { return clamp(x, splat(bounds.low), splat(bounds.high)); }

/// Turns a NaN into the lower bound, as quantizing does.
TENON_INLINE Floats saturate(Floats x, Clamp bounds) {
  return hn::Min(hn::Max(x, splat(bounds.low)), splat(bounds.high));
}

/// NaN if either is.
TENON_INLINE Floats maximum(Floats a, Floats b) {
#if defined(__AVX512F__)
  return Floats{_mm512_mask_max_ps(a.raw, _mm512_cmp_ps_mask(a.raw, a.raw, _CMP_ORD_Q), a.raw, b.raw)};
#elif HWY_ARCH_X86
  return hn::Or(hn::Max(a, b), hn::VecFromMask(FloatTag{}, hn::IsNaN(a)));  // all ones are a NaN
#else
  return Floats(vmaxq_f32(a.raw, b.raw));
#endif
}
TENON_INLINE Floats minimum(Floats a, Floats b) { return hn::Neg(maximum(hn::Neg(a), hn::Neg(b))); }

TENON_INLINE Floats hard_sigmoid(Floats x, float alpha, float beta) {
  return clamp(hn::MulAdd(x, splat(alpha), splat(beta)), splat(0), splat(1));
}

TENON_INLINE Floats hard_swish(Floats x) { return hn::Mul(x, hard_sigmoid(x, 1.0F / 6, 0.5F)); }

TENON_INLINE Floats sloped(Floats x, Floats slope) { return hn::IfThenElse(hn::Lt(x, splat(0)), hn::Mul(x, slope), x); }

}  // namespace tenon::cpu::TENON_ISA
