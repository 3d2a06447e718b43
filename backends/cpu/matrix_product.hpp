#pragma once

#include <vector>

#include "cpu/machine.hpp"
#include "cpu/packing.hpp"

namespace tenon::cpu {

/// c = a * b, where b is dense and has `depth` rows and `columns` columns, or the reverse if `transpose_b`.
struct MatrixSizes {
  int64_t most_rows;  ///< in one call
  int64_t depth;
  int64_t columns;
  bool transpose_b;
  int64_t a_stride;  ///< between rows, in bytes
  int64_t c_stride;

  /// Whether the product kernels, whose offsets have 32 bits, can take them.
  bool are_modest() const { return depth > 0 && std::max(a_stride, c_stride) < (int64_t{1} << 30) / most_rows; }
};

/// Runs the product kernels on a matrix b that need not be known before the run. It is packed a range of panels at a
/// time, and each column of c is the same in any range and for any number of rows.
class MatrixProduct {
 public:
  /// With so few rows in all, reading b in place is quicker than packing it.
  static constexpr int64_t most_rows_in_place = 3;

  /// Of reals.
  MatrixProduct(const Kernels& kernels, const MatrixSizes& sizes, bool in_place = false);
  /// With the types, quantization and constant bias of a MatMul. A quantized `a` is int16, less its zero point, and
  /// has an even number of readable elements in each row.
  MatrixProduct(const Kernels& kernels, const MatrixSizes& sizes, const Graph& graph, const Node& node);

  Range all_panels() const { return {0, std::ssize(layout_.panels)}; }
  int64_t packed_bytes(Range panels) const;

  /// Returns what `multiply` takes: `packed`, or `b` itself if that is read in place.
  const std::byte* pack(const std::byte* b, Range panels, std::byte* packed) const;
  /// `c` is the first row's first column, whatever the panels.
  void multiply(const std::byte* a, int64_t rows, const std::byte* packed, Range panels, std::byte* c) const;

 private:
  MatrixProduct(const Kernels& kernels, const MatrixSizes& sizes, Mac mac);
  void pack_reals(const std::byte* b, const Panel& panel, std::byte* to) const;
  void pack_pairs(const std::byte* b, const Panel& panel, std::byte* to) const;
  void multiply_in_place(const std::byte* a, const std::byte* b, Range panels, std::byte* c) const;

  const Kernels& kernels_;
  MatrixSizes sizes_;
  Mac mac_;
  ProductLayout layout_;
  Strides b_strides_;  // in elements, along the depth and along the columns
  bool in_place_ = false;
  Encoding b_encoding_ = {};
  PackedChannels channels_;
  Epilogue epilogue_ = {};
  std::vector<int32_t> a_rows_;
  std::vector<int32_t> c_rows_;
};

/// Whether `node` is a product that `add_matmul` runs as fast as a layer would, and with no packing.
bool streams_its_matrix(const Graph& graph, const Node& node);

/// For each matrix of a result with these leading axes, which of an operand's matrices it takes.
std::vector<int64_t> matrix_indices(std::span<const int64_t> operand, std::span<const int64_t> leading);

/// All of a shape but its last two axes, or as many as it has.
inline std::span<const int64_t> leading_axes(std::span<const int64_t> shape, size_t matrix_rank = 2) {
  return shape.first(shape.size() - std::min(shape.size(), matrix_rank));
}

}  // namespace tenon::cpu
