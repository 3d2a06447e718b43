// Each float formula once, on the values where libraries differ. Generated cases are too few to meet them all.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "tenon/graph/builder.hpp"
#include "tenon/runtime/model.hpp"

namespace tenon::opencl {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
const std::vector<float> awkward_values = {-infinity, -50, -2.5F, -1, -0.5F, 0, 0.1F, 1, 1.5F, 50, infinity, NAN};
const int64_t count = std::ssize(awkward_values);

/// Every input of `graph` gets the awkward values.
void expect_as_on_ref(const Graph& graph) {
  std::vector<TensorView> inputs;
  inputs.reserve(graph.inputs.size());
  for (const Port& input : graph.inputs) {
    inputs.push_back({DataType::float32, input.spec.info.shape, awkward_values.data()});
  }
  const std::vector<Tensor> actual = load(graph, {.backends = {"opencl"}}).run(inputs);
  const std::vector<Tensor> expected = load(graph, {.backends = {"ref"}}).run(inputs);
  for (size_t output = 0; output < expected.size(); ++output) {
    for (size_t index = 0; index < expected[output].values<float>().size(); ++index) {
      const float ours = actual[output].values<float>()[index];
      const float right = expected[output].values<float>()[index];
      const bool agrees = std::isfinite(right) ? std::abs(ours - right) <= 1e-6 + 1e-5 * std::abs(right)
                                               : ours == right || (std::isnan(ours) && std::isnan(right));
      EXPECT_TRUE(agrees) << graph.outputs[output].spec.name << "[" << index << "] is " << ours << ", not " << right;
    }
  }
}

TEST(Formulas, OfUnaryFunctionsHoldAloneAndInAnEpilogue) {
  Builder builder;
  const ValueId x = builder.input("x", {DataType::float32, {1, 1, count}});
  const ValueId ones = builder.constant(Tensor({count, 1, 1}, std::vector<float>(count, 1)));
  for (int function = 0; function <= static_cast<int>(UnaryFunction::clamp); ++function) {
    const op::Unary unary{static_cast<UnaryFunction>(function), 0.25, 0.75};
    const std::string name(name_of(unary));
    builder.output(name, builder.add(unary, {x}));
    builder.output("fused " + name, builder.add(unary, {builder.add(op::Conv{.groups = count}, {x, ones})}));
  }
  expect_as_on_ref(builder.finish());
}

TEST(Formulas, OfGeluIsWithinAMillionthFarIntoItsTail) {
  std::vector<float> xs;
  for (int step = -12900; step <= 7000; ++step) xs.push_back(static_cast<float>(step) / 1000);
  const Tensor input({std::ssize(xs)}, xs);
  Builder builder;
  builder.output("y", builder.add(op::Unary{UnaryFunction::gelu}, {builder.input("x", input.info())}));
  const Tensor y = load(builder.finish(), {.backends = {"opencl"}}).run({input})[0];
  for (size_t index = 0; index < xs.size(); ++index) {
    const double right = xs[index] * std::erfc(-xs[index] / std::sqrt(2.0)) / 2;
    ASSERT_NEAR(y.values<float>()[index], right, 1e-6 * std::abs(right)) << xs[index];
  }
}

TEST(Formulas, OfGeluInHalfPrecisionIsWithinAHalfsRounding) {
  std::vector<float> xs;
  for (int step = -640; step <= 640; ++step) xs.push_back(static_cast<float>(step) / 64);
  const Tensor input({std::ssize(xs), 1}, xs);
  Builder builder;
  const ValueId one = builder.constant(Tensor({1, 1}, std::vector<float>{1}));
  const ValueId x = builder.add(op::MatMul{}, {builder.input("x", input.info()), one});
  builder.output("y", builder.add(op::MatMul{}, {builder.add(op::Unary{UnaryFunction::gelu}, {x}), one}));
  const Tensor y =
      load(builder.finish(), {.backends = {"opencl"}, .options = {{"opencl.precision", "fp16"}}}).run({input})[0];
  for (size_t index = 0; index < xs.size(); ++index) {
    const double right = xs[index] * std::erfc(-xs[index] / std::sqrt(2.0)) / 2;
    EXPECT_NEAR(y.values<float>()[index], right, 5e-7 + 0x1p-11 * std::abs(right)) << xs[index];
  }
}

TEST(Formulas, OfBinaryFunctionsHoldForEveryPair) {
  Builder builder;
  const ValueId a = builder.input("a", {DataType::float32, {count, 1}});
  const ValueId b = builder.input("b", {DataType::float32, {count}});
  for (int function = 0; function <= static_cast<int>(BinaryFunction::greater_equal); ++function) {
    const op::Binary binary{static_cast<BinaryFunction>(function)};
    if (binary.function >= BinaryFunction::bitwise_and && binary.function < BinaryFunction::equal)
      continue;  // integers
    builder.output(std::string(name_of(binary)), builder.convert(builder.add(binary, {a, b}), {DataType::float32}));
  }
  expect_as_on_ref(builder.finish());
}

TEST(Formulas, OfConvTransposeKeepAnInfiniteWeightToWhatItReaches) {
  Builder builder;
  const ValueId x = builder.input("x", {DataType::float32, {1, count, 1}});
  const op::ConvTranspose spread{{.strides = {3}}};
  builder.output("computed", builder.add(spread, {x, builder.input("w", {DataType::float32, {count / 2, 2, 1}})}));
  builder.output("constant", builder.add(spread, {x, builder.constant(Tensor({count / 2, 2, 1}, awkward_values))}));
  const ValueId negative_zeros = builder.add(op::Unary{UnaryFunction::neg}, {x});
  const ValueId infinite = builder.constant(Tensor({1, 1, 1}, std::vector<float>{infinity}));
  builder.output("by negative zero", builder.add(spread, {negative_zeros, infinite}));
  expect_as_on_ref(builder.finish());
}

TEST(Formulas, OfConvTransposeKeepAWeightPastTheHalvesToWhatItReaches) {
  Builder builder;
  const ValueId x = builder.input("x", {DataType::float32, {1, 2, 1}});
  const ValueId weights = builder.constant(Tensor({1, 2, 1}, std::vector<float>{0x1p20F, 2}));
  builder.output("y", builder.add(op::ConvTranspose{{.strides = {2}}}, {x, weights}));
  const Model model = load(builder.finish(), {.backends = {"opencl"}, .options = {{"opencl.precision", "fp16"}}});
  const Tensor y = model.run({Tensor({1, 2, 1}, std::vector<float>{3, 4})})[0];
  EXPECT_EQ(y.values<float>()[1], 6);
  EXPECT_EQ(y.values<float>()[3], 8);
}

}  // namespace
}  // namespace tenon::opencl
