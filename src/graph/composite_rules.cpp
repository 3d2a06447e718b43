// The rules of composites, and of the operators that may have several outputs.
#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "graph/shape_rules.hpp"
#include "tenon/graph/fixed_point.hpp"
#include "tenon/graph/graph.hpp"

namespace tenon {
namespace {

using Results = std::vector<TensorInfo>;

void check_broadcasts_to(const TensorInfo& input, const Shape& shape) {
  if (is_ranked(input.shape) && !may_be_equal(broadcast(input.shape, shape), shape)) {
    reject("cannot broadcast {} to {}", to_string(input.shape), to_string(shape));
  }
}

Results results_of(op::TopK& top, Operands inputs) {
  accept(*inputs[0], inputs[0]->type != DataType::boolean);
  Shape shape = inputs[0]->shape;
  if (is_ranked(shape)) {
    settle_axis(top.axis, inputs[0]->rank());
    if (top.k < 0 || (shape[top.axis] != free_dim && top.k > shape[top.axis])) {
      reject("cannot take {} elements along axis {} of {}", top.k, top.axis, to_string(shape));
    }
    shape[top.axis] = top.k;
  }
  return {{inputs[0]->type, shape}, {DataType::int64, shape}};
}

Results results_of(op::Unique& /*unique*/, Operands inputs) {
  const Shape& x = inputs[0]->shape;
  if (x.empty()) reject("a scalar has no entries");
  const TensorInfo list{DataType::int64, {is_ranked(x) ? x[0] : free_dim}};
  return {list, list, list, {DataType::int64, {}}};
}

Results results_of(op::NonMaxSuppression& suppression, Operands inputs) {
  for (const TensorInfo* input : inputs) accept(*input, is_float(input->type));
  if (suppression.limit < 0) reject("cannot keep {} boxes", suppression.limit);
  Shape shape = with_rank(*inputs[1], 3);
  check_shape(*inputs[0], {shape[0], shape[2], 4});
  shape[2] = suppression.limit;
  return {{DataType::int64, shape}, {inputs[1]->type, shape}};
}

Results results_of(op::Recurrent& layer, Operands inputs) {
  using Cell = op::Recurrent::Cell;
  if (layer.cell != Cell::lstm && (layer.has_peepholes || layer.normalizes || layer.projects)) {
    reject("only an LSTM has peepholes, normalization or a projection");
  }
  const DataType type = accept(*inputs[0], is_float(inputs[0]->type)).type;
  const Shape x = with_rank(*inputs[0], 3);
  const int64_t gates = layer.cell == Cell::lstm ? 4 : layer.cell == Cell::gru ? 3 : 1;
  if (x[2] != free_dim && x[2] % gates != 0) reject("{} does not hold {} gates", to_string(x), gates);
  const int64_t cells = x[2] == free_dim ? free_dim : x[2] / gates;

  size_t count = 1;
  const auto next = [&]() -> const TensorInfo& {
    if (count == inputs.size()) reject("{} is the wrong number of operands", count);
    return *inputs[count++];
  };
  const auto take = [&](const Shape& shape) {
    const TensorInfo& input = next();
    accept(input, input.type == type);
    check_shape(input, shape);
    return with_rank(input, shape.size());
  };
  const auto take_state = [&](int64_t size) {
    const int64_t batch = take({free_dim, size})[0];
    if (batch != 1 && !may_equal(batch, x[1])) reject("a state for {} entries does not fit {}", batch, to_string(x));
  };
  const int64_t width = take({x[2], layer.projects ? free_dim : cells})[1];
  take_state(width);
  if (layer.cell == Cell::lstm) take_state(cells);
  if (layer.cell == Cell::gru) take({cells});
  if (layer.has_lengths) {
    const TensorInfo& lengths = next();
    accept_indices(lengths);
    check_shape(lengths, {x[1]});
  }
  if (layer.has_peepholes) take({3, cells});
  if (layer.normalizes) take(take({4, cells}));
  if (layer.projects) take({take({width, cells})[0]});
  if (count != inputs.size()) reject("{} is the wrong number of operands", inputs.size());

  Results results{{type, {x[0], x[1], width}}, {type, {x[1], width}}};
  if (layer.cell == Cell::lstm) results.push_back({type, {x[1], cells}});
  return results;
}

Results results_of(op::FixedPointLstm& layer, Operands inputs) {
  using enum LstmOperand::Place;
  for (const auto place : {x, h})
    accept(*inputs[place], inputs[place]->type == DataType::int8 && inputs[place]->quantization.scales().size() == 1);
  accept(*inputs[bias], inputs[bias]->element() == ElementType{DataType::int32});
  accept(*inputs[c], cell_integer_bits(inputs[c]->element()).has_value());
  const Shape sequence = with_rank(*inputs[x], 3);
  const Shape sizes = with_rank(*inputs[w], 3);
  for (const auto place : {w, r}) {
    const Quantization& scales = inputs[place]->quantization;
    accept(*inputs[place], inputs[place]->type == DataType::int8 && scales &&
                               (!scales.per_axis() || scales.axis() == 0) &&
                               std::ranges::all_of(scales.zero_points(), std::logical_not()));
    check_shape(*inputs[place], {lstm_gates, sizes[1], place == w ? sequence[2] : sizes[1]});
  }
  if (std::max(sizes[1], sizes[2]) > longest_lstm_row)
    fail(ErrorCode::unsupported, "rows of more than {} weights are not supported", longest_lstm_row);
  check_shape(*inputs[bias], {lstm_gates, sizes[1]});
  for (const auto place : {h, c}) check_shape(*inputs[place], {sequence[1], sizes[1]});
  lstm_rule(layer, inputs);  // which checks the scales
  return {{DataType::int8, {sequence[0], sequence[1], sizes[1]}, inputs[h]->quantization}, *inputs[h], *inputs[c]};
}

Results results_of(op::Custom& custom, Operands inputs) {
  Results results = custom.results;
  if (results.empty()) reject("it has no output");
  if (!custom.definition || !custom.definition->shapes) return results;

  Results operands;
  for (const TensorInfo* input : inputs) operands.push_back(*input);
  if (!std::ranges::all_of(operands, is_fixed, &TensorInfo::shape)) return results;
  const std::vector<Shape> shapes = custom.definition->shapes(custom.attributes, operands);
  if (shapes.size() != results.size() || !std::ranges::all_of(shapes, is_fixed)) {
    fail(ErrorCode::invalid_argument, "its shape rule must give {} fixed shape(s)", results.size());
  }
  for (size_t index = 0; index < results.size(); ++index) results[index].shape = shapes[index];
  return results;
}

Results results_of(op::Loop& loop, Operands inputs) {
  if (!loop.body || loop.carried < 0 || std::ssize(inputs) - 2 < loop.carried ||
      std::ssize(loop.body->outputs) <= std::max(loop.carried, 1)) {
    reject("the body and {} operands do not fit {} carried values and at least one result", inputs.size(),
           loop.carried);
  }
  const Graph& body = *loop.body;
  if (!body.variables.empty()) reject("a loop's body cannot have variables");
  std::vector<const TensorInfo*> arguments(inputs.begin() + 1, inputs.end());
  const TensorInfo iteration{DataType::int64, {}};
  arguments[0] = &iteration;
  check_arguments(body, arguments);
  accept(*inputs[0], inputs[0]->type == DataType::int64);
  check_single(*inputs[0]);
  for (const TensorInfo* condition : {inputs[1], &body.info(body.outputs[0].value)}) {
    accept(*condition, condition->type == DataType::boolean);
    check_single(*condition);
  }

  Results results;
  for (int index = 1; index < std::ssize(body.outputs); ++index) {
    TensorInfo result = body.info(body.outputs[index].value);
    if (index <= loop.carried) {
      const TensorInfo& carried = body.info(body.inputs[index].value);
      if (carried.element() != result.element())
        reject("the body turns {} into {}", to_string(carried), to_string(result));
      result = carried;
    } else if (result.quantization.per_axis()) {
      reject("cannot stack a value with a scale for each channel");
    } else if (is_ranked(result.shape)) {
      result.shape.insert(result.shape.begin(), free_dim);
    }
    results.push_back(std::move(result));
  }
  return results;
}

}  // namespace

Shape shape_of(op::Norm& norm, Operands inputs) {
  const Shape& x = inputs[0]->shape;
  if (!is_ranked(x)) return x;
  settle_axes(norm.axes, inputs[0]->rank());
  for (const TensorInfo* input : inputs.subspan(1)) check_broadcasts_to(*input, x);
  return x;
}

Shape shape_of(op::Attention& /*attention*/, Operands inputs) {
  if (!all_ranked(inputs)) return {unknown_rank};
  const auto product = [](const TensorInfo& a, const TensorInfo& b, bool transpose_b) {
    Operator matmul = op::MatMul{transpose_b};
    return infer_shape(matmul, std::array{&a, &b});
  };
  if (inputs[0]->rank() < 2) reject("the queries {} are no matrix", to_string(inputs[0]->shape));
  const TensorInfo scores{inputs[0]->type, product(*inputs[0], *inputs[1], true)};
  if (inputs.size() > 3) check_broadcasts_to(*inputs[3], scores.shape);
  return product(scores, *inputs[2], false);
}

std::vector<TensorInfo> infer_results(Operator& op, Operands inputs) {
  return std::visit(
      [&](auto& specific) -> Results {
        if constexpr (requires { results_of(specific, inputs); }) {
          return results_of(specific, inputs);
        } else {
          fail(ErrorCode::invalid_argument, "{} has one output", name_of(op));
        }
      },
      op);
}

void check_arguments(const Graph& graph, Operands arguments) {
  if (arguments.size() != graph.inputs.size())
    reject("a graph of {} inputs is given {}", graph.inputs.size(), arguments.size());
  for (size_t index = 0; index < arguments.size(); ++index) {
    const Port& port = graph.inputs[index];
    if (arguments[index]->element() != graph.info(port.value).element()) {
      reject("the input \"{}\" is {}, and is given {} or another quantization", port.spec.name,
             to_string(graph.info(port.value)), to_string(*arguments[index]));
    }
  }
}

}  // namespace tenon
