// 8-bit values a whole vector at a time, which takes far fewer instructions than a `ByteCodec`'s quarter does.
#pragma once

#include "cpu/kernels/functions.hpp"
#include "cpu/kernels/instructions.hpp"

namespace tenon::cpu::TENON_ISA {

using ByteTag = hn::ScalableTag<uint8_t>;
using Bytes = hn::Vec<ByteTag>;

/// What turns a stored byte into an unsigned one of the same order.
TENON_INLINE uint8_t sign_bit(Format format) { return format == Format::int8 ? 128 : 0; }

/// A codec that leaves the bytes as they are.
struct RawBytes {
  static constexpr int size = 1;
  static constexpr int width = vector_bytes;

  template <class Count>
  TENON_INLINE static Bytes read(const std::byte* from, Count count) {
    return load(ByteTag{}, from, count);
  }
  TENON_INLINE static Bytes repeat(const std::byte* from) { return hn::Set(ByteTag{}, static_cast<uint8_t>(*from)); }
  template <class Count>
  TENON_INLINE static void write(Bytes values, std::byte* to, Count count) {
    store(values, to, count);
  }
};

/// Gives a vector of bytes as four of floats, less the zero point. Each has a quarter of every 16 bytes.
class Widener {
 public:
  TENON_INLINE explicit Widener(Encoding encoding)
      : sign_(hn::Set(ByteTag{}, sign_bit(encoding.format))),
        origin_(splat(0x1p23F + static_cast<float>(encoding.offset + sign_bit(encoding.format)))) {}

  TENON_INLINE Floats operator()(Bytes stored, int quarter) const {
    const auto half = [](auto tag, auto a, auto b, int which) TENON_INLINE_LAMBDA {
      return which == 0 ? hn::InterleaveLower(tag, a, b) : hn::InterleaveUpper(tag, a, b);
    };
    const Bytes words = half(ByteTag{}, hn::Xor(stored, sign_), hn::Zero(ByteTag{}), quarter / 2);
    // Under the upper bits of 2^23, a small number is that much more than 2^23.
    const Words bits = half(WordTag{}, hn::BitCast(WordTag{}, words), hn::Set(WordTag{}, 0x4B00), quarter % 2);
    return hn::Sub(hn::BitCast(FloatTag{}, bits), origin_);
  }

 private:
  Bytes sign_;
  Floats origin_;
};

/// Rounds and clamps `compute(quarter)`, which int32 must hold, and undoes a `Widener`'s order.
class Narrower {
 public:
  TENON_INLINE explicit Narrower(Encoding encoding)
      : sign_(hn::Set(ByteTag{}, sign_bit(encoding.format))),
        offset_(hn::Set(WordTag{}, static_cast<int16_t>(encoding.offset + sign_bit(encoding.format)))) {}
  TENON_INLINE Narrower(Encoding encoding, Clamp bounds) : Narrower(encoding) {
    low_ = hn::Set(ByteTag{}, static_cast<uint8_t>(static_cast<int>(bounds.low) + hn::GetLane(offset_)));
    high_ = hn::Set(ByteTag{}, static_cast<uint8_t>(static_cast<int>(bounds.high) + hn::GetLane(offset_)));
  }

  /// Whether that holds for the product of two bytes and this scale.
  TENON_INLINE static bool takes(float scale) { return __builtin_fabsf(scale) < 0x1p14F; }

  template <class Compute>
  TENON_INLINE Bytes operator()(const Compute& compute) const {
    const auto half = [&](int first) TENON_INLINE_LAMBDA {
      return hn::SaturatedAdd(pack_in_fours(nearest(compute(first)), nearest(compute(first + 1))), offset_);
    };
    return hn::Xor(hn::Clamp(Bytes{pack_in_eights(half(0), half(2))}, low_, high_), sign_);
  }

 private:
  Bytes sign_;
  Words offset_;
  Bytes low_ = hn::Zero(ByteTag{});
  Bytes high_ = hn::Set(ByteTag{}, 255);
};

/// A `Narrower`'s result in order, if its four vectors were adjacent ones.
TENON_INLINE Bytes in_order(Bytes narrowed) {
  constexpr int blocks = lanes / 4;
  if constexpr (blocks == 1) return narrowed;
  int32_t sources[lanes];
  TENON_UNROLL
  for (int lane = 0; lane < lanes; ++lane) sources[lane] = lane % blocks * 4 + lane / blocks;
  return hn::BitCast(ByteTag{},
                     hn::TableLookupLanes(hn::BitCast(IntTag{}, narrowed), hn::SetTableIndices(IntTag{}, sources)));
}

}  // namespace tenon::cpu::TENON_ISA
