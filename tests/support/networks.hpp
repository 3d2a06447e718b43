#pragma once

#include "support/handles.hpp"
#include "tenon/graph/builder.hpp"
#include "tenon/graph/compositions.hpp"

namespace tenon::testing {

/// From "x" to "y" through these functions in turn.
inline Graph chain(Shape shape, const std::vector<UnaryFunction>& functions) {
  Builder builder;
  ValueId value = builder.input("x", float_info(std::move(shape)));
  for (const UnaryFunction function : functions) value = builder.add(op::Unary{function}, {value});
  builder.output("y", value);
  return builder.finish();
}

/// y = -sqrt(|x|)
inline Graph three_steps(Shape shape) {
  return chain(std::move(shape), {UnaryFunction::abs, UnaryFunction::sqrt, UnaryFunction::neg});
}

/// Adds each pixel of a picture of one channel to the one below it.
inline Graph row_sums(Shape shape) {
  Builder builder;
  const ValueId x = builder.input("x", float_info(std::move(shape)));
  builder.output("y", builder.add(op::Conv{}, {x, builder.constant(Tensor({1, 2, 1, 1}, Floats{1, 1}))}));
  return builder.finish();
}

/// Adds 1 to a variable `count` times, and gives its new value.
inline Graph counter() {
  Builder body;
  body.input("iteration", {DataType::int64});
  const ValueId sum = body.input("sum", float_info({}));
  body.output("goes_on", body.scalar(1, DataType::boolean));
  body.output("sum", body.add(op::Binary{BinaryFunction::add}, {sum, body.scalar(1)}));

  Builder builder;
  const ValueId count = builder.input("count", {DataType::int64});
  const ValueId total = builder.variable("total", Tensor(float_info({})));
  const ValueId result =
      builder.add(op::Loop{share(body.finish()), 1}, {count, builder.scalar(1, DataType::boolean), total});
  builder.assign(total, result);
  builder.output("y", result);
  return builder.finish();
}

}  // namespace tenon::testing
