// Constant weights, in the layouts that "kernels/product.cl" and "kernels/depthwise.cl" read.
#pragma once

#include "opencl/generator/tiling.hpp"

namespace tenon::opencl {

/// The narrowest type that holds quantized weights less their zero points: int8 or int16.
DataType centered_type(const TensorInfo& weights);

/// Weights of [batches * columns, depth] or else of [depth, columns], less their zero points, as elements of `type`.
Packed packed_weights(const Value& weights, const Product& product, bool depth_last, DataType type);

/// The int32 sum of each slot's weights, less their zero points.
Packed column_sums(const Value& weights, const Product& product, bool depth_last);

}  // namespace tenon::opencl
