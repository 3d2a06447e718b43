#pragma once

#include <string_view>

namespace [[gnu::visibility("default")]] tenon {

/// The library's version, as "major.minor.patch".
std::string_view version();

}  // namespace tenon
