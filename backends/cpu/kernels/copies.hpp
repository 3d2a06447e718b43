// Kernels that move bytes without computing.
#pragma once

#include "cpu/kernels/vectors.hpp"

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
    } else {
      const T* const pixels = reinterpret_cast<const T*>(from) + index * Planes;
      if constexpr (Planes == 2) hn::LoadInterleaved2(tag, pixels, v[0], v[1]);
      if constexpr (Planes == 3) hn::LoadInterleaved3(tag, pixels, v[0], v[1], v[2]);
      for (int plane = 0; plane < Planes; ++plane) store(v[plane], to + plane * plane_stride + index * sizeof(T));
    }
  }
}

/// By squares of 16 bytes a side, of which the block holds at least one.
template <class T>
void transpose_squares(const Copy& copy, Block block, const std::byte* from, std::byte* to) {
  const hn::Full128<T> tag;
  constexpr int side = 16 / sizeof(T);
  const ptrdiff_t source = copy.from.column;
  const ptrdiff_t target = copy.to.row;
  constexpr int64_t strip = 64;  // columns whose source lines stay in cache from one group of rows to the next
  for (int64_t first = 0; first < block.columns; first += strip) {
    for (int64_t next_row = 0; next_row < block.rows; next_row += side) {
      const int64_t row = smaller(next_row, block.rows - side);
      for (int64_t next = first; next < smaller(first + strip, block.columns); next += side) {
        const int64_t column = smaller(next, block.columns - side);
        hn::Vec128<T> lines[2][side];
        TENON_UNROLL
        for (int line = 0; line < side; ++line)
          lines[0][line] = load(tag, from + (column + line) * source + row * sizeof(T));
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
        for (int line = 0; line < side; ++line)
          store(lines[round % 2][line], to + (row + line) * target + column * sizeof(T));
      }
    }
  }
}

/// Returns false if no vector kernel fits these sizes.
template <class T>
bool try_transpose(const Copy& copy, Block block, const std::byte* from, std::byte* to) {
  using Tag = hn::Full128<T>;
  constexpr int64_t size = sizeof(T);
  const bool to_pixels = block.columns <= 3 && copy.to.row == block.columns * size && block.rows * size >= 16;
  const bool to_planes = block.rows <= 3 && copy.from.column == block.rows * size && block.columns * size >= 16;
  if (to_pixels && block.columns > 1) {
    (block.columns == 2 ? interleave<Tag, 2, true> : interleave<Tag, 3, true>)(block.rows, copy.from.column, from, to);
  } else if (to_planes && block.rows > 1) {
    (block.rows == 2 ? interleave<Tag, 2, false> : interleave<Tag, 3, false>)(block.columns, copy.to.row, from, to);
  } else if (block.rows * size >= 16 && block.columns * size >= 16) {
    transpose_squares<T>(copy, block, from, to);
  } else {
    return false;
  }
  return true;
}

template <class T>
void copy_elements(const Copy& copy, Block block, const std::byte* from, std::byte* to) {
  constexpr ptrdiff_t size = sizeof(T);
  if constexpr (size <= 4) {
    if (copy.to.column == size && copy.from.row == size && try_transpose<T>(copy, block, from, to)) return;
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

/// 8-bit values to int16 or to the other 8-bit format, which need no floats between. `To` has the wider lanes.
template <class To>
TENON_INLINE void recode_bytes(const Recode& recode, int64_t count, const std::byte* from, std::byte* to) {
  const int sign = recode.from.format == Format::int8 ? 128 : 0;
  const int shift = recode.to.offset - recode.from.offset - sign;
  const hn::ScalableTag<To> tag;
  constexpr int64_t width = vector_bytes / sizeof(To);
  if (count < width) {
    for (int64_t index = 0; index < count; ++index) {
      const auto value = static_cast<To>((static_cast<int>(from[index]) ^ sign) + shift);
      std::memcpy(to + index * sizeof(To), &value, sizeof(To));
    }
    return;
  }
  const auto signs = hn::Set(tag, static_cast<To>(sign));
  const auto shifts = hn::Set(tag, static_cast<To>(shift));
  for (int64_t next = 0; next < count; next += width) {
    const int64_t index = smaller(next, count - width);
    const auto bytes = load(hn::Rebind<uint8_t, decltype(tag)>{}, from + index);
    if constexpr (sizeof(To) == 1) {
      store(hn::Add(hn::Xor(bytes, signs), shifts), to + index);
    } else {
      store(hn::Add(hn::Xor(hn::PromoteTo(tag, bytes), signs), shifts), to + index * sizeof(To));
    }
  }
}

inline void recode(const Recode& recode, Block block, const std::byte* from, ptrdiff_t from_row, std::byte* to,
                   ptrdiff_t to_row) {
  const auto for_each_row = [&](const auto& convert) TENON_INLINE_LAMBDA {
    for (int64_t row = 0; row < block.rows; ++row) convert(from + row * from_row, to + row * to_row);
  };
  const int64_t count = block.columns;
  const Recode encodings = recode;  // a copy, which no store can change
  if (recode.from.format <= Format::int16) {
    const size_t bytes = count * (recode.from.format == Format::real ? 4 : 2);
    for_each_row([&](const std::byte* in, std::byte* out) { copy_bytes(out, in, bytes); });
  } else if (recode.to.format == Format::int16) {
    for_each_row([&](const std::byte* in, std::byte* out) { recode_bytes<int16_t>(encodings, count, in, out); });
  } else {
    for_each_row([&](const std::byte* in, std::byte* out) { recode_bytes<uint8_t>(encodings, count, in, out); });
  }
}

}  // namespace tenon::cpu::TENON_ISA
