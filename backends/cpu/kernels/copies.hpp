// Kernels that move bytes without computing.
#pragma once

#include "cpu/kernels/instructions.hpp"

namespace tenon::cpu::TENON_ISA {

template <class Move>
TENON_INLINE void for_each_unit(const Copy& copy, Block block, const std::byte* from, std::byte* to, const Move& move) {
  const Strides source = copy.from;
  const Strides target = copy.to;
  for (int64_t row = 0; row < block.rows; ++row, from += source.row, to += target.row) {
    for (int64_t column = 0; column < block.columns; ++column)
      move(to + column * target.column, from + column * source.column);
  }
}

/// Planes to pixels, or back. `count` is at least a vector's.
template <class Tag, int Planes, bool ToPixels>
void interleave(int64_t count, ptrdiff_t plane_stride, const std::byte* from, std::byte* to) {
  using T = hn::TFromD<Tag>;
  const Tag tag;
  constexpr int64_t width = hn::MaxLanes(Tag{});
  for (int64_t next = 0; next < count; next += width) {
    const int64_t index = smaller(next, count - width);
    hn::Vec<Tag> v[Planes];
    if constexpr (ToPixels) {
      for (int plane = 0; plane < Planes; ++plane)
        v[plane] = load(tag, from + plane * plane_stride + index * sizeof(T));
      T* const pixels = reinterpret_cast<T*>(to) + index * Planes;
      if constexpr (Planes == 2) hn::StoreInterleaved2(v[0], v[1], tag, pixels);
      if constexpr (Planes == 3) hn::StoreInterleaved3(v[0], v[1], v[2], tag, pixels);
      if constexpr (Planes == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], tag, pixels);
    } else {
      const T* const pixels = reinterpret_cast<const T*>(from) + index * Planes;
      if constexpr (Planes == 2) hn::LoadInterleaved2(tag, pixels, v[0], v[1]);
      if constexpr (Planes == 3) hn::LoadInterleaved3(tag, pixels, v[0], v[1], v[2]);
      if constexpr (Planes == 4) hn::LoadInterleaved4(tag, pixels, v[0], v[1], v[2], v[3]);
      for (int plane = 0; plane < Planes; ++plane) store(v[plane], to + plane * plane_stride + index * sizeof(T));
    }
  }
}

/// Transposes a square of 16 bytes a side in each 16 bytes of a vector. It reads and writes whole lines, but
/// no more of them than `used` has columns and rows.
template <class Tag>
TENON_INLINE void transpose_square(const std::byte* from, ptrdiff_t source, std::byte* to, ptrdiff_t target,
                                   Block used = {16, 16}) {
  const Tag tag;
  const hn::Full128<hn::TFromD<Tag>> square;
  constexpr int side = lanes_of<decltype(square)>;
  hn::Vec<Tag> lines[2][side];
  TENON_UNROLL
  for (int line = 0; line < side; ++line) {
    if constexpr (lanes_of<Tag> == side) {
      lines[0][line] = load(square, from + (line < used.columns ? line * source : 0));
    } else {
      lines[0][line] =
          hn::Combine(tag, load(square, from + (side + line) * source), load(square, from + line * source));
    }
  }
  // Each round of interleaving moves one bit of the line's number into the lane's.
  int round = 0;
  TENON_UNROLL
  for (; 1 << round < side; ++round) {
    TENON_UNROLL
    for (int line = 0; line < side / 2; ++line) {
      const auto a = lines[round % 2][line], b = lines[round % 2][line + side / 2];
      lines[1 - round % 2][2 * line] = hn::InterleaveLower(tag, a, b);
      lines[1 - round % 2][2 * line + 1] = hn::InterleaveUpper(tag, a, b);
    }
  }
  TENON_UNROLL
  for (int line = 0; line < side; ++line) {
    if (line < used.rows) store(lines[round % 2][line], to + line * target);
  }
}

