// Vectors of the instruction set being compiled, and how values get into and out of them.
#pragma once

#include <hwy/highway.h>

#include <cstring>

#include "cpu/kernels/kernels.hpp"

#define TENON_INLINE [[gnu::always_inline]] inline
#define TENON_INLINE_LAMBDA __attribute__((always_inline))
#define TENON_UNROLL _Pragma("GCC unroll 16")

namespace tenon::cpu::TENON_ISA {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::RebindToSigned<FloatTag>;
using WordTag = hn::Repartition<int16_t, FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;
using Words = hn::Vec<WordTag>;

template <class Tag>
inline constexpr int lanes_of = static_cast<int>(hn::MaxLanes(Tag{}));
inline constexpr int lanes = lanes_of<FloatTag>;
inline constexpr int vector_bytes = lanes * 4;
inline constexpr bool has_32_registers = HWY_ARCH_ARM || lanes == 16;
/// Whether part of a vector loads and stores as quickly as a whole one.
inline constexpr bool has_masks = !HWY_MEM_OPS_MIGHT_FAULT;

template <class T>
TENON_INLINE constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

/// A value known when compiling, to hand to a generic lambda.
template <auto Value>
struct Known {
  static constexpr auto value = Value;
};

TENON_INLINE Floats splat(float value) { return hn::Set(FloatTag{}, value); }

TENON_INLINE Floats as_floats(Floats sums) { return sums; }
TENON_INLINE Floats as_floats(Ints sums) { return hn::ConvertTo(FloatTag{}, sums); }

#if defined(__AVX512BW__)
#define TENON_X86(name) _mm512_##name
#elif defined(__AVX2__)
#define TENON_X86(name) _mm256_##name
#else
#define TENON_X86(name) _mm_##name
#endif

/// Half to even, for values that int32 holds.
TENON_INLINE Ints nearest(Floats x) {
#if HWY_ARCH_X86
  return Ints{TENON_X86(cvtps_epi32)(x.raw)};  // Highway spends three more instructions on other values
#else
  return hn::NearestInt(x);
#endif
}

template <class Tag>
TENON_INLINE hn::Vec<Tag> load(Tag tag, const void* from) {
  return hn::LoadU(tag, static_cast<const hn::TFromD<Tag>*>(from));
}
TENON_INLINE Floats load_floats(const void* from) { return load(FloatTag{}, from); }

template <class Vector>
TENON_INLINE void store(Vector vector, void* to) {
  hn::StoreU(vector, hn::DFromV<Vector>{}, static_cast<hn::TFromV<Vector>*>(to));
}

/// The place may lie outside the tensor.
TENON_INLINE void fetch_ahead(const std::byte* from, ptrdiff_t distance) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + distance));
}

/// Copies fewer than 2 * `Size` bytes, as two runs that may overlap.
template <size_t Size>
TENON_INLINE void copy_short(void* to, const void* from, size_t count) {
  if constexpr (Size > 0) {
    if (count < Size) return copy_short<Size / 2>(to, from, count);
    const size_t last = (count - Size) % Size;  // the remainder shows the compiler that this stays in range
    std::memcpy(to, from, Size);
    std::memcpy(static_cast<std::byte*>(to) + last, static_cast<const std::byte*>(from) + last, Size);
  }
}

/// `memcpy` without the call, which would cost more than a short run does.
TENON_INLINE void copy_bytes(std::byte* to, const std::byte* from, size_t count) {
  if (count < vector_bytes) return copy_short<vector_bytes / 2>(to, from, count);
  for (size_t done = 0; done + vector_bytes < count; done += vector_bytes) store(load_floats(from + done), to + done);
  store(load_floats(from + count - vector_bytes), to + count - vector_bytes);
}

// A count of elements is an int, or `Known`: then it is a whole vector's or half of that. Whole and partial vectors
// so share their code. No byte past the count is touched, and the other lanes load as zero.
using AllLanes = Known<lanes>;

template <class Tag, int Count>
TENON_INLINE hn::Vec<Tag> load(Tag tag, const void* from, Known<Count> /*count*/) {
  if constexpr (Count == lanes_of<Tag>) {
    return load(tag, from);
  } else {
    return hn::ZeroExtendVector(tag, load(hn::Half<Tag>{}, from));
  }
}

template <class Vector, int Count>
TENON_INLINE void store(Vector vector, void* to, Known<Count> /*count*/) {
  using Tag = hn::DFromV<Vector>;
  if constexpr (Count == lanes_of<Tag>) {
    store(vector, to);
  } else {
    store(hn::LowerHalf(hn::Half<Tag>{}, vector), to);
  }
}

