#include "tenon/graph/builder.hpp"

#include <gtest/gtest.h>

#include "support/errors.hpp"
#include "tenon/graph/compositions.hpp"
#include "tenon/graph/operator_fields.hpp"

namespace tenon {
namespace {

using testing::fails_with;
using Infos = std::vector<TensorInfo>;

TensorInfo floats(Shape shape) { return {DataType::float32, std::move(shape)}; }
TensorInfo indices(Shape shape) { return {DataType::int64, std::move(shape)}; }

/// The outputs' types and shapes, or the error.
std::string inferred(const Operator& op, const Infos& operands) {
  Builder builder;
  std::vector<ValueId> inputs;
  for (const TensorInfo& operand : operands) inputs.push_back(builder.input("", operand));
  std::string text;
  try {
    for (const ValueId output : builder.add_many(op, inputs)) text += to_string(builder.info(output)) + ";";
  } catch (const Error& error) {
    return error.what();
  }
  return text;
}

struct Case {
  Operator op;
  Infos operands;
  std::string expected;
};

TEST(ShapeRules, GiveAsMuchAsTheOperandsTell) {
  const op::Recurrent projecting{.has_lengths = true, .projects = true};
  const std::vector<Case> cases{
      {op::Binary{BinaryFunction::less}, {floats({free_dim, 1}), floats({3})}, "bool [?, 3];"},
      {op::Conv{{.strides = {2, 2}, .padding = PaddingRule::same_upper}},
       {floats({1, 7, free_dim, 3}), floats({8, 3, 3, 3})},
       "float32 [1, 4, ?, 8];"},
      {op::MatMul{true}, {floats({5, 1, 2, 4}), floats({3, 6, 4})}, "float32 [5, 3, 2, 6];"},
      {op::Reshape{{free_dim, 2}}, {floats({3, 4})}, "float32 [6, 2];"},
      {op::Concat{-1}, {floats({free_dim, 2}), floats({3, 5})}, "float32 [3, 7];"},
      {op::GatherElements{-1}, {floats({3, 4}), indices({2, 9})}, "float32 [2, 9];"},
      {op::GatherNd{1}, {floats({2, 3, 4, 5}), indices({2, 7, 2})}, "float32 [2, 7, 5];"},
      {op::ScatterNd{}, {floats({3, 4}), indices({free_dim, 1}), floats({2, 4})}, "float32 [3, 4];"},
      {op::TopK{2, 0}, {floats({free_dim, 4})}, "float32 [2, 4];int64 [2, 4];"},
      {op::Unique{}, {floats({5, 2})}, "int64 [5];int64 [5];int64 [5];int64 [];"},
      {op::NonMaxSuppression{3}, {floats({1, 9, 4}), floats({1, 2, 9})}, "int64 [1, 2, 3];float32 [1, 2, 3];"},
      {op::Fourier{1, false, true}, {floats({2, 9, 1})}, "float32 [2, 5, 2];"},
      {op::Sample{}, {floats({2, 5, 5, 3}), floats({2, 7, 2})}, "float32 [2, 7, 3];"},
      {op::Attention{},
       {floats({2, 4, 3, 8}), floats({2, 1, 5, 8}), floats({2, 1, 5, 6}), floats({3, 5})},
       "float32 [2, 4, 3, 6];"},
      {projecting,
       {floats({7, 2, 12}), floats({12, 5}), floats({1, 5}), floats({2, 3}), indices({2}), floats({5, 3}), floats({5})},
       "float32 [7, 2, 5];float32 [2, 5];float32 [2, 3];"},
  };
  for (const Case& each : cases) EXPECT_EQ(inferred(each.op, each.operands), each.expected) << name_of(each.op);
}

TEST(ShapeRules, SayWhatDoesNotFit) {
  const std::vector<Case> cases{
      {op::Binary{BinaryFunction::add}, {floats({2}), floats({3})}, "do not broadcast"},
      {op::Binary{BinaryFunction::add}, {floats({2}), indices({2})}, "not of one type"},
      {op::Binary{BinaryFunction::shift_left}, {floats({2}), floats({2})}, "cannot be float32"},
      {op::Slice{{1}, {2}, {3}}, {floats({5})}, "leave axis 0"},
      {op::Softmax{2}, {floats({2, 2})}, "no axis 2"},
      {op::Norm{{0}}, {floats({1, 4}), floats({3, 4})}, "cannot broadcast"},
      {op::GatherElements{0}, {floats({3, 4}), indices({3, 5})}, "larger than"},
      {op::GatherNd{}, {floats({3}), indices({2})}, "do not fit"},
      {op::GatherNd{}, {floats({3}), floats({1})}, "cannot be float32"},
      {op::ScatterElements{}, {floats({3}), indices({2}), floats({3})}, "should be [2]"},
      {op::TopK{5}, {floats({4})}, "cannot take 5"},
      {op::Fourier{0}, {floats({4, 3})}, "complex numbers"},
      {op::Resample{.size = 2, .stretch = 0.5}, {floats({4})}, "out of range"},
      {op::Attention{}, {floats({3, 8}), floats({5, 8}), floats({5, 6}), floats({2, 3, 5})}, "cannot broadcast"},
      {op::Recurrent{}, {floats({7, 2, 12}), floats({12, 3}), floats({2, 3})}, "wrong number of operands"},
      {op::Recurrent{op::Recurrent::Cell::plain}, {floats({7, 2, 3}), floats({3, 3}), floats({4, 3})}, "a state for 4"},
      {op::Loop{}, {indices({}), {DataType::boolean}}, "do not fit"},
  };
  for (const Case& each : cases) {
    const std::string message = inferred(each.op, each.operands);
    EXPECT_NE(message.find(each.expected), std::string::npos) << name_of(each.op) << ": " << message;
  }
}

std::shared_ptr<const Graph> applying(const Operator& op, const Shape& shape) {
  Builder builder;
  builder.output("y", builder.add(op, {builder.input("x", floats(shape))}));
  return share(builder.finish());
}

TEST(Builder, InlinesTheBranchThatAConstantChooses) {
  Builder builder;
  const ValueId x = builder.input("x", floats({2, 3}));
  const auto turn = applying(op::Transpose{{1, 0}}, {2, 3});
  const auto flatten = applying(op::Reshape{{3, 1, 2}}, {2, 3});
  EXPECT_EQ(builder.info(branch(builder, builder.scalar(1, DataType::boolean), turn, flatten, {x})[0]).shape,
            (Shape{3, 2}));
  const ValueId unknown = builder.input("choice", {DataType::boolean});
  EXPECT_FALSE(is_ranked(builder.info(branch(builder, unknown, turn, flatten, {x})[0]).shape));
  EXPECT_TRUE(fails_with("should be [4]", [&] { builder.inline_graph(*applying(op::Softmax{}, {4}), {&x, 1}); }));
}

TEST(Builder, PutsVariablesAfterTheOtherPorts) {
  Builder builder;
  const ValueId state = builder.variable("state", Tensor(floats({2})));
  const ValueId x = builder.input("x", floats({2}));
  builder.assign(state, x);
  EXPECT_TRUE(fails_with("cannot hold", [&] { builder.assign(state, builder.scalar(0)); }));
  EXPECT_TRUE(fails_with("no variable", [&] { builder.assign(x, x); }));
  builder.output("y", state);
  const Graph graph = builder.finish();
  EXPECT_EQ(graph.variables.size(), 1U);
  EXPECT_EQ(graph.inputs.at(1).value, state);
  EXPECT_EQ(graph.outputs.at(1).value, x);
}

TEST(Builder, ComputesInFloatWhatHasNoIntegerForm) {
  Builder builder;
  const TensorInfo quantized{DataType::int8, {4}, {0.5F, 1}};
  EXPECT_EQ(builder.info(builder.add(op::Norm{{0}}, {builder.input("x", quantized)})), quantized);
  EXPECT_EQ(builder.graph().nodes.size(), 3U);
}

/// Gives its boolean back from inside this many branches.
Graph nested_branches(int depth) {
  Builder builder;
  const ValueId x = builder.input("x", {DataType::boolean, {}});
  const auto inner = depth == 0 ? nullptr : share(nested_branches(depth - 1));
  builder.output("y", inner ? branch(builder, x, inner, inner, {x}).front() : x);
  return builder.finish();
}

TEST(Builder, LimitsNesting) {
  EXPECT_EQ(nested_branches(32).nodes.size(), 1);
  EXPECT_TRUE(fails_with("nested more than 32 deep", [] { nested_branches(33); }));
}

TEST(OperatorFields, NameAndReachEachAttribute) {
  Operator op = op::TopK{3, 1};
  std::string names;
  for_each_field(op, [&]<class Field>(const char* name, Field& field) {
    names += std::string(name) + " ";
    if constexpr (std::is_same_v<Field, int64_t>) field = 7;
  });
  EXPECT_EQ(names, "k axis largest ");
  EXPECT_EQ(std::get<op::TopK>(op).k, 7);
  EXPECT_EQ(operator_names()[op.index()], "TopK");
  EXPECT_EQ(name_of(op::Binary{BinaryFunction::shift_right}), "shift_right");
  for (size_t index = 0; index < enum_names(DataType()).size(); ++index) {
    EXPECT_EQ(enum_names(DataType())[index], to_string(static_cast<DataType>(index)));
  }
}

}  // namespace
}  // namespace tenon
