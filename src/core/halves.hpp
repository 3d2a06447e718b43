#pragma once

#include <cstddef>
#include <span>

#include "tenon/core/tensor.hpp"

namespace tenon {

/// The float32 tensor with the values of these float16 elements, which need not be aligned.
Tensor widen_halves(Shape shape, std::span<const std::byte> halves);

}  // namespace tenon
