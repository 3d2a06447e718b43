#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace [[gnu::visibility("default")]] tenon {

enum class DataType { float32, float16, float64, int8, int16, int32, int64, uint8, uint16, uint32, uint64, boolean };

/// IEEE 754 binary16, for storage. Converting to it rounds to the nearest even value.
struct Half {
  uint16_t bits = 0;

  Half() = default;
  explicit Half(float value);
  explicit operator float() const;
};

/// Calls `function(T{})` with the C++ type that stores `type`.
template <class Function>
constexpr decltype(auto) with_type(DataType type, Function&& function) {
  switch (type) {
    case DataType::float32: return function(float{});
    case DataType::float16: return function(Half{});
    case DataType::float64: return function(double{});
    case DataType::int8: return function(int8_t{});
    case DataType::int16: return function(int16_t{});
    case DataType::int32: return function(int32_t{});
    case DataType::int64: return function(int64_t{});
    case DataType::uint8: return function(uint8_t{});
    case DataType::uint16: return function(uint16_t{});
    case DataType::uint32: return function(uint32_t{});
    case DataType::uint64: return function(uint64_t{});
    case DataType::boolean: break;
  }
  return function(bool{});
}

/// The inverse of `with_type`. It does not compile for a type that no tensor holds.
template <class T>
consteval DataType data_type_of() {
  for (int index = 0; index <= static_cast<int>(DataType::boolean); ++index) {
    const auto type = static_cast<DataType>(index);
    if (with_type(type, [](auto zero) { return std::is_same_v<decltype(zero), std::remove_cv_t<T>>; })) return type;
  }
  throw "not an element type";
}

constexpr size_t size_of(DataType type) {
  return with_type(type, [](auto zero) { return sizeof(zero); });
}

constexpr bool is_float(DataType type) {
  return type == DataType::float32 || type == DataType::float16 || type == DataType::float64;
}

constexpr bool is_integer(DataType type) { return !is_float(type) && type != DataType::boolean; }

/// NumPy's name for the type.
std::string_view to_string(DataType type);

}  // namespace tenon
