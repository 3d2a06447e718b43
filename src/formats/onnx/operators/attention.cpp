// The layers of language models.
#include <cmath>
#include <limits>

#include "formats/common/error_codes.hpp"
#include "formats/onnx/operators/layers.hpp"
#include "tenon/graph/compositions.hpp"

namespace tenon::onnx {
namespace {

using enum Need;
constexpr double masked = -std::numeric_limits<double>::infinity();

int64_t share_of(int64_t total, int64_t heads) {
  if (heads < 1 || total % heads != 0) fail(invalid, "{} does not divide among {} heads", total, heads);
  return total / heads;
}

/// [batch, steps, heads * size] to [batch, steps, heads, size].
Term split_heads(Term x, int64_t heads) { return x.regrouped(2, 1, {heads, share_of(x.shape_of_rank(3)[2], heads)}); }

Term join_heads(Term x) { return x.regrouped(2, 2, {times(x.size(2), x.size(3))}); }

// Attention.

struct Attention {
  enum Input : size_t { query, key, values, mask, past_key, past_values, lengths };
  enum Stage : int64_t { product, capped, biased, weights };

  int64_t query_heads;
  int64_t key_heads;
  std::optional<float> scale;
  float cap;
  int64_t reach_back;  ///< -1 for no limit
  int64_t reach_ahead;
  std::optional<int64_t> shown;  ///< the stage at which the scores are an output
};

/// What is added to the scores of `queries` by `keys`, with four axes.
std::optional<Term> bias_of(const Attention& layer, const Operands& in, int64_t queries, int64_t keys) {
  const Term zero = in[Attention::query].number(0);
  std::optional<Term> bias;
  const auto allow = [&](Term allowed) { bias = where(allowed, bias.value_or(zero), zero.number(masked)); };
  if (in.has(Attention::mask)) {
    const Term mask = in[Attention::mask];
    if (mask.size(-1) > keys) fail(invalid, "the mask {} is too long for {} keys", to_string(mask.shape()), keys);
    if (mask.type() == DataType::boolean) allow(mask);
    bias = bias.value_or(mask).as(zero.type()).fitted(-1, keys, masked);
  }
  const Term key_places = counting(in.builder, keys);
  Term query_places = counting(in.builder, queries, 1);
  if (in.has(Attention::lengths)) {
    const Term lengths = in[Attention::lengths].reshaped({in[Attention::query].size(0), 1, 1, 1});
    allow(key_places < lengths);
    query_places = query_places + (lengths - static_cast<double>(queries));
  } else if (in.has(Attention::past_key)) {
    query_places = query_places + static_cast<double>(in[Attention::past_key].size(2));
  }
  const auto allow_within = [&](Term distance, int64_t reach) {
    allow(distance.with(BinaryFunction::less_equal, static_cast<double>(reach)));
  };
  if (layer.reach_back >= 0) allow_within(query_places - key_places, layer.reach_back);
  if (layer.reach_ahead >= 0) allow_within(key_places - query_places, layer.reach_ahead);
  if (!bias) return {};
  if (bias->rank() > 4) fail(invalid, "the mask has more than 4 dimensions");
  return bias->regrouped(0, 0, Shape(4 - bias->rank(), 1));
}

/// Returns the result and, if they are wanted, the scores.
std::vector<Term> attend(const Attention& layer, Term q, Term k, Term v, const std::optional<Term>& bias) {
  Builder& builder = q.builder;
  const float scale = layer.scale.value_or(1 / std::sqrt(static_cast<float>(q.size(-1))));
  const auto unless_all_masked = [&](Term x) {
    return bias ? where(bias->reduced(op::Reduce::Function::max, -1, true).equals(masked), x.number(0), x) : x;
  };
  if (layer.cap == 0 && !layer.shown) {
    std::vector<ValueId> operands{q.id, k.id, v.id};
    if (bias) operands.push_back(bias->id);
    return {unless_all_masked({builder, builder.add(op::Attention{scale}, std::move(operands))})};
  }
  const Term product = (q * scale).then(op::MatMul{true}, k);
  const Term capped = layer.cap == 0 ? product : (product / layer.cap).then(UnaryFunction::tanh) * layer.cap;
  const Term biased = bias ? capped + *bias : capped;
  const Term weights = unless_all_masked(biased.then(op::Softmax{}));
  return {weights.then(op::MatMul{}, v), std::vector{product, capped, biased, weights}[layer.shown.value_or(0)]};
}

std::vector<ValueId> lower_attention(const Attention& layer, const Operands& in) {
  const bool is_packed = in[Attention::query].rank() == 3;
  const auto by_head = [&](size_t index, int64_t heads) {
    return is_packed ? split_heads(in[index], heads).moved(2, 1) : in[index].reshaped(in[index].shape_of_rank(4));
  };
  const Term q = by_head(Attention::query, layer.query_heads);
  Term k = by_head(Attention::key, layer.key_heads);
  Term v = by_head(Attention::values, layer.key_heads);
  if (in.has(Attention::past_key) || in.has(Attention::past_values)) {
    if (in.has(Attention::lengths)) fail(invalid, "past keys and nonpad_kv_seqlen exclude each other");
    k = concatenate({in[Attention::past_key], k}, 2);
    v = concatenate({in[Attention::past_values], v}, 2);
  }
  // The query heads that share a key head get an axis of their own, along which the keys broadcast.
  const Shape groups{k.size(1), share_of(q.size(1), k.size(1))};
  std::optional<Term> bias = bias_of(layer, in, q.size(2), k.size(2));
  if (bias) bias = bias->regrouped(1, 1, bias->size(1) == 1 ? Shape{1, 1} : groups);
  const std::vector<Term> results =
      attend(layer, q.regrouped(1, 1, groups), k.regrouped(2, 0, {1}), v.regrouped(2, 0, {1}), bias);

  const Term y = results.front().regrouped(1, 2, {q.size(1)});
  std::vector<ValueId> outputs{(is_packed ? join_heads(y.moved(1, 2)) : y).id, k.id, v.id};
  if (layer.shown) outputs.push_back(results.back().regrouped(1, 2, {q.size(1)}).id);
  return outputs;
}

Results attention(Call& call) {
  call.disregard({"softmax_precision"});  // It is never below float32 here.
  Attention layer{call.integer("q_num_heads", 0),
                  call.integer("kv_num_heads", 0),
                  call.has("scale") ? std::optional(call.real("scale")) : std::nullopt,
                  call.real("softcap", 0),
                  call.integer("left_window_size", -1),
                  call.integer("right_window_size", -1),
                  call.integer("qk_matmul_output_mode", Attention::product)};
  if (layer.shown < Attention::product || layer.shown > Attention::weights) call.require("qk_matmul_output_mode", 0);
  if (layer.reach_back < -1 || layer.reach_ahead < -1 || layer.cap < 0)
    fail(invalid, "a window or the cap is negative");
  if (call.flag("is_causal")) layer.reach_ahead = 0;
  if (!call.has_output(3)) layer.shown.reset();
  call.declare_result(2, call.declared_type(Attention::values));

  std::vector<TensorInfo> results(layer.shown ? 4 : 3, result_of_rank(call, 4));
  results.front() = rank_like(call.builder, call.float_input(0));
  return compose(call, std::vector(7, shape), results, [=](const Operands& in) { return lower_attention(layer, in); });
}

// RotaryEmbedding.

/// Turns pairs of elements of x [batch, steps, heads, size]. `cos` and `sin` are [batch, steps, 1, pairs].
Term rotate(Term x, Term cos, Term sin, bool interleaved) {
  const int64_t pairs = cos.size(-1);
  const Term paired = x.part(3, 0, 2 * pairs).regrouped(3, 1, interleaved ? Shape{pairs, 2} : Shape{2, pairs});
  const int axis = interleaved ? 4 : 3;
  cos = cos.regrouped(axis, 0, {1});
  sin = sin.regrouped(axis, 0, {1});
  const Term a = paired.part(axis, 0, 1);
  const Term b = paired.part(axis, 1, 2);
  const Term turned = concatenate({a * cos - b * sin, a * sin + b * cos}, axis).regrouped(3, 2, {2 * pairs});
  return 2 * pairs == x.size(3) ? turned : concatenate({turned, x.part(3, 2 * pairs, x.size(3))}, 3);
}

Results rotary_embedding(Call& call) {
  const int64_t heads = call.integer("num_heads", 0);
  const int64_t width = call.integer("rotary_embedding_dim", 0);
  const bool interleaved = call.flag("interleaved");
  return compose(call, {shape, shape, shape, shape}, {call.builder.info(call.float_input(0))}, [=](const Operands& in) {
    const bool is_packed = in[0].rank() == 3;
    const Term x = is_packed ? split_heads(in[0], heads) : in[0].transposed({0, 2, 1, 3});
    const auto per_step = [&](Term cache) {
      if (in.has(3)) cache = cache.gathered(in[3]);
      if (times(cache.shape_of_rank(3)[2], 2) != (width != 0 ? width : x.size(3))) {
        fail(invalid, "the cache {} does not fit the rotated width", to_string(cache.shape()));
      }
      return cache.regrouped(2, 0, {1});
    };
    const Term y = rotate(x, per_step(in[1]), per_step(in[2]), interleaved);
    return (is_packed ? y : y.moved(2, 1)).reshaped(in[0].shape());
  });
}

// LinearAttention.

struct LinearAttention {
  enum Input : size_t { query, key, values, past_state, decay, rate };

