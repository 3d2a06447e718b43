// Fields as bytes, one after another. Numbers are little-endian and of their own size, and a text or a list is its
// length in 64 bits and then its elements. The container's table is stored so, and so that much never changes.
#pragma once

#include <bit>
#include <cstring>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "core/fail.hpp"
#include "tenon/graph/graph.hpp"
#include "tenon/graph/operator_fields.hpp"

namespace tenon::compiled {

static_assert(std::endian::native == std::endian::little);

[[noreturn]] inline void fail_as_damaged(std::string_view sign) {
  fail(ErrorCode::invalid_model, "the compiled file is damaged: {}; copy or compile it again", sign);
}

/// References to all of a record's members. One that is added to these types stops the build here.
template <class Record>
auto members_of(Record& record) {
  if constexpr (fields::Is<Record, ElementType, PixelScaling>) {
    auto& [first, second] = record;
    return std::tie(first, second);
  } else if constexpr (fields::Is<Record, TensorInfo>) {
    auto& [type, shape, quantization] = record;
    return std::tie(type, shape, quantization);
  } else if constexpr (fields::Is<Record, TensorSpec>) {
    auto& [name, info, pixel_scaling, alias] = record;
    return std::tie(name, info, pixel_scaling, alias);
  } else {
    return Record::members(record);
  }
}

class Encoder {
 public:
  void operator()(const auto&... all) { (put(all), ...); }

  std::vector<std::byte> bytes;

 private:
  template <class Field>
  void put(const Field& field) {
    if constexpr (std::is_enum_v<Field> || std::is_same_v<Field, bool>) {
      put(static_cast<uint8_t>(field));
    } else if constexpr (std::is_arithmetic_v<Field>) {
      bytes.resize(bytes.size() + sizeof(field));
      std::memcpy(&bytes[bytes.size() - sizeof(field)], &field, sizeof(field));
    } else if constexpr (std::is_same_v<Field, Quantization>) {
      (*this)(field.scales(), field.zero_points(), field.axis());
    } else if constexpr (requires { field.has_value(); }) {
      put(field.has_value());
      if (field) put(*field);
    } else if constexpr (std::ranges::range<Field>) {
      put(uint64_t{field.size()});
      for (const auto& element : field) put(element);
    } else {
      std::apply(*this, members_of(field));
    }
  }
};

/// Throws where the bytes end too early, or hold no value of the field's type.
class Decoder {
 public:
  explicit Decoder(std::span<const std::byte> bytes) : rest_(bytes) {}

  void operator()(auto&... all) { (get(all), ...); }

  template <class Field>
  Field next() {
    Field field{};
    get(field);
    return field;
  }

  /// A number that must be below `count`.
  template <class Number>
  Number index(size_t count) {
    const auto number = next<Number>();
    if (number >= count) fail_as_damaged("an index is out of range");
    return number;
  }

 private:
  void copy_out(void* to, size_t size) {
    if (size > rest_.size()) fail_as_damaged("a record ends too early");
    if (size > 0) std::memcpy(to, rest_.data(), size);
    rest_ = rest_.subspan(size);
  }

  template <class List>
  void get_list(List& list) {
    using Element = List::value_type;
    if constexpr (std::is_arithmetic_v<Element>) {
      list.resize(index<uint64_t>(rest_.size() / sizeof(Element) + 1));
      copy_out(list.data(), list.size() * sizeof(Element));
    } else {
      for (auto left = next<uint64_t>(); left > 0; --left) get(list.emplace_back());
    }
  }

  template <class Field>
  void get(Field& field) {
    if constexpr (std::is_enum_v<Field>) {
      field = static_cast<Field>(index<uint8_t>(enum_names(Field{}).size()));
    } else if constexpr (std::is_same_v<Field, bool>) {
      field = index<uint8_t>(2) == 1;
    } else if constexpr (std::is_arithmetic_v<Field>) {
      copy_out(&field, sizeof(field));
    } else if constexpr (std::is_same_v<Field, Quantization>) {
      auto scales = next<std::vector<float>>();
      auto zero_points = next<std::vector<int32_t>>();
      const auto axis = next<int>();
      if (!scales.empty()) field = {std::move(scales), std::move(zero_points), axis};
    } else if constexpr (requires { field.has_value(); }) {
      if (next<bool>()) get(field.emplace());
    } else if constexpr (std::ranges::range<Field>) {
      get_list(field);
    } else {
      std::apply(*this, members_of(field));
    }
  }

  std::span<const std::byte> rest_;
};

}  // namespace tenon::compiled
