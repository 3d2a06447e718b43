#include "conformance/draft.hpp"

#include <cmath>
#include <limits>

#include "tenon/backend/reference.hpp"
#include "tenon/graph/integer_rules.hpp"

namespace tenon::conformance {

Draft::Draft(Flavor flavor, uint64_t seed)
    : random_(seed),
      flavor_(flavor),
      extreme_(one_in(5)),
      round_scales_(one_in(4)),
      builder_([](const Graph& graph, const Node& node) { return Constant(ref::evaluate(graph, node)); }) {
  using enum DataType;
  switch (flavor) {
    case Flavor::float32: type_ = float32; break;
    case Flavor::uint8: type_ = uint8; break;
    case Flavor::int8: type_ = int8; break;
    case Flavor::int16: type_ = int16; break;
    case Flavor::integer: type_ = pick({int32, int32, int64, int64, int8, int16, uint8, uint16, uint32, uint64}); break;
  }
}

int64_t Draft::channels() {
  if (one_in(12)) return pick({24, 45, 48, 63, 64, 65, 96});
  return pick({1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33});
}

Shape Draft::any_shape(int lowest_rank) {
  Shape shape(between(lowest_rank, one_in(8) ? 5 : 4));
  if (shape.empty()) return shape;
  for (int64_t& size : shape) size = between(1, 5);
  shape[one_in(4) ? between(0, std::ssize(shape) - 1) : shape.size() - 1] = channels();
  if (one_in(25)) shape[between(0, std::ssize(shape) - 1)] = 0;
  if (one_in(25)) shape[0] *= 101;
  return shape;
}

Shape Draft::picture(int spatial_rank, int64_t channels) {
  Shape shape{one_in(40) ? 0 : pick({1, 1, 1, 2, 3})};
  const int64_t largest = spatial_rank == 1 ? 70 : spatial_rank == 2 ? 19 : 6;
  for (int axis = 0; axis < spatial_rank; ++axis) shape.push_back(between(1, one_in(3) ? 4 : largest));
  shape.push_back(channels);
  return shape;
}

Shape Draft::broadcast_source(Shape shape) {
  if (shape.empty()) return shape;
  if (one_in(5)) return {};
  if (one_in(4)) return {shape.back()};
  for (int64_t& size : shape) size = one_in(2) ? 1 : size;
  if (one_in(3)) shape.erase(shape.begin(), shape.begin() + between(0, std::ssize(shape) - 1));
  return shape;
}

float Draft::scale(float typical) {
  const float scale = typical * real(0.6F, 1.6F);
  return round_scales_ ? std::exp2(std::round(std::log2(scale))) : scale;
}

ElementType Draft::activation(float width) {
  if (!quantized()) return {type_};
  const auto [low, high] = range_of(type_);
  const int32_t steps = high - low;
  const int32_t middle = low + steps / 2 + 1;
  const int32_t near_middle = middle + between(-steps / 4, steps / 4);
  const int32_t zero_point = extreme_ ? pick({low, high}) : pick({low, middle, near_middle, near_middle, near_middle});
  return {type_, {scale(width / static_cast<float>(steps)), zero_point}};
}

double Draft::draw_real(Values values) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (values == Values::positive) return real(0.05F, 4);
  if (values == Values::coarse) return pick({-3.0, -2.5, -1.5, -1.0, -0.5, 0.25, 0.5, 1.0, 2.0, 2.5});
  if (extreme_ && values == Values::special && one_in(4)) {
    return pick({infinity, -infinity, std::numeric_limits<double>::quiet_NaN(), 3e9, -3e9, 1e30, -1e30});
  }
  if (extreme_ && values != Values::ordinary) return real(-1, 1) * pick({0.0, 1e-6, 1e-2, 8.0, 30.0, 200.0, 1e4});
  return real(-2, 2);
}

int64_t Draft::draw_plain_integer(Values values) {
  if (values == Values::positive) return between(1, 9);
  if (values == Values::coarse) return pick({-7, -2, -1, 1, 2, 3, 5});
  if (!extreme_) return between(-20, 20);
  // Cut to any width, these include that width's limits.
  const uint64_t sign_bit = uint64_t{1} << pick({7, 15, 31, 63});
  return static_cast<int64_t>(pick<uint64_t>({sign_bit, sign_bit - 1, random_()}));
}

Tensor Draft::tensor(Shape shape, const ElementType& type, Values values) {
  TensorInfo info{type.type, std::move(shape), type.quantization};
  if (is_float(type.type)) return tabulate(info, [&](int64_t) { return draw_real(values); });
  if (type.type == DataType::boolean) return tabulate(info, [&](int64_t) { return one_in(2); });
  if (!type.quantization) return tabulate(info, [&](int64_t) { return draw_plain_integer(values); });
  const IntegerRange range = range_of(type.type);
  if (!extreme_) return tabulate(info, [&](int64_t) { return between(range.low, range.high); });
  const int64_t highs_in_8 = pick({0, 1, 4, 7, 8});
  return tabulate(info, [&](int64_t) { return between(1, 8) <= highs_in_8 ? range.high : range.low; });
}

ValueId Draft::input(Tensor tensor) {
  inputs_.push_back(std::move(tensor));
  return builder_.input("input" + std::to_string(inputs_.size()), inputs_.back().info());
}

ValueId Draft::input(Shape shape, Values values) { return input(tensor(std::move(shape), activation(), values)); }

ValueId Draft::operand(Tensor tensor, int64_t count) {
  return one_in(count) ? input(std::move(tensor)) : constant(std::move(tensor));
}

ValueId Draft::add(Operator op, std::vector<ValueId> inputs, const std::optional<ElementType>& result) {
  return builder_.add(std::move(op), std::move(inputs), result);
}

ValueId Draft::compute(Operator op, std::vector<ValueId> inputs, float width) {
  if (!quantized()) return add(std::move(op), std::move(inputs));
  // So narrow a range scales results past what an int32 holds.
  if (extreme_ && one_in(6)) width *= 1e-9F;
  return add(std::move(op), std::move(inputs), activation(width));
}

void Draft::output(ValueId value) {
  builder_.output("output" + std::to_string(builder_.graph().outputs.size() + 1), value);
}

Case generate(const Family& family, Flavor flavor, uint64_t seed) {
  // Families and flavors would otherwise start with the same choices, and so try the same few shapes.
  for (const char letter : family.name) seed = seed * 131 + letter;
  Draft draft(flavor, seed * 8 + static_cast<uint64_t>(flavor));
  family.generate(draft);
  return draft.finish();
}

}  // namespace tenon::conformance
