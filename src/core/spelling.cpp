#include "tenon/core/spelling.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

namespace tenon {
namespace {

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return lower;
}

/// How many letters must be added, dropped, changed, or swapped with a neighbour.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  for (size_t i = 1; i <= from.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

/// Less is nearer. A name that is only shortened beats any with a wrong letter: "gpu" is GpuAcc rather than cpu.
std::optional<std::pair<size_t, size_t>> remoteness(std::string_view typed, std::string_view meant) {
  const size_t letters = std::ranges::count_if(typed, [](unsigned char letter) { return std::ispunct(letter) == 0; });
  if (letters >= 3 && meant.find(typed) != std::string_view::npos) return std::pair(size_t{0}, meant.size());
  const size_t most_edits = std::min<size_t>((letters + 1) / 3, 4);
  if (meant.size() > typed.size() + most_edits) return std::nullopt;
  const size_t edits = edit_distance(typed, meant);
  return edits <= most_edits ? std::optional(std::pair(edits, size_t{0})) : std::nullopt;
}

}  // namespace

std::string did_you_mean(std::string_view name, std::span<const std::string> known) {
  constexpr size_t longest_typed = 256;  // The distance takes quadratic time.
  if (name.size() > longest_typed) return "";
  const std::string typed = in_lower_case(name);
  const std::string* nearest = nullptr;
  std::pair<size_t, size_t> least;
  for (const std::string& candidate : known) {
    const auto distance = remoteness(typed, in_lower_case(candidate));
    if (!distance || (nearest != nullptr && *distance >= least)) continue;
    nearest = &candidate;
    least = *distance;
  }
  return nearest == nullptr ? "" : ". Did you mean \"" + *nearest + "\"?";
}

}  // namespace tenon
