// The Arm64 half of "instructions.hpp". A word is multiplied straight from its lane, which spares the vector units a
// broadcast. Those instructions are in assembly, since compilers turn their intrinsics back into broadcasts.
#pragma once

namespace tenon::cpu::TENON_ISA {

#ifdef __ARM_FEATURE_MATMUL_INT8
#define TENON_OCTETS
inline constexpr Steps steps = {.byte_format = Format::int8, .bytes_at_once = 8, .pairs_lie_apart = true};
#else
inline constexpr Steps steps = {.byte_format = Format::int8, .bytes_at_once = 4, .pairs_lie_apart = true};
#endif

/// Any bits, in the first lane of a vector register.
using Word = float;

TENON_INLINE Word read_word(const std::byte* from) {
  Word word = 0;
  std::memcpy(&word, from, sizeof(word));
  return word;
}

TENON_INLINE Floats add_real(Floats sums, Word x, Floats w) {
  asm("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(sums.raw) : "w"(w.raw), "w"(x));
  return sums;
}

TENON_INLINE IntSums add_low(IntSums sums, Words x, Words w) {
  return as_sums(vmlal_s16(as_raw(sums), vget_low_s16(x.raw), vget_low_s16(w.raw)));
}
TENON_INLINE IntSums add_high(IntSums sums, Words x, Words w) {
  return as_sums(vmlal_high_s16(as_raw(sums), x.raw, w.raw));
}

TENON_INLINE IntSums add_pairs(IntSums sums, Words x, Words w) {
  const int32x4_t low = vmull_s16(vget_low_s16(x.raw), vget_low_s16(w.raw));
  return sums + as_sums(vpaddq_s32(low, vmull_high_s16(x.raw, w.raw)));
}

/// The products of the word's int16 number `Lane` and the low or high half of `w`.
template <int Lane, bool High>
TENON_INLINE void add_by_lane(IntSums& sums, Word x, Words w) {
  if constexpr (High) {
    asm("smlal2 %0.4s, %1.8h, %2.h[%3]" : "+w"(sums) : "w"(w.raw), "x"(x), "i"(Lane));
  } else {
    asm("smlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sums) : "w"(w.raw), "x"(x), "i"(Lane));
  }
}

template <int Count>
TENON_INLINE void add_word_pairs(IntSums (&sums)[Count], Word x, const Words (&w)[Count]) {
  if constexpr (Count == 1) {
    add_by_lane<0, false>(sums[0], x, w[0]);
    add_by_lane<1, true>(sums[0], x, w[0]);
  } else {
    const auto add_half = [&]<int Lane>(Known<Lane>) TENON_INLINE_LAMBDA {
      TENON_UNROLL
      for (int index = 0; index < Count; index += 2) {
        add_by_lane<Lane, false>(sums[index], x, w[index + Lane]);
        add_by_lane<Lane, true>(sums[index + 1], x, w[index + Lane]);
      }
    };
    add_half(Known<0>{});
    add_half(Known<1>{});
  }
}

TENON_INLINE void add_tap(IntSums (&sums)[2], Words first, Words /*second*/, const Words (&w)[2]) {
  sums[0] = add_low(sums[0], first, w[0]);
  sums[1] = add_high(sums[1], first, w[0]);
}

TENON_INLINE void add_taps(IntSums (&sums)[2], Words first, Words second, const Words (&w)[2]) {
  add_tap(sums, first, second, w);
  add_tap(sums, second, first, {w[1], w[0]});
}

#if defined(TENON_OCTETS)
/// `x` and `w` are eight bytes of each of two pixels and two channels. The sums go by pixel and then by channel.
TENON_INLINE IntSums add_octets(IntSums sums, int8x16_t x, int8x16_t w) {
  return as_sums(vmmlaq_s32(as_raw(sums), x, w));
}
#elif defined(__ARM_FEATURE_DOTPROD)
#define TENON_QUADS
TENON_INLINE IntSums add_word_quads(IntSums sums, Word x, Ints w) {
  asm("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sums) : "w"(w.raw), "w"(x));
  return sums;
}
#endif

TENON_INLINE auto pack_in_eights(Words first, Words second) {
  return vqmovun_high_s16(vqmovun_s16(first.raw), second.raw);
}

TENON_INLINE Words pack_in_fours(Ints first, Ints second) {
  return Words(vqmovn_high_s32(vqmovn_s32(first.raw), second.raw));
}

}  // namespace tenon::cpu::TENON_ISA
