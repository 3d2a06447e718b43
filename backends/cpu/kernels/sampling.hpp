// Kernels that read their input at listed places.
#pragma once

#include "cpu/kernels/bytes.hpp"
#include "cpu/kernels/maps.hpp"
#include "cpu/kernels/operator_kernels.hpp"

namespace tenon::cpu::TENON_ISA {

inline void gather(size_t unit, const ptrdiff_t* offsets, int64_t count, const std::byte* from, std::byte* to) {
  const auto of_size = [&]<size_t Size>(Known<Size>) TENON_INLINE_LAMBDA {
    for (int64_t index = 0; index < count; ++index) std::memcpy(to + index * Size, from + offsets[index], Size);
  };
  switch (unit) {
    case 1: return of_size(Known<size_t{1}>{});
    case 4: return of_size(Known<size_t{4}>{});
    case 8: return of_size(Known<size_t{8}>{});
    default:
      for (int64_t index = 0; index < count; ++index) copy_bytes(to + index * unit, from + offsets[index], unit);
  }
}

class NarrowShuffler {
 public:
  TENON_INLINE explicit NarrowShuffler(const Shuffle& shuffle)
      : first_(load(Tag{}, shuffle.bytes)), second_(load(Tag{}, shuffle.bytes + Shuffle::block)) {}

  TENON_INLINE auto operator()(const std::byte* first, const std::byte* second) const {
    return hn::Or(hn::TableLookupBytesOr0(load(Tag{}, first), first_),
                  hn::TableLookupBytesOr0(load(Tag{}, second), second_));
  }

 private:
  using Tag = hn::Full128<uint8_t>;
  hn::Vec<Tag> first_;
  hn::Vec<Tag> second_;
};

class WideShuffler {
 public:
  TENON_INLINE explicit WideShuffler(const Shuffle& shuffle)
      : words_(load(IntTag{}, shuffle.words)), bytes_(load(ByteTag{}, shuffle.bytes)) {}

  TENON_INLINE Bytes operator()(const std::byte* first, const std::byte* second) const {
    return hn::TableLookupBytes(hn::BitCast(ByteTag{}, pick(load(IntTag{}, first), load(IntTag{}, second))), bytes_);
  }

 private:
  TENON_INLINE Ints pick(Ints first, Ints second) const {
#if defined(__AVX512F__)
    return Ints{_mm512_permutex2var_epi32(first.raw, words_.raw, second.raw)};
#else
    const auto sources = hn::IndicesFromVec(IntTag{}, hn::And(words_, hn::Set(IntTag{}, lanes - 1)));
    return hn::IfThenElse(hn::Lt(words_, hn::Set(IntTag{}, lanes)), hn::TableLookupLanes(first, sources),
                          hn::TableLookupLanes(second, sources));
#endif
  }

  Ints words_;
  Bytes bytes_;
};

template <class Shuffler>
void shuffle(const Shuffle* shuffles, Block block, SourceRows from, std::byte* to, ptrdiff_t to_row) {
  // Rows that take a shuffle while it is in registers. Listed ones are a picture's, and each is a stream to prefetch.
  const int64_t group = from.offsets != nullptr ? 8 : 16;
  for (int64_t top = 0; top < block.rows; top += group, to += group * to_row) {
    const int64_t rows = smaller(block.rows - top, group);
    for (const Shuffle* next = shuffles; next != shuffles + block.columns; ++next) {
      const Shuffler shuffler(*next);
      const std::byte* const first = from.start + next->from[0];
      const std::byte* const second = from.start + next->from[1];
      std::byte* target = to + next->to;
      if (from.offsets == nullptr) {
        for (int64_t row = top; row < top + rows; ++row, target += to_row)
          store(shuffler(first + row * from.stride, second + row * from.stride), target);
        continue;
      }
      for (const ptrdiff_t *offset = from.offsets + top, *end = offset + rows; offset != end;) {
        const ptrdiff_t place = *offset;
        const auto piece = shuffler(first + place, second + place);
        for (; offset != end && *offset == place; ++offset, target += to_row) store(piece, target);
      }
    }
  }
}

TENON_INLINE Floats mix(Floats low, Floats high, Floats weights) {
  return hn::Add(hn::Mul(low, hn::Sub(splat(1), weights)), hn::Mul(high, weights));
}
TENON_INLINE Floats mix(Floats low, Floats high, float weight) { return mix(low, high, splat(weight)); }

/// Resizes a strip of adjacent output elements. Each input row is blended across once, into floats that serve all the
/// output rows that read it. Those are then blended in whole vectors, however few the channels are.
template <class Values>
class BlendedStrip {
 public:
  static constexpr int64_t capacity = most_blended_at_once;

  /// `from` is the strip's first channel in the picture.
  TENON_INLINE BlendedStrip(const Blend& blend, const BlendTap* columns, Block size, const std::byte* from,
                            const std::byte* picture_end)
      : codec_(blend.encoding),
        narrower_(blend.encoding),
        columns_(columns),
        pieces_(blend.pieces),
        size_(size),
        from_(from),
        readable_(picture_end - from) {}