  int64_t query_heads;
  int64_t key_heads;
  int64_t state_heads;
  float scale;
  bool shows_states;
};

/// What each token reads, as [batch, steps, state heads or 1, rows, columns]: q, k, v, and the decay and rate if any.
std::vector<Term> per_token(const LinearAttention& layer, const Operands& in) {
  const int64_t heads = layer.state_heads;
  const auto for_each_state = [&](Term x) {
    const int64_t copies = share_of(heads, layer.key_heads);
    return copies == 1 ? x : x.gathered(counting(in.builder, heads) / static_cast<double>(copies), 2);
  };
  const Term q = split_heads(in[LinearAttention::query], layer.query_heads);
  std::vector<Term> sequences{
      for_each_state(q.regrouped(2, 1, {layer.key_heads, share_of(layer.query_heads, layer.key_heads)})),
      for_each_state(split_heads(in[LinearAttention::key], layer.key_heads)).regrouped(3, 0, {1}),
      split_heads(in[LinearAttention::values], heads).regrouped(3, 0, {1})};
  if (in.has(LinearAttention::decay)) {
    sequences.push_back(split_heads(in[LinearAttention::decay], heads).then(UnaryFunction::exp).regrouped(4, 0, {1}));
  }
  if (in.has(LinearAttention::rate)) sequences.push_back(in[LinearAttention::rate].regrouped(3, 0, {1, 1}));
  for (const Term& each : sequences) {
    if (each.size(0) != q.size(0) || each.size(1) != q.size(1)) fail(invalid, "the inputs differ in batch or length");
  }
  return sequences;
}

Graph token_step(const LinearAttention& layer, const Operands& in, Term first_state,
                 const std::vector<Term>& sequences) {
  Builder body;
  const auto input_like = [&](Term outer) { return Term{body, body.input("operand", {outer.type(), outer.shape()})}; };
  const Term iteration{body, body.input("iteration", {DataType::int64})};
  Term state = input_like(first_state);
  std::vector<Term> token;
  token.reserve(sequences.size());
  for (const Term& sequence : sequences) token.push_back(input_like(sequence).gathered(iteration, 1));

  const Term k = token[1];
  Term update = token[2];
  if (in.has(LinearAttention::decay)) state = state * token[3];
  if (in.has(LinearAttention::rate)) update = token.back() * (update - k.then(op::MatMul{}, state));
  state = state + k.regrouped(2, 2, {k.size(3), 1}) * update;
  state.require_shape(first_state.shape());
  body.output("condition", body.scalar(1, DataType::boolean));
  body.output("state", state.id);
  body.output("result", token[0].then(op::MatMul{}, state).id);
  if (layer.shows_states) body.output("states", state.id);
  return body.finish();
}

std::vector<ValueId> lower_linear_attention(const LinearAttention& layer, const Operands& in) {
  Builder& builder = in.builder;
  const std::vector<Term> sequences = per_token(layer, in);
  const Shape q = sequences[0].shape();
  const Shape sizes{q[0], layer.state_heads, q[4], sequences[2].size(4)};
  const Term state =
      in.has(LinearAttention::past_state) ? in[LinearAttention::past_state] : in[0].number(0).broadcast(sizes);
  state.require_shape(sizes);

  std::vector<ValueId> operands{add_list(builder, std::vector{q[1]}), builder.scalar(1, DataType::boolean), state.id};
  for (const Term& sequence : sequences) operands.push_back(sequence.id);
  const std::vector<ValueId> results =
      builder.add_many(op::Loop{share(token_step(layer, in, state, sequences)), 1}, operands);

  const Term y =
      Term{builder, results[1]}.reshaped({q[1], q[0], element_count(Shape{q[2], q[3], sizes[3]})}).moved(0, 1);
  std::vector<ValueId> outputs{(y * (layer.scale != 0 ? layer.scale : 1 / std::sqrt(static_cast<float>(q[4])))).id,
                               results[0]};
  if (layer.shows_states) outputs.push_back(Term{builder, results[2]}.moved(0, 1).id);
  return outputs;
}

Results linear_attention(Call& call) {
  call.disregard({"chunk_size"});
  const auto [decays, corrects] = call.choice<std::pair<bool, bool>>(
      "update_rule",
      {{"gated_delta", {true, true}}, {"gated", {true, false}}, {"delta", {false, true}}, {"linear", {false, false}}});
  if (decays != call.has_input(LinearAttention::decay) || corrects != call.has_input(LinearAttention::rate)) {
    fail(invalid, "its decay and beta do not fit its update rule");
  }
  LinearAttention layer{call.integer("q_num_heads"), call.integer("kv_num_heads"), call.integer("v_num_heads", 0),
                        call.real("scale", 0), call.has_output(2)};
  if (layer.state_heads == 0) layer.state_heads = layer.key_heads;
  if (call.has_input(LinearAttention::past_state))
    call.declare_results(call.declared_type(LinearAttention::past_state), 1);
  std::vector<TensorInfo> results{result_of_rank(call, 3), result_of_rank(call, 4)};
  if (layer.shows_states) results.push_back(result_of_rank(call, 5));
  return compose(call, std::vector(6, shape), results,
                 [=](const Operands& in) { return lower_linear_attention(layer, in); });
}

Results causal_conv_with_state(Call& call) {
  const int64_t dilation = call.integer("dilation", 1);
  if (dilation < 1) fail(invalid, "the dilation is {}", dilation);
  const bool gates = call.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}});
  auto inputs = awaited(call, {shape, shape, nothing, shape});
  inputs[1] = {to_channels_last(call.builder, call.float_input(1), 3), shape};
  return compose(call.builder, inputs, {result_of_rank(call, 3), result_of_rank(call, 3)}, [=](const Operands& in) {
    const Shape x = in[0].shape_of_rank(3);
    const int64_t history = times(std::max<int64_t>(in[1].size(1) - 1, 0), dilation);
    if (in.has(3)) in[3].require_shape({x[0], x[1], history});
    const Term samples = in.has(3) ? concatenate({in[3], in[0]}, 2) : in[0].padded(2, history, 0);
    if (element_count(x) == 0) return Results{in[0], samples.part(2, x[2], samples.size(2))};
    std::vector<ValueId> operands{samples.moved(1, 2).id, in[1].id};
    if (in.has(2)) operands.push_back(in[2].id);
    const op::Conv depthwise{{.dilations = {history == 0 ? 1 : dilation}}, x[1]};
    const Term y{in.builder, in.builder.add(depthwise, std::move(operands))};
    return Results{(gates ? y.then(UnaryFunction::swish) : y).moved(2, 1), samples.part(2, x[2], samples.size(2))};
  });
}

