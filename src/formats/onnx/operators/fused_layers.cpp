// The layers that ONNX Runtime's optimizer for transformers fuses, and the forms that its quantizer gives them.
#include "formats/onnx/operators/layers.hpp"

namespace tenon::onnx {
namespace {

using enum Need;
constexpr float usual_epsilon = 1e-12F;

Term plus_optional(Term x, Call& call, size_t index) { return call.has_input(index) ? x + operand(call, index) : x; }

Term real_operand(Call& call, size_t index) { return {call.builder, call.float_input(index)}; }

Results plain_gelu(Call& call) { return real_operand(call, 0).then(UnaryFunction::gelu); }
Results bias_gelu(Call& call) { return (real_operand(call, 0) + operand(call, 1)).then(UnaryFunction::gelu); }
Results fast_gelu(Call& call) { return plus_optional(real_operand(call, 0), call, 1).then(UnaryFunction::gelu_tanh); }

Results quick_gelu(Call& call) {
  const Term x = real_operand(call, 0);
  return x * (x * call.real("alpha", 1.702F)).then(UnaryFunction::sigmoid);
}

Results skip_layer_normalization(Call& call) {
  const float epsilon = call.real("epsilon", usual_epsilon);
  const Term sum = plus_optional(real_operand(call, 0), call, 4) + operand(call, 1);
  std::vector<ValueId> operands{sum.id, call.input(2)};
  if (call.has_input(3)) operands.push_back(call.input(3));
  const Term y{call.builder, call.builder.add(op::Norm{{-1}, epsilon}, std::move(operands))};
  const auto mean_of = [](Term x) { return x.reduced(op::Reduce::Function::mean, -1, true); };
  const Term mean = mean_of(sum);
  const Term variance = mean_of(sum.with(BinaryFunction::squared_difference, mean));
  call.declare_result(1, DataType::float32);
  call.declare_result(2, DataType::float32);
  return {y, mean, (variance + epsilon).then(UnaryFunction::rsqrt), sum};
}

/// The inputs of EmbedLayerNormalization. Its quantized form has others in place of the last: a scale for each of
/// those from `words` to `bias`, and then a zero point for each.
struct Embedding {
  enum Input : size_t { word_ids, segment_ids, words, positions, segments, scale, bias, mask, position_ids };
  static constexpr size_t tables = bias - words + 1;
};

Term as_real(Call& call, bool is_quantized, size_t input, Term stored) {
  if (!is_quantized) return stored;
  const size_t scale = Embedding::position_ids + input - Embedding::words;
  const Term zero = operand(call, scale + Embedding::tables).reshaped({}).as(DataType::float32);
  return (stored.as(DataType::float32) - zero) * operand(call, scale).reshaped({});
}

/// 0, 1, ... along the second axis of `ids`.
Term places_of(Term ids) {
  const auto count = [](Builder& b, Inputs in) { return counting(b, Term{b, in[0]}.shape_of_rank(2)[1]).id; };
  return {ids.builder, defer(ids.builder, {{ids.id, shape}}, {DataType::int64, {free_dim}}, count)};
}

Results embed_layer_normalization(Call& call, bool is_quantized) {
  using enum Embedding::Input;
  if (!is_quantized) call.disregard({"mask_index_type"});  // tells only whether the second output is read
  const auto look_up = [&](size_t table, Term ids) {
    return as_real(call, is_quantized, table, operand(call, table).gathered(ids));
  };
  const auto whole = [&](size_t input) { return as_real(call, is_quantized, input, operand(call, input)).id; };
  const Term ids = operand(call, word_ids);
  const bool lists_positions = !is_quantized && call.has_input(position_ids);
  Term sum = look_up(words, ids) + look_up(positions, lists_positions ? operand(call, position_ids) : places_of(ids));
  if (call.has_input(segment_ids)) sum = sum + look_up(segments, operand(call, segment_ids));
  const op::Norm norm{{-1}, call.real("epsilon", usual_epsilon)};
  const Term y{call.builder, call.builder.add(norm, {sum.id, whole(scale), whole(bias)})};
  const Term counted = call.has_input(mask) ? operand(call, mask).equals(1).as(ids.type()) : ids * 0;
  return {y, counted.reduced(op::Reduce::Function::sum, 1), sum};
}

}  // namespace

Family fused_layer_operators() {
  return {
      {"BiasGelu", bias_gelu, microsoft_domain},
      {"EmbedLayerNormalization", [](Call& call) { return embed_layer_normalization(call, false); }, microsoft_domain},
      {"FastGelu", fast_gelu, microsoft_domain},
      {"Gelu", plain_gelu, microsoft_domain},
      {"QEmbedLayerNormalization", [](Call& call) { return embed_layer_normalization(call, true); }, microsoft_domain},
      {"QuickGelu", quick_gelu, microsoft_domain},
      {"SkipLayerNormalization", skip_layer_normalization, microsoft_domain},
  };
}

}  // namespace tenon::onnx
