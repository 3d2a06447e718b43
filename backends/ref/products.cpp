// Conv, ConvTranspose and MatMul: each output is a sum of products, and a bias.
#include "core/fail.hpp"
#include "core/watch.hpp"
#include "ref/elements.hpp"
#include "ref/patches.hpp"
#include "ref/steps.hpp"
#include "ref/walk.hpp"

namespace tenon::ref {
namespace {

/// Evenly spaced elements of an operand.
struct Line {
  const std::byte* data;
  int64_t start;
  int64_t stride;
  int64_t zero_point;
};

template <class Sum, class A, class B>
Sum dot(const Line& a, const Line& b, int64_t length) {
  const auto element = [](auto zero, const Line& line, int64_t index) {
    const Sum value = load<Sum, decltype(zero)>(line.data, line.start + index * line.stride);
    return std::is_integral_v<Sum> ? value - line.zero_point : value;
  };
  Sum sum = 0;
  for (int64_t index = 0; index < length; ++index) sum += element(A{}, a, index) * element(B{}, b, index);
  return sum;
}

/// The arithmetic, where `Sum` is double for floats and uint64_t for integers. Quantized sums never wrap around.
template <class Sum>
class Products {
 public:
  Products(const Signature& signature, int64_t channels)
      : dot_(dot_for(signature.inputs[0].type, signature.inputs[1].type)),
        read_bias_(signature.inputs.size() > 2 ? reader<Sum>(signature.inputs[2].type) : nullptr),
        write_(writer<Sum>(signature.output.type)),
        output_(signature.output.element()),
        input_zero_point_(signature.inputs[0].quantization.zero_point()),
        weights_(signature.inputs[1].quantization) {
    if (!output_.quantization) return;
    room_ = hold_room(channels, sizeof(float));
    for (int64_t channel = 0; channel < channels; ++channel) {
      multipliers_.push_back(product_multiplier(signature.inputs[0].quantization.scale(), weights_.scale(channel),
                                                output_.quantization.scale()));
    }
  }

  /// Writes output `index`. `for_each_line(add)` calls `add(input start, weight start)` for the lines of `length`
  /// products that make it up.
  template <class ForEachLine>
  void compute(Operands operands, int64_t index, int64_t channel, int64_t length, int64_t weight_stride,
               const ForEachLine& for_each_line) const {
    const int64_t weight_zero_point = weights_.zero_point(channel);
    Sum sum = 0;
    for_each_line([&](int64_t input, int64_t weight) {
      sum += dot_({operands[0], input, 1, input_zero_point_}, {operands[1], weight, weight_stride, weight_zero_point},
                  length);
    });
    const Sum bias = read_bias_ ? read_bias_(operands[2], channel) : 0;
    if constexpr (std::is_floating_point_v<Sum>) sum *= weights_.scale(channel);
    write_(operands[read_bias_ ? 3 : 2], index, output_.quantization ? requantize(sum, bias, channel) : sum + bias);
  }

 private:
  using Dot = Sum (*)(const Line&, const Line&, int64_t);

  static Dot dot_for(DataType a_type, DataType b_type) {
    return with_type(a_type, [&]<class A>(A) {
      return with_type(b_type, [&]<class B>(B) -> Dot {
        constexpr bool quantizable = std::is_integral_v<A> && std::is_integral_v<B> && sizeof(A) <= 2 && sizeof(B) <= 2;
        constexpr bool dynamic_range = std::is_same_v<A, float> && std::is_same_v<B, int8_t>;
        if constexpr (std::is_integral_v<A> == std::is_integral_v<Sum> &&
                      (std::is_same_v<A, B> || quantizable || dynamic_range)) {
          return dot<Sum, A, B>;
        } else {
          fail(ErrorCode::unsupported, "{} cannot be multiplied by {}", to_string(a_type), to_string(b_type));
        }
      });
    });
  }

