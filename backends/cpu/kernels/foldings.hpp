// The ways in which reductions and pools combine stored values, as many to a vector as their type allows.
#pragma once

#include "cpu/kernels/bytes.hpp"
#include "cpu/kernels/exponential.hpp"

namespace tenon::cpu::TENON_ISA {

/// Values are read with some bits flipped, which makes signed ones unsigned, or the smallest the largest.
template <class T>
class Largest {
 public:
  using Tag = hn::ScalableTag<T>;
  using Vector = hn::Vec<Tag>;
  static constexpr int size = sizeof(T);
  static constexpr int width = lanes_of<Tag>;

  TENON_INLINE explicit Largest(T flipped) : flipped_(hn::Set(Tag{}, flipped)) {}

  TENON_INLINE static Vector neutral() {
    if constexpr (size == 4) {
      return splat(-infinity);
    } else {
      return hn::Zero(Tag{});
    }
  }
  TENON_INLINE static Vector combine(Vector a, Vector b) {
    if constexpr (size == 4) {
      return maximum(b, a);
    } else {
      return hn::Max(a, b);
    }
  }
  template <class Count>
  TENON_INLINE Vector read(const std::byte* from, Count count) const {
    return flip(load(Tag{}, from, count));
  }
  TENON_INLINE Vector flip(Vector values) const { return hn::Xor(values, flipped_); }

 private:
  Vector flipped_;
};

template <class T>
struct Addition {
  using Tag = hn::ScalableTag<T>;
  using Vector = hn::Vec<Tag>;
  static constexpr int width = lanes_of<Tag>;

  TENON_INLINE static Vector neutral() { return hn::Zero(Tag{}); }
  TENON_INLINE static Vector combine(Vector a, Vector b) { return hn::Add(a, b); }
};

struct RealSum : Addition<float> {
  static constexpr int size = 4;

  template <class Count>
  TENON_INLINE static Floats read(const std::byte* from, Count count) {
    return load(FloatTag{}, from, count);
  }
};

/// Of 257 unsigned bytes at most.
struct ByteSum : Addition<uint16_t> {
  static constexpr int size = 1;

  TENON_INLINE explicit ByteSum(Format format) : sign(hn::Set(Tag{}, sign_bit(format))) {}

  template <class Count>
  TENON_INLINE Vector read(const std::byte* from, Count count) const {
    return hn::Xor(hn::PromoteTo(Tag{}, load(hn::Rebind<uint8_t, Tag>{}, from, count)), sign);
  }

  Vector sign;
};

}  // namespace tenon::cpu::TENON_ISA
