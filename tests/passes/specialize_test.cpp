#include <algorithm>

#include "passes/derived_constants.hpp"
#include "passes/harness.hpp"
#include "passes/passes.hpp"
#include "ref/ref.hpp"
#include "support/errors.hpp"

namespace tenon::testing {
namespace {

using enum BinaryFunction;
using Need = op::Deferred::Need;

ValueId shape_of(Network& net, ValueId x) {
  const auto lower = [](Builder& builder, std::span<const ValueId> inputs) {
    const Shape shape = builder.info(inputs[0]).shape;
    return std::vector{builder.constant(Tensor({std::ssize(shape)}, shape))};
  };
  return net.defer({{Need::shape}, lower}, {x}, std::vector<TensorInfo>{{DataType::int64, {free_dim}}})[0];
}

ValueId reshape_to(Network& net, ValueId x, ValueId shape) {
  const auto lower = [](Builder& builder, std::span<const ValueId> inputs) {
    return std::vector{builder.add(op::Reshape{builder.integers(inputs[1])}, {inputs[0]})};
  };
  const std::vector<TensorInfo> results{{DataType::float32, {unknown_rank}}};
  return net.defer({{Need::nothing, Need::value}, lower}, {x, shape}, results)[0];
}

TEST(FoldConstants, LeavesOnlyWhatDependsOnInputs) {
  Network net;
  const ValueId x = net.floats({2, 3});
  const ValueId folded = net.binary(mul, net.transpose(net.weights({3, 2}), {1, 0}), net.scalar(2));
  net.unary(UnaryFunction::exp, x);
  const Graph graph = net.ending_in({net.binary(sub, x, folded)});
  EXPECT_TRUE(becomes(graph, "sub"));
  EXPECT_EQ(optimized(graph).values.size(), 3U);
}

TEST(FoldConstants, SharesBytesThatStayInOrder) {
  Network net;
  const ValueId weights = net.weights({4, 3, 1, 1});
  const uint64_t id = net.graph().constant(weights).id();
  const Graph graph =
      optimized(net.ending_in({net.add(op::Conv{}, {net.floats({1, 2, 2, 3}), net.channels_last(weights)})}));
  ASSERT_EQ(operators(graph), "Conv");
  EXPECT_EQ(graph.constant(graph.nodes[0].inputs[1]).id(), id);
}

TEST(FoldConstants, FreesEachStepOfAChain) {
  Network net;
  ValueId chain = net.weights({4});
  for (int step = 0; step < 10; ++step) chain = net.unary(UnaryFunction::sin, chain);
  ptrdiff_t most_held = 0;
  passes::simplify(net.ending_in({chain}), {[&](const Graph& graph, const Node& node) {
                     most_held = std::max(most_held, std::ranges::count_if(graph.values, [](const Value& value) {
                                            return !!value.constant;
                                          }));
                     return ref::evaluate(graph, node);
                   }});
  EXPECT_EQ(most_held, 1);
}

/// Transposes weights and then scales them, but only once the input's shape is known.
class LateWeights : public ::testing::Test {
 protected:
  static constexpr int64_t size = 40;

  LateWeights() {
    Network net;
    const auto layer = [](Builder& b, std::span<const ValueId> in) {
      const ValueId turned = b.add(op::Transpose{{2, 1, 0}}, {in[1]});
      const ValueId y = b.add(op::MatMul{}, {in[0], b.add(op::Reshape{{size, 2 * size}}, {turned})});
      // The scale changes with the shape, though not with every shape.
      return std::vector{b.add(op::Binary{BinaryFunction::mul}, {y, b.scalar(b.info(in[0]).shape[0] < 10 ? 2 : 3)})};
    };
    const TensorInfo result{DataType::float32, {free_dim, 2 * size}};
    graph = net.ending_in(net.defer({{op::Deferred::Need::shape, op::Deferred::Need::nothing}, layer},
                                    {net.floats({free_dim, size}), net.weights({size, 2, size})}, {&result, 1}));
    derived.mark_loaded();
  }

  Constant weights_for(int64_t rows) {
    passes::Context context{[&](const Graph& built, const Node& node) {
      ++evaluations;
      return ref::evaluate(built, node);
    }};
    context.evaluate.derived = &derived;
    const Graph head = passes::specialize(graph, {{{rows, size}}}, context).head;
    derived.age(2);
    EXPECT_EQ(operators(head), "MatMul");
    return head.constant(head.nodes[0].inputs[1]);
  }

