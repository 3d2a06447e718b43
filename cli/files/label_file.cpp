#include "files/label_file.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <set>

#include "files/csv.hpp"
#include "messages.hpp"

namespace tenon::cli {
namespace {

/// A spreadsheet puts quotes around a label that has a comma.
std::string_view unquote(std::string_view label) {
  const bool quoted = label.size() >= 2 && label.front() == '"' && label.find('"', 1) == label.size() - 1;
  return quoted ? label.substr(1, label.size() - 2) : label;
}

std::vector<std::string_view> filled_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    if (!trimmed(line).empty()) lines.push_back(trimmed(line));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return lines;
}

struct NumberedLine {
  size_t number;
  std::string_view label;
};

/// Spreadsheets also pad their rows with empty cells.
std::string_view without_empty_cells(std::string_view line) {
  return line.substr(0, line.find_last_not_of(",; \t") + 1);
}

/// Takes `7 sneaker`, `7: sneaker`, `"7","sneaker"`, `7.0,sneaker` and the like.
std::optional<NumberedLine> split_number(std::string_view line) {
  const auto skip = [&line](std::string_view prefix) {
    if (line.starts_with(prefix)) line.remove_prefix(prefix.size());
  };
  skip("\"");
  size_t number = 0;
  const auto [end, error] = std::from_chars(line.begin(), line.end(), number);
  line.remove_prefix(end - line.begin());
  skip(".0");
  skip("\"");
  std::string_view label = trimmed(line);
  if (label.find_first_of(":,;)=") == 0 || label.starts_with(". ")) label = trimmed(label.substr(1));
  if (error != std::errc() || label.empty() || label.size() == line.size()) return std::nullopt;
  return NumberedLine{number, label};
}

/// The labels in the order of their numbers, unless the numbers are better read as parts of the labels.
std::optional<std::vector<std::string_view>> by_number(const std::vector<std::string_view>& lines) {
  std::map<size_t, std::string_view> numbered;
  std::set<std::string_view> distinct;
  std::optional<std::string_view> stray;
  size_t count = 0;
  for (const std::string_view line : lines) {
    if (without_empty_cells(line).empty()) continue;
    ++count;
    const std::optional<NumberedLine> split = split_number(unquote(without_empty_cells(line)));
    if (split && numbered.emplace(split->number, split->label).second) {
      distinct.insert(split->label);
    } else if (!stray) {
      stray = line;
    }
  }
  // "10 cents" starts no numbering, and "1 star", "2 stars", "3 stars" would be nothing without theirs.
  if (numbered.empty() || numbered.begin()->first > 1 || 3 * distinct.size() <= 2 * count) return std::nullopt;
  if (stray) fail("the lines are numbered, but \"{}\" has no number of its own; mend or remove it", *stray);

  std::vector<std::string_view> labels;
  for (const auto& [number, label] : numbered) {
    const size_t expected = numbered.begin()->first + labels.size();
    if (number != expected) fail("the lines are numbered, but none has the number {}; add a line for it", expected);
    labels.push_back(label);
  }
  return labels;
}

}  // namespace

std::vector<std::string> parse_labels(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  if (text.find('\0') != std::string_view::npos) fail("this is not UTF-8 text; save the labels as that, one on a line");

  const std::vector<std::string_view> lines = filled_lines(text);
  const std::vector<std::string_view> ordered = by_number(lines).value_or(lines);
  std::vector<std::string> labels(ordered.size());
  std::ranges::transform(ordered, labels.begin(), unquote);
  return labels;
}

}  // namespace tenon::cli
