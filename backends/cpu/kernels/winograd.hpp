// Winograd's transforms of one tile. Each is a one-dimensional transform down the columns and then along the rows.
#pragma once

#include "cpu/kernels/epilogue.hpp"

namespace tenon::cpu::TENON_ISA {

/// a * factor + b
TENON_INLINE Floats scaled_sum(Floats a, float factor, Floats b) { return hn::MulAdd(a, splat(factor), b); }

/// For each point, the coefficients of the polynomial that is zero at all the other finite points.
TENON_INLINE void expand(const Floats (&x)[6], Floats (&y)[6]) {
  constexpr float near = winograd_near * winograd_near;
  constexpr float far = winograd_far * winograd_far;
  const auto pair = [&](float point, float other_square, Floats* to) TENON_INLINE_LAMBDA {
    const Floats even = scaled_sum(x[2], -other_square, x[4]);
    const Floats odd = scaled_sum(x[1], -other_square, x[3]);
    to[0] = scaled_sum(odd, point, even);
    to[1] = hn::NegMulAdd(odd, splat(point), even);
  };
  y[0] = scaled_sum(x[0], near * far, scaled_sum(x[2], -near - far, x[4]));
  pair(winograd_near, far, y + 1);
  pair(winograd_far, near, y + 3);
  y[5] = scaled_sum(x[1], near * far, scaled_sum(x[3], -near - far, x[5]));
}

TENON_INLINE void expand(const Words (&x)[6], Words (&y)[6]) {
  const auto end = [&](int first) TENON_INLINE_LAMBDA {
    return hn::Add(hn::ShiftLeft<2>(hn::Sub(x[first], x[first + 2])), hn::Sub(x[first + 4], x[first + 2]));
  };
  const auto pair = [](Words even, Words odd, Words* to) TENON_INLINE_LAMBDA {
    to[0] = hn::Add(even, odd);
    to[1] = hn::Sub(even, odd);
  };
  y[0] = end(0);
  pair(hn::Sub(x[4], hn::ShiftLeft<2>(x[2])), hn::Sub(x[3], hn::ShiftLeft<2>(x[1])), y + 1);
  pair(hn::Sub(x[4], x[2]), hn::ShiftLeft<1>(hn::Sub(x[3], x[1])), y + 3);
  y[5] = end(1);
}

template <class Vector>
TENON_INLINE void expand(const Vector (&x)[4], Vector (&y)[4]) {
  y[0] = hn::Sub(x[2], x[0]);
  y[1] = hn::Add(x[2], x[1]);
  y[2] = hn::Sub(x[2], x[1]);
  y[3] = hn::Sub(x[3], x[1]);
}

/// Output i is the sum over the points of their i-th powers; infinity counts in the last alone.
TENON_INLINE void collect(const Floats (&x)[6], Floats (&y)[4]) {
  constexpr float a = winograd_near;
  constexpr float b = winograd_far;
  const Floats near_even = hn::Add(x[1], x[2]);
  const Floats near_odd = hn::Sub(x[1], x[2]);
  const Floats far_even = hn::Add(x[3], x[4]);
  const Floats far_odd = hn::Sub(x[3], x[4]);
  y[0] = hn::Add(hn::Add(x[0], near_even), far_even);
  y[1] = scaled_sum(near_odd, a, hn::Mul(far_odd, splat(b)));
  y[2] = scaled_sum(near_even, a * a, hn::Mul(far_even, splat(b * b)));
  y[3] = scaled_sum(near_odd, a * a * a, scaled_sum(far_odd, b * b * b, x[5]));
}

/// To fit int16, the weights of +-1 are half their size, and that of infinity a quarter.
TENON_INLINE void collect(const Ints (&x)[6], Ints (&y)[4]) {
  const Ints near_even = hn::ShiftLeft<1>(hn::Add(x[1], x[2]));
  const Ints near_odd = hn::ShiftLeft<1>(hn::Sub(x[1], x[2]));
  const Ints far_even = hn::Add(x[3], x[4]);
  const Ints far_odd = hn::ShiftLeft<1>(hn::Sub(x[3], x[4]));
  y[0] = hn::Add(hn::Add(x[0], near_even), far_even);
  y[1] = hn::Add(near_odd, far_odd);
  y[2] = hn::Add(near_even, hn::ShiftLeft<2>(far_even));
  y[3] = hn::Add(near_odd, hn::ShiftLeft<2>(hn::Add(far_odd, x[5])));
}

template <class Vector>
TENON_INLINE void collect(const Vector (&x)[4], Vector (&y)[2]) {
  y[0] = hn::Add(hn::Add(x[1], x[2]), x[0]);
  y[1] = hn::Add(hn::Sub(x[1], x[2]), x[3]);
}

/// Applies `transform` to a square of `From` vectors a side, and hands each row of the result to `use`.
template <class Vector, int From, int To, class Transform, class Use>
TENON_INLINE void transform_square(const std::byte* from, ptrdiff_t row_stride, ptrdiff_t column_stride,
                                   const Transform& transform, const Use& use) {
  Vector halfway[To][From];
#pragma GCC unroll 1
  for (int column = 0; column < From; ++column, from += column_stride) {
    Vector x[From];
    Vector y[To];
    TENON_UNROLL
    for (int row = 0; row < From; ++row) x[row] = load(hn::DFromV<Vector>{}, from + row * row_stride);
    transform(x, y);
    TENON_UNROLL
    for (int row = 0; row < To; ++row) halfway[row][column] = y[row];
  }
#pragma GCC unroll 1
  for (int row = 0; row < To; ++row) {
    Vector y[To];
    transform(halfway[row], y);
    use(row, y);
  }
}

template <class Vector, int Tile>
void to_points_of(const Winograd& shared, const std::byte* pixels, std::byte* points) {
  constexpr int side = Tile + 2;
  const ptrdiff_t point_stride = ptrdiff_t{sizeof(hn::TFromV<Vector>)} * shared.input_channels;
  const ptrdiff_t row_stride = shared.input_row;
  const ptrdiff_t pixel_stride = shared.input_pixel;
  for (ptrdiff_t next = 0; next < point_stride; next += vector_bytes) {
    const ptrdiff_t place = smaller(next, point_stride - vector_bytes);
    transform_square<Vector, side, side>(
        pixels + place, row_stride, pixel_stride, [](const auto& x, auto& y) TENON_INLINE_LAMBDA { expand(x, y); },
        [&](int row, const Vector(&values)[side]) TENON_INLINE_LAMBDA {
          std::byte* const to = points + row * side * point_stride + place;
          TENON_UNROLL
          for (int column = 0; column < side; ++column) store(values[column], to + column * point_stride);
        });
  }
}

/// Takes a quantized tile's factor out of its result. Multiplying by the inverse of 9 divides in spite of wrapping.
template <int Tile, class Vector>
TENON_INLINE Vector true_sum(Vector result) {
  if constexpr (std::is_same_v<Vector, Floats>) {
    return result;
  } else {
    return Tile == 2 ? hn::ShiftRight<2>(result) : hn::ShiftRight<6>(hn::Mul(result, hn::Set(IntTag{}, 0x38E38E39)));
  }
}

template <class Vector, int Tile, class Choices>
void from_points_of(const Winograd& shared, const Choices choices, Block used, const std::byte* points,
                    const std::byte* residual, std::byte* pixels) {
  constexpr int side = Tile + 2;
  const Winograd winograd = shared;  // a copy, which no store can change
  const ptrdiff_t point_stride = ptrdiff_t{4} * winograd.output_channels;
  for (ptrdiff_t next = 0; next < point_stride; next += vector_bytes) {
    const ptrdiff_t place = smaller(next, point_stride - vector_bytes);
    constexpr bool is_real = std::is_same_v<Vector, Floats>;
    const Vector bias = load(hn::DFromV<Vector>{}, winograd.biases + place / 4);
    const std::conditional_t<is_real, RealPixels<1, Choices>, QuantizedPixels<1, Choices>> epilogue(winograd.epilogue,
                                                                                                    place / 4);
    const ptrdiff_t channel = is_real ? place : place / 4;  // in bytes
    transform_square<Vector, side, Tile>(
        points + place, side * point_stride, point_stride,
        [](const auto& x, auto& y) TENON_INLINE_LAMBDA { collect(x, y); },
        [&](int row, const Vector(&values)[Tile]) TENON_INLINE_LAMBDA {
          TENON_UNROLL
          for (int column = 0; column < Tile; ++column) {
            if (!Choices::known && (row >= used.rows || column >= used.columns)) break;
            const std::byte* other = choices.has_residual ? residual + row * winograd.residual_row +
                                                                column * winograd.residual_pixel + channel
                                                          : nullptr;
            epilogue.write({as_floats(hn::Add(true_sum<Tile>(values[column]), bias))}, choices, other,
                           pixels + row * winograd.output_row + column * winograd.output_pixel + channel);
          }
        });
  }
}

inline void to_points(const Winograd& winograd, const std::byte* pixels, std::byte* points) {
  if (winograd.quantized)
    return (winograd.tile == 4 ? to_points_of<Words, 4> : to_points_of<Words, 2>)(winograd, pixels, points);
  (winograd.tile == 4 ? to_points_of<Floats, 4> : to_points_of<Floats, 2>)(winograd, pixels, points);
}

template <class Vector>
void from_points_as(const Winograd& winograd, Block used, const std::byte* points, const std::byte* residual,
                    std::byte* pixels) {
  constexpr bool to_bytes = std::is_same_v<Vector, Ints>;
  const auto with = [&]<class Choices>(Choices choices) {
    (winograd.tile == 4 ? from_points_of<Vector, 4, Choices>
                        : from_points_of<Vector, 2, Choices>)(winograd, choices, used, points, residual, pixels);
  };
  if (used.rows < winograd.tile || used.columns < winograd.tile)
    return with(AnyChoices{lanes, to_bytes, residual != nullptr});
  residual == nullptr ? with(KnownChoices<lanes, to_bytes, false>{}) : with(KnownChoices<lanes, to_bytes, true>{});
}

inline void from_points(const Winograd& winograd, Block used, const std::byte* points, const std::byte* residual,
                        std::byte* pixels) {
  (winograd.quantized ? from_points_as<Ints> : from_points_as<Floats>)(winograd, used, points, residual, pixels);
}

}  // namespace tenon::cpu::TENON_ISA
