// The phases of which routines are made. Each works on a part of its node's result that depends on `group`, and may
// read its input from a tile that an earlier phase filled, or leave its result in one.
#pragma once

#include <optional>
#include <string>

#include "opencl/generator/accessor.hpp"
#include "opencl/generator/tiling.hpp"

namespace tenon::opencl {

/// The widest vector, up to `most`, of which `count` elements are a whole number.
inline int64_t width_for(int64_t count, int64_t most = 4) { return count % most == 0 ? most : 1; }

// windows.cpp

/// A window along one spatial axis. An axis that the node lacks has one element.
struct WindowAxis {
  int64_t inputs = 1;
  int64_t outputs = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;

  /// The inputs from the first to the last that `count` neighbouring outputs read.
  int64_t span(int64_t count) const { return (count - 1) * stride + (taps - 1) * dilation + 1; }
};

/// Of a Conv, ConvTranspose or Pool.
struct Windows {
  WindowAxis height;
  WindowAxis width;
  bool transposed = false;

  int64_t taps() const { return height.taps * width.taps; }
  /// Whether each pixel reads only itself.
  bool is_pointwise() const;
};

Windows windows_of(const Task& task);
/// Defines what the macro SOURCE_PIXEL needs.
void define_windows(Routine& routine, const Windows& windows);

// sums.cpp

/// The furthest that a stored value can lie from a zero point.
int64_t largest_magnitude(const TensorInfo& info);
/// The type that holds a sum of this many of a product's terms.
DataType sum_type(const Task& task, int64_t terms);
/// Whether the node's weights are a constant matrix or kernel, which can be packed.
bool has_packed_weights(const Task& task);
/// Defines READ_PACK, for a product's constant weights.
void define_packed_weights(Routine& routine, const Task& task, const Product& product);
/// Defines W_ZERO(column), a quad of the zero points of weights that are not packed.
void define_weight_zeros(Routine& routine, const Task& task, const Product& product);
/// Defines RESULT, which makes a quad of the node's results from their sums.
void define_result(Routine& routine, const Task& task, const Product& product);

// products.cpp

/// The part of a product that a group computes, as expressions.
struct Patch {
  std::string batch;
  std::string row;  ///< of `r`
  std::string first_column;
  std::optional<Tile> input = {};
  std::optional<Tile> output = {};
};

/// Of a Conv, ConvTranspose or MatMul.
Product product_of(const Task& task);
void add_product(Routine& routine, const Task& task, const Product& product, const Tiling& tiling, const Patch& patch);
/// The parts of that which do not depend on the node.
void define_tiling(Routine& routine, const Product& product, const Tiling& tiling, const Patch& patch);
void add_product_phase(Routine& routine, const Tiling& tiling);
void define_plain_terms(Routine& routine, const Product& product, int32_t zero_point);
void define_unpacked_weights(Routine& routine, const Scene& scene, ValueId weights, const Product& product,
                             bool depth_last, std::string_view start);
/// Where the matrix numbered BATCH among `batches` starts in an operand of this shape.
std::string matrix_start(const Shape& operand, std::span<const int64_t> batches);

// depthwise.cpp

/// The part of a depthwise convolution that a group computes; see "kernels/depthwise.cl".
struct Region {
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t tile;
  std::string first_picture = "0";
  std::string first_y = "0";
  std::string first_x = "0";
  std::string first_channel = "0";
  std::string first_item = "0";
  std::string input_pixel = {};  ///< of `picture`, `y` and `x`: the row of the input tile
  std::optional<Tile> input = {};
  std::optional<Tile> output = {};

  int64_t items() const { return height * divide_up(width, tile) * divide_up(channels, 4); }
};

bool is_depthwise(const Task& task);
GroupTime depthwise_time(const Traits& traits, const Windows& windows, int64_t items, int64_t tile);
void add_depthwise(Routine& routine, const Task& task, const Region& region, int64_t items);

// reductions.cpp

/// How a group's work-items share the rows of a reduction; see "kernels/prelude.cl".
struct Rows {
  int64_t rows;
  int64_t count;  ///< of the elements in each
  int64_t width = 1;
  bool along = false;
  int64_t parts = 1;

  int64_t items() const { return along ? rows : rows / width; }
};

/// Of a Pool, Reduce, Softmax or Norm.
Rows rows_of(const Task& task);
GroupTime reduction_time(const Traits& traits, const Rows& rows, int64_t items);
void define_rows(Routine& routine, const Traits& traits, const Rows& rows, DataType numbers,
                 std::string_view first_item);
/// The local memory that such a phase may borrow.
int64_t fold_bytes(const Traits& traits);
void add_reduce(Routine& routine, const Task& task, const Rows& rows, std::string_view first_item, int64_t items,
                const std::optional<Tile>& output = {});
/// Defines all that a softmax of floats needs beside its rows, SOURCE, READ_X and EMIT.
void define_float_softmax(Routine& routine, const op::Softmax& softmax, int64_t width, bool zeroes_nans = false);

}  // namespace tenon::opencl