// The self-attention of com.microsoft, which takes in the product that makes its queries, keys and values.

struct SelfAttention {
  enum Input : size_t { projections, mask, bias };

  int64_t heads;
  std::vector<int64_t> widths;  ///< of the queries, keys and values; empty if they are equal
  float scale;                  ///< 0 for the usual one
  float hidden;                 ///< what a mask adds to the score of a key that it hides
  bool is_causal;
};

/// Which keys each query may see, with four axes. The mask lists lengths, or ends and then starts, or has a flag for
/// each key, or for each query and key.
Term seen_keys(Term mask, int64_t batch, int64_t steps) {
  mask = mask.as(DataType::int64);
  if (mask.rank() == 2 || mask.rank() == 3) return mask.regrouped(1, 0, Shape(4 - mask.rank(), 1)) > 0;
  if (mask.shape() != Shape{batch} && mask.shape() != Shape{2 * batch})
    fail(ErrorCode::unsupported, "a mask of {} is not supported", to_string(mask.shape()));
  const Term places = counting(mask.builder, steps);
  const auto bound = [&](int64_t first) { return mask.part(0, first, first + batch).reshaped({batch, 1, 1, 1}); };
  const Term before_end = places < bound(0);
  if (mask.size(0) == batch) return before_end;
  return before_end.with(BinaryFunction::logical_and, places.with(BinaryFunction::greater_equal, bound(batch)));
}

