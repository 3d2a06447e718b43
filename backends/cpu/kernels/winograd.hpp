// Winograd's transforms of one tile. Each is a one-dimensional transform down the columns and then along the rows.
#pragma once

#include "cpu/kernels/epilogue.hpp"

namespace tenon::cpu::TENON_ISA {

/// a * factor + b
TENON_INLINE Floats scaled_sum(Floats a, float factor, Floats b) { return hn::MulAdd(a, splat(factor), b); }

/// For each point, the coefficients of the polynomial that is zero at all the other finite points.
TENON_INLINE void spread(const Floats (&x)[6], Floats (&y)[6]) {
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

TENON_INLINE void spread(const Floats (&x)[4], Floats (&y)[4]) {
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

TENON_INLINE void collect(const Floats (&x)[4], Floats (&y)[2]) {
  y[0] = hn::Add(hn::Add(x[1], x[2]), x[0]);
  y[1] = hn::Add(hn::Sub(x[1], x[2]), x[3]);
}

/// Applies `transform` to a square of `From` vectors a side, and hands each row of the result to `use`.
template <int From, int To, class Transform, class Use>
TENON_INLINE void transform_square(const std::byte* from, ptrdiff_t row_stride, ptrdiff_t column_stride,
                                   const Transform& transform, const Use& use) {
  Floats halfway[To][From];
#pragma GCC unroll 1
  for (int column = 0; column < From; ++column, from += column_stride) {
    Floats x[From];
    Floats y[To];
    TENON_UNROLL
    for (int row = 0; row < From; ++row) x[row] = load_floats(from + row * row_stride);
    transform(x, y);
    TENON_UNROLL
    for (int row = 0; row < To; ++row) halfway[row][column] = y[row];
  }
#pragma GCC unroll 1
  for (int row = 0; row < To; ++row) {
    Floats y[To];
    transform(halfway[row], y);
    use(row, y);
  }
}

template <int Tile>
void to_points_of(const Winograd& shared, const std::byte* pixels, std::byte* points) {
  constexpr int side = Tile + 2;
  const ptrdiff_t point_stride = ptrdiff_t{4} * shared.input_channels;
  const ptrdiff_t row_stride = shared.input_row;
  const ptrdiff_t pixel_stride = shared.input_pixel;
  for (ptrdiff_t next = 0; next < point_stride; next += vector_bytes) {
    const ptrdiff_t place = smaller(next, point_stride - vector_bytes);
    transform_square<side, side>(
        pixels + place, row_stride, pixel_stride, [](const auto& x, auto& y) TENON_INLINE_LAMBDA { spread(x, y); },
        [&](int row, const Floats(&values)[side]) TENON_INLINE_LAMBDA {
          std::byte* const to = points + row * side * point_stride + place;
          TENON_UNROLL
          for (int column = 0; column < side; ++column) store(values[column], to + column * point_stride);
        });
  }
}

template <int Tile, class Choices>
void from_points_of(const Winograd& shared, const Choices choices, Block used, const std::byte* points,
                    const std::byte* residual, std::byte* pixels) {
  constexpr int side = Tile + 2;
  const Winograd winograd = shared;  // a copy, which no store can change
  const ptrdiff_t point_stride = ptrdiff_t{4} * winograd.output_channels;
  for (ptrdiff_t next = 0; next < point_stride; next += vector_bytes) {
    const ptrdiff_t place = smaller(next, point_stride - vector_bytes);
    const Floats bias = load_floats(winograd.biases + place / 4);
    const RealPixels<1, Choices> epilogue(winograd.epilogue, place / 4);
    transform_square<side, Tile>(
        points + place, side * point_stride, point_stride,
        [](const auto& x, auto& y) TENON_INLINE_LAMBDA { collect(x, y); },
        [&](int row, const Floats(&values)[Tile]) TENON_INLINE_LAMBDA {
          TENON_UNROLL
          for (int column = 0; column < Tile; ++column) {
            if (!Choices::known && (row >= used.rows || column >= used.columns)) break;
            const std::byte* other =
                choices.has_residual ? residual + row * winograd.residual_row + column * winograd.residual_pixel + place
                                     : nullptr;
            epilogue.write({hn::Add(values[column], bias)}, choices, other,
                           pixels + row * winograd.output_row + column * winograd.output_pixel + place);
          }
        });
  }
}

inline void to_points(const Winograd& winograd, const std::byte* pixels, std::byte* points) {
  (winograd.tile == 4 ? to_points_of<4> : to_points_of<2>)(winograd, pixels, points);
}

inline void from_points(const Winograd& winograd, Block used, const std::byte* points, const std::byte* residual,
                        std::byte* pixels) {
  const auto with = [&]<class Choices>(Choices choices) {
    (winograd.tile == 4 ? from_points_of<4, Choices> : from_points_of<2, Choices>)(winograd, choices, used, points,
                                                                                   residual, pixels);
  };
  if (used.rows < winograd.tile || used.columns < winograd.tile) {
    return with(AnyChoices{lanes, false, residual != nullptr});
  }
  residual == nullptr ? with(KnownChoices<lanes, false, false>{}) : with(KnownChoices<lanes, false, true>{});
}

}  // namespace tenon::cpu::TENON_ISA
