#pragma once

#include <initializer_list>
#include <optional>
#include <random>

#include "conformance/case.hpp"
#include "tenon/graph/builder.hpp"

namespace tenon::conformance {

/// What a generated tensor holds. Quantized ones use their whole range, whatever this says.
enum class Values {
  ordinary,  ///< of about unit size
  positive,
  coarse,   ///< a few exact values, never 0, so that some are equal and division is safe
  wide,     ///< also very large and very small, in an extreme case
  special,  ///< also infinite and NaN, in an extreme case
};

/// A case in the making: a builder, and the seeded choices that generators draw from.
class Draft {
 public:
  Draft(Flavor flavor, uint64_t seed);

  Flavor flavor() const { return flavor_; }
  bool quantized() const { return flavor_ != Flavor::float32 && flavor_ != Flavor::integer; }
  /// Whether values and zero points lie at their limits in this case.
  bool extreme() const { return extreme_; }
  /// For a chain, whose later nodes would see nothing but saturated values.
  void avoid_extremes() { extreme_ = false; }

  /// Both ends are included.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  float real(float low, float high) { return low + (high - low) * static_cast<float>(random_() >> 40) * 0x1p-24F; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  /// Just under, at or just over a vector's width.
  int64_t channels();
  /// Any small shape, now and then an empty one.
  Shape any_shape(int lowest_rank = 0);
  int any_axis(const Shape& shape) { return static_cast<int>(between(0, std::ssize(shape) - 1)); }
  /// [batch, spatial..., channels], often narrower than a tile, and now and then with an empty batch.
  Shape picture(int spatial_rank, int64_t channels);
  /// A shape that broadcasts to `shape`.
  Shape broadcast_source(Shape shape);

  /// Near `typical`. In some cases every scale is a power of two, so that many results lie halfway between steps.
  float scale(float typical);
  /// The flavor's type, with a new quantization whose range is about `width` wide.
  ElementType activation(float width = 6);
  Tensor tensor(Shape shape, const ElementType& type, Values values = Values::ordinary);

  ValueId input(Tensor tensor);
  ValueId input(Shape shape, Values values = Values::ordinary);
  ValueId constant(Tensor tensor) { return builder_.constant(std::move(tensor)); }
  /// An input one time in `count`, and else a constant.
  ValueId operand(Tensor tensor, int64_t count = 2);

  /// Adds a node whose result is quantized as its first operand is, unless `result` says otherwise.
  ValueId add(Operator op, std::vector<ValueId> inputs, const std::optional<ElementType>& result = {});
  std::vector<ValueId> add_many(Operator op, std::vector<ValueId> inputs) {
    return builder_.add_many(std::move(op), std::move(inputs));
  }
  /// Adds a node whose result has a quantization of its own.
  ValueId compute(Operator op, std::vector<ValueId> inputs, float width = 6);
  TensorInfo info(ValueId value) const { return builder_.info(value); }
  Shape shape(ValueId value) const { return builder_.info(value).shape; }
  void output(ValueId value);

  Case finish() { return {builder_.finish(), std::move(inputs_)}; }

 private:
  double draw_real(Values values);
  int64_t draw_plain_integer(Values values);

  std::mt19937_64 random_;
  Flavor flavor_;
  bool extreme_;
  bool round_scales_;
  DataType type_;
  Builder builder_;
  std::vector<Tensor> inputs_;
};

/// A tensor that holds `element(index)` at each index, cast to its type.
template <class Element>
Tensor tabulate(TensorInfo info, Element element) {
  Tensor tensor(std::move(info));
  with_type(tensor.info().type, [&]<class T>(T) {
    int64_t index = 0;
    for (T& value : tensor.values<T>()) value = static_cast<T>(element(index++));
  });
  return tensor;
}

}  // namespace tenon::conformance
