#include "tenon/core/data_type.hpp"

#include <array>

namespace tenon {
std::string_view to_string(DataType type) {
  constexpr std::array<std::string_view, 12> names = {"float32", "float16", "float64", "int8",   "int16",  "int32",
                                                      "int64",   "uint8",   "uint16",  "uint32", "uint64", "bool"};
  return names.at(static_cast<size_t>(type));
}

}  // namespace tenon
