#pragma once

#include <span>
#include <string>
#include <string_view>

namespace [[gnu::visibility("default")]] tenon {

/// The end of a message about an unknown name: `. Did you mean "image"?`, or nothing if no known one is near.
std::string did_you_mean(std::string_view name, std::span<const std::string> known);

}  // namespace tenon
