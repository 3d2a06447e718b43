// The multiply-accumulate instructions that Highway lacks. Each architecture's file defines the same names:
//
//   Word, read_word   four bytes of one pixel, ready to multiply every lane
//   add_real          sums += word * weights, in float32
//   add_word_pairs    likewise for a word of two int16s, for all of a pixel's vectors
//   add_word_quads    likewise for a word of four bytes, where the processor has `TENON_QUADS`
//   add_pairs         adds the products of two vectors of int16, two to each lane
//   add_taps          adds two taps of a channelwise sum, and `add_tap` the first of them alone
//   pack_in_fours     saturates two vectors to int16: four lanes of the first, four of the second, and so on
//   pack_in_eights    likewise from int16 to uint8
#pragma once

#include "cpu/kernels/vectors.hpp"

namespace tenon::cpu::TENON_ISA {

// Integer sums are of the compiler's own vector type. In Highway's, GCC keeps each twice and runs out of registers.
using IntSums [[gnu::vector_size(vector_bytes)]] = uint32_t;
using RawInts = decltype(Ints().raw);

TENON_INLINE IntSums as_sums(RawInts raw) { return reinterpret_cast<IntSums>(raw); }
TENON_INLINE RawInts as_raw(IntSums sums) { return reinterpret_cast<RawInts>(sums); }
TENON_INLINE Floats as_floats(IntSums sums) { return as_floats(Ints{as_raw(sums)}); }

// Highway takes two steps for each of these where AVX-512 has one.
/// Saturates to the lower half of the lanes.
TENON_INLINE Words to_words(Ints x) {
#if defined(__AVX512BW__)
  return Words{_mm512_zextsi256_si512(_mm512_maskz_cvtsepi32_epi16(0xFFFF, x.raw))};
#else
  return hn::ZeroExtendVector(WordTag{}, hn::DemoteTo(hn::Half<WordTag>{}, x));
#endif
}

TENON_INLINE auto low_bytes(Words x) {
  using Tag = hn::Rebind<uint8_t, WordTag>;
#if defined(__AVX512BW__)
  return hn::Vec<Tag>{_mm512_maskz_cvtepi16_epi8(~0U, x.raw)};
#else
  return hn::TruncateTo(Tag{}, hn::BitCast(hn::RebindToUnsigned<WordTag>{}, x));
#endif
}

}  // namespace tenon::cpu::TENON_ISA

#if HWY_ARCH_X86
#include "cpu/kernels/instructions_x86.hpp"
#else
#include "cpu/kernels/instructions_arm.hpp"
#endif

namespace tenon::cpu::TENON_ISA {

#if defined(TENON_QUADS) || defined(TENON_OCTETS)
#define TENON_BYTE_STEPS
inline constexpr bool has_byte_steps = true;
#else
inline constexpr bool has_byte_steps = false;
#endif

}  // namespace tenon::cpu::TENON_ISA
