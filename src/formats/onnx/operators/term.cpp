#include "formats/onnx/operators/term.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "formats/common/error_codes.hpp"
#include "formats/common/lowerings.hpp"

namespace tenon::onnx {
namespace {

using formats::resolve_axis;

Term sliced(Term x, int axis, const formats::SliceRange& range) {
  std::vector<formats::SliceRange> ranges(resolve_axis(axis, x.rank()) + 1);
  ranges.back() = range;
  return {x.builder, formats::slice(x.builder, x.id, ranges)};
}

}  // namespace

Shape Term::shape_of_rank(int rank) const {
  if (this->rank() != rank) fail(invalid, "an input must have {} dimensions, but is {}", rank, to_string(shape()));
  return shape();
}

int64_t Term::size(int axis) const { return builder.info(id).shape[resolve_axis(axis, rank())]; }

void Term::require_shape(const Shape& wanted) const {
  if (shape() != wanted) fail(invalid, "an input must be {}, but is {}", to_string(wanted), to_string(shape()));
}

Term Term::moved(int from, int to) const {
  std::vector<int> permutation(rank());
  std::iota(permutation.begin(), permutation.end(), 0);
  from = resolve_axis(from, rank());
  to = resolve_axis(to, rank());
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return from == to ? *this : transposed(std::move(permutation));
}

Term Term::part(int axis, int64_t start, int64_t stop, int64_t step) const {
  return start == 0 && stop >= size(axis) && step == 1 ? *this : sliced(*this, axis, {start, stop, step});
}

Term Term::reversed(int axis) const { return sliced(*this, axis, {.step = -1}); }

Term Term::padded(int axis, int64_t before, int64_t after, double fill) const {
  axis = resolve_axis(axis, rank());
  const Term kept = part(axis, std::max<int64_t>(-before, 0), size(axis) + std::min<int64_t>(after, 0));
  if (before <= 0 && after <= 0) return kept;
  op::Pad padding{Shape(rank()), Shape(rank()), op::Pad::Mode::constant, fill};
  padding.before[axis] = std::max<int64_t>(before, 0);
  padding.after[axis] = std::max<int64_t>(after, 0);
  return kept.then(std::move(padding));
}

Term Term::regrouped(int axis, int count, const Shape& sizes) const {
  Shape to = shape();
  if (axis < 0) axis += rank();
  if (axis < 0 || axis + count > rank()) fail(invalid, "{} has too few dimensions", to_string(to));
  to.insert(to.erase(to.begin() + axis, to.begin() + axis + count), sizes.begin(), sizes.end());
  return reshaped(std::move(to));
}

Term concatenate(const std::vector<Term>& parts, int axis) {
  if (parts.size() == 1) return parts.front();
  std::vector<ValueId> values(parts.size());
  std::ranges::transform(parts, values.begin(), &Term::id);
  return {parts.front().builder, parts.front().builder.add(op::Concat{axis}, std::move(values))};
}

Term counting(Builder& builder, int64_t count, int trailing) {
  if (count < 0) fail(invalid, "a size is negative");
  Shape shape(trailing + 1, 1);
  shape.front() = count;
  Tensor list(TensorInfo{DataType::int64, std::move(shape)});
  std::iota(list.values<int64_t>().begin(), list.values<int64_t>().end(), 0);
  return {builder, builder.constant(std::move(list))};
}

int64_t times(int64_t a, int64_t b) { return element_count(std::array{a, b}); }

}  // namespace tenon::onnx
