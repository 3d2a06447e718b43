#include "files/csv.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

#include "messages.hpp"

namespace tenon::cli {
namespace {

/// Without the empty fields that spreadsheets leave on the right.
size_t filled_width(const CsvRow& row) {
  size_t width = row.fields.size();
  while (width > 0 && row.fields[width - 1].empty()) --width;
  return width;
}

/// Walks through text as RFC 4180 lays it out, with any kind of line end.
class Cursor {
 public:
  Cursor(std::string_view text, size_t line) : rest_(text), line_(line) {}

  bool at_end() const { return rest_.empty(); }
  size_t line() const { return line_; }

  std::string_view take_line() {
    const std::string_view line = take_until("\r\n");
    take_line_end();
    return line;
  }

  /// Nothing if a quote is not closed, or is followed by more text.
  std::optional<CsvRow> take_row(char delimiter) {
    const std::string ends{delimiter, '\r', '\n'};
    CsvRow row{{}, line_};
    do {
      while (take(' ')) continue;
      if (!take('"')) {
        row.fields.emplace_back(trimmed(take_until(ends)));
      } else if (!take_quoted(row.fields.emplace_back()) || !trimmed(take_until(ends)).empty()) {
        return std::nullopt;
      }
    } while (take(delimiter));
    take_line_end();
    return row;
  }

 private:
  bool take(char letter) {
    if (!rest_.starts_with(letter)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view take_until(std::string_view ends) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(ends));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void take_line_end() {
    take('\r');
    take('\n');
    ++line_;
  }

  bool take_quoted(std::string& field) {
    for (;; field += '"') {
      field += take_until("\"");
      if (!take('"')) return false;
      if (!take('"')) break;
    }
    line_ += std::ranges::count(field, '\n');
    return true;
  }

  std::string_view rest_;
  size_t line_;
};

/// Moves past the header and any title above it, and gives the header's delimiter.
char take_header(Cursor& cursor, std::span<const std::string_view> columns, CsvTable& table) {
  std::string names;
  for (const std::string_view name : columns) names += fmt::format("{}{}", names.empty() ? "" : ", ", name);
  std::string problem = fmt::format("line 1: there is no header that names the columns {}", names);
  ptrdiff_t most_found = 0;
  const auto is_found = [&](std::string_view name) { return table.column(name) < table.header.fields.size(); };
  while (!cursor.at_end()) {
    const size_t number = cursor.line();
    const std::string_view line = cursor.take_line();
    for (const char delimiter : {',', ';', '\t'}) {
      table.header = Cursor(line, number).take_row(delimiter).value_or(CsvRow{});
      const ptrdiff_t found = std::ranges::count_if(columns, is_found);
      if (found == std::ssize(columns)) return delimiter;
      if (found <= most_found) continue;
      most_found = found;
      problem = fmt::format("line {}: the header has no column \"{}\"; it needs {}", number,
                            *std::ranges::find_if_not(columns, is_found), names);
    }
  }
  fail("{}, between commas, semicolons or tabs", problem);
}

void append_row(std::string& text, const CsvRow& row) {
  for (const std::string& field : row.fields) {
    const bool is_plain = field.find_first_of(",\"\r\n") == std::string::npos && trimmed(field) == field;
    if (!is_plain) text += '"';
    for (const char letter : field) text.append(letter == '"' ? 2 : 1, letter);
    if (!is_plain) text += '"';
    text += ',';
  }
  text.back() = '\n';
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

bool equals_ignoring_case(std::string_view field, std::string_view name) {
  return std::ranges::equal(field, name, {}, [](unsigned char letter) { return std::tolower(letter); });
}

size_t CsvTable::column(std::string_view name) const {
  const auto matches = [&](const std::string& field) { return equals_ignoring_case(field, name); };
  if (std::ranges::count_if(header.fields, matches) > 1) {
    fail("line {}: two columns are named \"{}\"; rename one", header.line, name);
  }
  return std::ranges::find_if(header.fields, matches) - header.fields.begin();
}

CsvTable parse_csv(std::string_view text, std::span<const std::string_view> columns) {
  if (text.find('\0') != std::string_view::npos) fail("this is UTF-16 or not text at all; save it as CSV in UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Cursor cursor(text, 1);
  CsvTable table;
  const char delimiter = take_header(cursor, columns, table);
  const size_t width = filled_width(table.header);
  table.header.fields.resize(width);
  while (!cursor.at_end()) {
    const size_t line = cursor.line();
    std::optional<CsvRow> row = cursor.take_row(delimiter);
    if (!row) fail("line {}: a quote is not closed, or has text after it; write a quote within quotes twice", line);
    const size_t filled = filled_width(*row);
    if (filled == 0) continue;
    if (filled > width || row->fields.size() < width) {
      fail("line {}: the header has {} fields, but this row has {}", line, width, row->fields.size());
    }
    row->fields.resize(width);
    table.rows.push_back(std::move(*row));
  }
  return table;
}

std::string to_csv(const CsvTable& table) {
  std::string text;
  append_row(text, table.header);
  for (const CsvRow& row : table.rows) append_row(text, row);
  return text;
}

}  // namespace tenon::cli
