// Operators that read at indices, or find them.
#include <algorithm>
#include <array>

#include "formats/common/error_codes.hpp"
#include "formats/common/lowerings.hpp"
#include "formats/tflite/translation.hpp"
#include "tenon/graph/compositions.hpp"

namespace tenon::tflite {
namespace {

using Binary = BinaryFunction;
using formats::positions_along;

/// x [batch..., outer..., axis, inner...] and indices [batch..., picks...] give [batch..., outer..., picks...,
/// inner...].
Values gather_in_batches(const Call& call) {
  Builder& builder = call.builder;
  const Shape x = call.info(0).shape;
  const Shape given = call.info(1).shape;
  const int axis = formats::resolve_axis(call.integer("axis"), call.info(0).rank());
  const int64_t option = call.integer("batch_dims");
  const int64_t batch = option < 0 ? option + std::ssize(given) : option;
  if (batch < 0 || batch > axis || batch > std::ssize(given)) fail(invalid, "batch_dims cannot be {}", option);

  // The outer axes join the batch, along which the indices repeat.
  Shape spread = given;
  spread.insert(spread.begin() + batch, axis - batch, 1);
  spread.push_back(1);
  Shape repeated = spread;
  std::copy(x.begin() + batch, x.begin() + axis, repeated.begin() + batch);
  const ValueId indices = reshaped(builder, as_indices(builder, call.inputs[1]), spread);
  return {builder.add(op::GatherNd{axis}, {call.inputs[0], builder.add(op::Broadcast{repeated}, {indices})})};
}

Values gather(const Call& call) {
  if (call.integer("batch_dims") != 0) return when_known(call, {Need::shape}, gather_in_batches);
  const ValueId indices = as_indices(call.builder, call.inputs[1]);
  return {call.builder.add(op::Gather{static_cast<int>(call.integer("axis"))}, {call.inputs[0], indices})};
}

Values gather_nd(const Call& call) {
  return {call.builder.add(op::GatherNd{}, {call.inputs[0], as_indices(call.builder, call.inputs[1])})};
}

/// (indices, table), where a quantized table may give float32.
Values embedding_lookup(const Call& call) {
  ValueId table = call.inputs[1];
  // Gathering would part the rows from their scales.
  const bool has_many_scales = call.info(1).quantization.per_axis();
  if (has_many_scales || (call.info(1).type == DataType::uint8 && is_float(call.result().type))) {
    table = real_weights(call.builder, table);
  }
  return {call.builder.convert(call.builder.add(op::Gather{0}, {table, call.inputs[0]}), call.result())};
}

/// (x, lengths): reverses the first so many steps of each sequence.
Values reverse_sequences(const Call& call) {
  Builder& builder = call.builder;
  const Shape shape = call.info(0).shape;
  const int rank = call.info(0).rank();
  const std::vector axes = formats::resolve_axes(std::array{call.integer("seq_dim"), call.integer("batch_dim")}, rank);
  Shape along_batch(rank, 1);
  along_batch[axes[1]] = shape[axes[1]];
  const ValueId given = reshaped(builder, builder.convert(call.inputs[1], {DataType::int64}), along_batch);
  // A negative length becomes one that is too long, which the gather reports.
  const ValueId too_long = builder.scalar(static_cast<double>(shape[axes[0]] + 1), DataType::int64);
  const ValueId lengths = builder.add(op::Select{}, {combine_with(builder, Binary::less, given, 0), too_long, given});
  const ValueId steps = positions_along(builder, shape[axes[0]], axes[0], rank);
  const ValueId mirrored = combine(builder, Binary::sub, combine_with(builder, Binary::sub, lengths, 1), steps);
  const ValueId sources = builder.add(op::Select{}, {combine(builder, Binary::less, steps, lengths), mirrored, steps});
  return {builder.add(op::GatherElements{axes[0]}, {call.inputs[0], builder.add(op::Broadcast{shape}, {sources})})};
}

/// (indices, depth, on, off)
Values one_hot(const Call& call) {
  Builder& builder = call.builder;
  const int rank = call.info(0).rank() + 1;
  const int axis = formats::resolve_axis(call.integer("axis"), rank);
  const int64_t depth = formats::single_integer(builder, call.inputs[1]);
  if (depth < 0) fail(invalid, "the depth is {}", depth);
  const ValueId indices =
      formats::unsqueeze(builder, builder.convert(call.inputs[0], {DataType::int64}), std::array<int64_t, 1>{axis});
  const ValueId is_hot = combine(builder, Binary::equal, indices, positions_along(builder, depth, axis, rank));
  const auto scalar = [&](size_t input) { return reshaped(builder, retype(builder, call.inputs[input]), {}); };
  return {builder.add(op::Select{}, {is_hot, scalar(2), scalar(3)})};
}

/// The coordinates [count, rank] of the elements that are not zero.
Values where(const Call& call) {
  Builder& builder = call.builder;
  const Shape shape = call.info(0).shape;
  const ValueId mask = combine_with(builder, Binary::not_equal, retype(builder, call.inputs[0]), 0);
  const ValueId positions = reshaped(builder, true_positions(builder, mask), {free_dim, 1});
  const ValueId strides = builder.constant(Tensor({std::ssize(shape)}, dense_strides(shape)));
  const ValueId sizes = formats::shape_of(builder, mask);
  return {combine(builder, Binary::trunc_mod, combine(builder, Binary::div, positions, strides), sizes)};
}

/// The distinct elements in order of appearance, and for each element its place among those.
Values unique(const Call& call) {
  Builder& builder = call.builder;
  require_rank(call, 0, 1);
  const ValueId x = retype(builder, call.inputs[0]);
  const Values groups = builder.add_many(op::Unique{.sorted = false}, {x});
  const ValueId firsts = builder.add(op::Gather{}, {x, groups[0]});
  return {take_first(builder, firsts, 0, groups[3]), builder.convert(groups[1], {call.node.outputs.back().type})};
}

}  // namespace

Family indexing_family() {
  constexpr OptionField axis = integer_option("axis");
  const OptionLayout sequences{87, {integer_option("seq_dim"), integer_option("batch_dim")}};
  return {
      {"GATHER", gather, {2}, {}, {23, {axis, integer_option("batch_dims")}}},
      {"GATHER_ND", gather_nd, {2}},
      {"EMBEDDING_LOOKUP", embedding_lookup, {2}},
      {"REVERSE_SEQUENCE", reverse_sequences, {2}, {Need::shape}, sequences},
      {"ONE_HOT", one_hot, {4}, {Need::shape, Need::value, Need::nothing}, {61, {axis}}},
      {"WHERE", where, {1}, {Need::shape}},
      // Its option repeats the second output's type.
      {"UNIQUE", unique, {1}, {Need::rank}, {80, {byte_option("idx_out_type")}}},
  };
}

}  // namespace tenon::tflite