/// The block has at least a vector of columns, and 16 bytes of rows.
template <class Tag>
void transpose_squares(const Copy& copy, Block block, const std::byte* from, std::byte* to) {
  constexpr int size = sizeof(hn::TFromD<Tag>);
  constexpr int side = 16 / size;
  constexpr int width = lanes_of<Tag>;
  const ptrdiff_t source = copy.from.column;
  const ptrdiff_t target = copy.to.row;
  const auto square_at = [&](int64_t row, int64_t column) TENON_INLINE_LAMBDA {
    row = smaller(row, block.rows - side);
    column = smaller(column, block.columns - width);
    transpose_square<Tag>(from + column * source + row * size, source, to + row * target + column * size, target);
  };
  // The long side is cut into strips. Within one, the inner loop runs along the lines that lie far apart.
  const bool is_tall = block.rows >= block.columns;
  const int64_t length = is_tall ? block.rows : block.columns;
  const int64_t breadth = is_tall ? block.columns : block.rows;
  const int64_t strip = is_tall ? 512 / size : 64;
  for (int64_t first = 0; first < length; first += strip) {
    for (int64_t across = 0; across < breadth; across += is_tall ? width : side) {
      for (int64_t along = first; along < smaller(first + strip, length); along += is_tall ? side : width)
        square_at(is_tall ? along : across, is_tall ? across : along);
    }
  }
}

/// Of bytes, with a dense side that is shorter than a square's. Its lines run into the next ones, so the last few are
/// left over: this returns how many it has done.
inline int64_t transpose_narrow_squares(const Copy& copy, Block block, const std::byte* from, std::byte* to) {
  const bool is_tall = block.rows > block.columns;
  const int64_t narrow = is_tall ? block.columns : block.rows;
  if (narrow < 4 || (is_tall ? copy.to.row : copy.from.column) != narrow) return 0;
  const int64_t whole = (is_tall ? block.rows : block.columns) - 15 / narrow;
  for (int64_t next = 0; whole >= 16 && next < whole; next += 16) {
    const int64_t line = smaller(next, whole - 16);
    transpose_square<hn::Full128<uint8_t>>(from + line * (is_tall ? 1 : narrow), copy.from.column,
                                           to + line * (is_tall ? narrow : 1), copy.to.row, block);
  }
  return whole >= 16 ? whole : 0;
}

/// Returns false if no vector kernel fits these sizes.
template <class T>
bool try_transpose(const Copy& copy, Block block, const std::byte* from, std::byte* to) {
  using Tag = hn::Full128<T>;
  constexpr int64_t size = sizeof(T);
  if (block.rows * size >= 16 && block.columns * size >= 16) {
    (block.columns * size >= 32 ? transpose_squares<hn::CappedTag<T, 32 / size>> : transpose_squares<Tag>)(copy, block,
                                                                                                           from, to);
    return true;
  }
  const auto try_planes = [&]<int Planes>(Known<Planes>) {
    if constexpr (Planes * size < 16) {
      if (block.columns == Planes && copy.to.row == Planes * size && block.rows * size >= 16)
        return interleave<Tag, Planes, true>(block.rows, copy.from.column, from, to), true;
      if (block.rows == Planes && copy.from.column == Planes * size && block.columns * size >= 16)
        return interleave<Tag, Planes, false>(block.columns, copy.to.row, from, to), true;
    }
    return false;
  };
  return try_planes(Known<2>{}) || try_planes(Known<3>{}) || try_planes(Known<4>{});
}

template <class T>
void copy_elements(const Copy& copy, Block block, const std::byte* from, std::byte* to) {
  constexpr ptrdiff_t size = sizeof(T);
  if (copy.to.column == size && copy.from.row == size) {
    if (try_transpose<T>(copy, block, from, to)) return;
    if constexpr (size == 1) {
      const bool is_tall = block.rows > block.columns;
      const int64_t done = transpose_narrow_squares(copy, block, from, to);
      (is_tall ? block.rows : block.columns) -= done;
      from += done * (is_tall ? 1 : copy.from.column);
      to += done * (is_tall ? copy.to.row : 1);
    }
  }
  if (copy.to.column == size && copy.from.column == 0) {
    for (int64_t row = 0; row < block.rows; ++row, from += copy.from.row, to += copy.to.row) {
      T value;
      std::memcpy(&value, from, size);
      for (int64_t column = 0; column < block.columns; ++column) std::memcpy(to + column * size, &value, size);
    }
    return;
  }
  for_each_unit(copy, block, from, to, [](std::byte* out, const std::byte* in) { std::memcpy(out, in, size); });
}

inline void copy(const Copy& copy, Block block, const std::byte* from, std::byte* to) {
  switch (const size_t unit = copy.unit) {
    case 1: return copy_elements<uint8_t>(copy, block, from, to);
    case 2: return copy_elements<uint16_t>(copy, block, from, to);
    case 4: return copy_elements<uint32_t>(copy, block, from, to);
    case 8: return copy_elements<uint64_t>(copy, block, from, to);
    default:
      for_each_unit(copy, block, from, to, [unit](std::byte* out, const std::byte* in) { copy_bytes(out, in, unit); });
  }
}

