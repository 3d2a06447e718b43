// What the vector kernels take. The sources in this folder are compiled once for each instruction set, so they may
// share no function with the rest of the library: these are plain data alone.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon::cpu {

/// How values lie in memory. All but `real` hold a quantized value less its zero point, plus `Encoding::offset`.
enum class Format : uint8_t { real, int16, int8, uint8 };

struct Encoding {
  Format format = Format::real;
  int32_t offset = 0;  ///< 0 but for the 8-bit formats
};

/// Bounds on a real value, or on a quantized one less its zero point.
struct Clamp {
  float low;
  float high;
};

// ---- Products: convolutions, matrix products and quantized averages

/// The multiply-accumulate step of a product. A dense one broadcasts a few bytes of input against a vector of weights,
/// a channel to a lane. A twin one broadcasts twice as many, and gives each channel two lanes. A dot takes a vector of
/// input and of weights for one channel. The rest are channelwise: they take a vector of input, a channel to a lane.
enum class Mac : uint8_t {
  dense_real,
  dense_pairs,           ///< two int16 inputs by two int16 weights
  dense_narrow_pairs,    ///< likewise, with the weights kept in 8 bits
  dense_rescaled_pairs,  ///< likewise, between `round_rows` and a real result
  dense_raw_pairs,       ///< two int16 inputs by two int16 weights, whose sums are stored as they are
  dense_bytes,           ///< 8-bit inputs by int8 weights; not on every processor
  twin_real,             ///< nor are these two
  twin_bytes,
  dot_real,
  dot_pairs,
  channelwise_real,
  channelwise_pairs,  ///< two taps of int16 at a time
  sliding_real,       ///< these two compute the same for the windows that `Slide` lists
  sliding_pairs,
};
inline constexpr Mac first_channelwise_mac = Mac::channelwise_real;
inline constexpr int mac_count = static_cast<int>(Mac::sliding_pairs) + 1;

/// What packing must know of an instruction set's integer steps.
struct Steps {
  Format byte_format;    ///< of the input of `dense_bytes`
  int bytes_at_once;     ///< that it takes of each pixel
  bool pairs_lie_apart;  ///< A panel has the first weights of a step's pairs, and then the second ones.
};

inline constexpr int64_t most_rounded_columns = 1 << 18;
inline constexpr int most_dot_channels = 3;  ///< in a panel

/// What becomes of a product's sums, in the order of these fields. Arrays have two vectors for each panel.
struct Epilogue {
  const float* scales;  ///< for integer sums; none may reach 2^31 when it is scaled
  const float* biases;  ///< for `dense_rescaled_pairs`
  Clamp clamp;
  // With a residual, a quantized result is round(x) * own_scale + residual * residual_scale.
  Encoding residual;
  float own_scale;
  float residual_scale;
  Clamp residual_clamp;
  Encoding output;
};

/// Output channels that a kernel computes together: one vector of sums, or two. Where the channels do not divide
/// evenly, the last panel overlaps the one before. For dots, each channel has a vector of weights to itself.
///
/// Two vectors of integer sums hold their channels in the order that packing them to int16 undoes: four channels in
/// the first, the next four in the second, and so on.
struct Panel {
  int32_t first_channel;
  int32_t input_offset;  ///< in bytes, from a pixel's start
  int16_t vectors;
  int16_t channels;          ///< fewer than its lanes only when a whole group has no more
  ptrdiff_t weights_offset;  ///< to its weights, which go by segment, step, vector and lane
};

/// A window of 3 or 5 taps a side with a stride of 1 or 2, or a real one of 7 with a stride of 1.
struct Slide {
  int size;
  int stride;
  int dilation;     ///< 1 unless the stride is
  int width;        ///< of a band, in pixels
  bool down;        ///< It slides down the band's columns, and not along its rows.
  ptrdiff_t along;  ///< between taps, in bytes
  ptrdiff_t across;
  // Real windows leave out the columns of padding, which are before `first_column` and from `end_column` on.
  int first_column;
  int end_column;
  // If the band has `zeros`, its input is the picture itself, without padding.
  int input_rows;
  int row_stride;
  int row_dilation;
  // From a band to the next one's new rows, which are fetched in order while the panels stride through these; or 0.
  ptrdiff_t input_ahead = 0;
  ptrdiff_t output_ahead = 0;
};

