// Generated layers, of which both single operators and chains are made. Each keeps values at about unit size.
#pragma once

#include "conformance/draft.hpp"

namespace tenon::conformance {

/// A kernel's size and how it slides.
struct Sliding {
  Shape kernel;
  Window window;
};

/// A square kernel with one stride and "same" padding, as in most networks.
Sliding regular_sliding(Draft& draft, const Shape& picture, int64_t size, int64_t stride);

/// Half of the time a regular one, and else with any sizes, strides, dilations and padding that fit.
Sliding any_sliding(Draft& draft, const Shape& picture);

/// Adds a Conv, ConvTranspose or MatMul of `x` with new weights, and most often a bias. The weights have their output
/// channels along `channel_axis`, and `depth` products go into each sum.
ValueId add_product(Draft& draft, Operator op, ValueId x, Shape weights, int channel_axis, int64_t depth);

/// Likewise for a float `x` and int8 weights.
ValueId add_dynamic_range(Draft& draft, Operator op, ValueId x, const Shape& weights, int channel_axis);

ValueId add_conv(Draft& draft, ValueId x, const Sliding& sliding, int64_t channels, int64_t groups = 1);
ValueId add_depthwise(Draft& draft, ValueId x, const Sliding& sliding, int64_t multiplier = 1);
ValueId add_pointwise(Draft& draft, ValueId x, int64_t channels);
/// `batch` gives the weights leading axes.
ValueId add_matmul(Draft& draft, ValueId x, int64_t columns, Shape batch = {});
ValueId add_pool(Draft& draft, ValueId x, const Sliding& sliding);

/// A random graph in which tensors may share bytes.
void shared_bytes(Draft& draft);

/// ReLU, ReLU6 or another clamp.
op::Unary any_clamp(Draft& draft);
ValueId add_clamp(Draft& draft, ValueId x);
/// Any activation, or none.
ValueId add_activation(Draft& draft, ValueId x);

}  // namespace tenon::conformance
