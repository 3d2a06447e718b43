// Normalization and attention.
#include <algorithm>
#include <array>

#include "core/watch.hpp"
#include "ref/elements.hpp"
#include "ref/scratch.hpp"
#include "ref/steps.hpp"
#include "ref/walk.hpp"

namespace tenon::ref {
namespace {

/// Strides that read an optional operand as if broadcast to `rank` axes.
std::vector<int64_t> operand_strides(const Signature& signature, size_t index, size_t rank) {
  return broadcast_strides(index < signature.inputs.size() ? signature.inputs[index].shape : Shape(), rank);
}

}  // namespace

Step step_for(const op::Norm& norm, const Signature& signature) {
  const TensorInfo& x = signature.output;
  Shape kept = x.shape;
  Shape reduced(x.shape.size(), 1);
  for (const int axis : norm.axes) std::swap(kept[axis], reduced[axis]);
  const std::array strides{dense_strides(x.shape), operand_strides(signature, 1, x.rank()),
                           operand_strides(signature, 2, x.rank())};
  return [norm, groups = Walk<3>(kept, strides), members = Walk<3>(reduced, strides),
          size = static_cast<double>(element_count(reduced)), inputs = signature.inputs.size(),
          read = reader<double>(x.type), write = writer<double>(x.type)](Operands operands) {
    groups.for_each([&](const auto& start) {
      double sum = 0;
      if (norm.centered) members.for_each([&](const auto& at) { sum += read(operands[0], at[0]); }, start);
      const auto deviation = [&, mean = sum / size](int64_t at) { return read(operands[0], at) - mean; };
      double squares = 0;
      members.for_each([&](const auto& at) { squares += deviation(at[0]) * deviation(at[0]); }, start);
      const double factor = 1 / std::sqrt(squares / size + norm.epsilon);
      members.for_each(
          [&](const auto& at) {
            const double scale = inputs > 1 ? read(operands[1], at[1]) : 1;
            write(operands[inputs], at[0],
                  deviation(at[0]) * factor * scale + (inputs > 2 ? read(operands[2], at[2]) : 0));
          },
          start);
    });
  };
}

Step step_for(const op::Attention& attention, const Signature& signature) {
  const TensorInfo& output = signature.output;
  const size_t rank = output.shape.size();
  std::array<std::vector<int64_t>, 5> strides;
  for (size_t index = 0; index < 4; ++index) strides[index] = operand_strides(signature, index, rank);
  strides[4] = dense_strides(output.shape);
  strides[1][rank - 2] = strides[2][rank - 2] = 0;  // Every query sees the same keys and values.
  const Shape& keys = signature.inputs[1].shape;
  return [attention, queries = Walk<5>(std::span(output.shape).first(rank - 1), strides), count = keys[keys.size() - 2],
          depth = keys.back(), width = output.shape.back(), mask_stride = strides[3].back(),
          inputs = signature.inputs.size(), read = reader<double>(output.type),
          write = writer<double>(output.type)](Operands operands) {
    const std::span<double> weights = scratch<double>(count);
    queries.for_each([&](const auto& at) {
      checkpoint();
      double largest = -std::numeric_limits<double>::infinity();
      for (int64_t key = 0; key < count; ++key) {
        double product = 0;
        for (int64_t index = 0; index < depth; ++index)
          product += read(operands[0], at[0] + index) * read(operands[1], at[1] + key * depth + index);
        const double mask = inputs > 3 ? read(operands[3], at[3] + key * mask_stride) : 0;
        weights[key] = attention.mask_replaces && mask != 0 ? mask : product * attention.scale + mask;
        largest = std::max(largest, weights[key]);
      }
      double total = 0;
      for (double& weight : weights) total += weight = std::exp(weight - largest);
      for (double& weight : weights) weight = attention.zeroes_nans && std::isnan(total) ? 0 : weight / total;
      for (int64_t column = 0; column < width; ++column) {
        double sum = 0;
        for (int64_t key = 0; key < count; ++key) sum += weights[key] * read(operands[2], at[2] + key * width + column);
        write(operands[inputs], at[4] + column, sum);
      }
    });
  };
}

}  // namespace tenon::ref
