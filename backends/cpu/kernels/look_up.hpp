// A function of one byte, from a table of all 256 results.
#pragma once

#include "cpu/kernels/bytes.hpp"

namespace tenon::cpu::TENON_ISA {

#if HWY_ARCH_X86
/// A shuffle reads 16 entries, and gives 0 for a negative index. Counting an index down by 16s so reads each slice of
/// the table up to its own. The slices hold their differences, which cancel all but that one.
class VectorTable {
 public:
  TENON_INLINE explicit VectorTable(const uint8_t* table) {
    for (int slice = 0; slice < 16; ++slice) {
      slices_[slice] = hn::LoadDup128(ByteTag{}, table + slice * 16);
      if (slice % 8 > 0) slices_[slice] = hn::Xor(slices_[slice], hn::LoadDup128(ByteTag{}, table + slice * 16 - 16));
    }
  }

  TENON_INLINE Bytes operator()(Bytes x) const {
    const hn::RebindToSigned<ByteTag> tag;
    auto index = hn::And(hn::BitCast(tag, x), hn::Set(tag, 127));
    Bytes lower = hn::Zero(ByteTag{});
    Bytes upper = lower;
    TENON_UNROLL
    for (int slice = 0; slice < 8; ++slice, index = hn::Sub(index, hn::Set(tag, 16))) {
      lower = hn::Xor(lower, hn::TableLookupBytesOr0(slices_[slice], hn::BitCast(ByteTag{}, index)));
      upper = hn::Xor(upper, hn::TableLookupBytesOr0(slices_[8 + slice], hn::BitCast(ByteTag{}, index)));
    }
    return hn::IfThenElse(hn::RebindMask(ByteTag{}, hn::Lt(hn::BitCast(tag, x), hn::Zero(tag))), upper, lower);
  }

 private:
  Bytes slices_[16];
};
#else
/// One instruction reads 64 entries, and leaves a lane alone if its index is past them.
class VectorTable {
 public:
  TENON_INLINE explicit VectorTable(const uint8_t* table) {
    for (int quarter = 0; quarter < 4; ++quarter) quarters_[quarter] = vld1q_u8_x4(table + quarter * 64);
  }

  TENON_INLINE Bytes operator()(Bytes x) const {
    uint8x16_t result = vqtbl4q_u8(quarters_[0], x.raw);
    TENON_UNROLL
    for (int quarter = 1; quarter < 4; ++quarter)
      result = vqtbx4q_u8(result, quarters_[quarter], vsubq_u8(x.raw, vdupq_n_u8(quarter * 64)));
    return Bytes(result);
  }

 private:
  uint8x16x4_t quarters_[4];
};
#endif

inline void look_up(const uint8_t* table, int64_t count, const std::byte* from, std::byte* to) {
  int64_t index = 0;
  // With 16 bytes to a vector, the shuffles are no quicker than plain loads.
  if (count >= 2 * vector_bytes && (HWY_ARCH_ARM || vector_bytes > 16)) {
    const VectorTable results(table);
    for (; index + vector_bytes <= count; index += vector_bytes)
      store(results(load(ByteTag{}, from + index)), to + index);
  }
  for (; index < count; ++index) to[index] = std::byte{table[static_cast<size_t>(from[index])]};
}

}  // namespace tenon::cpu::TENON_ISA