  TENON_INLINE void write_row(BlendTap tap, bool blends_rows, std::byte* to) {
    const Values codec = codec_;
    const float* low = row_at(tap.low, tap.high);
    const float* high = row_at(tap.high, tap.low);
    const auto blended = [&](int64_t index) TENON_INLINE_LAMBDA {
      const Floats upper = load_floats(low + index);
      return blends_rows ? mix(upper, load_floats(high + index), tap.weight) : upper;
    };
    const int64_t count = size_.rows * size_.columns;
    if (Values::size == 4 || count < vector_bytes)
      return generate(codec, count, to,
                      [&](int64_t index, auto /*used*/) TENON_INLINE_LAMBDA { return blended(index); });
    const Narrower narrow = narrower_;
    generate(RawBytes{}, count, to, [&](int64_t index, auto /*all*/) TENON_INLINE_LAMBDA {
      return in_order(narrow([&](int quarter) TENON_INLINE_LAMBDA { return blended(index + quarter * lanes); }));
    });
  }

 private:
  // Leaves the row at `spared` in its slot.
  TENON_INLINE const float* row_at(ptrdiff_t place, ptrdiff_t spared) {
    const int slot = held_[0] == place ? 0 : held_[1] == place || held_[0] == spared ? 1 : 0;
    if (held_[slot] != place) pieces_ != nullptr ? blend_pieces(place, rows_[slot]) : blend_across(place, rows_[slot]);
    held_[slot] = place;
    return rows_[slot];
  }

  TENON_INLINE void blend_pieces(ptrdiff_t row, float* to) const {
    const Values codec = codec_;
    const float* const end = to + size_.rows * size_.columns;
    for (const BlendPiece* piece = pieces_; to != end; to += piece++->count) {
      const ptrdiff_t place = row + piece->from;
      const ptrdiff_t left = (readable_ - place) / Values::size;
      const Floats x =
          left >= lanes ? codec.read(from_ + place, AllLanes{}) : codec.read(from_ + place, static_cast<int>(left));
      const auto pick = [&](const int32_t* sources) TENON_INLINE_LAMBDA {
        return hn::TableLookupLanes(x, hn::SetTableIndices(FloatTag{}, sources));
      };
      store(mix(pick(piece->lows), pick(piece->highs), load_floats(piece->weights)), to);
    }
  }

  // A vector may run past its pixel, since the next pixel overwrites that part. It must not run past the picture.
  [[gnu::noinline]] void blend_across(ptrdiff_t row, float* to) const {
    const Values codec = codec_;
    const std::byte* const from = from_ + row;
    const ptrdiff_t last_whole = readable_ - row - lanes * Values::size;
    const int64_t channels = size_.columns;
    if (channels == 1) {
      for (const BlendTap *next = columns_, *end = columns_ + size_.rows; next != end; ++next)
        *to++ =
            codec.read_one(from + next->low) * (1 - next->weight) + codec.read_one(from + next->high) * next->weight;
      return;
    }
    const BlendTap* next = columns_;
    const BlendTap* const end = columns_ + size_.rows;
    for (; channels <= lanes && next != end && next->high <= last_whole; ++next, to += channels)
      store(mix(codec.read(from + next->low, AllLanes{}), codec.read(from + next->high, AllLanes{}), next->weight), to);
    for (; next != end; ++next, to += channels) {
      const BlendTap tap = *next;
      for (int64_t channel = 0; channel < channels; channel += lanes) {
        const ptrdiff_t place = channel * Values::size;
        const auto with = [&](auto used) TENON_INLINE_LAMBDA {
          return mix(codec.read(from + tap.low + place, used), codec.read(from + tap.high + place, used), tap.weight);
        };
        store(tap.high + place <= last_whole ? with(AllLanes{})
                                             : with(static_cast<int>(smaller<int64_t>(channels - channel, lanes))),
              to + channel);
      }
    }
  }

  Values codec_;
  Narrower narrower_;
  const BlendTap* columns_;
  const BlendPiece* pieces_;
  Block size_;  // pixels and channels
  const std::byte* from_;
  ptrdiff_t readable_;
  ptrdiff_t held_[2] = {-1, -1};
  alignas(64) float rows_[2][capacity + lanes];
};

inline void blend(const Blend& blend, const BlendTap* rows, int64_t row_count, const std::byte* picture,
                  std::byte* to) {
  with_tensor_codec(blend.encoding, [&]<class Values>(const Values&) {
    using Strip = BlendedStrip<Values>;
    const int64_t most_channels = smaller(blend.channels, Strip::capacity);
    const int64_t most_pixels = Strip::capacity / most_channels;
    for (int64_t pixel = 0; pixel < blend.column_count; pixel += most_pixels) {
      for (int64_t channel = 0; channel < blend.channels; channel += most_channels) {
        const Block size{smaller(most_pixels, blend.column_count - pixel),
                         smaller(most_channels, blend.channels - channel)};
        Strip strip(blend, blend.columns + pixel, size, picture + channel * Values::size,
                    picture + blend.picture_bytes);
        for (int64_t row = 0; row < row_count; ++row) {
          strip.write_row(rows[row], blend.blends_rows,
                          to + ((row * blend.column_count + pixel) * blend.channels + channel) * Values::size);
        }
      }
    }
  });
}

}  // namespace tenon::cpu::TENON_ISA