Term lower_self_attention(const SelfAttention& layer, const Operands& in) {
  const Term all = in[SelfAttention::projections];
  const Shape sizes = all.shape_of_rank(3);
  const Shape widths = layer.widths.empty() ? Shape(3, share_of(sizes[2], 3)) : layer.widths;
  if (widths.size() != 3 || widths[0] + widths[1] + widths[2] != sizes[2])
    fail(invalid, "the widths {} do not fit {}", to_string(widths), to_string(sizes));
  std::vector<ValueId> operands;
  for (int64_t start = 0; const int64_t width : widths) {
    operands.push_back(split_heads(all.part(2, start, start + width), layer.heads).moved(2, 1).id);
    start += width;
  }
  const Term zero = all.number(0);
  std::optional<Term> bias;
  if (in.has(SelfAttention::mask))
    bias = where(seen_keys(in[SelfAttention::mask], sizes[0], sizes[1]), zero, zero.number(layer.hidden));
  if (in.has(SelfAttention::bias)) bias = bias.value_or(zero) + in[SelfAttention::bias];
  if (layer.is_causal) {
    const Term is_ahead = counting(in.builder, sizes[1]) > counting(in.builder, sizes[1], 1);
    bias = where(is_ahead, zero.number(masked), bias.value_or(zero));
  }
  if (bias) operands.push_back(bias->id);
  const float scale =
      layer.scale != 0 ? layer.scale : 1 / std::sqrt(static_cast<float>(share_of(widths[0], layer.heads)));
  return join_heads(Term{in.builder, in.builder.add(op::Attention{scale}, std::move(operands))}.moved(1, 2));
}

