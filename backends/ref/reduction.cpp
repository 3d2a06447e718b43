// Reduce and Pool: each output is made of a set of inputs.
#include <algorithm>

#include "ref/arithmetic.hpp"
#include "ref/elements.hpp"
#include "ref/patches.hpp"
#include "ref/steps.hpp"
#include "ref/walk.hpp"
#include "tenon/graph/geometry.hpp"

namespace tenon::ref {
namespace {

using Function = op::Reduce::Function;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// A sum, mean, product, maximum or minimum.
template <class Wide>
class Reduction {
 public:
  Reduction(Function function, const Signature& signature)
      : mean_(function == Function::mean),
        rescales_(signature.output.quantization && (mean_ || function == Function::sum)),
        from_(signature.inputs[0].quantization),
        to_(signature.output.element()),
        read_(reader<Wide>(signature.inputs[0].type)),
        write_(writer<Wide>(to_.type)) {
    if (function == Function::product) fold_ = {BinaryFunction::mul, 1};
    if (function == Function::max) fold_ = {BinaryFunction::max, saturate<Wide>(-infinity, to_.type)};
    if (function == Function::min) fold_ = {BinaryFunction::min, saturate<Wide>(infinity, to_.type)};
  }

  /// Writes output `index`. `for_each_input(take)` calls `take(input index)` for each element that goes into it.
  template <class ForEachInput>
  void compute(Operands operands, int64_t index, int64_t divisor, const ForEachInput& for_each_input) const {
    const Wide zero_point = rescales_ ? from_.zero_point() : 0;
    Wide total = fold_.start;
    for_each_input(
        [&](int64_t input) { total = combine<Wide>(fold_.function, total, read_(operands[0], input) - zero_point); });
    write_(operands[1], index, finish(total, mean_ ? divisor : 1));
  }

 private:
  struct Fold {
    BinaryFunction function;
    Wide start;
  };

  Wide finish(Wide total, int64_t divisor) const {
    if (!rescales_) return combine<Wide>(BinaryFunction::div, total, divisor);
    const float multiplier = rescale_multiplier(from_.scale(), to_.quantization.scale(), divisor);
    return round_to(static_cast<float>(total) * multiplier, to_.quantization.zero_point(), to_.type);
  }

  Fold fold_{BinaryFunction::add, 0};
  bool mean_;
  bool rescales_;
  Quantization from_;
  ElementType to_;
  Wide (*read_)(const std::byte*, int64_t);
  void (*write_)(std::byte*, int64_t, Wide);
};

template <class Wide>
Step fold_step(const op::Reduce& reduce, const Signature& signature) {
  const Shape& shape = signature.inputs[0].shape;
  Shape kept = shape;
  Shape reduced(shape.size(), 1);
  for (const int axis : reduce.axes) std::swap(kept[axis], reduced[axis]);
  return [reduction = Reduction<Wide>(reduce.function, signature), count = element_count(reduced),
          outputs = Walk<2>(kept, {dense_strides(shape), dense_strides(kept)}),
          inputs = Walk<1>(reduced, {dense_strides(shape)})](Operands operands) {
    outputs.for_each([&](const auto& at) {
      reduction.compute(operands, at[1], count, [&](const auto& take) {
        inputs.for_each([&](const auto& input) { take(input[0]); }, {at[0]});
      });
    });
  };
}

/// As in NumPy, the first NaN counts as the largest element and as the smallest.
template <class Wide>
Step arg_step(const op::Reduce& reduce, const TensorInfo& input) {
  return [axis = split_at(input.shape, reduce.axes[0]), largest = reduce.function == Function::arg_max,
          read = reader<Wide>(input.type)](Operands operands) {
    for (int64_t outer = 0; outer < axis.outer; ++outer) {
      for (int64_t inner = 0; inner < axis.inner; ++inner) {
        const auto at = [&](int64_t index) {
          return read(operands[0], (outer * axis.size + index) * axis.inner + inner);
        };
        int64_t best = 0;
        for (int64_t index = 1; index < axis.size && !std::isnan(at(best)); ++index) {
          if (!(largest ? at(index) <= at(best) : at(index) >= at(best))) best = index;
        }
        store<int64_t, int64_t>(operands[1], outer * axis.inner + inner, best);
      }
    }
  };
}

/// The divisor of an average at each output pixel.
std::vector<int64_t> pool_divisors(const op::Pool& pool, const Signature& signature) {
  std::vector<int64_t> divisors(signature.output.shape[0], 1);
  for (int axis = 0; axis < std::ssize(pool.kernel); ++axis) {
    std::vector<int64_t> refined;
    for (const int64_t outer : divisors) {
      for (int64_t position = 0; position < signature.output.shape[axis + 1]; ++position) {
        const int64_t along_axis = pool_divisor(pool, axis, signature.inputs[0].shape[axis + 1], position);
        refined.push_back(element_count(std::array{outer, along_axis}));
      }
    }
    divisors = std::move(refined);
  }
  std::ranges::replace(divisors, 0, 1);
  return divisors;
}

}  // namespace

Step step_for(const op::Reduce& reduce, const Signature& signature) {
  return with_wide_type(signature.inputs[0].type, [&]<class Wide>(Wide) {
    const bool gives_index = reduce.function == Function::arg_max || reduce.function == Function::arg_min;
    return gives_index ? arg_step<Wide>(reduce, signature.inputs[0]) : fold_step<Wide>(reduce, signature);
  });
}

Step step_for(const op::Pool& pool, const Signature& signature) {
  const Function function = pool.function == op::Pool::Function::max ? Function::max : Function::mean;
  const Patches patches(pool.window, pool.kernel, signature.inputs[0].shape, signature.output.shape);
  const int64_t channels = signature.output.shape.back();
  const bool is_mean = function == Function::mean;
  const HeldRoom room = hold_room(is_mean ? signature.output.element_count() / channels : 0, sizeof(int64_t));
  const std::vector<int64_t> divisors = is_mean ? pool_divisors(pool, signature) : std::vector<int64_t>();
  return with_wide_type(signature.inputs[0].type, [&]<class Wide>(Wide) -> Step {
    return [=, room = room, reduction = Reduction<Wide>(function, signature)](Operands operands) {
      patches.for_each([&](int64_t output_pixel, const Patch& patch) {
        for (int64_t channel = 0; channel < channels; ++channel) {
          reduction.compute(operands, output_pixel * channels + channel, is_mean ? divisors[output_pixel] : 1,
                            [&](const auto& take) {
                              patch.for_each([&](int64_t pixel, int64_t /*tap*/) { take(pixel * channels + channel); });
                            });
        }
      });
    };
  });
}

}  // namespace tenon::ref
