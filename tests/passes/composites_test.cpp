// Recognizing composites, and spelling them out again. Either way, `ref` must give the same results for both forms.
#include <cmath>
#include <limits>

#include "passes/harness.hpp"
#include "passes/passes.hpp"
#include "ref/ref.hpp"
#include "support/graph_runs.hpp"

namespace tenon::testing {
namespace {

using enum BinaryFunction;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float lowest = std::numeric_limits<float>::lowest();

class Exporter : public Network {
 public:
  ValueId with(BinaryFunction function, ValueId x, double number) { return binary(function, x, scalar(number)); }
  ValueId mean(ValueId x, std::vector<int> axes = {-1}) {
    return add(op::Reduce{op::Reduce::Function::mean, std::move(axes), true}, {x});
  }
  ValueId plus(ValueId a, ValueId b) { return binary(BinaryFunction::add, a, b); }
  ValueId deviation(ValueId d, std::vector<int> axes = {-1}) {
    return unary(UnaryFunction::sqrt, plus(mean(with(pow, d, 2), std::move(axes)), scalar(1e-5)));
  }
  ValueId select(ValueId condition, ValueId a, ValueId b) { return add(op::Select{}, {condition, a, b}); }
  /// Three queries' scores for two keys.
  ValueId scores() { return add(op::MatMul{true}, {floats({8, 3, 4}), floats({8, 2, 4})}); }
  /// With so few keys, some rows are wholly false.
  ValueId condition() { return input("condition", {.type = DataType::boolean, .shape = {8, 3, 2}}); }
  ValueId guarded_softmax(ValueId x) {
    const ValueId raw = add(op::Softmax{}, {x});
    return select(binary(not_equal, raw, raw), scalar(0), raw);
  }
  Graph mixing(ValueId weights) { return ending_in({add(op::MatMul{}, {weights, floats({8, 2, 5})})}); }
};

TEST(FuseNorms, FindsPyTorchsLayerNorm) {
  Exporter net;
  const ValueId x = net.floats({2, 3, 8});
  const ValueId d = net.binary(sub, x, net.mean(x));
  const ValueId scaled = net.binary(mul, net.binary(div, d, net.deviation(d)), net.weights({8}));
  EXPECT_TRUE(becomes(net.ending_in({net.plus(scaled, net.weights({8}))}), "Norm"));
}

TEST(FuseNorms, FindsKerassLayerNorm) {
  Exporter net;
  const ValueId x = net.floats({2, 3, 8});
  const ValueId mean = net.mean(x);
  const ValueId variance = net.mean(net.binary(squared_difference, x, mean));
  const ValueId factor =
      net.binary(mul, net.unary(UnaryFunction::rsqrt, net.plus(variance, net.scalar(1e-3))), net.weights({8}));
  const ValueId shift = net.binary(sub, net.weights({8}), net.binary(mul, mean, factor));
  EXPECT_TRUE(becomes(net.ending_in({net.plus(net.binary(mul, x, factor), shift)}), "Norm"));
}

TEST(FuseNorms, FindsACorrectedVarianceOnlyIfTheCorrectionVanishes) {
  for (const bool vanishes : {true, false}) {
    Exporter net;
    const ValueId x = net.floats({2, 3, 8});
    const ValueId mean = net.mean(x);
    const ValueId d = net.binary(sub, x, mean);
    const ValueId residue = net.mean(vanishes ? d : x);
    const ValueId variance =
        net.binary(sub, net.mean(net.binary(squared_difference, x, mean)), net.binary(mul, residue, residue));
    const ValueId r = net.unary(UnaryFunction::rsqrt, net.plus(net.clamp(variance, 0, infinity), net.scalar(1e-3)));
    const Graph graph = net.ending_in({net.binary(mul, d, net.binary(mul, r, net.weights({8})))});
    EXPECT_TRUE(vanishes ? becomes(graph, "Norm") : same_results(graph, optimized(graph)));
  }
}

TEST(FuseNorms, TakesAComputedScaleAndBias) {
  Exporter net;
  const ValueId x = net.floats({2, 4, 5, 3});
  const ValueId mean = net.mean(x, {1, 2});
  const ValueId variance = net.mean(net.binary(squared_difference, x, mean), {1, 2});
  const ValueId r = net.unary(UnaryFunction::rsqrt, net.plus(variance, net.scalar(1e-5)));
  const ValueId factor = net.binary(mul, r, net.floats({2, 1, 1, 3}));
  const ValueId shift = net.binary(sub, net.floats({2, 1, 1, 3}), net.binary(mul, mean, factor));
  EXPECT_TRUE(becomes(net.ending_in({net.plus(net.binary(mul, x, factor), shift)}), "Norm"));
}

TEST(FuseNorms, LeavesOutAResidual) {
  Exporter net;
  const ValueId x = net.floats({3, 8});
  EXPECT_TRUE(stays(net.ending_in({net.plus(net.add(op::Norm{{1}}, {x}), x)})));
}

TEST(FuseNorms, FindsRmsNorm) {
  Exporter net;
  const ValueId x = net.floats({3, 8});
  const ValueId y = net.binary(mul, x, net.binary(div, net.scalar(1), net.deviation(x)));
  EXPECT_TRUE(becomes(net.ending_in({net.binary(mul, net.weights({8}), y)}), "Norm"));
}

TEST(FuseNorms, KeepsAnInstanceNormChannelsLast) {
  Exporter net;
  const ValueId x = net.channels_first(net.floats({1, 4, 5, 3}));
  const ValueId d = net.binary(sub, x, net.mean(x, {2, 3}));
  const ValueId y = net.plus(net.binary(div, d, net.deviation(d, {2, 3})), net.weights({3, 1, 1}));
  EXPECT_TRUE(becomes(net.ending_in({net.channels_last(y)}), "Norm"));
}

TEST(FuseNorms, LeavesOutAMeanOverOtherAxesAndAScaleThatWidens) {
  Exporter net;
  const ValueId x = net.floats({4, 4});
  const ValueId d = net.binary(sub, x, net.mean(x, {0}));
  const ValueId y = net.binary(mul, net.binary(div, d, net.deviation(d)), net.weights({2, 1, 4}));
  EXPECT_TRUE(becomes(net.ending_in({y}), "Reduce sub Norm mul"));
}

TEST(FuseActivations, FindsGeluAndSwish) {
  for (const double root : {std::sqrt(2.0), 1.4}) {
    Exporter net;
    const ValueId x = net.floats({50});
    const ValueId gate = net.plus(net.unary(UnaryFunction::erf, net.with(div, x, root)), net.scalar(1));
    const Graph graph = net.ending_in({net.with(mul, net.binary(mul, x, gate), 0.5)});
    EXPECT_TRUE(root == 1.4 ? stays(graph) : becomes(graph, "gelu"));
  }
  Exporter net;
  const ValueId x = net.floats({50});
  const ValueId inner = net.with(mul, net.plus(x, net.with(mul, net.with(pow, x, 3), 0.044715)), 0.7978845608);
  const ValueId y =
      net.binary(mul, net.with(mul, x, 0.5), net.plus(net.scalar(1), net.unary(UnaryFunction::tanh, inner)));
  const ValueId z = net.floats({50});
  EXPECT_TRUE(becomes(net.ending_in({y, net.binary(mul, net.unary(UnaryFunction::sigmoid, z), z)}), "gelu_tanh swish"));
}

TEST(FuseAttention, FindsScaledScoresWithAMask) {
  for (const int axis : {-1, -2}) {
    Exporter net;
    const ValueId keys = net.transpose(net.floats({2, 5, 4}), {0, 2, 1});
    const ValueId scores = net.with(div, net.add(op::MatMul{}, {net.floats({2, 3, 4}), keys}), 2);
    const ValueId weights = net.add(op::Softmax{axis}, {net.plus(net.floats({1, 5}), scores)});
    const Graph graph = net.ending_in({net.add(op::MatMul{}, {weights, net.floats({2, 5, 6})})});
    EXPECT_TRUE(becomes(graph, axis == -1 ? "Attention" : "MatMul div add Softmax MatMul"));
  }
}

TEST(FuseAttention, FindsScaledQueriesAndKeys) {
  Exporter net;
  const ValueId keys =
      net.reshape(net.transpose(net.reshape(net.floats({2, 3, 5, 4}), {6, 5, 4}), {0, 2, 1}), {2, 3, 4, 5});
  const ValueId scores =
      net.add(op::MatMul{}, {net.with(mul, net.floats({2, 3, 7, 4}), 0.7), net.with(mul, keys, 0.7)});
  const Graph graph =
      net.ending_in({net.add(op::MatMul{}, {net.add(op::Softmax{}, {scores}), net.floats({2, 3, 5, 4})})});
  EXPECT_TRUE(becomes(graph, "Attention"));
}

TEST(FuseAttention, DropsAMaskOfZeros) {
  Exporter net;
  const ValueId zeros = net.constant(Tensor(Shape{2}, std::vector<float>(2)));
  const Graph graph = net.mixing(net.guarded_softmax(net.plus(net.scores(), zeros)));
  ASSERT_TRUE(becomes(graph, "Attention"));
  EXPECT_EQ(optimized(graph).nodes[0].inputs.size(), 3);
}

TEST(FuseAttention, TakesInAGuardForRowsThatAreWhollyMasked) {
  Exporter net;
  const ValueId mask = net.constant(Tensor(Shape{3, 2}, std::vector<float>{0, -infinity, 0, 1, -infinity, -infinity}));
  EXPECT_TRUE(becomes(net.mixing(net.guarded_softmax(net.plus(net.scores(), mask))), "Attention"));
}

TEST(FuseAttention, TakesInAGuardForAComputedMask) {
  for (const float fill : {lowest, -infinity}) {
    Exporter net;
    const ValueId mask = net.select(net.condition(), net.scalar(0), net.scalar(fill));
    EXPECT_TRUE(becomes(net.mixing(net.guarded_softmax(net.plus(net.scores(), mask))), "Select Attention"));
  }
}

TEST(FuseAttention, FindsASelectingMaskUnlessItsFillIsZero) {
  for (const float fill : {lowest, -2.0F, 0.0F}) {
    for (const bool hides_if_true : {false, true}) {
      Exporter net;
      const ValueId condition = net.condition();
      const ValueId masked = hides_if_true ? net.select(condition, net.scalar(fill), net.scores())
                                           : net.select(condition, net.scores(), net.scalar(fill));
      const Graph graph = net.mixing(net.add(op::Softmax{}, {masked}));
      EXPECT_TRUE(fill == 0 ? stays(graph) : becomes(graph, "Select Attention"));
    }
  }
}

TEST(FuseAttention, TakesInScalesBeforeTransposes) {
  Exporter net;
  const auto heads = [&](int64_t steps) {
    return net.transpose(net.with(mul, net.floats({steps, 8, 4}), 0.7), {1, 0, 2});
  };
  const ValueId scores = net.add(op::MatMul{true}, {heads(3), heads(2)});
  EXPECT_TRUE(becomes(net.mixing(net.add(op::Softmax{}, {scores})), "Transpose Transpose Attention"));
}

TEST(FuseAttention, TakesConstantQueries) {
  Exporter net;
  const ValueId scores = net.add(op::MatMul{true}, {net.weights({8, 3, 4}), net.floats({8, 2, 4})});
  EXPECT_TRUE(becomes(net.mixing(net.add(op::Softmax{}, {scores})), "Attention"));
}

void expect_same_in_parts(const Operator& op, const std::vector<Shape>& shapes) {
  Network net;
  std::vector<Tensor> operands;
  std::vector<ValueId> inputs;
  for (const Shape& shape : shapes) {
    const ValueId random = net.weights(shape);
    operands.emplace_back(net.info(random), net.graph().constant(random).bytes());
    inputs.push_back(net.floats(shape));
  }
  Graph graph = net.ending_in(net.add_many(op, inputs));
  const passes::Acceptor nothing = [](const Graph&, const Node&) { return false; };
  const passes::Acceptor anything = [](const Graph&, const Node&) { return true; };
  const passes::Acceptor the_others = [&](const Graph&, const Node& node) { return name_of(node.op) != name_of(op); };
  passes::decompose(graph, std::vector{nothing, anything}, ref::evaluate);
  EXPECT_EQ(operators(graph), name_of(op));
  passes::decompose(graph, std::vector{the_others, anything}, ref::evaluate);
  EXPECT_EQ(operators(graph).find(name_of(op)), std::string::npos);
  const std::vector<Tensor> expected = run_node(op, operands);
  const std::vector<Tensor> actual = load(graph, {.backends = {"ref"}}).run({operands.begin(), operands.end()});
  for (size_t output = 0; output < expected.size(); ++output) {
    ASSERT_EQ(actual[output].info(), expected[output].info());
    for (int64_t index = 0; index < expected[output].info().element_count(); ++index) {
      ASSERT_NEAR(actual[output].values<float>()[index], expected[output].values<float>()[index], 1e-4) << name_of(op);
    }
  }
}

TEST(Decompose, AgreesWithTheComposites) {
  using Cell = op::Recurrent::Cell;
  expect_same_in_parts(op::Unary{UnaryFunction::swish}, {{9}});
  expect_same_in_parts(op::Softmax{0, 2, true}, {{3, 4}});
  expect_same_in_parts(op::Norm{{0, 2}}, {{2, 3, 4}, {3, 1}, {4}});
  expect_same_in_parts(op::Attention{0.5}, {{2, 3, 4}, {5, 4}, {2, 5, 6}, {3, 1}});
  expect_same_in_parts(op::Attention{0.5, true, true}, {{2, 3, 4}, {5, 4}, {2, 5, 6}, {3, 5}});
  expect_same_in_parts(op::Recurrent{Cell::plain, true}, {{3, 2, 4}, {4, 4}, {1, 4}});
  for (const bool resets_after : {false, true}) {
    expect_same_in_parts(op::Recurrent{.cell = Cell::gru, .resets_after = resets_after},
                         {{3, 2, 12}, {12, 4}, {2, 4}, {4}});
  }
  expect_same_in_parts(op::Recurrent{}, {{3, 2, 12}, {12, 3}, {2, 3}, {1, 3}});
  expect_same_in_parts(op::Recurrent{.has_peepholes = true,
                                     .normalizes = true,
                                     .projects = true,
                                     .gate_clip = 1,
                                     .cell_clip = 0.5,
                                     .projection_clip = 0.75},
                       {{3, 2, 20}, {20, 2}, {2, 2}, {2, 5}, {3, 5}, {4, 5}, {4, 5}, {2, 5}, {2}});
}

}  // namespace
}  // namespace tenon::testing
