#include "opencl/generator/expressions.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/convert_element.hpp"
#include "opencl/generator/routine.hpp"
#include "tenon/graph/integer_rules.hpp"

namespace tenon::opencl {
namespace {

std::string_view scalar_name(DataType type) {
  switch (type) {
    case DataType::float32: return "float";
    case DataType::int8: return "char";
    case DataType::uint8:
    case DataType::boolean: return "uchar";
    case DataType::int16: return "short";
    case DataType::float16:
    case DataType::uint16: return "ushort";
    case DataType::int32: return "int";
    case DataType::int64: return "long";
    default: refuse("it has no kernels for {}", to_string(type));
  }
}

std::string suffix(int64_t width) { return width == 1 ? "" : std::to_string(width); }

// Some compilers split a vector of narrow elements into a load for each.
bool travels_as_words(DataType type, int64_t width) { return width > 1 && size_of(type) < 4; }

}  // namespace

std::string type_name(DataType type, int64_t width) { return std::string(scalar_name(type)) + suffix(width); }

std::string_view bits_name(int64_t bytes) {
  static constexpr std::string_view names[] = {"uchar", "ushort", "uint", "uint2", "uint4"};
  return names[std::countr_zero(static_cast<uint64_t>(bytes))];
}

DataType number_type(DataType type) {
  if (is_float(type)) return DataType::float32;
  return size_of(type) == 8 ? DataType::int64 : DataType::int32;
}

std::string converted(std::string_view x, DataType from, DataType to, int64_t width) {
  if (from == to) return std::string(x);
  if (from == DataType::float16) return fmt::format("from_halves{}({})", suffix(width), x);
  if (to == DataType::float16) return fmt::format("to_halves{}({})", suffix(width), x);
  return fmt::format("convert_{}({})", type_name(to, width), x);
}

std::string loaded(std::string_view space, std::string_view address, DataType type, int64_t width) {
  if (!travels_as_words(type, width))
    return fmt::format("(*({} const {}*)({}))", space, type_name(type, width), address);
  return fmt::format("as_{}(*({} const {}*)({}))", type_name(type, width), space, bits_name(bytes_of(type) * width),
                     address);
}

std::string stored(std::string_view space, std::string_view address, std::string_view x, DataType type, int64_t width) {
  if (!travels_as_words(type, width))
    return fmt::format("*({} {}*)({}) = {}", space, type_name(type, width), address, x);
  return fmt::format("*({0} {1}*)({2}) = as_{1}({3})", space, bits_name(bytes_of(type) * width), address, x);
}

std::string literal(float value) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value > 0 ? "INFINITY" : "(-INFINITY)";
  return fmt::format("({:a}f)", static_cast<double>(value));
}

std::string literal(int64_t value, DataType type) {
  return fmt::format("(({}){}UL)", type_name(number_type(type)), static_cast<uint64_t>(value));
}

std::string element_literal(double value, DataType type) {
  return with_type(type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      return literal(static_cast<int64_t>(convert_element<T>(value)), type);
    } else {
      return literal(static_cast<float>(convert_element<T>(value)));
    }
  });
}

std::string rounded(std::string_view scaled, const TensorInfo& result, int64_t width) {
  if (size_of(result.type) > 2) refuse("it quantizes to 8 and 16 bits, not to {}", to_string(result.type));
  const IntegerRange range = range_of(result.type);
  return fmt::format("ROUND_TO({}, {}, {}, {}, {})", type_name(DataType::int32, width), scaled,
                     result.quantization.zero_point(), range.low, range.high);
}

std::string coordinate(std::string_view index, std::span<const int64_t> shape, size_t axis) {
  const int64_t inner = element_count(shape.subspan(axis + 1));
  const std::string outer = inner == 1 ? std::string(index) : fmt::format("{} / {}u", index, inner);
  return element_count(shape.first(axis)) == 1 ? "(" + outer + ")" : fmt::format("({} % {}u)", outer, shape[axis]);
}

Layout::Layout(std::span<const int64_t> shape, std::span<const int64_t> strides, int64_t start) : start_(start) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!sizes_.empty() && strides_.back() == strides[axis] * shape[axis]) {
      sizes_.back() *= shape[axis];
      strides_.back() = strides[axis];
    } else {
      sizes_.push_back(shape[axis]);
      strides_.push_back(strides[axis]);
    }
  }
}

std::string Layout::offset(std::string_view index) const {
  if (start_ == 0 && strides_ == std::vector<int64_t>{1}) return std::string(index);
  std::string sum = fmt::format("{}u", start_);
  for (size_t axis = 0; axis < sizes_.size(); ++axis) {
    if (strides_[axis] != 0) sum += fmt::format(" + {} * {}", coordinate(index, sizes_, axis), strides_[axis]);
  }
  return "(" + sum + ")";
}

bool Layout::has_whole_vectors(int64_t width) const { return !sizes_.empty() && sizes_.back() % width == 0; }

bool Layout::keeps_vectors(int64_t width) const {
  const auto is_aligned = [&](int64_t offset) { return offset % width == 0; };
  return width == 1 || (has_whole_vectors(width) && strides_.back() == 1 && is_aligned(start_) &&
                        std::all_of(strides_.begin(), strides_.end() - 1, is_aligned));
}

bool Layout::repeats_in_vectors(int64_t width) const { return has_whole_vectors(width) && strides_.back() == 0; }

}  // namespace tenon::opencl