/// The part of a product that is the same in every run. Each output pixel is a sum over `segments`: runs of adjacent
/// input at fixed distances from the pixel's own place. Padding is in the input already.
struct Product {
  const int32_t* input_pixels;  ///< in bytes, for each pixel of a band
  const int32_t* output_pixels;
  const int32_t* segments;       ///< in bytes; an even number for the channelwise steps that take pairs
  const int32_t* skipped_steps;  ///< of the weights, before each segment or pair; or null
  int segment_count;
  int segment_steps;
  int last_step_excess;  ///< in bytes, past the end of each segment of a dot or twin step
  Slide slide;

  const Panel* panels;
  const std::byte* weights;
  const std::byte* initial;  ///< the sums' first values, two vectors for each panel
  /// For `dense_bytes`, a panel whose weights all are what the others' lack; or null. Each pixel's sum with it is
  /// computed once, and added to all of its channels.
  const Panel* shift_panel;

  ptrdiff_t residual_stride;  ///< between pixels
  Epilogue epilogue;
};

/// The pixels and channels that one call computes.
struct Band {
  const std::byte* input;
  std::byte* output;
  const std::byte* residual;  ///< or null
  const float* pixel_scales;  ///< a factor for each pixel's channelwise or rescaled sum, or null
  int pixels;
  int first_panel;
  int end_panel;
  const std::byte* zeros = nullptr;  ///< for a real `Slide`, a row that stands for the padding
  int top = 0;                       ///< the row of the picture at which `input` then is
  int32_t* shifts = nullptr;         ///< room for each pixel's sum with the `shift_panel`, if there is one
};

/// Winograd's transforms turn a 3x3 convolution of one square tile into a product for each of (tile + 2)^2 points.
/// Tiles of 2 use the points 0, +-1 and infinity. Real tiles of 4 use 0, +-`winograd_near`, +-`winograd_far` and
/// infinity, which round far less than whole numbers do.
///
/// Quantized tiles of 4 use 0, +-1, +-2 and infinity. Their points are int16, and their sums are exact but for wrapping
/// around. Whole weights make the results 4 or 576 times too large, so of 32 bits they keep 30 or 26.
inline constexpr float winograd_near = 0.625F;
inline constexpr float winograd_far = 1.5F;

struct Winograd {
  int tile;
  bool quantized;
  int input_channels;  ///< at least a vector of them, as are the output's
  int output_channels;
  ptrdiff_t input_row;  ///< strides, in bytes
  ptrdiff_t input_pixel;
  ptrdiff_t output_row;
  ptrdiff_t output_pixel;
  ptrdiff_t residual_row;
  ptrdiff_t residual_pixel;
  const int32_t* biases;  ///< the bits of floats, unless it is quantized
  Epilogue epilogue;      ///< whose scales go by channel
};

// ---- Everything else

/// Rows of `columns` elements. An operand's `column` stride is its element's size, or 0 where it repeats.
struct Strides {
  ptrdiff_t row;
  ptrdiff_t column;
};

struct Block {
  int64_t rows;
  int64_t columns;
};

/// Copies units of any size. Strides are free.
struct Copy {
  size_t unit;
  Strides from;
  Strides to;
};

/// Changes the format of 8-bit values, or copies others.
struct Recode {
  Encoding from;
  Encoding to;
};

struct OperatorKernels;

struct Kernels {
  int lanes;       ///< of 32 bits
  bool has_masks;  ///< Part of a vector is stored as quickly as a whole one.
  Steps steps;
  void (*products[mac_count])(const Product&, const Band&);  ///< null where the processor lacks the step
  /// One tile each. Points go by row and column, and hold their channels densely.
  void (*to_points)(const Winograd&, const std::byte* pixels, std::byte* points);
  void (*from_points)(const Winograd&, Block used, const std::byte* points, const std::byte* residual,
                      std::byte* pixels);
  /// To int16, in steps that are a power of two: the finest at which no sum of products with int8s can overflow.
  void (*round_rows)(Block, const std::byte* from, ptrdiff_t from_row, std::byte* to, ptrdiff_t to_row, float* scales);

  void (*copy)(const Copy&, Block, const std::byte* from, std::byte* to);
  void (*recode)(const Recode&, Block, const std::byte* from, ptrdiff_t from_row, std::byte* to, ptrdiff_t to_row);
  /// Packs the rows of 8-bit values, which have twice the lanes at most, as a panel of `dense_pairs`.
  void (*pack_pairs)(Encoding, Block, const std::byte* from, ptrdiff_t from_row, std::byte* to);
  const OperatorKernels& operators;
};

}  // namespace tenon::cpu
