#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::cli {

struct CsvRow {
  std::vector<std::string> fields;
  size_t line = 0;  ///< counted from 1
};

struct CsvTable {
  CsvRow header;
  std::vector<CsvRow> rows;  ///< each is as wide as the header

  /// The column of this lower-case name, in whatever case the header has it; else the number of columns.
  size_t column(std::string_view name) const;
};

/// Without the spaces and tabs at either end.
std::string_view trimmed(std::string_view text);

/// Whether a field is this lower-case name, in any case.
bool equals_ignoring_case(std::string_view field, std::string_view name);

/// Reads the table under the first line that has all of `columns`, between commas, semicolons or tabs. Leaves out
/// empty rows, and spaces around fields. Errors name the line.
CsvTable parse_csv(std::string_view text, std::span<const std::string_view> columns);

/// With commas, and quotes where they are needed.
std::string to_csv(const CsvTable& table);

}  // namespace tenon::cli
