// Tensors of any type as plain numbers, and back.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tenon/core/tensor.hpp"

namespace tenon::cli {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// The lowest and highest values of an integer or boolean type.
std::pair<double, double> integer_limits(DataType type);

/// Whether a tensor of this fixed shape fits `declared`, whose dimensions or rank may be free.
bool has_shape(const TensorInfo& declared, const Shape& shape);

std::vector<double> stored_values(const Tensor& tensor);

/// The elements, dequantized.
std::vector<double> real_values(const Tensor& tensor);

/// Sets the elements from `first` on, rounding and clamping if the tensor's type is no float.
void store_values(std::span<const double> values, Tensor& tensor, size_t first);

/// A tensor that stores `values` likewise.
Tensor from_stored_values(const TensorInfo& info, std::span<const double> values);

/// Turns real numbers into the nearest steps of `info`'s quantization, which its type may be unable to hold.
void quantize_values(const TensorInfo& info, std::span<double> values);

/// A tensor for the input of this name, quantized if that is. Notes any clipping.
Tensor from_real_values(const TensorInfo& info, std::vector<double> values, std::string_view name);

/// Float32 in place of a quantized type.
Tensor dequantized(const Tensor& tensor);

/// The positions of the `count` largest values, largest first. NaN is less than any number.
std::vector<size_t> largest_indices(std::span<const double> values, size_t count);

}  // namespace tenon::cli
