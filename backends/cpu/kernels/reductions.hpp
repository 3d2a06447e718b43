// Kernels that make one element of each row or column.
#pragma once

#include "cpu/kernels/foldings.hpp"
#include "cpu/kernels/folds.hpp"
#include "cpu/kernels/operator_kernels.hpp"

namespace tenon::cpu::TENON_ISA {

inline constexpr int64_t most_column_vectors = 4096 / vector_bytes;

/// Combines a block's rows into a vector for each `for_each_vector` of its columns. Eight rows are read at a time.
template <class Folding>
[[gnu::noinline]] void fold_down(const Folding folding, Block block, ptrdiff_t stride, const std::byte* from,
                                 typename Folding::Vector* results) {
  constexpr int width = Folding::width;
  const int used = static_cast<int>(smaller<int64_t>(block.columns, width));
  const auto for_each_result = [&](const std::byte* row, const auto& term) TENON_INLINE_LAMBDA {
    auto* result = results;
    for (int64_t column = 0; column < block.columns; column += width, ++result)
      *result = Folding::combine(*result, term(row + smaller(column, block.columns - used) * Folding::size));
  };
  const auto of_eight = [&](const std::byte* top, ptrdiff_t apart) TENON_INLINE_LAMBDA {
    const auto pair = [&](int row) TENON_INLINE_LAMBDA {
      return Folding::combine(folding.read(top + row * apart, Known<width>{}),
                              folding.read(top + (row + 1) * apart, Known<width>{}));
    };
    return Folding::combine(Folding::combine(pair(0), pair(2)), Folding::combine(pair(4), pair(6)));
  };
  for (int64_t vector = 0; vector * width < block.columns; ++vector) results[vector] = Folding::neutral();
  // A whole vector may run past a narrow row, but not past the last. The rows that it would are read from a copy.
  const int64_t spared = used == width ? 0 : (width * Folding::size + stride - 1) / stride;
  std::byte copies[8][vector_bytes];
  int64_t left = block.rows;
  // A few results would each wait for their own last store, so those take more rows at a time. The whole row decides
  // that order of the sums, since threads share the columns.
  while (stride <= 4 * width * Folding::size && left >= spared + 8) {
    const int64_t rows = smaller<int64_t>((left - spared) / 8 * 8, 64);
    for_each_result(from, [&](const std::byte* top) TENON_INLINE_LAMBDA {
      auto result = of_eight(top, stride);
      for (int64_t row = 8; row < rows; row += 8)
        result = Folding::combine(result, of_eight(top + row * stride, stride));
      return result;
    });
    left -= rows;
    from += rows * stride;
  }
  for (; left > 0; left -= 8, from += 8 * stride) {
    const int64_t rows = smaller<int64_t>(left, 8);
    const bool is_copied = left < spared + rows;
    for (int64_t row = 0; is_copied && row < rows; ++row) {
      store(splat(0), copies[row]);
      copy_short<vector_bytes / 2>(copies[row], from + row * stride, used * Folding::size);
    }
    const std::byte* const first = is_copied ? copies[0] : from;
    const ptrdiff_t apart = is_copied ? vector_bytes : stride;
    const auto read = [&](const std::byte* top, int64_t row)
                          TENON_INLINE_LAMBDA { return folding.read(top + row * apart, Known<width>{}); };
    for_each_result(first, [&](const std::byte* top) TENON_INLINE_LAMBDA {
      if (rows == 8) return of_eight(top, apart);
      auto result = read(top, 0);
      for (int64_t row = 1; row < rows; ++row) result = Folding::combine(result, read(top, row));
      return result;
    });
  }
}

/// Calls `visit(first, columns)` for pieces of the columns whose results stay in cache.
template <class Folding, class Visit>
TENON_INLINE void for_each_piece(int64_t columns, const Visit& visit) {
  constexpr int64_t piece = most_column_vectors * Folding::width;
  for (int64_t next = 0; next < columns; next += piece) {
    visit(next, smaller(piece, columns - next));
  }
}

/// Calls `visit(vector, column, used)` for each of `fold_down`'s results.
template <class Folding, class Visit>
TENON_INLINE void for_each_folded(int64_t columns, const Visit& visit) {
  const int used = static_cast<int>(smaller<int64_t>(columns, Folding::width));
  for (int64_t vector = 0; vector * Folding::width < columns; ++vector)
    visit(vector, smaller(vector * Folding::width, columns - used), used);
}

template <class Values, class Vector, class Count>
TENON_INLINE void write_sums(const Sum& sum, Vector totals, std::byte* to, Count used) {
  Values(sum.to).write(clamp(hn::Mul(as_floats(totals), splat(sum.scale)), sum.clamp), to, used);
}

/// What turns a sum of unsigned bytes into that of their quantized values.
TENON_INLINE int32_t byte_sum_offset(Encoding encoding, int64_t count) {
  return static_cast<int32_t>(-count * (encoding.offset + sign_bit(encoding.format)));
}

/// At least `count` bytes are `readable`.
inline int32_t sum_of_bytes(Encoding encoding, int64_t count, int64_t readable, const std::byte* from) {
  const Bytes sign = hn::Set(ByteTag{}, sign_bit(encoding.format));
  const auto read = [&](int64_t index, auto used)
                        TENON_INLINE_LAMBDA { return hn::Xor(RawBytes::read(from + index, used), sign); };
  const auto first = static_cast<int>(count % vector_bytes);
  const auto head = hn::FirstN(ByteTag{}, first);
  auto sums =
      hn::SumsOf8(hn::IfThenElseZero(head, read(0, static_cast<int>(smaller<int64_t>(readable, vector_bytes)))));
  for (int64_t index = first; index < count; index += vector_bytes)
    sums = hn::Add(sums, hn::SumsOf8(read(index, Known<vector_bytes>{})));
  return hn::GetLane(hn::SumOfLanes(IntTag{}, hn::BitCast(IntTag{}, sums))) + byte_sum_offset(encoding, count);
}

inline void sum_short_rows(const Sum& sum, Block block, ptrdiff_t stride, const std::byte* from, std::byte* to) {
  const auto add = [](auto a, auto b) TENON_INLINE_LAMBDA { return hn::Add(a, b); };
  if (sum.from.format == Format::real) {
    return fold_short_rows<FloatTag>(
        block, stride, from,
        [](const std::byte* place, int64_t /*row*/, auto is_fresh)
            TENON_INLINE_LAMBDA { return hn::IfThenElseZero(is_fresh, load_floats(place)); },
        add,
        [&](Floats totals, int64_t row, int count)
            TENON_INLINE_LAMBDA { write_sums<RealCodec>(sum, totals, to + row * 4, count); });
  }
  const Bytes sign = hn::Set(ByteTag{}, sign_bit(sum.from.format));
  const Ints offset = hn::Set(IntTag{}, byte_sum_offset(sum.from, block.columns));
  fold_short_rows<ByteTag>(
      block, stride, from,
      [&](const std::byte* place, int64_t /*row*/, auto is_fresh) TENON_INLINE_LAMBDA {
        return hn::BitCast(IntTag{}, hn::SumsOf8(hn::IfThenElseZero(is_fresh, hn::Xor(load(ByteTag{}, place), sign))));
      },
      add,
      [&](Ints totals, int64_t row, int count)
          TENON_INLINE_LAMBDA { write_sums<ByteCodec>(sum, hn::Add(totals, offset), to + row, count); });
}

inline void sum_rows(const Sum& sum, Block block, ptrdiff_t stride, const std::byte* from, std::byte* to) {
  if (has_short_rows(block, sum.from.format == Format::real ? lanes : vector_bytes))
    return sum_short_rows(sum, block, stride, from, to);
  for (int64_t row = 0; row < block.rows; ++row, from += stride) {
    if (sum.from.format == Format::real) {
      const auto term = [&](int64_t index, auto used)
                            TENON_INLINE_LAMBDA { return RealSum::read(from + index * 4, used); };
      write_sums<RealCodec>(sum, sum_along(block.columns, term), to + row * 4, 1);
    } else {
      const int64_t readable = (block.rows - 1 - row) * stride + block.columns;
      write_sums<ByteCodec>(sum, hn::Set(IntTag{}, sum_of_bytes(sum.from, block.columns, readable, from)), to + row, 1);
    }
  }
}

/// Rows are summed in groups, which keeps a real sum's error small and a sum of bytes within 16 bits.
template <class Values, class Folding, class Total>
void sum_columns_as(const Sum& sum, Folding folding, Total initial, Block block, ptrdiff_t stride,
                    const std::byte* from, std::byte* to) {
  constexpr int64_t group_rows = 256;
  constexpr int parts = Folding::width / lanes;
  typename Folding::Vector group[most_column_vectors];
  Total totals[most_column_vectors][parts];
  for_each_piece<Folding>(block.columns, [&](int64_t first, int64_t columns) TENON_INLINE_LAMBDA {
    for (int64_t row = 0; row < block.rows; row += group_rows) {
      fold_down(folding, {smaller(group_rows, block.rows - row), columns}, stride,
                from + row * stride + first * Values::size, group);
      for_each_folded<Folding>(columns, [&](int64_t vector, int64_t, int) TENON_INLINE_LAMBDA {
        const auto add = [&](int part, Total terms) TENON_INLINE_LAMBDA {
          totals[vector][part] = hn::Add(row == 0 ? initial : totals[vector][part], terms);
        };
        if constexpr (parts == 1) {
          add(0, group[vector]);
        } else {
          const hn::Half<typename Folding::Tag> half;
          add(0, hn::PromoteTo(IntTag{}, hn::LowerHalf(half, group[vector])));
          add(1, hn::PromoteTo(IntTag{}, hn::UpperHalf(half, group[vector])));
        }
      });
    }
    for_each_folded<Folding>(columns, [&](int64_t vector, int64_t column, int used) TENON_INLINE_LAMBDA {
      for (int part = 0; part < parts && part * lanes < used; ++part) {
        write_sums<Values>(sum, totals[vector][part], to + (first + column + part * lanes) * Values::size,
                           smaller(used - part * lanes, lanes));
      }
    });
  });
}

inline void sum_columns(const Sum& sum, Block block, ptrdiff_t stride, const std::byte* from, std::byte* to) {
  if (sum.from.format == Format::real)
    return sum_columns_as<RealCodec>(sum, RealSum{}, splat(0), block, stride, from, to);
  sum_columns_as<ByteCodec>(sum, ByteSum(sum.from.format), hn::Set(IntTag{}, byte_sum_offset(sum.from, block.rows)),
                            block, stride, from, to);
}

// The smallest value is the largest with the signs turned.
TENON_INLINE Floats sign_turner(const Extreme& extreme) { return splat(extreme.smallest ? -0.0F : 0.0F); }

TENON_INLINE auto attains(Floats x, Floats largest) { return hn::Or(hn::Eq(x, largest), hn::IsNaN(x)); }

TENON_INLINE Largest<uint8_t> byte_folding(const Extreme& extreme) {
  return Largest<uint8_t>(sign_bit(extreme.encoding.format) ^ (extreme.smallest ? 255 : 0));
}

/// There is at least a vector of them.
inline std::byte extreme_byte(Largest<uint8_t> folding, int64_t count, const std::byte* from) {
  const auto read = [&](int64_t index)
                        TENON_INLINE_LAMBDA { return folding.read(from + index, Known<vector_bytes>{}); };
  uint8_t by_lane[vector_bytes];
  store(fold(
            0, count / vector_bytes, read(count - vector_bytes),
            [&](int64_t vector) TENON_INLINE_LAMBDA { return read(vector * vector_bytes); }, Largest<uint8_t>::combine),
        by_lane);
  uint8_t largest = 0;
  for (const uint8_t value : by_lane) largest = value > largest ? value : largest;
  return std::byte{hn::GetLane(folding.flip(hn::Set(ByteTag{}, largest)))};
}

inline int64_t first_place_of(std::byte wanted, int64_t count, const std::byte* from) {
  for (int64_t next = 0;; next += vector_bytes) {
    const int64_t index = smaller(next, count - vector_bytes);
    const intptr_t lane =
        hn::FindFirstTrue(ByteTag{}, hn::Eq(load(ByteTag{}, from + index), RawBytes::repeat(&wanted)));
    if (lane >= 0) return index + lane;
  }
}

inline void extreme_rows(const Extreme& extreme, Block block, ptrdiff_t stride, const std::byte* from, std::byte* to) {
  if (extreme.encoding.format != Format::real && block.columns >= vector_bytes) {
    for (int64_t row = 0; row < block.rows; ++row, from += stride) {
      const std::byte found = extreme_byte(byte_folding(extreme), block.columns, from);
      if (extreme.gives_index) {
        reinterpret_cast<int64_t*>(to)[row] = first_place_of(found, block.columns, from);
      } else {
        to[row] = found;
      }
    }
    return;
  }
  const FloatTag tag;
  const Floats turner = sign_turner(extreme);
  if (extreme.encoding.format == Format::real && !extreme.gives_index && has_short_rows(block, lanes)) {
    return fold_short_rows<FloatTag>(
        block, stride, from,
        [&](const std::byte* place, int64_t /*row*/, auto /*is_fresh*/)
            TENON_INLINE_LAMBDA { return hn::Xor(load_floats(place), turner); },
        Largest<float>::combine,
        [&](Floats largest, int64_t row, int count)
            TENON_INLINE_LAMBDA { store(hn::Xor(largest, turner), to + row * 4, count); });
  }
  with_tensor_codec(extreme.encoding, [&]<class Values>(const Values& codec) {
    for (int64_t row = 0; row < block.rows; ++row, from += stride) {
      const auto read = [&](int64_t index, auto used) TENON_INLINE_LAMBDA {
        return hn::Xor(codec.read(from + index * Values::size, used), turner);
      };
      const Floats by_lane = largest_along(block.columns, read, [](Floats a, Floats b) { return maximum(b, a); });
      const Floats largest = hn::AllFalse(tag, hn::IsNaN(by_lane)) ? hn::MaxOfLanes(tag, by_lane) : hn::NaN(tag);
      if (!extreme.gives_index) {
        codec.write(hn::Xor(largest, turner), to + row * Values::size, 1);
        continue;
      }
      // Some element attains it, so the search ends before the lanes past the row.
      for (int64_t index = 0;; index += lanes) {
        const int used = static_cast<int>(smaller<int64_t>(block.columns - index, lanes));
        const intptr_t lane = hn::FindFirstTrue(tag, attains(read(index, used), largest));
        if (lane < 0) continue;
        reinterpret_cast<int64_t*>(to)[row] = index + lane;
        break;
      }
    }
  });
}

template <class Folding>
void extreme_columns_as(Folding folding, Block block, ptrdiff_t stride, const std::byte* from, std::byte* to) {
  typename Folding::Vector results[most_column_vectors];
  for_each_piece<Folding>(block.columns, [&](int64_t first, int64_t columns) TENON_INLINE_LAMBDA {
    fold_down(folding, {block.rows, columns}, stride, from + first * Folding::size, results);
    for_each_folded<Folding>(columns, [&](int64_t vector, int64_t column, int used) TENON_INLINE_LAMBDA {
      store(folding.flip(results[vector]), to + (first + column) * Folding::size, used);
    });
  });
}

inline void extreme_columns(const Extreme& extreme, Block block, ptrdiff_t stride, const std::byte* from,
                            std::byte* to) {
  if (!extreme.gives_index) {
    if (extreme.encoding.format != Format::real)
      return extreme_columns_as(byte_folding(extreme), block, stride, from, to);
    return extreme_columns_as(Largest<float>(extreme.smallest ? -0.0F : 0.0F), block, stride, from, to);
  }
  const Floats turner = sign_turner(extreme);
  with_tensor_codec(extreme.encoding, [&]<class Values>(const Values& codec) {
    for (int64_t column = 0; column < block.columns; column += lanes) {
      const int used = static_cast<int>(smaller<int64_t>(block.columns, lanes));
      const int64_t first = smaller(column, block.columns - used);
      const auto read = [&](int64_t row) TENON_INLINE_LAMBDA {
        return hn::Xor(codec.read(from + row * stride + first * Values::size, used), turner);
      };
      const Floats largest = maximum_of(block.rows, read);
      Ints found = hn::Zero(IntTag{});
      for (auto row = static_cast<int32_t>(block.rows); row-- > 0;)
        found = hn::IfThenElse(hn::RebindMask(IntTag{}, attains(read(row), largest)), hn::Set(IntTag{}, row), found);
      int32_t rows[lanes];
      store(found, rows);
      for (int lane = 0; lane < used; ++lane) reinterpret_cast<int64_t*>(to)[first + lane] = rows[lane];
    }
  });
}

}  // namespace tenon::cpu::TENON_ISA
