#pragma once

#include <string_view>

#include "tenon/core/tensor.hpp"
#include "tenon/graph/graph.hpp"

namespace tenon::cli {

/// A free first dimension becomes 1.
Shape with_batch_of_one(Shape shape);

/// An array of the input's own type or, if `quantizes` and the input is quantized, of real numbers.
Tensor array_input(const Tensor& array, const TensorSpec& spec, bool quantizes);

/// Likewise for numbers in text, which take the input's type and shape. Their count settles one free dimension.
Tensor text_input(std::string_view text, const TensorSpec& spec, bool quantizes);

}  // namespace tenon::cli