Results attend_to_self(Call& call, ValueId projections, size_t mask, std::optional<size_t> bias) {
  call.require("do_rotary", 0);
  call.require("past_present_share_buffer", 0);
  const SelfAttention layer{call.integer("num_heads"), read_sizes(call, "qkv_hidden_sizes"), call.real("scale", 0),
                            call.real("mask_filter_value", -10000), call.flag("unidirectional")};
  std::vector<std::optional<Awaited>> inputs{Awaited{projections, shape}, {}, {}};
  if (call.has_input(mask)) inputs[SelfAttention::mask] = {call.input(mask), shape};
  if (bias && call.has_input(*bias)) inputs[SelfAttention::bias] = {call.input(*bias), shape};
  return compose(call.builder, inputs, {elements_like(call.builder, projections, free_shape(3))},
                 [=](const Operands& in) { return lower_self_attention(layer, in); });
}

Results self_attention(Call& call) {
  std::vector<ValueId> operands{call.float_input(0), call.input(1)};
  if (call.has_input(2)) operands.push_back(call.input(2));
  return attend_to_self(call, call.builder.add(op::MatMul{}, std::move(operands)), 3, 5);
}

Results quantized_self_attention(Call& call) {
  const Results projections = compose(call, {nothing, shape, nothing, nothing, nothing, nothing, shape, shape},
                                      {{DataType::float32, free_shape(3)}},
                                      [](const Operands& in) { return scaled_product(in, {4, 7, 2, 3, 6}); });
  return attend_to_self(call, projections.values.front(), 5, {});
}

}  // namespace

Family attention_operators() {
  return {
      {"Attention", attention},
      {"CausalConvWithState", causal_conv_with_state},
      {"LinearAttention", linear_attention},
      {"RotaryEmbedding", rotary_embedding},

      {"Attention", self_attention, microsoft_domain},
      {"QAttention", quantized_self_attention, microsoft_domain},
  };
}

}  // namespace tenon::onnx
