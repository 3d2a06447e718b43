#include "formats/tflite/list_write.hpp"

#include <algorithm>
#include <limits>
#include <vector>

#include "formats/common/arithmetic.hpp"

namespace tenon::tflite {
namespace {

constexpr int64_t to_the_end = -1;

template <class Op>
const Node* made_by(const Builder& builder, ValueId value) {
  const Node* node = builder.producer(value);
  return node && node->as<Op>() ? node : nullptr;
}

/// Whether `value` is a constant list of `count` integers, all of which are `number`.
bool repeats(const Builder& builder, ValueId value, int64_t number, int64_t count) {
  const TensorInfo& info = builder.info(value);
  if (!builder.is_constant(value) || !is_integer(info.type) || info.quantization || info.element_count() != count)
    return false;
  return std::ranges::count(builder.integers(value), number) == count;
}

/// The SLICE that makes `value` once its bounds are known: (list, starts, sizes).
const Node* waiting_slice(const Builder& builder, ValueId value) {
  const Node* node = made_by<op::Deferred>(builder, value);
  return node && node->as<op::Deferred>()->origin == "SLICE" && node->inputs.size() == 3 ? node : nullptr;
}

/// The integer i, if `bounds` is [i, rest, rest, ...] with `rank` entries.
std::optional<ValueId> first_bound(const Builder& builder, ValueId bounds, int64_t rest, int rank) {
  const Node* concat = made_by<op::Concat>(builder, bounds);
  const TensorInfo& info = builder.info(bounds);
  if (!concat || info.shape != Shape{rank} || info.element() != ElementType{DataType::int32}) return {};
  if (concat->inputs.size() != 2 || !repeats(builder, concat->inputs[1], rest, rank - 1)) return {};
  const Node* reshape = made_by<op::Reshape>(builder, concat->inputs[0]);
  return reshape ? reshape->inputs[0] : concat->inputs[0];
}

bool is_successor(const Builder& builder, ValueId next, ValueId index) {
  const Node* sum = made_by<op::Binary>(builder, next);
  return sum && sum->as<op::Binary>()->function == BinaryFunction::add && sum->inputs[0] == index &&
         repeats(builder, sum->inputs[1], 1, 1);
}

}  // namespace

std::optional<ValueId> add_list_write(Builder& builder, std::span<const ValueId> parts) {
  const Node* before = parts.size() == 3 ? waiting_slice(builder, parts[0]) : nullptr;
  const Node* after = before ? waiting_slice(builder, parts[2]) : nullptr;
  if (!after || before->inputs[0] != after->inputs[0]) return {};
  const ValueId list = before->inputs[0];
  const TensorInfo& item = builder.info(parts[1]);
  const auto is_like_item = [&](ValueId value) { return builder.info(value).element() == item.element(); };
  if (item.shape.empty() || item.shape[0] != 1 || item.quantization.per_axis() || !is_like_item(list) ||
      !std::ranges::all_of(parts, is_like_item)) {
    return {};
  }
  const int rank = item.rank();
  const std::optional<ValueId> index = first_bound(builder, before->inputs[2], to_the_end, rank);
  const std::optional<ValueId> next = first_bound(builder, after->inputs[1], 0, rank);
  if (!index || !next || !is_successor(builder, *next, *index) || !repeats(builder, before->inputs[1], 0, rank) ||
      !repeats(builder, after->inputs[2], to_the_end, rank)) {
    return {};
  }
  // A scatter would count a negative index from the end. This puts it out of range.
  const ValueId is_negative = formats::combine_with(builder, BinaryFunction::less, *index, 0);
  const ValueId too_large = builder.scalar(std::numeric_limits<int32_t>::max(), DataType::int32);
  const ValueId place = builder.add(op::Select{}, {is_negative, too_large, *index});
  return builder.add(op::ScatterNd{}, {list, formats::reshaped(builder, place, {1, 1}), parts[1]});
}

}  // namespace tenon::tflite
