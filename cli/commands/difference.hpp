#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "tenon/core/tensor.hpp"

namespace tenon::cli {

struct Tolerance {
  /// For floats, as a fraction of the expected tensor's largest magnitude. The default depends on their precision.
  std::optional<double> fraction;
  int steps = 0;  ///< for integers
};

/// How a tensor differs from the one expected. Integers are measured in steps of their stored values.
struct Difference {
  std::string name;
  TensorInfo info;
  std::optional<Shape> other_shape = {};  ///< if they cannot be compared at all
  double allowed = 0;
  size_t count = 0;  ///< of the elements that differ by more
  double largest = 0;
  size_t index = 0;  ///< of the element that differs most
  double value = 0;
  double expected = 0;

  bool departs() const { return other_shape || count > 0; }
};

/// If `tensor` is quantized, `expected` holds stored integers or else real floats. A NaN equals only a NaN.
Difference compare_tensors(std::string name, const Tensor& tensor, const Tensor& expected, const Tolerance& tolerance);

}  // namespace tenon::cli
