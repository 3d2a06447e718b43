#pragma once

#include <map>
#include <string_view>

#include "tenon/formats/tflite.hpp"

namespace tenon::litert {

/// The options of an operator such as "CONV_2D" in the schema's terms, from the struct that LiteRT has parsed them
/// into. There are none if the struct is null or unknown, and the importer then refuses an operator that needs any.
std::map<std::string_view, tflite::OptionValue> read_parameters(std::string_view type, const void* parameters);

}  // namespace tenon::litert
