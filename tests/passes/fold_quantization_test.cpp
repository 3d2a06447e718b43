#include "passes/harness.hpp"

namespace tenon::testing {
namespace {

constexpr float input_scale = 0.02F;

class FoldQuantization : public ::testing::Test, protected Network {
 protected:
  ValueId activation(Shape shape, float scale = input_scale) {
    return dequantize(
        input("x" + std::to_string(graph().inputs.size()), {DataType::uint8, std::move(shape), {scale, 120}}));
  }
  ValueId stored(DataType type, Shape shape, Quantization quantization) {
    return dequantize(weights(TensorInfo{type, std::move(shape), std::move(quantization)}));
  }
  Graph quantizing(ValueId x, float scale = 0.05F, int zero_point = 100) {
    return ending_in({add(op::Quantize{{DataType::uint8, {scale, zero_point}}}, {x})});
  }
  static Quantization per_channel(float factor, int axis) {
    return {{0.01F * factor, 0.02F * factor, 0.005F * factor}, {0, 0, 0}, axis};
  }

  /// A convolution as a channels-first model has it, with a scale for each channel.
  ValueId convolution(ValueId bias) {
    const ValueId kernel = channels_last(stored(DataType::int8, {3, 2, 2, 2}, per_channel(1, 0)));
    return channels_first(add(op::Conv{}, {channels_last(activation({1, 2, 6, 7})), kernel, bias}));
  }
  ValueId matching_bias() { return stored(DataType::int32, {3}, per_channel(input_scale, 0)); }
};

TEST_F(FoldQuantization, LooksThroughTransposes) {
  const Graph before = quantizing(convolution(matching_bias()));
  EXPECT_TRUE(becomes(before, "Transpose Conv Transpose", 1));
  const Graph after = optimized(before);
  EXPECT_EQ(after.info(after.nodes[1].inputs[1]).type, DataType::int8);
}

TEST_F(FoldQuantization, KeepsAClampOnlyIfItBites) {
  EXPECT_TRUE(becomes(quantizing(clamp(convolution(matching_bias()), 0, 6)), "Transpose Conv clamp Transpose", 1));
  EXPECT_TRUE(becomes(quantizing(clamp(convolution(matching_bias()), 0, 6), 0.02F, 0), "Transpose Conv Transpose", 1));
}

TEST_F(FoldQuantization, RoundsAFloatBiasIfItFits) {
  EXPECT_TRUE(becomes(quantizing(convolution(weights({3}))), "Transpose Conv Transpose", 1));
  const ValueId huge = constant(Tensor({3}, std::vector{1e7F, 0.0F, 0.0F}));
  EXPECT_TRUE(becomes(quantizing(convolution(huge)), "Transpose Dequantize Conv Quantize Transpose"));
}

TEST_F(FoldQuantization, LeavesABiasInOtherUnitsToFloats) {
  for (const Quantization& other : {per_channel(0.5F, 0), Quantization(0.01F * input_scale, 0)}) {
    EXPECT_TRUE(becomes(quantizing(convolution(stored(DataType::int32, {3}, other))),
                        "Transpose Dequantize Conv Quantize Transpose"));
  }
}

TEST_F(FoldQuantization, TakesABiasThatIsAddedApart) {
  const ValueId product =
      add(op::MatMul{}, {activation({4, 5}), transpose(stored(DataType::int8, {3, 5}, per_channel(1, 0)), {1, 0})});
  const ValueId sum = binary(BinaryFunction::add, reshape(matching_bias(), {1, 3}), product);
  EXPECT_TRUE(becomes(quantizing(reshape(sum, {12})), "MatMul Reshape", 1));
}

TEST_F(FoldQuantization, LeavesScalesAlongTheSummedAxisToFloats) {
  const ValueId product = add(op::MatMul{}, {activation({4, 3}), stored(DataType::int8, {3, 3}, per_channel(1, 0))});
  EXPECT_TRUE(becomes(quantizing(product), "Dequantize MatMul Quantize"));
}

TEST_F(FoldQuantization, TakesArithmeticThatHasAnIntegerForm) {
  EXPECT_TRUE(becomes(quantizing(binary(BinaryFunction::sub, activation({99}), activation({99}, 0.03F))), "sub", 1));
  EXPECT_TRUE(becomes(quantizing(unary(UnaryFunction::tanh, activation({99}))), "tanh", 1));
  EXPECT_TRUE(becomes(quantizing(add(op::Reduce{op::Reduce::Function::mean, {1}}, {activation({9, 3})})), "Reduce", 1));
  EXPECT_TRUE(stays(quantizing(binary(BinaryFunction::squared_difference, activation({99}), activation({99})))));
}

TEST_F(FoldQuantization, TakesTheLargerOfBytesThatAreQuantizedAlike) {
  const auto larger = [&](float scale) {
    return binary(BinaryFunction::max, activation({99}), activation({1}, scale));
  };
  EXPECT_TRUE(becomes(quantizing(larger(input_scale), input_scale, 120), "Retype Retype max Retype"));
  EXPECT_TRUE(becomes(quantizing(larger(0.03F), input_scale, 120), "Dequantize Dequantize max Quantize"));
}

TEST_F(FoldQuantization, RequantizesOnlyWhereParametersDiffer) {
  const op::Pool pool{op::Pool::Function::max, {2, 2}};
  EXPECT_TRUE(becomes(quantizing(add(pool, {activation({1, 4, 4, 2})}), input_scale, 120), "Pool"));
  EXPECT_TRUE(becomes(quantizing(add(pool, {activation({1, 4, 4, 2})})), "Pool Quantize", 1));
  const ValueId joined = add(op::Concat{0}, {activation({9}, 0.03F), activation({9})});
  EXPECT_TRUE(becomes(quantizing(joined, input_scale, 120), "Quantize Concat", 1));
}

TEST_F(FoldQuantization, KeepsARoundTripThroughIntegers) {
  EXPECT_TRUE(stays(ending_in({dequantize(add(op::Quantize{{DataType::int8, {0.5F, 0}}}, {floats({9})}))})));
}

TEST_F(FoldQuantization, KeepsFloatsThatOthersRead) {
  const ValueId sum = binary(BinaryFunction::add, activation({9}), activation({9}));
  output("sum", sum);
  EXPECT_TRUE(stays(quantizing(sum)));
}

TEST_F(FoldQuantization, HoldsWeightsForAnOperatorThatIsLoweredLater) {
  const auto lower = [](Builder& builder, std::span<const ValueId> inputs) {
    return std::vector{builder.add(op::MatMul{}, {inputs[0], inputs[1]})};
  };
  const op::Deferred product{{op::Deferred::Need::rank, op::Deferred::Need::nothing}, lower};
  const std::vector<TensorInfo> results{{DataType::float32, {unknown_rank}}};
  const Graph before = quantizing(
      defer(product, {activation({unknown_rank}), stored(DataType::int8, {5, 3}, per_channel(1, 1))}, results)[0]);
  const Graph after = optimized(before, {{4, 5}});
  EXPECT_EQ(operators(after), "MatMul");
  EXPECT_TRUE(same_results(before, after, 1));
}

}  // namespace
}  // namespace tenon::testing
