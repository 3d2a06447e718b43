#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "tenon/core/tensor.hpp"

namespace [[gnu::visibility("default")]] tenon {

struct OnnxTensor {
  std::string name;  ///< may be empty
  Tensor tensor;
};

/// Reads a serialized `TensorProto`, as in the .pb files of ONNX's test data sets.
OnnxTensor read_onnx_tensor(std::span<const std::byte> content);

}  // namespace tenon