  Graph graph;
  passes::DerivedConstants derived;
  int evaluations = 0;
};

TEST_F(LateWeights, AreTransformedOnceForAllShapes) {
  const uint64_t id = weights_for(1).id();
  for (int64_t rows = 2; rows < 10; ++rows) EXPECT_EQ(weights_for(rows).id(), id);
  EXPECT_EQ(evaluations, 1);
}

TEST_F(LateWeights, FollowWhatTheyAreMadeFrom) {
  const float doubled = weights_for(1).values<float>()[0];
  EXPECT_FLOAT_EQ(weights_for(10).values<float>()[0], doubled * 1.5F);
}

TEST_F(LateWeights, AreForgottenOnceUnused) {
  const uint64_t id = weights_for(1).id();
  for (int64_t rows = 10; rows < 13; ++rows) weights_for(rows);
  EXPECT_NE(weights_for(1).id(), id);
}

TEST(RemoveIdentities, LeavesRepeatingAMatrixToItsProduct) {
  for (const int64_t batch : {3, 1}) {
    Network net;
    const ValueId repeated = net.add(op::Broadcast{{3, 4, 5}}, {net.floats({4, 5})});
    const Graph graph = net.ending_in({net.add(op::MatMul{}, {net.floats({batch, 2, 4}), repeated})});
    EXPECT_TRUE(batch == 3 ? becomes(graph, "MatMul") : stays(graph));
  }
}

TEST(RemoveIdentities, MakesASliceOfAGatherAtOneConstantIndex) {
  for (const int64_t index : {-4, -1, 2}) {
    Network net;
    const ValueId place = net.constant(Tensor(Shape(), std::vector{index}));
    EXPECT_TRUE(becomes(net.ending_in({net.add(op::Gather{1}, {net.floats({3, 4, 5}), place})}), "Slice Reshape"));
  }
}

TEST(FoldConstants, LeavesABroadcastToItsReader) {
  Network net;
  const ValueId wide = net.add(op::Broadcast{{64, 64}}, {net.weights({64})});
  const Graph graph = net.ending_in({net.binary(sub, wide, net.floats({64, 64}))});
  const Graph after = optimized(graph);
  EXPECT_EQ(after.info(after.nodes[0].inputs[0]).shape, Shape{64});
  EXPECT_TRUE(becomes(graph, "sub"));
}

TEST(FoldConstants, NamesTheNodeThatFails) {
  Network net;
  net.name_nodes("ratio");
  const Graph graph = net.ending_in({net.binary(div, net.scalar(1, DataType::int32), net.scalar(0, DataType::int32))});
  EXPECT_TRUE(fails_with("div \"ratio\"", [&] { simplified(graph); }));
}

TEST(Specialize, FoldsShapeArithmeticAndTheTransposeThatItRead) {
  Network net;
  const ValueId x = net.floats({free_dim, free_dim, 3});
  const Graph graph = net.ending_in({reshape_to(net, x, shape_of(net, net.transpose(x, {2, 0, 1})))});
  const Graph after = optimized(graph, {{4, 5, 3}});
  EXPECT_EQ(operators(after), "Reshape");
  EXPECT_TRUE(same_results(graph, after));
  EXPECT_EQ(after.inputs[0].spec.info.shape, (Shape{free_dim, free_dim, 3}));
}

TEST(Specialize, TransformsWeightsOnceForAllShapes) {
  Network net;
  net.name_nodes("stem");
  const ValueId scaled =
      net.binary(mul, net.wrapped_conv(net.floats({free_dim, 3, free_dim, free_dim}), 4), net.weights({4, 1, 1}));
  const Graph graph = net.ending_in({net.channels_last(scaled)});
  const Graph once = simplified(graph);
  ASSERT_EQ(operators(once), "Transpose Conv");
  for (const Shape& shape : {Shape{1, 3, 2, 5}, Shape{2, 3, 4, 4}}) {
    const Graph after = passes::specialize(once, {{shape}}, {ref::evaluate}).head;
    EXPECT_EQ(after.constant(after.nodes[1].inputs[1]).id(), once.constant(once.nodes[1].inputs[1]).id());
    EXPECT_EQ(after.nodes[1].name, "stem");
    EXPECT_TRUE(same_results(graph, after));
  }
}

TEST(Specialize, LeavesAShapeKnownOnlyAtRunTimeToTheRest) {
  Network net;
  const ValueId shape = net.input("shape", {DataType::int64, {2}});
  net.name_nodes("flatten");
  const Graph graph = net.ending_in({reshape_to(net, net.floats({6}), shape)});
  EXPECT_EQ(passes::needed_inputs(graph), std::vector<size_t>{0});
  const passes::Split waiting = passes::specialize(graph, {{{2}, {6}}}, {ref::evaluate});
  EXPECT_EQ(operators(waiting.head), "");
  EXPECT_EQ(waiting.rest.value_or(Graph()).nodes.size(), 1U);

  const Constant sizes(Tensor({2}, std::vector<int64_t>{3, 2}));
  const passes::Split whole = passes::specialize(graph, {{{2}, {6}}, {sizes, {}}}, {ref::evaluate});
  EXPECT_FALSE(whole.rest);
  EXPECT_EQ(whole.head.info(whole.head.outputs[0].value).shape, (Shape{3, 2}));
}

TEST(Specialize, BlamesTheCallerForShapesThatDoNotFit) {
  Network net;
  net.name_nodes("offset");
  const Graph graph = net.ending_in({net.binary(add, net.floats({free_dim}), net.weights({3}))});
  try {
    optimized(graph, {{4}});
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::invalid_argument);
    EXPECT_TRUE(std::string(error.what()).starts_with("the model cannot take \"x0\" as [4]: add \"offset\""))
        << error.what();
  }
}

TEST(Specialize, GivesEachOutputANodeOfItsOwn) {
  Network net;
  const ValueId x = net.floats({2});
  const ValueId y = net.unary(UnaryFunction::neg, x);
  const Graph graph = net.ending_in({y, y, x, net.weights({2})});
  EXPECT_TRUE(becomes(graph, "neg Reshape Reshape Reshape"));
  const Graph after = optimized(graph);
  for (size_t index = 0; index < 4; ++index) EXPECT_EQ(after.outputs[index].value, after.nodes[index].output());
}

TEST(Specialize, TakesVeryDeepGraphs) {
  Network net;
  ValueId x = net.wrapped_conv(net.floats({free_dim, 2, 2, 2}), 2);
  const ValueId one = net.scalar(1);
  for (int step = 0; step < 50'000; ++step) x = net.binary(mul, x, one);
  EXPECT_EQ(operators(optimized(net.ending_in({net.channels_last(x)}), {{1, 2, 2, 2}})), "Transpose Conv");
}

}  // namespace
}  // namespace tenon::testing
