// What the kernels of everything but products and copies take. As in "kernels.hpp", these are plain data alone.
#pragma once

#include "cpu/kernels/kernels.hpp"

namespace tenon::cpu {

// ---- Elementwise

/// Quantizing divides by `scale`; dequantizing and requantizing multiply by it.
struct Rescale {
  Encoding from;
  Encoding to;
  float scale;
  Clamp clamp;
};

enum class UnaryKernel : uint8_t {
  clamp,
  abs,
  neg,
  sqrt,
  rsqrt,
  reciprocal,
  exp,
  log,
  sin,
  cos,
  erf,
  tanh,
  sigmoid,
  softplus,
  swish,
  elu,
  gelu,
  gelu_tanh,
  floor,
  ceil,
  round,
  square,
  cube,
  half_power,  ///< as `pow` has it, which differs from `sqrt` at -0 and minus infinity
  inverse_half_power,
  hard_sigmoid,
  hard_swish,
  leaky_relu,
};

struct UnaryArguments {
  UnaryKernel function;
  float alpha;
  float beta;
};

enum class BinaryKernel : uint8_t { add, sub, mul, div, min, max, squared_difference, prelu };

/// Real, or else 8-bit: a * a_scale + b * b_scale, a * b * a_scale, or the `min` or `max` of stored values.
struct BinaryArguments {
  BinaryKernel function;
  Encoding a;
  Encoding b;
  Encoding output;
  float a_scale;
  float b_scale;
  Clamp clamp;
  Strides a_strides;
  Strides b_strides;
  ptrdiff_t output_row;
};

/// The orders of two reals for which a comparison is true.
struct Comparison {
  bool less;
  bool equal;
  bool greater;
  bool unordered;
};

/// An operand's row. Its `step` is the element's size, or 0 where one element repeats.
struct Run {
  const std::byte* start;
  ptrdiff_t step;
};

using CastKernel = void (*)(int64_t count, const std::byte* from, std::byte* to);

/// To and from float32. They are null where the processor lacks the instructions.
struct Casts {
  CastKernel to_real;
  CastKernel from_real;
};

// ---- Reductions

/// Kernels that work on each row of a block, and on each of its columns. Rows are `stride` bytes apart. A result of
/// one element for each line is dense, and any other lies as the input does.
template <class Arguments>
struct LineKernels {
  using Kernel = void (*)(const Arguments&, Block, ptrdiff_t stride, const std::byte* from, std::byte* to);
  Kernel rows;
  Kernel columns;
};

/// Sums, times `scale`.
struct Sum {
  Encoding from;
  Encoding to;
  float scale;
  Clamp clamp;
};

/// The largest element or the smallest, where NaN is both.
struct Extreme {
  Encoding encoding;
  bool smallest;
  bool gives_index;  ///< the first, as int64; lines are then shorter than 2^31
};

/// Each element of a block is the largest of a window of inputs, or else their real sum times a factor.
struct Pooling {
  Format format;
  bool adds;
  Block taps;
  Strides tap_strides;  ///< in bytes, as are the rows'
  ptrdiff_t from_row;
  ptrdiff_t to_row;
  float factor = 1;
  const float* factors = nullptr;  ///< in its place, for each element
  ptrdiff_t factor_row = 0;
};

struct RealSoftmax {
  float beta;  ///< positive
  bool log;
};

/// The 8-bit form of `SoftmaxRule`.
struct ByteSoftmax {
  Encoding from;
  Encoding to;
  Clamp clamp;
  int32_t exponentials[256];
  float multiplier;
};

struct RowNorm {
  float epsilon;
  bool centered;
  Clamp clamp;
};

/// (x - mean) * factor + bias, with an entry of each for each column.
struct ColumnNorm {
  const float* means;
  const float* factors;
  const float* biases;
  Clamp clamp;
};

// ---- Convolutions with their channels first

/// Rows of one output that are computed together, if the first and the last have windows that touch.
inline constexpr int stacked_rows = 4;

/// One group's outputs, each of which is a plane. Rows have at least a vector of pixels.
struct PlanarProduct {
  const ptrdiff_t* terms;  ///< in bytes, from an output's own place in the first plane of input
  int64_t term_count;
  int64_t row_terms;  ///< that the window moves by for each row, if rows stack; or 0. `terms` then go on past it.
  int64_t outputs;
  const float* weights;  ///< by output and term
  const float* biases;
  Clamp clamp;
  ptrdiff_t from_row;
  ptrdiff_t to_row;
  ptrdiff_t to_plane;
};

// ---- Recurrent cells

/// Part of one step of a recurrent layer with the usual activations, for one entry of its batch. The input, output and
/// bias have `count` elements for each gate. The others have `padded`, which makes whole vectors.
struct Cells {
  int64_t count;
  int64_t padded;
  Clamp gate_bounds;
  Clamp cell_bounds;
  const float* input;
  const float* products;  ///< of the recurrent weights
  const float* bias;      ///< a gru's
  float* hidden;
  float* other;  ///< an lstm's cell state, or where `gru_reset` writes s * h
  float* output;
};

using CellKernel = void (*)(const Cells&);

/// As `FixedMultiplier`.
struct FixedFactor {
  int32_t fraction;
  int exponent;
};

/// An `op::FixedPointLstm`, with the numbers of its `LstmRule`. Its cells go in blocks of twice the lanes. Weights go
/// by block, pair of inputs, gate, cell and input; biases by block, gate and cell. Both are padded with zeros.
struct FixedCells {
  int64_t count;
  int64_t features;
  const int16_t* x_weights = nullptr;
  const int16_t* h_weights = nullptr;
  const int32_t* biases = nullptr;
  FixedFactor from_x[4] = {};
  FixedFactor from_h[4] = {};
  FixedFactor output;
  int32_t x_zero;
  int32_t h_zero;
  int cell_integer_bits;
  int16_t lowest_cell;
  int16_t highest_cell;
};

/// What one entry of the batch works on, in whole blocks. x and h are less their zero points.
struct FixedState {
  int16_t* x;
  int16_t* h;
  int16_t* c;
  int16_t* gates;
};

// ---- Resizing

struct BlendTap {
  ptrdiff_t low;  ///< in bytes
  ptrdiff_t high;
  float weight;
};

/// Up to a vector of adjacent outputs in a row, whose inputs all lie within one vector.
struct BlendPiece {
  int32_t lows[16] = {};  ///< the lanes of those inputs
  int32_t highs[16] = {};
  float weights[16] = {};
  int32_t from;  ///< in bytes
  int32_t count = 0;
};

inline constexpr int64_t most_blended_at_once = 2048;  ///< elements of a row

/// Linear resizing along columns, and then along rows if `blends_rows`. If not, each row is its tap's `low`.
struct Blend {
  Encoding encoding;
  const BlendTap* columns;
  int64_t column_count;
  int64_t channels;
  bool blends_rows;
  ptrdiff_t picture_bytes;   ///< of the input
  const BlendPiece* pieces;  ///< the same as `columns`, for short rows of few channels; or null
};

/// Makes a piece of a row from two pieces of another. Pieces have 16 bytes, or a whole vector's if the shuffle is wide.
struct alignas(64) Shuffle {
  static constexpr int block = 16;
  static constexpr uint8_t none = 128;

