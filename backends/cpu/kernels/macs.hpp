// The multiply-accumulate steps that `Mac` names. Each `step` advances one pixel's sums, a vector or more of them.
#pragma once

#include <type_traits>

#include "cpu/kernels/functions.hpp"
#include "cpu/kernels/instructions.hpp"

namespace tenon::cpu::TENON_ISA {

/// Where a step's input is, in bytes from the pixel's place. Only channelwise pairs use `second`.
struct Taps {
  ptrdiff_t first;
  ptrdiff_t second;
  bool is_half = false;  ///< A twin step has only its first word.
};

/// What a step is unless it says otherwise.
template <class SumVector, class WeightVector>
struct UsualStep {
  using Sums = SumVector;
  using Weights = WeightVector;
  static constexpr bool quantized = !std::is_same_v<Sums, Floats>;  // the results
  static constexpr bool rescaled = false;                           // integer sums give real results
  static constexpr bool raw = false;                                // sums are stored as they are
  static constexpr bool channelwise = false;
  static constexpr bool twin = false;
  static constexpr bool takes_shifts = false;
  static constexpr int input_bytes = 4;
  static constexpr int weight_bytes = sizeof(Weights);
  static constexpr int rows = 6;           // of a tile that is at least two vectors wide
  static constexpr int rows_together = 1;  // in one step

  template <class Vector>
  TENON_INLINE static Vector read(const std::byte* from) {
    if constexpr (std::is_same_v<Vector, IntSums>) {
      return as_sums(load(IntTag{}, from).raw);
    } else {
      return load(hn::DFromV<Vector>{}, from);
    }
  }
  TENON_INLINE static Sums initial(const std::byte* from) { return read<Sums>(from); }
  TENON_INLINE static Weights weights(const std::byte* from) { return read<Weights>(from); }
};

struct DenseReal : UsualStep<Floats, Floats> {
  TENON_INLINE static Floats add(Floats sums, Word x, Floats w) { return add_real(sums, x, w); }

  template <int Count>
  TENON_INLINE static void step(Floats (&sums)[Count], const std::byte* pixel, Taps taps, const Floats (&w)[Count]) {
    const Word x = read_word(pixel + taps.first);
    TENON_UNROLL
    for (int index = 0; index < Count; ++index) sums[index] = add(sums[index], x, w[index]);
  }
};

struct DensePairs : UsualStep<IntSums, Words> {
  static constexpr int rows = HWY_ARCH_ARM ? 5 : 6;  // Arm keeps each pixel's word for two passes over its sums

  template <int Count>
  TENON_INLINE static void step(IntSums (&sums)[Count], const std::byte* pixel, Taps taps, const Words (&w)[Count]) {
    add_word_pairs(sums, read_word(pixel + taps.first), w);
  }
};

struct DenseNarrowPairs : DensePairs {
  static constexpr int weight_bytes = vector_bytes / 2;

  TENON_INLINE static Words weights(const std::byte* from) {
    return hn::PromoteTo(WordTag{}, load(hn::Rebind<int8_t, WordTag>{}, from));
  }
};

struct DenseRescaledPairs : DenseNarrowPairs {
  static constexpr bool quantized = false;
  static constexpr bool rescaled = true;
};

struct DenseRawPairs : DensePairs {
  static constexpr bool quantized = false;
  static constexpr bool raw = true;
};

#if defined(TENON_QUADS)
struct DenseBytes : UsualStep<IntSums, Ints> {
  static constexpr bool takes_shifts = true;

  TENON_INLINE static IntSums add(IntSums sums, Word x, Ints w) { return add_word_quads(sums, x, w); }

  template <int Count>
  TENON_INLINE static void step(IntSums (&sums)[Count], const std::byte* pixel, Taps taps, const Ints (&w)[Count]) {
    const Word x = read_word(pixel + taps.first);
    TENON_UNROLL
    for (int index = 0; index < Count; ++index) sums[index] = add(sums[index], x, w[index]);
  }
};
#elif defined(TENON_OCTETS)
/// During the steps, the first of two pixels holds both pixels' sums for a vector's first two channels, and the second
/// holds those for the other two.
struct DenseBytes : UsualStep<IntSums, int8x16x2_t> {
  static constexpr int input_bytes = 8;
  static constexpr int rows = 4;
  static constexpr int rows_together = 2;
  static constexpr bool takes_shifts = true;

