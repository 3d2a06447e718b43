#include <limits>

#include "passes/harness.hpp"

namespace tenon::testing {
namespace {

using enum BinaryFunction;
constexpr double unbounded = std::numeric_limits<double>::infinity();

/// The graph that `make` builds on one input.
template <class Make>
Graph on(const Shape& shape, Make make) {
  Network net;
  return net.ending_in({make(net, net.floats(shape))});
}

TEST(RemoveIdentities, DropsNodesThatChangeNothing) {
  const Graph graph = on({2, 3}, [](Network& net, ValueId x) {
    for (const Operator& op : std::vector<Operator>{
             op::Reshape{{3, 2}}, op::Reshape{{6}}, op::Reshape{{2, 3}}, op::Transpose{{0, 1}},
             op::Slice{{0, 0}, {1, 1}, {2, 3}}, op::Pad{{0, 0}, {0, 0}}, op::Broadcast{{2, 3}},
             op::Cast{DataType::float32}, op::Concat{0}, op::Unary{UnaryFunction::clamp, -unbounded, unbounded}}) {
      x = net.add(op, {x});
    }
    return net.unary(UnaryFunction::neg, x);
  });
  EXPECT_TRUE(becomes(graph, "neg"));
}

TEST(RemoveIdentities, KeepsWhatOnlyKeepsTheShape) {
  for (const Operator& op : std::vector<Operator>{op::Slice{{2, 0}, {-1, 1}, {3, 3}}, op::Transpose{{1, 0}}}) {
    EXPECT_TRUE(stays(on({3, 3}, [&](Network& net, ValueId x) { return net.add(op, {x}); })));
  }
}

TEST(RemoveIdentities, JoinsClampsWhetherOrNotTheyOverlap) {
  for (const double low : {-3.0, 0.0, 2.0}) {
    EXPECT_TRUE(becomes(
        on({64}, [&](Network& net, ValueId x) { return net.clamp(net.clamp(x, -1, 1), low, low + 1.5); }), "clamp"));
  }
}

TEST(RemoveIdentities, DropsAClampThatSaturationImplies) {
  for (const int zero_point : {-128, -127}) {
    Network net;
    const ValueId x = net.input("x", {DataType::int8, {999}, {0.02F, zero_point}});
    EXPECT_TRUE(becomes(net.ending_in({net.dequantize(net.clamp(x, 0, 6))}),
                        zero_point == -128 ? "Dequantize" : "clamp Dequantize"));
  }
}

TEST(RemoveIdentities, KeepsQuantizationAcrossPickingButNotPadding) {
  const auto on_stored_values = [](const Operator& op) {
    Network net;
    const Quantization quantization(0.5F, 7);
    const ValueId plain = net.add(op::Retype{}, {net.input("x", {DataType::uint8, {1, 4, 4, 2}, quantization})});
    return net.ending_in({net.add(op::Retype{quantization}, {net.add(op, {plain})})});
  };
  EXPECT_TRUE(becomes(on_stored_values(op::Pool{op::Pool::Function::max, {2, 2}}), "Pool"));
  EXPECT_TRUE(stays(on_stored_values(op::Pad{{0, 1, 1, 0}, {0, 1, 1, 0}})));
}

TEST(RemoveIdentities, KeepsABroadcastThatEnlargesTheResult) {
  EXPECT_TRUE(
      stays(on({3}, [](Network& net, ValueId x) { return net.binary(add, x, net.add(op::Broadcast{{2, 3}}, {x})); })));
}

TEST(RemoveIdentities, TransposesAProductOnlyForARealSwap) {
  for (const std::vector<int>& order : {std::vector{0, 1}, std::vector{1, 0}}) {
    const Graph graph = on({3, 3}, [&](Network& net, ValueId x) {
      return net.binary(add, net.add(op::MatMul{}, {x, net.transpose(net.floats({3, 3}), order)}), x);
    });
    EXPECT_TRUE(becomes(graph, "MatMul add"));
  }
}

TEST(FoldBatchNorms, TakesAChainInEitherOperandOrder) {
  const std::vector<std::pair<Operator, Shape>> products{{op::Conv{}, {3, 2, 2, 3}},
                                                         {op::ConvTranspose{.groups = 3}, {3, 2, 2, 1}},
                                                         {op::MatMul{}, {3, 3}},
                                                         {op::MatMul{true}, {3, 3}},
                                                         {op::MatMul{}, {4, 3, 3}}};
  for (const auto& product : products) {
    const Graph graph = on({1, 4, 4, 3}, [&](Network& net, ValueId x) {
      x = net.binary(mul, net.weights({3}), net.add(product.first, {x, net.weights(product.second)}));
      x = net.binary(sub, net.scalar(1), net.binary(sub, x, net.weights({1, 1, 3})));
      return net.binary(add, net.binary(div, x, net.weights({3})), net.weights({3}));
    });
    EXPECT_TRUE(becomes(graph, std::string(name_of(product.first))));
  }
}

TEST(FoldBatchNorms, LeavesWhatIsNotPerChannel) {
  for (const Shape& operand : {Shape{3, 1}, Shape{3, 3}, Shape{1, 1, 1, 1, 3}}) {
    EXPECT_TRUE(stays(on(
        {1, 3, 3, 2}, [&](Network& net, ValueId x) { return net.binary(mul, net.conv(x, 3), net.weights(operand)); })));
  }
  EXPECT_TRUE(stays(
      on({1, 3, 3, 2}, [](Network& net, ValueId x) { return net.binary(mul, net.conv(x, 1), net.weights({4})); })));
}

TEST(FoldBatchNorms, LeavesDivisionsThatAreNoScaling) {
  EXPECT_TRUE(
      stays(on({1, 3, 3, 2}, [](Network& net, ValueId x) { return net.binary(div, net.scalar(2), net.conv(x, 3)); })));
  EXPECT_TRUE(
      stays(on({1, 3, 3, 2}, [](Network& net, ValueId x) { return net.binary(div, net.conv(x, 3), net.scalar(0)); })));
}

TEST(FoldBatchNorms, StopsAtAValueThatOthersRead) {
  Network net;
  const ValueId scaled = net.binary(mul, net.conv(net.floats({1, 3, 3, 2}), 3), net.weights({3}));
  EXPECT_TRUE(becomes(net.ending_in({scaled, net.binary(add, scaled, net.weights({3}))}), "Conv add"));
}

Graph padded(const op::Pad& pad, const Operator& reader) {
  return on({1, 6, 6, 2}, [&](Network& net, ValueId x) {
    std::vector inputs{net.add(pad, {x})};
    if (std::holds_alternative<op::Conv>(reader))
      inputs.push_back(net.weights({3, 3, 3, net.info(inputs[0]).shape[3]}));
    return net.add(reader, inputs);
  });
}

op::Pad spatial_pad() { return {{0, 1, 0, 0}, {0, 0, 1, 0}}; }

TEST(FoldPads, WidensAConvolutionsWindow) {
  EXPECT_TRUE(
      becomes(padded(spatial_pad(), op::Conv{{.strides = {2, 2}, .padding = PaddingRule::same_upper}}), "Conv"));
  EXPECT_TRUE(stays(padded({{0, 1, 0, 0}, {0, 0, 0, 1}}, op::Conv{})));
  EXPECT_TRUE(stays(padded({{0, 1, 0, 0}, {0, 0, 0, 0}, op::Pad::Mode::reflect}, op::Conv{})));
  EXPECT_TRUE(stays(padded({{0, 1, 0, 0}, {0, 0, 0, 0}, op::Pad::Mode::constant, 1}, op::Conv{})));
}

TEST(FoldPads, WaitsForAPaddingRuleToSettle) {
  const Graph graph = on({1, free_dim, free_dim, 2}, [](Network& net, ValueId x) {
    const op::Conv conv{{.strides = {2, 2}, .padding = PaddingRule::same_upper}};
    return net.add(conv, {net.add(spatial_pad(), {x}), net.weights({3, 3, 3, 2})});
  });
  const Graph after = optimized(graph, {{1, 5, 6, 2}});
  EXPECT_EQ(operators(after), "Conv");
  EXPECT_TRUE(same_results(graph, after));
}

TEST(FoldPads, EntersOnlyAnAverageThatCanCountTheZeros) {
  using enum op::Pool::Function;
  const Window window{.pads_before = {1, 1}};
  EXPECT_TRUE(becomes(padded(spatial_pad(), op::Pool{average, {3, 3}}), "Pool"));
  EXPECT_TRUE(becomes(padded(spatial_pad(), op::Pool{average, {3, 3}, window, false, true}), "Pool"));
  EXPECT_TRUE(stays(padded(spatial_pad(), op::Pool{average, {3, 3}, window})));
  EXPECT_TRUE(stays(padded(spatial_pad(), op::Pool{average, {2, 2}, {.strides = {2, 2}}, true})));
  EXPECT_TRUE(stays(padded(spatial_pad(), op::Pool{op::Pool::Function::max, {3, 3}})));
}

ValueId gate(Network& net, ValueId x, double shift = 3) {
  return net.clamp(net.binary(add, x, net.scalar(shift)), 0, 6);
}

TEST(FuseHardSwishes, TakesTheFactorsInAnyOrder) {
  using Spelling = ValueId (*)(Network&, ValueId);
  const std::vector<Spelling> spellings{
      [](Network& net, ValueId x) { return net.binary(div, net.binary(mul, x, gate(net, x)), net.scalar(6)); },
      [](Network& net, ValueId x) { return net.binary(mul, net.binary(div, gate(net, x), net.scalar(6)), x); },
      [](Network& net, ValueId x) { return net.binary(mul, gate(net, x), net.binary(mul, net.scalar(1.0 / 6), x)); },
      [](Network& net, ValueId x) {
        return net.binary(mul, x, net.add(op::Unary{UnaryFunction::hard_sigmoid, 1.0F / 6, 0.5}, {x}));
      }};
  for (const Spelling spell : spellings) {
    EXPECT_TRUE(becomes(on({64}, spell), "hard_swish"));
    EXPECT_TRUE(
        becomes(on({64}, [&](Network& net, ValueId x) { return spell(net, net.binary(mul, x, net.scalar(2))); }),
                "mul hard_swish"));
  }
}

TEST(FuseHardSwishes, LeavesLookalikes) {
  const auto spelled = [](double shift, double divisor, bool gates_itself) {
    return on({64}, [&](Network& net, ValueId x) {
      const ValueId product = net.binary(mul, gates_itself ? x : net.floats({64}), gate(net, x, shift));
      return net.binary(div, product, net.scalar(divisor));
    });
  };
  EXPECT_TRUE(stays(spelled(2, 6, true)));
  EXPECT_TRUE(stays(spelled(3, 5, true)));
  EXPECT_TRUE(stays(spelled(3, 6, false)));
}

}  // namespace
}  // namespace tenon::testing