  /// Each byte's place in the first piece, and then in the second, of which one is `none`. In a wide shuffle, it is
  /// each byte's place in its own block of the `words`.
  uint8_t bytes[64] = {};
  int32_t words[16] = {};  ///< the lane of each, counting through both pieces
  int32_t from[2];         ///< in bytes
  int32_t to;
};

/// Where the rows of a block start: evenly spaced, or else at the listed offsets.
struct SourceRows {
  const std::byte* start;
  ptrdiff_t stride;
  const ptrdiff_t* offsets = nullptr;
};

/// Each row takes a shuffle for each of the block's columns.
using ShuffleKernel = void (*)(const Shuffle*, Block, SourceRows from, std::byte* to, ptrdiff_t to_row);

struct OperatorKernels {
  void (*rescale)(const Rescale&, int64_t count, const std::byte* from, std::byte* to);
  void (*look_up)(const uint8_t* table, int64_t count, const std::byte* from, std::byte* to);
  void (*unary)(const UnaryArguments&, int64_t count, const std::byte* from, std::byte* to);
  void (*binary)(const BinaryArguments&, Block, const std::byte* a, const std::byte* b, std::byte* to);
  /// `add`, `sub` or `mul` of 32-bit integers, which wrap around.
  void (*wrapping)(BinaryKernel, int64_t count, Run a, Run b, std::byte* to);
  void (*compare)(Comparison, int64_t count, Run a, Run b, std::byte* to);
  void (*select_words)(int64_t count, Run condition, Run if_true, Run if_false, std::byte* to);  ///< of 4 bytes
  Casts float16, int8, uint8, int16, int32, int64, boolean;

  LineKernels<Sum> sum;
  LineKernels<Extreme> extreme;
  LineKernels<RealSoftmax> real_softmax;  ///< may work in place
  LineKernels<ByteSoftmax> byte_softmax;
  void (*pool)(const Pooling&, Block, const std::byte* from, std::byte* to);

  /// These take dense rows, and may work in place. The scale and bias have a row's length, or are null.
  void (*normalize_rows)(const RowNorm&, Block, const float* from, const float* scale, const float* bias, float* to);
  void (*normalize_columns)(const ColumnNorm&, Block, const float* from, float* to);
  /// Each column's mean, or 0 if not `centered`, and the sum of its squared distances from that.
  void (*column_moments)(bool centered, Block, const float* from, float* means, float* squares);

  /// A matrix times a vector, and a vector times a matrix.
  void (*dot_rows)(Block, const std::byte* matrix, ptrdiff_t stride, const float* vector, float* to);
  void (*weigh_rows)(Block, const std::byte* matrix, ptrdiff_t stride, const float* vector, float* to);
  void (*convolve_planes)(const PlanarProduct&, Block, const std::byte* from, std::byte* to);
  /// scores * scale + mask, in place; or the mask alone, if it `replaces` and is not 0.
  void (*mask_scores)(float scale, bool replaces, int64_t count, Run mask, std::byte* scores);

  CellKernel plain_cells, lstm, gru_reset, gru_after_reset, gru_resetting;
  void (*fixed_point_lstm)(const FixedCells&, const FixedState&, const std::byte* input, std::byte* output);

  void (*blend)(const Blend&, const BlendTap* rows, int64_t row_count, const std::byte* picture, std::byte* to);
  /// Copies the `unit` bytes at each of the offsets.
  void (*gather)(size_t unit, const ptrdiff_t* offsets, int64_t count, const std::byte* from, std::byte* to);
  ShuffleKernel narrow_shuffle, wide_shuffle;
};

}  // namespace tenon::cpu
