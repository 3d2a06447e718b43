// Fused recurrent layers. But for the plain int8 LSTM, they compute in float32, whatever the types of their tensors.
#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "formats/common/error_codes.hpp"
#include "formats/common/lowerings.hpp"
#include "formats/tflite/translation.hpp"
#include "tenon/graph/fixed_point.hpp"

namespace tenon::tflite {
namespace {

/// The three kinds of ReLU, or tanh.
constexpr OptionField cell_activation_option = byte_option(activation_option.name, 5);

/// Where one direction's operands start among a node's inputs.
struct Places {
  size_t weights;
  size_t state;
  std::optional<size_t> auxiliary_weights = {};
  bool may_normalize = !auxiliary_weights;  ///< The operators for both directions have no place for it.
};

// How far after `Places::weights` each of an LSTM's operands is. Most are one for each gate: i, f, u, o.
struct LstmOffset {
  enum { recurrent = 4, peepholes = 8, biases = 11, projection = 15, projection_bias = 16, norms = 19 };
};

/// One direction of a layer, ready for `op::Recurrent`.
struct Cell {
  op::Recurrent layer;
  Values input_product;  ///< the weights, and any bias, for the product with x
  Values operands;       ///< all that follow x
};

/// An input that must be there, and stand for real numbers.
ValueId require_real(const Call& call, size_t input) {
  if (!call.has(input)) fail(invalid, "input {} is left out, but is needed", input);
  if (!is_float(call.info(input).type) && !call.info(input).quantization) fail(invalid, "input {} has no scale", input);
  return call.inputs[input];
}

ValueId as_real(const Call& call, size_t input) {
  return call.builder.convert(require_real(call, input), {DataType::float32});
}

ValueId weights_at(const Call& call, size_t input) {
  const ValueId weights = require_real(call, input);
  if (!is_fixed(call.info(input).shape)) fail(ErrorCode::unsupported, "input {} must have a fixed shape", input);
  return real_weights(call.builder, weights);
}

/// A state as [batch, `width`], whatever shape it is stored in.
ValueId state_at(const Call& call, size_t input, int64_t width) {
  return reshaped(call.builder, as_real(call, input), {free_dim, width});
}

/// The inverse of `state_at`.
ValueId as_state(const Call& call, size_t input, ValueId x) {
  return reshaped(call.builder, call.builder.convert(x, call.info(input).element()), call.info(input).shape);
}

Cell read_rnn(const Call& call, const Places& places) {
  Builder& builder = call.builder;
  const size_t at = places.weights;
  Cell cell{{.cell = op::Recurrent::Cell::plain, .candidate = activation_function(call)},
            {weights_at(call, at), weights_at(call, at + 2)},
            {weights_at(call, at + 1)}};
  require_rank(call, at + 1, 2);
  cell.operands.push_back(state_at(call, places.state, call.info(at + 1).shape.back()));
  if (places.auxiliary_weights) {
    cell.input_product[0] =
        builder.add(op::Concat{1}, {cell.input_product[0], weights_at(call, *places.auxiliary_weights)});
  }
  return cell;
}

/// Joins the tensors of `count` gates, from input `first` on. A cell without an input gate takes 1 - f for it, which
/// is f with the argument negated.
ValueId join_gates(const Call& call, bool is_coupled, size_t first, size_t count = 4, bool negates = true) {
  if (is_coupled && call.has(first)) fail(invalid, "input {} is for an input gate, but the cell has none", first);
  Values gates;
  for (size_t gate = 0; gate < count; ++gate)
    gates.push_back(weights_at(call, first + (is_coupled && gate == 0 ? 1 : gate)));
  if (is_coupled && negates) gates[0] = call.builder.add(op::Unary{UnaryFunction::neg}, {gates[0]});
  return call.builder.add(op::Concat{0}, gates);
}

/// [4 * cells, outputs], from matrices or from their diagonals.
ValueId recurrent_weights(const Call& call, bool is_coupled, size_t first, int64_t cells) {
  Builder& builder = call.builder;
  const ValueId joined = join_gates(call, is_coupled, first);
  if (builder.info(joined).rank() != 1) return joined;
  const ValueId matrices =
      formats::with_diagonal(builder, builder.scalar(0), reshaped(builder, joined, {4, cells}), cells, cells);
  return reshaped(builder, matrices, {4 * cells, cells});
}

/// Also keeps an integer cell state within what its type can store.
float cell_clip(const Call& call, const TensorInfo& state) {
  const auto clip = static_cast<float>(call.real("cell_clip"));
  const bool is_in_range = clip >= 0 && call.real("proj_clip") >= 0;  // false for NaN
  if (!is_in_range) fail(invalid, "a limit for clipping is negative");
  if (!state.quantization) return clip;
  const float most = state.quantization.scale() * std::numeric_limits<int16_t>::max();
  return clip > 0 ? std::min(clip, most) : most;
}

Cell read_lstm(const Call& call, const Places& places) {
  Builder& builder = call.builder;
  const size_t at = places.weights;
  const bool is_coupled = !call.has(at);
  const op::Unary activation = call.info(0).quantization ? op::Unary{UnaryFunction::tanh} : activation_function(call);
  Cell cell{{.candidate = activation,
             .output = activation,
             .has_peepholes = call.has(at + LstmOffset::peepholes + 1),
             .normalizes = places.may_normalize && call.has(at + LstmOffset::norms + 1),
             .projects = call.has(at + LstmOffset::projection),
             .cell_clip = cell_clip(call, call.info(places.state + 1))},
            {join_gates(call, is_coupled, at)},
            {}};
  require_rank(call, at + 1, 2);
  const int64_t cells = call.info(at + 1).shape.front();
  if (places.auxiliary_weights) {
    cell.input_product[0] =
        builder.add(op::Concat{1}, {cell.input_product[0], join_gates(call, is_coupled, *places.auxiliary_weights)});
  }
  const ValueId recurrent = recurrent_weights(call, is_coupled, at + LstmOffset::recurrent, cells);
  const int64_t width = builder.info(recurrent).shape.back();
  cell.operands = {recurrent, state_at(call, places.state, width), state_at(call, places.state + 1, cells)};

  const auto add_rows = [&](ValueId joined) { cell.operands.push_back(reshaped(builder, joined, {free_dim, cells})); };
  if (cell.layer.has_peepholes) add_rows(join_gates(call, is_coupled, at + LstmOffset::peepholes, 3));
  const ValueId biases = join_gates(call, is_coupled, at + LstmOffset::biases);
  if (cell.layer.normalizes) {
    add_rows(join_gates(call, is_coupled, at + LstmOffset::norms, 4, false));
    add_rows(biases);
  } else {
    cell.input_product.push_back(biases);
  }
  if (cell.layer.projects) {
    const size_t bias = at + LstmOffset::projection_bias;
    cell.layer.projection_clip = static_cast<float>(call.real("proj_clip"));
    cell.operands.push_back(weights_at(call, at + LstmOffset::projection));
    cell.operands.push_back(call.has(bias) ? weights_at(call, bias)
                                           : builder.constant(Tensor({DataType::float32, {width}})));
  }
  return cell;
}

using ReadCell = Cell (*)(const Call&, const Places&);

/// Runs a cell over `x` [steps, batch, features]. Gives every output, and then the last states.
Values run_cell(Builder& builder, Cell cell, ValueId x) {
  cell.input_product.insert(cell.input_product.begin(), builder.convert(x, {DataType::float32}));
  cell.operands.insert(cell.operands.begin(), builder.add(op::MatMul{.transpose_b = true}, cell.input_product));
  return builder.add_many(cell.layer, cell.operands);
}

/// `results` with the states as they are stored, from input `first` on.
Values with_stored_states(const Call& call, size_t first, Values results) {
  for (size_t state = 1; state < results.size(); ++state)
    results[state] = as_state(call, first + state - 1, results[state]);
  return results;
}

Values run_rnn(const Call& call, ValueId x) {
  return with_stored_states(call, 4, run_cell(call.builder, read_rnn(call, {1, 4}), x));
}

constexpr Places lstm_places{1, 18};

/// Whether it is the int8 LSTM that the converter makes of a Keras layer: with all of its gates, and nothing else.
bool is_fixed_point_lstm(const Call& call) {
  const auto is = [&](size_t input, DataType type) {
    return call.has(input) && call.info(input).type == type && call.info(input).quantization.scales().size() == 1;
  };
  const size_t h = lstm_places.state;
  bool fits = call.inputs.size() == h + 2 && is(0, DataType::int8) && is(h, DataType::int8) && call.has(h + 1) &&
              cell_integer_bits(call.info(h + 1).element());
  for (size_t offset = 0, input = lstm_places.weights; fits && input < h; ++offset, ++input) {
    const bool is_bias = offset >= LstmOffset::biases && offset < LstmOffset::projection;
    fits = offset < LstmOffset::peepholes ? is(input, DataType::int8) && call.info(input).quantization.zero_point() == 0
           : is_bias                      ? is(input, DataType::int32)
                                          : !call.has(input);
  }
  return fits;
}

/// The stored values of each gate's tensor, from input `first` on, along a new first axis.
ValueId stack_gates(const Call& call, size_t first) {
  Values gates;
  std::vector<float> scales;
  for (size_t input = first; input < first + lstm_gates; ++input) {
    Shape shape = call.info(input).shape;
    if (!is_fixed(shape)) fail(ErrorCode::unsupported, "input {} must have a fixed shape", input);
    shape.insert(shape.begin(), 1);
    scales.push_back(call.info(input).quantization.scale());
    gates.push_back(reshaped(call.builder, retype(call.builder, call.inputs[input]), shape));
  }
  const ValueId stacked = call.builder.add(op::Concat{0}, gates);
  if (call.info(first).type == DataType::int32) return stacked;
  return call.builder.add(op::Retype{{std::move(scales), std::vector<int32_t>(lstm_gates), 0}}, {stacked});
}

Values run_fixed_point_lstm(const Call& call, ValueId x) {
  const size_t at = lstm_places.weights;
  require_rank(call, at, 2);
  Values operands{x, stack_gates(call, at), stack_gates(call, at + LstmOffset::recurrent),
                  stack_gates(call, at + LstmOffset::biases)};
  for (const size_t state : {lstm_places.state, lstm_places.state + 1})
    operands.push_back(reshaped(call.builder, call.inputs[state], {free_dim, call.info(at).shape[0]}));
  return call.builder.add_many(op::FixedPointLstm{static_cast<float>(call.real("cell_clip"))}, operands);
}

Values run_lstm(const Call& call, ValueId x) {
  return with_stored_states(call, lstm_places.state,
                            is_fixed_point_lstm(call) ? run_fixed_point_lstm(call, x)
                                                      : run_cell(call.builder, read_lstm(call, lstm_places), x));
}

using RunLayer = Values (*)(const Call&, ValueId x);

/// Between the file's order of axes and [steps, batch, features], either way.
ValueId swap_if_batch_major(const Call& call, ValueId x) {
  return call.flag("time_major") ? x : call.builder.add(op::Transpose{{1, 0, 2}}, {x});
}

/// Input `Matrix` is one that x is multiplied by.
template <RunLayer Run, size_t Matrix>
Values one_step(const Call& call) {
  Builder& builder = call.builder;
  require_real(call, Matrix);
  require_rank(call, Matrix, 2);
  Values results = Run(call, reshaped(builder, require_real(call, 0), {1, free_dim, call.info(Matrix).shape.back()}));
  const int64_t width = builder.info(results[0]).shape.back();
  results[0] = reshaped(builder, builder.convert(results[0], call.result()), {free_dim, width});
  return results;
}

template <RunLayer Run>
Values sequence(const Call& call) {
  Values results = Run(call, swap_if_batch_major(call, require_real(call, 0)));
  results[0] = swap_if_batch_major(call, call.builder.convert(results[0], call.result()));
  return results;
}

/// Both directions read an auxiliary input if it has weights. Without any, it is the backward direction's input.
Values both_directions(const Call& call, ReadCell read, std::array<Places, 2> directions, size_t auxiliary,
                       bool is_weighted) {
  Builder& builder = call.builder;
  Values inputs(2, as_real(call, 0));
  if (is_weighted) {
    inputs.assign(2, builder.add(op::Concat{2}, {inputs[0], as_real(call, auxiliary)}));
  } else if (call.has(auxiliary)) {
    inputs[1] = as_real(call, auxiliary);
  }
  Values outputs;
  Values states;
  for (Places& places : directions) {
    if (!is_weighted) places.auxiliary_weights.reset();
    Cell cell = read(call, places);
    cell.layer.reverse = !outputs.empty();
    const Values results = with_stored_states(
        call, places.state, run_cell(builder, cell, swap_if_batch_major(call, inputs[outputs.size()])));
    outputs.push_back(swap_if_batch_major(call, results[0]));
    states.insert(states.end(), results.begin() + 1, results.end());
  }
  if (call.flag("merge_outputs")) outputs = {builder.add(op::Concat{2}, outputs)};
  outputs.insert(outputs.end(), states.begin(), states.end());
  return outputs;
}

/// Converters mark an unused auxiliary input by giving it no elements.
Call without_empty_inputs(Call call, size_t first) {
  for (size_t input = first; input < call.inputs.size(); ++input) {
    if (call.has(input) && call.info(input).shape == Shape{0}) call.inputs[input] = absent;
  }
  return call;
}

Values bidirectional_rnn(const Call& given) {
  const Call call = without_empty_inputs(given, 9);
  return both_directions(call, read_rnn, {{{1, 4, 10}, {5, 8, 11}}}, 9, call.has(10));
}

Values bidirectional_lstm(const Call& given) {
  const Call call = without_empty_inputs(given, 39);
  return both_directions(call, read_lstm, {{{1, 35, 40}, {18, 37, 44}}}, 39, call.has(41));
}

/// (x, feature weights [filters, features], time weights [filters, memory], optional bias, state). Each filter
/// remembers its last few features, and `rank` filters add up to one output.
Values svdf(const Call& call) {
  Builder& builder = call.builder;
  const ValueId time_weights = weights_at(call, 2);
  require_rank(call, 2, 2);
  const Shape sizes = call.info(2).shape;
  const int64_t rank = call.integer("rank");
  if (rank < 1 || sizes[0] % rank != 0) fail(invalid, "{} filters cannot have the rank {}", sizes[0], rank);

  const ValueId before = reshaped(builder, call.inputs[4], {free_dim, sizes[0], sizes[1]});
  const int64_t batch = builder.info(before).shape[0];
  const ValueId features =
      builder.add(op::MatMul{.transpose_b = true}, {as_real(call, 0), weights_at(call, 1)}, call.info(4).element());
  const ValueId older = formats::slice(builder, before, std::array<formats::SliceRange, 3>{{{}, {}, {1}}});
  const ValueId memory = builder.add(op::Concat{2}, {older, reshaped(builder, features, {batch, sizes[0], 1})});

  ValueId y = combine(builder, BinaryFunction::mul, builder.convert(memory, {DataType::float32}), time_weights);
  y = builder.add(op::Reduce{op::Reduce::Function::sum, {2}},
                  {reshaped(builder, y, {batch, sizes[0] / rank, rank * sizes[1]})});
  if (call.has(3)) y = combine(builder, BinaryFunction::add, y, weights_at(call, 3));
  // LiteRT's integer kernel leaves the activation to the output's range.
  if (!call.result().quantization) y = builder.add(activation_function(call), {y});
  return {builder.convert(y, call.result()), as_state(call, 4, memory)};
}

}  // namespace

Family recurrent_family() {
  constexpr OptionField activation = cell_activation_option;
  constexpr OptionField cell_clip = real_option("cell_clip");
  constexpr OptionField projection_clip = real_option("proj_clip");
  constexpr OptionField time_major = byte_option("time_major");
  constexpr OptionField merge = byte_option("merge_outputs");
  // These two change nothing here: activations stay in float32, and diagonal weights are known by their shape.
  constexpr OptionField asymmetric = byte_option("asymmetric_quantize_inputs");
  constexpr OptionField diagonal = byte_option("diagonal_recurrent_tensors");

  const OptionLayout rnn_sequence{31, {time_major, activation, asymmetric}};
  const OptionLayout rnn_pair{70, {time_major, activation, merge, asymmetric}};
  const OptionLayout lstm{14, {activation, cell_clip, projection_clip, byte_option("kernel_type", 1), asymmetric}};
  const OptionLayout lstm_sequence{71, {activation, cell_clip, projection_clip, time_major, asymmetric, diagonal}};
  const OptionLayout lstm_pair{
      69, {activation, cell_clip, projection_clip, merge, {time_major.name, time_major.kind, 1}, asymmetric}};
  return {
      {"RNN", one_step<run_rnn, 1>, {5}, {}, {7, {activation, asymmetric}}, {4}},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", sequence<run_rnn>, {5}, {}, rnn_sequence, {4}},
      {"BIDIRECTIONAL_SEQUENCE_RNN", bidirectional_rnn, {9, 12}, {}, rnn_pair, {4, 8}},
      {"LSTM", one_step<run_lstm, 2>, {20, 24}, {}, lstm, {18, 19}},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequence<run_lstm>, {20, 24}, {}, lstm_sequence, {18, 19}},
      {"BIDIRECTIONAL_SEQUENCE_LSTM", bidirectional_lstm, {39, 48}, {}, lstm_pair, {35, 36, 37, 38}},
      {"SVDF", svdf, {5}, {}, {6, {integer_option("rank"), activation, asymmetric}}, {4}},
  };
}

}  // namespace tenon::tflite
