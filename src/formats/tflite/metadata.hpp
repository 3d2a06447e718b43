#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tenon/formats/annotations.hpp"
#include "tenon/graph/graph.hpp"

namespace tenon::tflite {

inline constexpr std::string_view metadata_name = "TFLITE_METADATA";

/// From the bytes stored under that name: how each input that they describe wants its pixels scaled, in order.
std::vector<std::optional<PixelScaling>> read_pixel_scalings(std::span<const std::byte> metadata);

/// From the same bytes.
Annotations annotations_in(std::span<const std::byte> metadata);

}  // namespace tenon::tflite
