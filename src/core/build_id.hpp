#pragma once

#include <string_view>

namespace tenon {

/// The linker's hash of the library or program that holds this code, which any change to the code changes.
/// Empty if it was linked without one.
std::string_view build_id();

}  // namespace tenon
