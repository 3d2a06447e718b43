#include "commands/difference.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "tensor_values.hpp"

namespace tenon::cli {
namespace {

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

double allowance(DataType type, std::span<const double> expected, const Tolerance& tolerance) {
  if (!is_float(type)) return tolerance.steps;
  // A tensor of zeros is often what is left of larger numbers that cancel.
  double magnitude = 1e-3;
  for (const double value : expected) {
    if (std::isfinite(value)) magnitude = std::max(magnitude, std::abs(value));
  }
  return magnitude * tolerance.fraction.value_or(type == DataType::float16 ? 1e-2 : 1e-3);
}

double gap_between(double value, double expected) {
  if (value == expected || (std::isnan(value) && std::isnan(expected))) return 0;
  return std::isnan(value - expected) ? std::numeric_limits<double>::infinity() : std::abs(value - expected);
}

}  // namespace

Difference compare_tensors(std::string name, const Tensor& tensor, const Tensor& expected, const Tolerance& tolerance) {
  const TensorInfo& info = tensor.info();
  Difference difference{std::move(name), info};
  if (without_ones(info.shape) != without_ones(expected.info().shape)) {
    difference.other_shape = expected.info().shape;
    return difference;
  }
  const std::vector<double> values = stored_values(tensor);
  std::vector<double> others = stored_values(expected);
  if (info.quantization && is_float(expected.info().type)) quantize_values(info, others);
  difference.allowed = allowance(info.type, others, tolerance);

  // A double does not tell neighbours among the largest integers apart.
  const bool has_wide_integers = is_integer(info.type) && size_of(info.type) == 8 && info.type == expected.info().type;
  for (size_t index = 0; index < values.size(); ++index) {
    double gap = gap_between(values[index], others[index]);
    if (has_wide_integers && std::memcmp(&tensor.bytes()[8 * index], &expected.bytes()[8 * index], 8) != 0)
      gap = std::max(gap, 1.0);
    if (gap > difference.allowed) ++difference.count;
    if (index != 0 && gap <= difference.largest) continue;
    difference.largest = gap;
    difference.index = index;
    difference.value = values[index];
    difference.expected = others[index];
  }
  return difference;
}

}  // namespace tenon::cli