  Sum requantize(Sum sum, Sum bias, int64_t channel) const {
    // An int64 bias may leave no room for the sum.
    const auto total = static_cast<__int128>(static_cast<int64_t>(sum)) + static_cast<int64_t>(bias);
    return round_to(static_cast<float>(total) * multipliers_[channel], output_.quantization.zero_point(), output_.type);
  }

  Dot dot_;
  Sum (*read_bias_)(const std::byte*, int64_t);
  void (*write_)(std::byte*, int64_t, Sum);
  ElementType output_;
  int32_t input_zero_point_;
  Quantization weights_;
  HeldRoom room_;
  std::vector<float> multipliers_;
};

/// Calls `make(products)` with the arithmetic for the node's types.
template <class Make>
Step with_products(const Signature& signature, Make make) {
  const int64_t channels = signature.output.shape.back();
  if (is_float(signature.output.type)) return make(Products<double>(signature, channels));
  return make(Products<uint64_t>(signature, channels));
}

Step convolution_step(const Window& window, int64_t groups, Patches::Direction direction, const Signature& signature) {
  const Shape& weights = signature.inputs[1].shape;
  const auto kernel = std::span(weights).subspan(1, weights.size() - 2);
  const Patches patches(window, kernel, signature.inputs[0].shape, signature.output.shape, direction);
  const int64_t taps = element_count(kernel);
  const int64_t group_inputs = weights.back();
  const int64_t group_outputs = weights.front() / groups;
  return with_products(signature, [&](const auto& products) -> Step {
    return [=](Operands operands) {
      patches.for_each([&](int64_t output_pixel, const Patch& patch) {
        for (int64_t group = 0; group < groups; ++group) {
          for (int64_t channel = group * group_outputs; channel < (group + 1) * group_outputs; ++channel) {
            const int64_t index = output_pixel * groups * group_outputs + channel;
            products.compute(operands, index, channel, group_inputs, 1, [&](const auto& add) {
              if (group_inputs == 0) return;  // Empty weights can have a kernel of any size.
              patch.for_each([&](int64_t pixel, int64_t tap) {
                add((pixel * groups + group) * group_inputs, (channel * taps + tap) * group_inputs);
              });
            });
          }
        }
      });
    };
  });
}

/// The shape without its last `count` axes, or with none if it has fewer.
std::span<const int64_t> leading_axes(std::span<const int64_t> shape, size_t count) {
  return shape.first(shape.size() - std::min(count, shape.size()));
}

}  // namespace

Step step_for(const op::Conv& conv, const Signature& signature) {
  return convolution_step(conv.window, conv.groups, Patches::Direction::forward, signature);
}

Step step_for(const op::ConvTranspose& conv, const Signature& signature) {
  return convolution_step(conv.window, conv.groups, Patches::Direction::transposed, signature);
}

Step step_for(const op::MatMul& matmul, const Signature& signature) {
  const Shape& a = signature.inputs[0].shape;
  const bool has_rows = a.size() > 1;
  const int64_t m = has_rows ? a[a.size() - 2] : 1;
  const int64_t k = a.back();
  const int64_t n = signature.output.shape.back();
  const int64_t b_column_stride = matmul.transpose_b ? k : 1;
  const int64_t b_row_stride = matmul.transpose_b ? 1 : n;
  const auto matrices = broadcast_walk(leading_axes(signature.output.shape, has_rows ? 2 : 1), leading_axes(a, 2),
                                       leading_axes(signature.inputs[1].shape, 2));
  return with_products(signature, [&](const auto& products) -> Step {
    return [=](Operands operands) {
      matrices.for_each([&](const auto& matrix) {
        for (int64_t row = 0; row < m; ++row) {
          checkpoint();
          for (int64_t column = 0; column < n; ++column) {
            products.compute(operands, (matrix[2] * m + row) * n + column, column, k, b_row_stride, [&](auto add) {
              add((matrix[0] * m + row) * k, matrix[1] * k * n + column * b_column_stride);
            });
          }
        }
      });
    };
  });
}

}  // namespace tenon::ref
