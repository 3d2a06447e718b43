#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "tenon/core/tensor.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// What a model's file says about one node of an operator that Tenon does not define.
struct CustomAttributes {
  using Value =
      std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>, std::vector<std::string>>;

  std::vector<std::byte> bytes = {};                     ///< opaque, such as TFLite's custom options
  std::map<std::string, Value, std::less<>> named = {};  ///< such as ONNX's attributes
};

/// An operator that the application defines. Any thread may call its functions, and several at once.
struct CustomOperator {
  /// The outputs' shapes, given the inputs' fixed ones. Without this rule, they are as the model declares them.
  std::function<std::vector<Shape>(const CustomAttributes&, std::span<const TensorInfo> inputs)> shapes = {};
  /// Writes every byte of each dense output, in host memory. Without this function, a backend must know the operator.
  std::function<void(const CustomAttributes&, std::span<const TensorView> inputs,
                     std::span<const std::span<std::byte>> outputs)>
      compute = {};
};

/// By name: TFLite's custom code, or ONNX's domain and type joined by a dot, such as "com.example.Swirl".
using CustomOperators = std::map<std::string, CustomOperator, std::less<>>;

}  // namespace tenon
