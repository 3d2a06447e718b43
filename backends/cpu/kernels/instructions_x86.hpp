// The x86 half of "instructions.hpp".
#pragma once

namespace tenon::cpu::TENON_ISA {

inline constexpr Steps steps = {.byte_format = Format::uint8, .bytes_at_once = 4, .pairs_lie_apart = false};

using Word = Ints;

TENON_INLINE Word read_word(const std::byte* from) {
  int32_t word = 0;
  std::memcpy(&word, from, sizeof(word));
  return hn::Set(IntTag{}, word);
}

#if defined(__AVX512F__)
/// These fill the even lanes with one word, and the odd ones with the next or with zero.
TENON_INLINE Word read_two_words(const std::byte* from) {
  int64_t words = 0;
  std::memcpy(&words, from, sizeof(words));
  return Word{_mm512_set1_epi64(words)};
}
TENON_INLINE Word read_lone_word(const std::byte* from) {
  return Word{_mm512_maskz_broadcastd_epi32(0x5555, _mm_loadu_si32(from))};
}
#endif

TENON_INLINE Floats add_real(Floats sums, Word x, Floats w) { return hn::MulAdd(hn::BitCast(FloatTag{}, x), w, sums); }

TENON_INLINE IntSums add_pairs(IntSums sums, Words x, Words w) {
#if defined(__AVX512VNNI__)
  return as_sums(_mm512_dpwssd_epi32(as_raw(sums), x.raw, w.raw));
#elif defined(__AVXVNNI__)
  return as_sums(_mm256_dpwssd_avx_epi32(as_raw(sums), x.raw, w.raw));
#else
  return sums + as_sums(TENON_X86(madd_epi16)(x.raw, w.raw));
#endif
}

template <int Count>
TENON_INLINE void add_word_pairs(IntSums (&sums)[Count], Word x, const Words (&w)[Count]) {
  TENON_UNROLL
  for (int index = 0; index < Count; ++index) sums[index] = add_pairs(sums[index], Words{x.raw}, w[index]);
}

TENON_INLINE void add_taps(IntSums (&sums)[2], Words first, Words second, const Words (&w)[2]) {
  sums[0] = add_pairs(sums[0], hn::InterleaveLower(WordTag{}, first, second), w[0]);
  sums[1] = add_pairs(sums[1], hn::InterleaveUpper(WordTag{}, first, second), w[1]);
}

/// The second's weights are zero.
TENON_INLINE void add_tap(IntSums (&sums)[2], Words first, Words second, const Words (&w)[2]) {
  add_taps(sums, first, second, w);
}

#if defined(__AVX512VNNI__)
#define TENON_QUADS
TENON_INLINE IntSums add_word_quads(IntSums sums, Word x, Ints w) {
  return as_sums(_mm512_dpbusd_epi32(as_raw(sums), x.raw, w.raw));
}
#elif defined(__AVXVNNI__)
#define TENON_QUADS
TENON_INLINE IntSums add_word_quads(IntSums sums, Word x, Ints w) {
  return as_sums(_mm256_dpbusd_avx_epi32(as_raw(sums), x.raw, w.raw));
}
#endif

TENON_INLINE auto pack_in_eights(Words first, Words second) { return TENON_X86(packus_epi16)(first.raw, second.raw); }

TENON_INLINE Words pack_in_fours(Ints first, Ints second) {
  return Words{TENON_X86(packs_epi32)(first.raw, second.raw)};
}

}  // namespace tenon::cpu::TENON_ISA
