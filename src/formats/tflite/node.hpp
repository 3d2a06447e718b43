// A TFLite node as plain data. Translation sees only this, wherever it was filled from.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tenon/core/tensor_info.hpp"
#include "tenon/formats/tflite.hpp"

namespace tenon::tflite {

/// One field of an operator's options, under its name in the schema.
struct OptionField {
  enum class Kind {
    byte,  ///< a flag, or one of an enumeration
    integer,
    real,
    integers,
    reals,
    text,
    retired,  ///< no longer read by anyone
  };
  std::string_view name;
  Kind kind;
  int otherwise = 0;  ///< its value when absent
  int choices = 256;  ///< for a `byte`: values from this one on are refused
};

/// An operator's options, in the schema's order.
struct OptionLayout {
  uint8_t tag = 0;  ///< the place in the union `BuiltinOptions`
  std::vector<OptionField> fields = {};
};

/// A map for a handful of names, in one allocation.
template <class T>
class ByName {
 public:
  bool contains(std::string_view name) const { return position_of(name) < entries_.size(); }
  const T& at(std::string_view name) const { return entries_.at(position_of(name)).second; }
  T& operator[](std::string_view name) {
    const size_t position = position_of(name);
    if (position < entries_.size()) return entries_[position].second;
    entries_.reserve(usual_count);
    return entries_.emplace_back(name, T()).second;
  }

 private:
  using Entry = std::pair<std::string_view, T>;
  static constexpr size_t usual_count = 8;

  size_t position_of(std::string_view name) const {
    return std::ranges::find(entries_, name, &Entry::first) - entries_.begin();
  }

  std::vector<Entry> entries_;
};

/// A value for each field of a layout, keyed by the layout's own names.
struct Options {
  ByName<double> numbers;  ///< A double holds every int32 and every float.
  ByName<std::vector<int64_t>> lists;
  ByName<std::vector<float>> real_lists;
  ByName<std::string> texts;
  std::vector<std::byte> custom;  ///< a custom operator's options, in a form of its own
};

struct NodeDescription {
  std::string type;  ///< from `operator_type`
  Options options;
  std::vector<TensorInfo> outputs;  ///< Only what is certain: sizes that may follow the inputs' are free.
};

inline constexpr std::string_view custom_prefix = "CUSTOM ";

/// Throws `unsupported` if that version of the operator is newer than Tenon knows.
void check_version(std::string_view type, int version);

/// How a tensor's elements relate to the type in which Tenon holds them.
enum class Encoding {
  plain,
  complex,   ///< a real and an imaginary part, which become two tensors
  resource,  ///< no elements at all: the tensor stands for a variable
  int4,      ///< This and the rest are packed into bytes, lowest bits first.
  uint4,
  int2,
};

struct StoredType {
  DataType type;
  Encoding encoding;
};

/// The type with this `TensorType` code. Throws `unsupported` if Tenon has none like it.
StoredType stored_type(int code);

}  // namespace tenon::tflite