  TENON_INLINE static int8x16x2_t weights(const std::byte* from) {
    const auto* bytes = reinterpret_cast<const int8_t*>(from);
    return {vld1q_s8(bytes), vld1q_s8(bytes + vector_bytes)};
  }

  /// Into that order, or back out of it.
  TENON_INLINE static void exchange(IntSums& upper, IntSums& lower) {
    const IntSums first = __builtin_shufflevector(upper, lower, 0, 1, 4, 5);
    lower = __builtin_shufflevector(upper, lower, 2, 3, 6, 7);
    upper = first;
  }

  template <int Count>
  TENON_INLINE static void step(IntSums (*sums)[Count], const std::byte* const* pixels, Taps taps,
                                const int8x16x2_t (&w)[Count]) {
    const auto octet = [&](int row) { return vld1_s8(reinterpret_cast<const int8_t*>(pixels[row] + taps.first)); };
    const int8x16_t x = vcombine_s8(octet(0), octet(1));
    TENON_UNROLL
    for (int index = 0; index < 2 * Count; ++index)
      sums[index % 2][index / 2] = add_octets(sums[index % 2][index / 2], x, w[index / 2].val[index % 2]);
  }
};
#endif

#if defined(__AVX512F__)
/// A dense step for at most half a vector of channels. The even lanes take one word of input, and the odd ones the
/// next.
template <class Dense>
struct Twin : Dense {
  using Sums = typename Dense::Sums;
  static constexpr bool twin = true;
  static constexpr bool takes_shifts = false;
  static constexpr int input_bytes = 8;

  TENON_INLINE static void step(Sums (&sums)[1], const std::byte* pixel, Taps taps,
                                const typename Dense::Weights (&w)[1]) {
    const Word x = taps.is_half ? read_lone_word(pixel + taps.first) : read_two_words(pixel + taps.first);
    sums[0] = Dense::add(sums[0], x, w[0]);
  }

  /// Each channel's two lanes together.
  TENON_INLINE static Sums total(Sums sums, Sums initial) {
    const auto add_up = [](auto twins, auto first) TENON_INLINE_LAMBDA {
      const hn::DFromV<decltype(twins)> tag;
      return hn::Add(hn::Add(hn::ConcatEven(tag, twins, twins), hn::ConcatOdd(tag, twins, twins)), first);
    };
    if constexpr (Dense::quantized) {
      return as_sums(add_up(Ints{as_raw(sums)}, Ints{as_raw(initial)}).raw);
    } else {
      return add_up(sums, initial);
    }
  }
};
#endif

struct DotReal : UsualStep<Floats, Floats> {
  TENON_INLINE static Floats zero() { return splat(0); }
  TENON_INLINE static Floats add(Floats sums, Floats x, Floats w) { return hn::MulAdd(x, w, sums); }
};

struct DotPairs : UsualStep<IntSums, Words> {
  TENON_INLINE static IntSums zero() { return IntSums{}; }
  TENON_INLINE static IntSums add(IntSums sums, Words x, Words w) { return add_pairs(sums, x, w); }
};

struct ChannelwiseReal : UsualStep<Floats, Floats> {
  static constexpr bool channelwise = true;

  template <int Count>
  TENON_INLINE static void step(Floats (&sums)[Count], const std::byte* pixel, Taps taps, const Floats (&w)[Count]) {
    TENON_UNROLL
    for (int index = 0; index < Count; ++index) {
      sums[index] = hn::MulAdd(load_floats(pixel + taps.first + index * vector_bytes), w[index], sums[index]);
    }
  }
};

struct ChannelwisePairs : DensePairs {
  static constexpr bool channelwise = true;

  TENON_INLINE static void step(IntSums (&sums)[2], const std::byte* pixel, Taps taps, const Words (&w)[2]) {
    add_taps(sums, load(WordTag{}, pixel + taps.first), load(WordTag{}, pixel + taps.second), w);
  }
};

}  // namespace tenon::cpu::TENON_ISA