/// 8-bit values to int16 or to the other 8-bit format, which need no floats between. `To` has the wider lanes. Rows
/// take the widest vector that they fill.
template <class To, int Width = vector_bytes / sizeof(To)>
void recode_bytes(const Recode& recode, Block block, const std::byte* from, ptrdiff_t from_row, std::byte* to,
                  ptrdiff_t to_row) {
  if constexpr (Width > 1) {
    constexpr int narrower = Width > 16 ? 16 : Width / 2;
    if (block.columns < Width) return recode_bytes<To, narrower>(recode, block, from, from_row, to, to_row);
  }
  const hn::CappedTag<To, Width> tag;
  const int sign = recode.from.format == Format::int8 ? 128 : 0;
  const auto signs = hn::Set(tag, static_cast<To>(sign));
  const auto shifts = hn::Set(tag, static_cast<To>(recode.to.offset - recode.from.offset - sign));
  const auto convert = [&](int64_t index) TENON_INLINE_LAMBDA {
    const auto bytes = load(hn::Rebind<uint8_t, decltype(tag)>{}, from + index);
    if constexpr (sizeof(To) == 1) {
      store(hn::Add(hn::Xor(bytes, signs), shifts), to + index);
    } else {
      store(hn::Add(hn::Xor(hn::PromoteTo(tag, bytes), signs), shifts), to + index * sizeof(To));
    }
  };
  const int64_t last = block.columns - Width;
  for (int64_t row = 0; row < block.rows; ++row, from += from_row, to += to_row) {
    for (int64_t index = 0; index < last; index += Width) convert(index);
    convert(last);
  }
}

inline void recode(const Recode& recode, Block block, const std::byte* from, ptrdiff_t from_row, std::byte* to,
                   ptrdiff_t to_row) {
  if (recode.from.format > Format::int16) {
    return (recode.to.format == Format::int16 ? recode_bytes<int16_t> : recode_bytes<uint8_t>)(recode, block, from,
                                                                                               from_row, to, to_row);
  }
  const size_t bytes = block.columns * (recode.from.format == Format::real ? 4 : 2);
  for (int64_t row = 0; row < block.rows; ++row) copy_bytes(to + row * to_row, from + row * from_row, bytes);
}

inline void pack_pairs(Encoding encoding, Block block, const std::byte* from, ptrdiff_t from_row, std::byte* to) {
  const WordTag tag;
  const Words sign = hn::Set(tag, encoding.format == Format::int8 ? 128 : 0);
  const Words offset = hn::Add(hn::Set(tag, static_cast<int16_t>(encoding.offset)), sign);
  // A whole vector may run past a narrow row, into lanes that are never stored, but not past the last row.
  const int64_t whole_rows = block.rows - (2 * lanes - block.columns + from_row - 1) / from_row;
  const auto read = [&](int64_t row) TENON_INLINE_LAMBDA {
    const hn::Rebind<uint8_t, WordTag> bytes;
    const std::byte* const start = from + row * from_row;
    const auto stored = row < whole_rows ? load(bytes, start) : load(bytes, start, static_cast<int>(block.columns));
    return hn::Sub(hn::Xor(hn::PromoteTo(tag, stored), sign), offset);
  };
  for (int64_t row = 0; row < block.rows; row += 2) {
    const Words first = read(row);
    const Words second = row + 1 < block.rows ? read(row + 1) : hn::Zero(tag);
    if (block.columns > lanes) {
      store(steps.pairs_lie_apart ? first : hn::InterleaveLower(tag, first, second), to);
      store(steps.pairs_lie_apart ? second : hn::InterleaveUpper(tag, first, second), to + vector_bytes);
      to += 2 * vector_bytes;
      continue;
    }
    const auto widened = [](Words words) TENON_INLINE_LAMBDA {
      return hn::PromoteTo(IntTag{}, hn::BitCast(hn::Rebind<uint16_t, IntTag>{}, hn::LowerHalf(words)));
    };
    const Ints pairs = hn::Or(widened(first), hn::ShiftLeft<16>(widened(second)));
    store(steps.pairs_lie_apart ? hn::ConcatLowerLower(tag, second, first) : hn::BitCast(tag, pairs), to);
    to += vector_bytes;
  }
}

}  // namespace tenon::cpu::TENON_ISA
