// Turns a product's sums into stored results.
#pragma once

#include <type_traits>

#include "cpu/kernels/functions.hpp"
#include "cpu/kernels/instructions.hpp"

namespace tenon::cpu::TENON_ISA {

TENON_INLINE bool stores_bytes(const Epilogue& epilogue) {
  return epilogue.output.format == Format::int8 || epilogue.output.format == Format::uint8;
}

/// What an epilogue has to do, found out as it runs.
struct AnyChoices {
  static constexpr bool known = false;
  int channels = 0;
  bool to_bytes = false;
  bool has_residual = false;
  const float* pixel_scales = nullptr;
};

/// In place of a count of channels: the panel's own, by a mask.
inline constexpr int masked_channels = 0;

/// The same for the usual epilogues, which then have no branch and work straight on the sums' registers.
template <int Channels, bool ToBytes, bool HasResidual>
struct KnownChoices {
  static constexpr bool known = true;
  [[no_unique_address]] std::conditional_t<Channels == masked_channels, int, Known<Channels>> channels = {};
  static constexpr bool to_bytes = ToBytes;
  static constexpr bool has_residual = HasResidual;
  static constexpr const float* pixel_scales = nullptr;
};

/// One panel's epilogue on real sums.
template <int Vectors, class Choices>
class RealPixels {
 public:
  TENON_INLINE RealPixels(const Epilogue& epilogue, ptrdiff_t /*first_lane*/)
      : bounds_(epilogue.clamp), residual_bounds_(epilogue.residual_clamp) {}

  TENON_INLINE void write(const Floats (&sums)[Vectors], const Choices& choices, const std::byte* residual,
                          std::byte* to) const {
    const auto write_vector = [&](int vector, auto count) TENON_INLINE_LAMBDA {
      Floats x = clamp(sums[vector], bounds_);
      if (choices.has_residual)
        x = clamp(hn::Add(x, load(FloatTag{}, residual + vector * vector_bytes, count)), residual_bounds_);
      store(x, to + vector * vector_bytes, count);
    };
    if constexpr (Vectors == 1) {
      write_vector(0, choices.channels);
    } else if constexpr (has_masks && std::is_same_v<decltype(choices.channels), int>) {
      write_vector(0, AllLanes{});
      write_vector(1, choices.channels - lanes);
    } else {
      write_vector(0, AllLanes{});
      write_vector(1, AllLanes{});
    }
  }

 private:
  Clamp bounds_;
  Clamp residual_bounds_;
};

/// One panel's epilogue on integer sums. Past their rounding it works on int16, which halves the work.
template <int Vectors, class Choices>
class QuantizedPixels {
 public:
  TENON_INLINE QuantizedPixels(const Epilogue& epilogue, ptrdiff_t first_lane)
      : scales_(epilogue.scales + first_lane),
        own_scale_(epilogue.own_scale * upper_half),
        residual_scale_(epilogue.residual_scale * upper_half),
        bounds_{words(epilogue.clamp.low), words(epilogue.clamp.high)},
        residual_bounds_{words(epilogue.residual_clamp.low), words(epilogue.residual_clamp.high)},
        residual_sign_(words(epilogue.residual.format == Format::int8 ? 128 : 0)),
        residual_offset_(hn::Add(words(epilogue.residual.offset), residual_sign_)),
        offset_(words(epilogue.output.offset)) {}

  TENON_INLINE void write(const Floats (&sums)[Vectors], const Choices& choices, const std::byte* residual,
                          std::byte* to) const {
    const auto rounded = [&](int vector) TENON_INLINE_LAMBDA {
      return nearest(hn::Mul(sums[vector], load_floats(scales_ + vector * lanes)));
    };
    Words x;
    if constexpr (Vectors == 2) {
      x = pack_in_fours(rounded(0), rounded(1));
    } else {
      x = to_words(rounded(0));
    }
    x = bounds_.apply(x);
    if (choices.has_residual) x = add(x, hn::PromoteTo(WordTag{}, load(ByteTag{}, residual, choices.channels)));
    if (!choices.to_bytes) return store(x, to, choices.channels);
    store(low_bytes(hn::Add(x, offset_)), to, choices.channels);
  }

 private:
  using ByteTag = hn::Rebind<uint8_t, WordTag>;
  static constexpr float upper_half = 0x1p-16F;

  struct Bounds {
    Words low;
    Words high;
    TENON_INLINE Words apply(Words x) const { return hn::Min(hn::Max(x, low), high); }
  };

  template <class Number>
  TENON_INLINE static Words words(Number value) {
    return hn::Set(WordTag{}, static_cast<int16_t>(value));
  }

  // Interleaving with zeros widens in the order that packing undoes. It multiplies by 2^16, which the scales take back.
  TENON_INLINE Words add(Words own, Words stored) const {
    const Words other = hn::Sub(hn::Xor(stored, residual_sign_), residual_offset_);
    const auto sum = [&](Words a, Words b) TENON_INLINE_LAMBDA {
      return nearest(hn::Add(hn::Mul(as_floats(hn::BitCast(IntTag{}, a)), splat(own_scale_)),
                             hn::Mul(as_floats(hn::BitCast(IntTag{}, b)), splat(residual_scale_))));
    };
    const WordTag tag;
    const Words zero = hn::Zero(tag);
    return residual_bounds_.apply(
        pack_in_fours(sum(hn::InterleaveLower(tag, zero, own), hn::InterleaveLower(tag, zero, other)),
                      sum(hn::InterleaveUpper(tag, zero, own), hn::InterleaveUpper(tag, zero, other))));
  }

