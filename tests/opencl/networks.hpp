// Small networks of the kinds that the backend fuses.
#pragma once

#include <algorithm>
#include <cmath>
#include <random>

#include "conformance/case.hpp"
#include "tenon/graph/builder.hpp"

namespace tenon::opencl {

/// Builds a case in float32 or in int8, with values that keep their size from layer to layer.
class Network {
 public:
  explicit Network(bool quantized = false) : quantized_(quantized) {}

  Builder& builder() { return builder_; }

  ValueId input(Shape shape) {
    inputs_.push_back(values(std::move(shape), 2, 3));
    return builder_.input(std::to_string(inputs_.size()), inputs_.back().info());
  }

  ValueId conv(ValueId x, int64_t channels, int64_t size = 1, int64_t stride = 1, int64_t groups = 1) {
    const int64_t inputs = builder_.info(x).shape.back() / groups;
    const ValueId weights =
        builder_.constant(values({channels, size, size, inputs}, 1.5F / std::sqrt(size * size * inputs), 0));
    const Window window{.strides = {stride, stride}, .padding = PaddingRule::same_upper};
    return compute(op::Conv{window, groups}, {x, weights});
  }

  ValueId compute(Operator op, const std::vector<ValueId>& operands) {
    return builder_.add(std::move(op), operands, quantized_ ? ElementType{DataType::int8, {0.03F, -7}} : ElementType{});
  }
  ValueId apply(UnaryFunction function, ValueId x) { return compute(op::Unary{function, 0, 6}, {x}); }
  ValueId apply(BinaryFunction function, ValueId a, ValueId b) { return compute(op::Binary{function}, {a, b}); }

  conformance::Case finish(const std::vector<ValueId>& outputs) {
    for (const ValueId output : outputs) builder_.output("y" + std::to_string(output), output);
    return {builder_.finish(), std::move(inputs_)};
  }

 private:
  Tensor values(Shape shape, float bound, int32_t zero_point) {
    const auto count = static_cast<size_t>(element_count(shape));
    if (quantized_) {
      std::vector<int8_t> stored(count);
      std::ranges::generate(stored, [&] { return static_cast<int8_t>(random_()); });
      return {std::move(shape), stored, {bound / 128, zero_point}};
    }
    std::vector<float> reals(count);
    std::ranges::generate(reals, [&] { return std::uniform_real_distribution(-bound, bound)(random_); });
    return {std::move(shape), reals};
  }

  bool quantized_;
  Builder builder_;
  std::vector<Tensor> inputs_;
  std::mt19937 random_{1};
};

/// Expand, depthwise and project, with a residual if the stride is 1.
inline conformance::Case inverted_residual(bool quantized, int64_t stride = 1) {
  Network net(quantized);
  const ValueId x = net.input({2, 9, 11, 8});
  ValueId y = net.apply(UnaryFunction::clamp, net.conv(x, 40));
  y = net.conv(net.apply(UnaryFunction::hard_swish, net.conv(y, 40, 3, stride, 40)), 8);
  return net.finish({stride == 1 ? net.apply(BinaryFunction::add, x, y) : y});
}

/// Its product with the picture belongs to the convolution that follows.
inline conformance::Case squeeze_and_excite(bool quantized) {
  Network net(quantized);
  const ValueId x = net.input({2, 5, 6, 24});
  ValueId gate = net.compute(op::Reduce{op::Reduce::Function::mean, {1, 2}, true}, {x});
  gate = net.apply(UnaryFunction::sigmoid, net.conv(net.apply(UnaryFunction::swish, net.conv(gate, 6)), 24));
  return net.finish({net.conv(net.apply(BinaryFunction::mul, x, gate), 8)});
}

/// Layers of attention and a feed-forward block, on a picture of one row.
inline conformance::Case transformer(int layers, int64_t tokens = 20, int64_t channels = 16) {
  Network net;
  ValueId x = net.input({1, 1, tokens, channels});
  for (int layer = 0; layer < layers; ++layer) {
    const ValueId mixed =
        net.compute(op::Attention{0.25F}, {net.conv(x, channels), net.conv(x, channels), net.conv(x, channels)});
    const ValueId hidden = net.apply(UnaryFunction::gelu, net.conv(mixed, 2 * channels));
    x = net.compute(op::Norm{{3}}, {net.apply(BinaryFunction::add, net.conv(hidden, channels), x)});
  }
  return net.finish({x});
}

}  // namespace tenon::opencl
