#include "tensor_values.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include "messages.hpp"

namespace tenon::cli {
namespace {

/// Replaces each value with `convert(value, scale, zero_point)`, if there is any quantization.
template <class Convert>
void rescale(const TensorInfo& info, std::span<double> values, const Convert& convert) {
  const Quantization& quantization = info.quantization;
  if (!quantization) return;
  const int64_t stride = quantization.per_axis() ? dense_strides(info.shape)[quantization.axis()] : 1;
  const int64_t channels = std::ssize(quantization.scales());
  for (int64_t index = 0; index < std::ssize(values); ++index) {
    const int64_t channel = channels == 1 ? 0 : index / stride % channels;
    values[index] = convert(values[index], quantization.scale(channel), quantization.zero_point(channel));
  }
}

}  // namespace

std::pair<double, double> integer_limits(DataType type) {
  return with_type(type, []<class T>(T) -> std::pair<double, double> {
    using Integer = std::conditional_t<std::is_integral_v<T>, T, int64_t>;
    return {std::numeric_limits<Integer>::lowest(), std::numeric_limits<Integer>::max()};
  });
}

bool has_shape(const TensorInfo& declared, const Shape& shape) {
  const auto fits = [](int64_t size, int64_t wanted) { return size == wanted || wanted == free_dim; };
  return !is_ranked(declared.shape) || std::ranges::equal(shape, declared.shape, fits);
}

std::vector<double> stored_values(const Tensor& tensor) {
  std::vector<double> values;
  values.reserve(tensor.info().element_count());
  with_type(tensor.info().type, [&]<class T>(T) {
    using Number = std::conditional_t<std::is_same_v<T, Half>, float, double>;
    for (const T value : tensor.values<T>()) values.push_back(static_cast<Number>(value));
  });
  return values;
}

std::vector<double> real_values(const Tensor& tensor) {
  std::vector<double> values = stored_values(tensor);
  rescale(tensor.info(), values,
          [](double value, float scale, int32_t zero_point) { return scale * (value - zero_point); });
  return values;
}

void quantize_values(const TensorInfo& info, std::span<double> values) {
  // In float32, as the Quantize operator does.
  rescale(info, values, [](double value, float scale, int32_t zero_point) {
    return static_cast<double>(std::rint(static_cast<float>(value) / scale)) + zero_point;
  });
}

Tensor from_real_values(const TensorInfo& info, std::vector<double> values, std::string_view name) {
  if (is_float(info.type)) return from_stored_values(info, values);
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) {
    fail("input \"{}\" is {}, which cannot hold a NaN", name, to_string(info));
  }
  quantize_values(info, values);
  const std::pair<double, double> limits = integer_limits(info.type);
  // The usual ranges, such as [-1, 1], end one step above the highest value.
  if (std::ranges::any_of(values,
                          [&](double value) { return value < limits.first - 1 || value > limits.second + 1; })) {
    note(fmt::format("values beyond the range of input \"{}\" are clipped", name));
  }
  return from_stored_values(info, values);
}

Tensor dequantized(const Tensor& tensor) {
  if (!tensor.info().quantization) return tensor;
  return from_stored_values({DataType::float32, tensor.info().shape}, real_values(tensor));
}

void store_values(std::span<const double> values, Tensor& tensor, size_t first) {
  with_type(tensor.info().type, [&]<class T>(T) {
    std::ranges::transform(values, tensor.values<T>().data() + first, [](double value) {
      if constexpr (std::is_integral_v<T>) {
        using Limits = std::numeric_limits<T>;
        if (value >= static_cast<double>(Limits::max())) return Limits::max();
        return static_cast<T>(std::max<double>(Limits::lowest(), std::rint(value)));
      } else {
        return static_cast<T>(value);
      }
    });
  });
}

Tensor from_stored_values(const TensorInfo& info, std::span<const double> values) {
  Tensor tensor(info);
  store_values(values, tensor, 0);
  return tensor;
}

std::vector<size_t> largest_indices(std::span<const double> values, size_t count) {
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  const auto rank = [&](size_t index) {
    const bool is_nan = std::isnan(values[index]);
    return std::tuple(is_nan, is_nan ? 0 : -values[index], index);
  };
  count = std::min(count, order.size());
  std::ranges::partial_sort(order, order.begin() + static_cast<ptrdiff_t>(count), {}, rank);
  order.resize(count);
  return order;
}

}  // namespace tenon::cli