  const float* scales_;
  float own_scale_;
  float residual_scale_;
  Bounds bounds_;
  Bounds residual_bounds_;
  Words residual_sign_;
  Words residual_offset_;
  Words offset_;
};

/// Finishes one panel's part of each tile.
template <class Mac, int Vectors, class Choices>
class Finisher {
 public:
  TENON_INLINE Finisher(const Product& product, const Band& band, int panel)
      : pixels_(product.epilogue, panel * 2 * lanes),
        places_(product.output_pixels),
        residual_stride_(product.residual_stride) {
    if constexpr (Mac::rescaled) {
      rescaling_ = {band.pixel_scales, product.epilogue.scales + panel * 2 * lanes,
                    product.epilogue.biases + panel * 2 * lanes};
    }
    const Panel& own = product.panels[panel];
    if constexpr (!Choices::known) {
      choices_ = {own.channels, stores_bytes(product.epilogue), band.residual != nullptr,
                  Mac::channelwise ? band.pixel_scales : nullptr};
    } else if constexpr (std::is_same_v<decltype(choices_.channels), int>) {
      choices_.channels = own.channels;
    }
    output_ = band.output + own.first_channel * (!Mac::quantized ? 4 : choices_.to_bytes ? 1 : 2);
    residual_ = choices_.has_residual ? band.residual + own.first_channel * (Mac::quantized ? 1 : 4) : nullptr;
  }

  /// Lets a tile's real residuals, and its outputs, arrive while it is computed. Other layers gain nothing by that.
  template <int Rows>
  TENON_INLINE void fetch(ptrdiff_t pixel) const {
    if (!Choices::known || Mac::quantized || !choices_.has_residual) return;
    TENON_UNROLL
    for (int row = 0; row < Rows; ++row) {
      fetch_ahead(residual_, (pixel + row) * residual_stride_);
      fetch_ahead(output_, places_[pixel + row]);
    }
  }

  /// The panel's sums start at column `first`.
  template <int Rows, int Columns>
  TENON_INLINE void operator()(const typename Mac::Sums (&sums)[Rows][Columns], ptrdiff_t pixel, int first) const {
    if constexpr (Mac::raw) {
      TENON_UNROLL
      for (int index = 0; index < Rows * Vectors; ++index) {
        store(Ints{as_raw(sums[index / Vectors][first + index % Vectors])},
              output_ + places_[pixel + index / Vectors] + index % Vectors * vector_bytes);
      }
      return;
    }
    Floats values[Rows][Vectors];
    TENON_UNROLL
    for (int row = 0; row < Rows; ++row) {
      TENON_UNROLL
      for (int vector = 0; vector < Vectors; ++vector) values[row][vector] = as_floats(sums[row][first + vector]);
      if constexpr (Choices::known) write(values[row], pixel + row);
    }
    if constexpr (!Choices::known) {
#pragma GCC unroll 1
      for (int row = 0; row < Rows; ++row) write(values[row], pixel + row);
    }
  }

  template <class Sums>
  TENON_INLINE void finish_pixel(const Sums (&sums)[Vectors], ptrdiff_t pixel) const {
    Floats values[Vectors];
    TENON_UNROLL
    for (int vector = 0; vector < Vectors; ++vector) values[vector] = as_floats(sums[vector]);
    write(values, pixel);
  }

 private:
  struct Rescaling {
    const float* of_pixels;
    const float* of_channels;
    const float* biases;
  };

  TENON_INLINE void write(const Floats (&sums)[Vectors], ptrdiff_t pixel) const {
    Floats scaled[Vectors];
    TENON_UNROLL
    for (int vector = 0; vector < Vectors; ++vector) {
      scaled[vector] =
          choices_.pixel_scales ? hn::Mul(sums[vector], splat(choices_.pixel_scales[pixel])) : sums[vector];
      if constexpr (Mac::rescaled) {
        scaled[vector] =
            hn::MulAdd(hn::Mul(sums[vector], load_floats(rescaling_.of_channels + vector * lanes)),
                       splat(rescaling_.of_pixels[pixel]), load_floats(rescaling_.biases + vector * lanes));
      }
    }
    pixels_.write(scaled, choices_, choices_.has_residual ? residual_ + pixel * residual_stride_ : nullptr,
                  output_ + places_[pixel]);
  }

  std::conditional_t<Mac::quantized, QuantizedPixels<Vectors, Choices>, RealPixels<Vectors, Choices>> pixels_;
  [[no_unique_address]] Choices choices_;
  Rescaling rescaling_ = {};
  const int32_t* places_;
  ptrdiff_t residual_stride_;
  std::byte* output_;
  const std::byte* residual_;
};

}  // namespace tenon::cpu::TENON_ISA
