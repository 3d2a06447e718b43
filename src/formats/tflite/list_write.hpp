#pragma once

#include <optional>
#include <span>

#include "tenon/graph/builder.hpp"

namespace tenon::tflite {

/// Converters spell `list[i] = item` as the concatenation of `list[:i]`, the item and `list[i + 1:]`. A slice needs its
/// bounds to be compiled, so a loop would plan again for each `i`. If these are such parts, this adds a scatter
/// instead.
std::optional<ValueId> add_list_write(Builder& builder, std::span<const ValueId> parts);

}  // namespace tenon::tflite
