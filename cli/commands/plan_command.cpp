#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <numeric>

#include "commands.hpp"
#include "files/csv.hpp"
#include "files/read_file.hpp"
#include "files/write_file.hpp"
#include "messages.hpp"
#include "tenon/memory/planner.hpp"

namespace tenon::cli {
namespace {

constexpr std::array<std::string_view, 3> needed_columns = {"lower", "upper", "size"};

int64_t number_in(const CsvTable& table, const CsvRow& row, size_t column) {
  const std::string& field = row.fields[column];
  int64_t number = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), number);
  if (error != std::errc() || end != field.data() + field.size()) {
    fail("line {}: {} is \"{}\"; write a whole number below 2^63, in digits with no separator or unit", row.line,
         table.header.fields[column], printable(field.substr(0, 40)));
  }
  return number;
}

std::vector<Lifetime> lifetimes_in(const CsvTable& table) {
  const size_t lower = table.column("lower");
  const size_t upper = table.column("upper");
  const size_t size = table.column("size");
  std::vector<Lifetime> buffers;
  for (const CsvRow& row : table.rows) {
    const int64_t start = number_in(table, row, lower);
    const int64_t end = number_in(table, row, upper);
    const int64_t bytes = number_in(table, row, size);
    if (end <= start) {
      fail("line {}: upper ({}) must be above lower ({}), since a buffer lives over [lower, upper)", row.line, end,
           start);
    }
    if (bytes < 0) fail("line {}: size ({}) must not be negative", row.line, bytes);
    buffers.push_back({start, end, static_cast<size_t>(bytes)});
  }
  return buffers;
}

void refuse_total_row(const CsvTable& table, std::span<const Lifetime> buffers) {
  if (buffers.size() < 3) return;
  size_t sum = 0;
  for (const Lifetime& buffer : buffers.first(buffers.size() - 1)) sum += buffer.size;
  const CsvRow& last = table.rows.back();
  const auto says_total = [](const std::string& field) {
    return equals_ignoring_case(field, "total") || equals_ignoring_case(field, "sum");
  };
  if (buffers.back().size == sum && std::ranges::any_of(last.fields, says_total)) {
    fail("line {}: this is the total of the rows above, not a buffer; remove it", last.line);
  }
}

/// Offsets are sums of sizes, so they meet those alignments, and only those, that all sizes share.
void check_alignments(const CsvTable& table, std::span<const Lifetime> buffers) {
  const size_t column = table.column("alignment");
  if (column == table.header.fields.size()) return;
  size_t grain = 0;
  for (const Lifetime& buffer : buffers) grain = std::gcd(grain, buffer.size);
  for (const CsvRow& row : table.rows) {
    if (row.fields[column].empty()) continue;
    const int64_t alignment = number_in(table, row, column);
    if (alignment < 1) fail("line {}: alignment ({}) must be at least 1", row.line, alignment);
    if (grain % alignment != 0) {
      fail("line {}: an alignment of {} holds only if every size is a multiple of it; round the sizes up", row.line,
           alignment);
    }
  }
}

void set_offsets(CsvTable& table, std::span<const size_t> offsets) {
  const size_t column = table.column("offset");
  if (column == table.header.fields.size()) {
    table.header.fields.emplace_back("offset");
  } else {
    note("the input's own offsets are replaced, not kept");
  }
  for (size_t index = 0; index < offsets.size(); ++index) {
    table.rows[index].fields.resize(table.header.fields.size());
    table.rows[index].fields[column] = std::to_string(offsets[index]);
  }
}

void check_capacity(const PlanCommand& command, const PlanReport& report) {
  if (!command.capacity || report.arena_bytes <= *command.capacity) return;
  if (report.peak_live_bytes > *command.capacity) {
    fail("{} bytes is impossible: {} bytes live at once", *command.capacity, report.peak_live_bytes);
  }
  if (report.lower_bound > *command.capacity) {
    fail("{} bytes is impossible: only {} bytes live at once, but the search ruled out every layout below {} bytes",
         *command.capacity, report.peak_live_bytes, report.lower_bound);
  }
  fail(
      "a plan of {} bytes was not found in {} seconds, though one may exist; the best takes {} bytes; raise --seconds "
      "or --capacity",
      *command.capacity, command.seconds, report.arena_bytes);
}

PlanReport plan(const PlanCommand& command, CsvTable& table) {
  const std::vector<Lifetime> buffers = lifetimes_in(table);
  refuse_total_row(table, buffers);
  check_alignments(table, buffers);
  const auto start = std::chrono::steady_clock::now();
  const auto seconds = [&] { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(); };
  const SearchResult result = search_offsets(buffers, command.capacity, [&] { return seconds() >= command.seconds; });
  const PlanSizes sizes = verify_plan(buffers, result.offsets);
  const PlanReport report{buffers.size(), sizes.arena_bytes, sizes.peak_live_bytes, result.lower_bound, seconds()};
  check_capacity(command, report);
  set_offsets(table, result.offsets);
  return report;
}

}  // namespace

PlanReport execute(const PlanCommand& command) {
  CsvTable table = about(command.file, [&] { return parse_csv(read_file(command.file), needed_columns); });
  const PlanReport report = about(command.file, [&] { return plan(command, table); });
  write_file(command.output, to_csv(table));
  return report;
}

}  // namespace tenon::cli
