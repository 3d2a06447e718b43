// Small pieces of OpenCL C that several kinds of routine need.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/core/tensor_info.hpp"

namespace tenon::opencl {

/// The OpenCL type that stores `width` elements of `type`.
std::string type_name(DataType type, int64_t width = 1);

/// The unsigned type of this size, up to 16 bytes.
std::string_view bits_name(int64_t bytes);

/// The type in which kernels compute on elements of `type`: float32, int32 or int64.
DataType number_type(DataType type);

inline int64_t bytes_of(DataType type) { return static_cast<int64_t>(size_of(type)); }

/// The vector `x` in another type. Only floats become halves, and integers wrap.
std::string converted(std::string_view x, DataType from, DataType to, int64_t width);

/// The vector of `type` at `address`, which is aligned to its size, in the address space `space`.
std::string loaded(std::string_view space, std::string_view address, DataType type, int64_t width);
/// Likewise, the assignment that stores `x` there.
std::string stored(std::string_view space, std::string_view address, std::string_view x, DataType type, int64_t width);

/// Exactly `value`.
std::string literal(float value);
std::string literal(int64_t value, DataType type);
/// `value` as an element of `type` would hold it, in that type's number type.
std::string element_literal(double value, DataType type);

/// The stored values of `result` for the floats `scaled`, as `round_to` gives them.
std::string rounded(std::string_view scaled, const TensorInfo& result, int64_t width = 1);

/// The coordinate along `axis` of the element numbered `index` in a dense tensor of `shape`.
std::string coordinate(std::string_view index, std::span<const int64_t> shape, size_t axis);

/// Where the elements of a shape lie among other elements, given their numbers in a dense tensor.
class Layout {
 public:
  Layout(std::span<const int64_t> shape, std::span<const int64_t> strides, int64_t start = 0);

  std::string offset(std::string_view index) const;
  /// Whether each `width` elements from a multiple of `width` lie side by side, and on such a multiple.
  bool keeps_vectors(int64_t width) const;
  /// Whether they are all the same element.
  bool repeats_in_vectors(int64_t width) const;

 private:
  bool has_whole_vectors(int64_t width) const;

  // Axes that continue one another are merged, which saves a division for each.
  Shape sizes_;
  std::vector<int64_t> strides_;
  int64_t start_;
};

}  // namespace tenon::opencl
