// NumPy's file of one array: https://numpy.org/doc/stable/reference/generated/numpy.lib.format.html
#pragma once

#include <string>
#include <string_view>

#include "tenon/core/tensor.hpp"

namespace tenon::cli {

bool is_npy(std::string_view content);

/// Takes either byte order, and C or Fortran order.
Tensor parse_npy(std::string_view content);

std::string to_npy(const Tensor& tensor);

}  // namespace tenon::cli
