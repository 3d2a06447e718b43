#include <algorithm>
#include <array>
#include <cctype>
#include <limits>

#include "formats/common/error_codes.hpp"
#include "formats/onnx/operators/table.hpp"

namespace tenon::onnx {
namespace {

using Cell = op::Recurrent::Cell;

enum Input : size_t { sequence, input_weights, state_weights, biases, lengths, first_h, first_c, peepholes };
// Each is followed by its zero points.
constexpr size_t input_scales = 8;
constexpr size_t state_scales = 10;

struct Layer {
  std::vector<op::Recurrent> directions;
  int64_t cells = 0;  ///< 0 if it is left to the weights
  bool batch_first = false;
  bool couples_gates = false;
};

struct Activation {
  std::string_view name;
  op::Unary usual;
  int parameters = 0;  ///< how many of alpha and beta it takes
};

constexpr std::array activations{
    Activation{"sigmoid", {UnaryFunction::sigmoid}},
    Activation{"tanh", {UnaryFunction::tanh}},
    Activation{"relu", {UnaryFunction::clamp, 0, std::numeric_limits<double>::infinity()}},
    Activation{"softsign", {UnaryFunction::softsign}},
    Activation{"softplus", {UnaryFunction::softplus}},
    Activation{"leakyrelu", {UnaryFunction::leaky_relu, 0.01}, 1},
    Activation{"elu", {UnaryFunction::elu, 1}, 1},
    Activation{"hardsigmoid", {UnaryFunction::hard_sigmoid, 0.2, 0.5}, 2},
};

/// Each function takes the next alpha and beta, if it has a use for them.
std::vector<op::Unary> read_activations(Call& call) {
  const std::vector<float> alphas = call.reals("activation_alpha");
  const std::vector<float> betas = call.reals("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<op::Unary> functions;
  for (const std::string_view name : call.texts("activations")) {
    const auto lower_case = [](unsigned char letter) { return std::tolower(letter); };
    const auto* known = std::ranges::find_if(
        activations, [&](const Activation& each) { return std::ranges::equal(each.name, name, {}, {}, lower_case); });
    if (known == activations.end()) call.refuse(fmt::format("the activation {:?} is not supported", name));
    op::Unary& function = functions.emplace_back(known->usual);
    if (known->parameters > 0 && alpha != alphas.end()) function.alpha = *alpha++;
    if (known->parameters > 1 && beta != betas.end()) function.beta = *beta++;
  }
  return functions;
}

Layer read_layer(Call& call, Cell cell) {
  const auto reversals = call.choice<std::vector<bool>>(
      "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
  Layer layer{{}, call.integer("hidden_size", 0), call.flag("layout"), cell == Cell::lstm && call.flag("input_forget")};
  const std::vector<op::Unary> functions = read_activations(call);
  const size_t each = cell == Cell::lstm ? 3 : cell == Cell::gru ? 2 : 1;
  // A plain layer may list two even for one direction, as its default does.
  if (!functions.empty() && functions.size() != each * reversals.size() && (each != 1 || functions.size() != 2)) {
    fail(invalid, "it lists {} activations", functions.size());
  }
  auto next = functions.begin();
  for (const bool reverse : reversals) {
    op::Recurrent& direction = layer.directions.emplace_back(op::Recurrent{.cell = cell, .reverse = reverse});
    direction.resets_after = cell == Cell::gru && call.integer("linear_before_reset", 0) != 0;
    direction.gate_clip = call.real("clip", 0);
    if (call.has("clip") && !(direction.gate_clip > 0)) fail(invalid, "\"clip\" must be positive");
    if (functions.empty()) continue;
    if (each > 1) direction.gate = *next++;
    direction.candidate = *next++;
    if (each > 2) direction.output = *next++;
    if (layer.couples_gates && direction.gate.function != UnaryFunction::sigmoid) {
      call.refuse("input_forget = 1 is not supported with other gates than Sigmoid");
    }
  }
  return layer;
}

/// Rows for an LSTM's gates i, o, f and perhaps u, put in the order i, f, u, o.
Term in_gate_order(const Layer& layer, Term rows, int64_t cells) {
  if (layer.directions.front().cell != Cell::lstm) return rows;
  const Term input = rows.part(0, 0, cells);
  const Term forget = layer.couples_gates ? input.then(UnaryFunction::neg) : rows.part(0, 2 * cells, 3 * cells);
  std::vector<Term> gates{input, forget, rows.part(0, cells, 2 * cells)};
  if (rows.size(0) > 3 * cells) gates.insert(gates.end() - 1, rows.part(0, 3 * cells, 4 * cells));
  return concatenate(gates, 0);
}

/// Only the weights' shapes are known here, so that the work on them does not wait for the sequence's.
std::vector<ValueId> run_direction(const Layer& layer, const Operands& in, int64_t index) {
  Builder& builder = in.builder;
  op::Recurrent direction = layer.directions[index];
  const int64_t cells = layer.cells != 0 ? layer.cells : in[state_weights].size(-1);
  const int64_t rows = times(cells, direction.cell == Cell::lstm ? 4 : direction.cell == Cell::gru ? 3 : 1);
  const auto own = [&](Input input, Shape sizes) {
    sizes.insert(sizes.begin(), std::ssize(layer.directions));
    in[input].require_shape(sizes);
    return in[input].part(0, index, index + 1).regrouped(0, 1, {});
  };
  const auto state = [&](Input input) {
    if (!in.has(input)) return in[sequence].number(0).broadcast({1, cells}).id;
    return in[input].gathered(table_of(builder, std::vector{index}, {}), layer.batch_first ? 1 : 0).id;
  };
  const Term weights = in_gate_order(layer, own(input_weights, {rows, in[input_weights].size(-1)}), cells);
  const Term recurrence = in_gate_order(layer, own(state_weights, {rows, cells}), cells);

  // The state's bias joins the input's, but for that of a GRU's candidate, which the reset gate may scale.
  const Term both = in.has(biases) ? own(biases, {times(2, rows)}) : weights.number(0).broadcast({times(2, rows)});
  const int64_t joined = direction.cell == Cell::gru ? 2 * cells : rows;
  const Term bias =
      in_gate_order(layer, both.part(0, 0, rows) + both.part(0, rows, rows + joined).fitted(0, rows), cells);

  const Term x = layer.batch_first ? in[sequence].transposed({1, 0, 2}) : in[sequence];
  std::vector<ValueId> operands{builder.add(op::MatMul{true}, {x.id, weights.id, bias.id}), recurrence.id,
                                state(first_h)};
  if (direction.cell == Cell::lstm) operands.push_back(state(first_c));
  if (direction.cell == Cell::gru) operands.push_back(both.part(0, rows + joined, 2 * rows).id);
  direction.has_lengths = in.has(lengths);
  if (direction.has_lengths) operands.push_back(in[lengths].id);
  direction.has_peepholes = in.has(peepholes);
  if (direction.has_peepholes) {
    operands.push_back(in_gate_order(layer, own(peepholes, {3 * cells}), cells).reshaped({3, cells}).id);
  }
  return builder.add_many(direction, std::move(operands));
}

/// `in` holds one of the outputs for each direction, which get an axis of their own.
Term join_directions(const Operands& in, bool batch_first) {
  const bool every_step = in[0].rank() == 3;
  const int axis = (every_step ? 1 : 0) + (batch_first ? 1 : 0);
  std::vector<Term> parts;
  for (size_t index = 0; in.has(index); ++index) {
    parts.push_back((every_step && batch_first ? in[index].moved(0, 1) : in[index]).regrouped(axis, 0, {1}));
  }
  return concatenate(parts, axis);
}

/// DynamicQuantizeLSTM's weights [directions, inputs, rows] as LSTM's. They have a scale and a zero point for each
/// direction, or for each of its rows.
ValueId real_weights(Call& call, Input input, size_t scale) {
  const std::vector<Awaited> inputs{
      {call.input(input), Need::shape}, {call.float_input(scale), Need::shape}, {call.input(scale + 1), Need::shape}};
  return defer(call.builder, inputs, {DataType::float32, free_shape(3)}, [](Builder& b, Inputs in) {
    const Term stored = Term{b, in[0]}.transposed({0, 2, 1}).as(DataType::float32);
    const auto by_row = [&](ValueId list) {
      return Term{b, list}.reshaped({stored.size(0), free_dim, 1}).as(DataType::float32);
    };
    return ((stored - by_row(in[2])) * by_row(in[1])).id;
  });
}

Translator recurrent(Cell cell, bool is_quantized = false) {
  return [=](Call& call) {
    using enum Need;
    const Layer layer = read_layer(call, cell);
    call.float_input(sequence);
    std::vector<Need> needs{nothing, shape, shape, shape, nothing, nothing};
    std::vector<TensorInfo> results{result_of_rank(call, 4), result_of_rank(call, 3)};
    if (cell == Cell::lstm) {
      needs.insert(needs.end(), {nothing, shape});
      results.push_back(results.back());
    }
    std::vector<std::optional<Awaited>> inputs = awaited(call, needs);
    if (is_quantized) {
      inputs[input_weights] = {real_weights(call, input_weights, input_scales), shape};
      inputs[state_weights] = {real_weights(call, state_weights, state_scales), shape};
    }
    return compose(call.builder, inputs, results, [=](const Operands& in) {
      std::vector<std::vector<std::optional<Awaited>>> parts(results.size());
      for (int64_t index = 0; index < std::ssize(layer.directions); ++index) {
        auto part = parts.begin();
        for (const ValueId output : run_direction(layer, in, index)) (part++)->push_back(Awaited{output, shape});
      }
      const auto join = [batch_first = layer.batch_first](const Operands& each) {
        return join_directions(each, batch_first);
      };
      std::vector<ValueId> outputs(results.size());
      for (size_t index = 0; index < outputs.size(); ++index) {
        outputs[index] = compose(in.builder, parts[index], {results[index]}, join).values.front();
      }
      return outputs;
    });
  };
}

}  // namespace

Family recurrent_operators() {
  return {{"GRU", recurrent(Cell::gru)},
          {"LSTM", recurrent(Cell::lstm)},
          {"RNN", recurrent(Cell::plain)},
          {"DynamicQuantizeLSTM", recurrent(Cell::lstm, true), microsoft_domain}};
}

}  // namespace tenon::onnx
