#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenon::cli {

/// The labels in a text file with one on each line, in class order. Blank lines do not count. If the lines are
/// numbered from 0 or from 1, as in "7 sneaker" or "7: sneaker", the numbers give the order and are removed.
std::vector<std::string> parse_labels(std::string_view text);

}  // namespace tenon::cli