template <class Tag>
TENON_INLINE hn::Vec<Tag> load(Tag tag, const void* from, int count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  if (count == lanes_of<Tag>) return load(tag, from);
  if (count == lanes_of<Tag> / 2) return load(tag, from, Known<lanes_of<Tag> / 2>{});
  alignas(vector_bytes) hn::TFromD<Tag> staged[lanes_of<Tag>] = {};
  copy_short<sizeof(staged) / 2>(staged, from, count * sizeof(staged[0]));
  return load(tag, staged);
#else
  return hn::MaskedLoad(hn::FirstN(tag, count), tag, static_cast<const hn::TFromD<Tag>*>(from));
#endif
}

template <class Vector>
TENON_INLINE void store(Vector vector, void* to, int count) {
  using Tag = hn::DFromV<Vector>;
#if HWY_MEM_OPS_MIGHT_FAULT
  if (count == lanes_of<Tag>) return store(vector, to);
  if (count == lanes_of<Tag> / 2) return store(vector, to, Known<lanes_of<Tag> / 2>{});
  alignas(vector_bytes) hn::TFromD<Tag> staged[lanes_of<Tag>];
  store(vector, staged);
  copy_short<sizeof(staged) / 2>(to, staged, count * sizeof(staged[0]));
#else
  hn::BlendedStore(vector, hn::FirstN(Tag{}, count), Tag{}, static_cast<hn::TFromD<Tag>*>(to));
#endif
}

/// Calls `visit(index, lane_count)` to cover `count` elements. The last full vector may overlap the one before.
template <class Visit>
TENON_INLINE void for_each_vector(int64_t count, const Visit& visit) {
  if (count < lanes) return visit(int64_t{0}, static_cast<int>(count));
  for (int64_t index = 0; index < count - lanes; index += lanes) visit(index, AllLanes{});
  visit(count - lanes, AllLanes{});
}

/// Reads and writes a tensor's format. Values in registers are floats: real ones, or quantized ones less their zero
/// point. `Codec<Format::uint8>` serves int8 too.
template <Format Stored>
class Codec {
 public:
  static constexpr int size = Stored == Format::real ? 4 : 1;
  static constexpr int width = lanes;

  TENON_INLINE explicit Codec(Encoding encoding)
      : offset_(hn::Set(IntTag{}, encoding.offset)),
        sign_(hn::Set(IntTag{}, encoding.format == Format::int8 ? 128 : 0)),
        unsigned_offset_(hn::Add(offset_, sign_)) {}

  template <class Count>
  TENON_INLINE Ints read_integers(const std::byte* from, Count count) const {
    const Ints stored = hn::PromoteTo(IntTag{}, load(hn::Rebind<uint8_t, IntTag>{}, from, count));
    return hn::Sub(hn::Xor(stored, sign_), unsigned_offset_);
  }

  template <class Count>
  TENON_INLINE Floats read(const std::byte* from, Count count) const {
    if constexpr (size == 4) {
      return load(FloatTag{}, from, count);
    } else {
      return hn::ConvertTo(FloatTag{}, read_integers(from, count));
    }
  }

  TENON_INLINE float read_one(const std::byte* from) const {
    if constexpr (size == 4) return *reinterpret_cast<const float*>(from);
    return static_cast<float>((static_cast<int>(*from) ^ hn::GetLane(sign_)) - hn::GetLane(unsigned_offset_));
  }

  TENON_INLINE Floats repeat(const std::byte* from) const { return splat(read_one(from)); }

  /// Quantized values must be in range.
  template <class Count>
  TENON_INLINE void write(Floats values, std::byte* to, Count count) const {
    if constexpr (Stored == Format::real) {
      store(values, to, count);
    } else {
      const auto stored = hn::BitCast(hn::RebindToUnsigned<IntTag>{}, hn::Add(nearest(values), offset_));
      store(hn::TruncateTo(hn::Rebind<uint8_t, IntTag>{}, stored), to, count);
    }
  }

 private:
  Ints offset_;
  Ints sign_;
  Ints unsigned_offset_;
};

using RealCodec = Codec<Format::real>;
using ByteCodec = Codec<Format::uint8>;

/// Calls `use(codec)` for a tensor's encoding: real or 8-bit.
template <class Use>
TENON_INLINE void with_tensor_codec(Encoding encoding, const Use& use) {
  encoding.format == Format::real ? use(RealCodec(encoding)) : use(ByteCodec(encoding));
}

}  // namespace tenon::cpu::TENON_ISA
