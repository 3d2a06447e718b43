// One row times a matrix too large to be worth packing, which the generated cases are too small to reach.
#include <gtest/gtest.h>

#include <random>

#include "tenon/tenon.hpp"

namespace tenon {
namespace {

// Small integers, whose sums are exact in any order.
Tensor random_integers(Shape shape, std::mt19937& random) {
  Tensor tensor({DataType::float32, std::move(shape)});
  for (float& value : tensor.values<float>()) value = static_cast<float>(random() % 17) - 8;
  return tensor;
}

std::vector<float> result_of(const Model& model, const Tensor& x) {
  const Tensor y = model.run({x})[0];
  return {y.values<float>().begin(), y.values<float>().end()};
}

Graph product(int64_t depth, int64_t columns, bool transpose_b, bool has_bias, std::mt19937& random) {
  Builder builder;
  std::vector<ValueId> operands{
      builder.input("x", {DataType::float32, {free_dim, depth}}),
      builder.constant(random_integers(transpose_b ? Shape{columns, depth} : Shape{depth, columns}, random))};
  if (has_bias) operands.push_back(builder.constant(random_integers({columns}, random)));
  builder.output(
      "y", builder.add(op::Unary{UnaryFunction::clamp, 0, 1e6}, {builder.add(op::MatMul{transpose_b}, operands)}));
  return builder.finish();
}

TEST(CpuStreamedMatrix, AgreesWithRefBeforeAndAfterOtherShapes) {
  std::mt19937 random(1);
  for (const auto& [depth, columns] : {std::pair{384, 384}, {131, 1003}, {44001, 3}, {3, 44001}}) {
    for (int variant = 0; variant < 8; ++variant) {
      const Graph graph = product(depth, columns, (variant & 1) != 0, (variant & 2) != 0, random);
      const Model plain = load(graph, {.backends = {"ref"}});
      const Model tuned = load(graph, {.threads = (variant & 4) != 0 ? 3 : 1});
      for (const int rows : {1, 2, 1}) {
        const Tensor x = random_integers({rows, depth}, random);
        ASSERT_EQ(result_of(tuned, x), result_of(plain, x)) << depth << " by " << columns << ", variant " << variant;
      }
    }
  }
}

}  // namespace
}  // namespace tenon
