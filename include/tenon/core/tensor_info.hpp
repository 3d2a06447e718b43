#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tenon/core/data_type.hpp"
#include "tenon/core/shape.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// How stored integers stand for real numbers: real = scale * (stored - zero_point). Immutable, and cheap to copy.
class Quantization {
 public:
  /// None: the stored values mean themselves.
  Quantization() = default;
  /// One scale for the whole tensor. Throws unless it is positive and finite.
  Quantization(float scale, int32_t zero_point);
  /// A scale and a zero point for each index along `axis`. A single pair serves the whole tensor.
  Quantization(std::vector<float> scales, std::vector<int32_t> zero_points, int axis);

  explicit operator bool() const { return parameters_ != nullptr; }
  bool per_axis() const { return scales().size() > 1; }
  int axis() const { return parameters_ ? parameters_->axis : 0; }
  std::span<const float> scales() const { return parameters_ ? parameters_->scales : std::span<const float>(); }
  std::span<const int32_t> zero_points() const {
    return parameters_ ? parameters_->zero_points : std::span<const int32_t>();
  }

  /// The parameters at `index` along the axis; 1 and 0 where there is no quantization.
  float scale(int64_t index = 0) const { return parameters_ ? scales()[per_axis() ? index : 0] : 1.0F; }
  int32_t zero_point(int64_t index = 0) const { return parameters_ ? zero_points()[per_axis() ? index : 0] : 0; }

  bool operator==(const Quantization& other) const;

 private:
  struct Parameters {
    std::vector<float> scales;
    std::vector<int32_t> zero_points;
    int axis;
  };
  std::shared_ptr<const Parameters> parameters_;
};

/// What a tensor's elements are, whatever its shape.
struct ElementType {
  DataType type = DataType::float32;
  Quantization quantization = {};

  bool operator==(const ElementType&) const = default;
};

struct TensorInfo {
  DataType type = DataType::float32;
  Shape shape = {};
  Quantization quantization = {};

  ElementType element() const { return {type, quantization}; }
  int rank() const { return static_cast<int>(shape.size()); }
  int64_t element_count() const { return tenon::element_count(shape); }
  /// The size when dense. Throws if it overflows.
  size_t byte_count() const;

  bool operator==(const TensorInfo&) const = default;
};

/// Such as "uint8 [1, 224, 224, 3]".
std::string to_string(const TensorInfo& info);

}  // namespace tenon
