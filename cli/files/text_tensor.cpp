#include "files/text_tensor.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <vector>

#include "files/csv.hpp"
#include "messages.hpp"
#include "tensor_values.hpp"

namespace tenon::cli {
namespace {

bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }
bool is_line_end(char letter) { return letter == '\n' || letter == '\r'; }

/// Empty unless all of `word` is a number.
template <class Number>
std::optional<Number> whole_word_as(std::string_view word) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  return error == std::errc() && end == word.data() + word.size() ? std::optional(number) : std::nullopt;
}

std::optional<double> number_of(std::string_view word) {
  if (const std::optional<double> number = whole_word_as<double>(word)) return number;
  if (equals_ignoring_case(word, "true")) return 1;
  return equals_ignoring_case(word, "false") ? std::optional(0.0) : std::nullopt;
}

/// ExecuteNetwork writes one line, with the output's name and a colon before the values.
std::string_view without_tensor_name(std::string_view text, bool is_count_known) {
  const size_t colon = text.find(": ");
  const bool is_one_line = text.find_first_of("\r\n") >= text.find_last_not_of("\r\n");
  if (colon == std::string_view::npos || colon != text.rfind(": ") || !is_one_line) return text;
  const size_t start = text.find_first_not_of(" \t");
  const std::string_view first = text.substr(start, text.find_first_of(" \t,;:", start) - start);
  if (!is_count_known && number_of(first)) {
    fail(
        "line 1: what comes before \": \" may be values or a tensor's name; remove the name or the space, or give "
        "--shape");
  }
  return text.substr(colon + 2);
}

struct Word {
  std::string_view text;
  char separator;  ///< before it: a comma, semicolon or colon, or else a space
  bool follows_empty_cell;
};

class TextReader {
 public:
  TextReader(DataType type, bool is_count_known) : type_(type), is_count_known_(is_count_known) {}

  void read_line(std::string_view line, size_t number) {
    line_ = number;
    if (line == "#" || line.starts_with("# ")) return;
    // Spreadsheets use semicolons where the comma is the decimal sign.
    if (rows_ == 0) has_semicolons_ = line.find(';') != std::string_view::npos;
    split(line);
    if (words_.empty()) return;
    if (rows_ == 0 && is_heading()) {
      heading_line_ = number;
      is_first_column_unnamed_ = words_.front().follows_empty_cell;
      return;
    }
    if (rows_ == 0 && heading_line_ == 0 && !is_count_known_ && counts_columns()) counting_line_ = number;
    for (const Word& word : words_) add(word);
    if (rows_++ == 0) columns_ = words_.size();
    if (words_.size() == columns_) return;
    if (!is_count_known_) fail("line {}: it has {} values, but the first row has {}", line_, words_.size(), columns_);
    is_ragged_ = true;
  }

  TextTensor finish() const {
    if (rows_ == 0) fail("there is no line of numbers in this text; rows must not start with a name");
    if (!comma_word_.empty() && (has_point_ || !is_comma_decimal_)) {
      fail("line {}: the comma in \"{}\" may separate thousands or decimals; write a decimal point, and no other sign",
           comma_line_, comma_word_);
    }
    if (is_first_column_unnamed_ && !is_count_known_) {
      fail("line {}: the first column has no heading, so it may hold row numbers; remove it, or name it",
           heading_line_);
    }
    if (counting_line_ != 0 && has_point_) {
      fail("line {}: this may be a heading that numbers the columns; remove it, or write 0.0 for its 0",
           counting_line_);
    }
    const auto count = static_cast<int64_t>(bytes_.size() / size_of(type_));
    const bool is_table = rows_ > 1 && columns_ > 1 && !is_ragged_;
    return {Tensor({type_, is_table ? Shape{rows_, count / rows_} : Shape{count}}, bytes_), heading_line_};
  }

 private:
  bool is_separator(char letter) const { return has_semicolons_ ? letter == ';' : letter == ',' || letter == ':'; }

  void split(std::string_view line) {
    words_.clear();
    Word next{{}, ' ', false};
    for (size_t at = 0; at < line.size();) {
      const char letter = line[at++];
      if (is_blank(letter)) continue;
      if (is_separator(letter)) {
        next.follows_empty_cell |= next.separator != ' ' || words_.empty();
        next.separator = letter;
        continue;
      }
      const bool is_quoted = letter == '"';
      const size_t start = is_quoted ? at : at - 1;
      while (at < line.size() && (is_quoted ? line[at] != '"' : !is_blank(line[at]) && !is_separator(line[at]))) ++at;
      next.text = line.substr(start, at - start);
      if (is_quoted) ++at;
      if (next.text.empty()) continue;
      words_.push_back(next);
      next = {{}, ' ', false};
    }
  }

  bool is_heading() const {
    const auto is_numeric = [](const Word& word) {
      return number_of(word.text) || word.text.find_first_not_of("+-.,0123456789") == std::string_view::npos;
    };
    const size_t numbers = std::ranges::count_if(words_, is_numeric);
    return numbers == 0 || (is_count_known_ && !is_numeric(words_.front()) && 2 * numbers <= words_.size());
  }

  /// As pandas heads columns that have no names.
  bool counts_columns() const {
    const auto is_position = [&](const Word& word) { return word.text == std::to_string(&word - words_.data()); };
    return words_.size() > 1 && std::ranges::all_of(words_, is_position);
  }

  void check_separator(const Word& word) {
    if (word.follows_empty_cell) fail("line {}: a value is missing before \"{}\"; fill each cell", line_, shown(word));
    if (&word == words_.data() || is_count_known_) return;
    if (separator_ == '\0') separator_ = word.separator;
    if (separator_ == word.separator) return;
    fail("line {}: both '{}' and '{}' separate values; use one, with a decimal point and no sign for thousands", line_,
         separator_, word.separator);
  }

  /// 1,5 and 0,125 are fractions. 1,250 alone leaves that open.
  std::string_view with_decimal_point(const Word& word) {
    const size_t comma = word.text.find(',');
    has_point_ = has_point_ || word.text.find('.') != std::string_view::npos;
    if (comma == std::string_view::npos) return word.text;
    if (comma_word_.empty()) {
      comma_word_ = shown(word);
      comma_line_ = line_;
    }
    is_comma_decimal_ |= word.text.size() - comma != 4 || word.text.starts_with("0,") || word.text.starts_with("-0,");
    respelled_ = word.text;
    respelled_[comma] = '.';
    return respelled_;
  }

  void add(const Word& word) {
    check_separator(word);
    const std::string_view text = with_decimal_point(word);
    with_type(type_, [&]<class T>(T) {
      const T value = convert<T>(text, word);
      bytes_.resize(bytes_.size() + sizeof(T));
      std::memcpy(&bytes_[bytes_.size() - sizeof(T)], &value, sizeof(T));
    });
  }

  template <class T>
  T convert(std::string_view text, const Word& word) const {
    // A double would round the largest integers, and round a float twice.
    if constexpr (!std::is_same_v<T, bool> && !std::is_same_v<T, Half>) {
      if (const std::optional<T> exact = whole_word_as<T>(text)) return *exact;
    }
    const double number = checked_number(text, word);
    if constexpr (std::is_same_v<T, Half>) {
      return Half(static_cast<float>(number));
    } else {
      return static_cast<T>(number);
    }
  }

  double checked_number(std::string_view text, const Word& word) const {
    const std::optional<double> number = number_of(text);
    if (!number)
      fail("line {}: \"{}\" is not a number; write digits, with a decimal point and no unit", line_, shown(word));
    if (is_float(type_)) {
      const double largest = type_ == DataType::float16 ? 65519 : std::numeric_limits<float>::max();
      if (type_ == DataType::float64 || !std::isfinite(*number) || std::abs(*number) <= largest) return *number;
    } else if (*number == std::floor(*number) && std::abs(*number) < 0x1p53) {
      const auto [lowest, highest] = integer_limits(type_);
      if (*number >= lowest && *number <= highest) return *number;
    }
    fail("line {}: {} does not hold \"{}\"", line_, to_string(type_), shown(word));
  }

  static std::string shown(const Word& word) { return std::string(word.text.substr(0, 40)); }

  DataType type_;
  bool is_count_known_;
  std::vector<std::byte> bytes_;
  std::vector<Word> words_;  // of the line in hand
  size_t line_ = 0;
  size_t heading_line_ = 0;
  size_t counting_line_ = 0;
  int64_t rows_ = 0;
  size_t columns_ = 0;
  bool is_first_column_unnamed_ = false;  // as pandas and R head their row numbers
  bool is_ragged_ = false;
  bool has_semicolons_ = false;
  char separator_ = '\0';
  bool has_point_ = false;
  bool is_comma_decimal_ = false;
  std::string comma_word_;  // the first with a comma in it
  size_t comma_line_ = 0;
  std::string respelled_;
};

}  // namespace

bool is_text(std::string_view content) {
  return std::ranges::none_of(content, [](char letter) {
    return static_cast<unsigned char>(letter) < ' ' && !is_blank(letter) && !is_line_end(letter);
  });
}

TextTensor parse_text_tensor(std::string_view text, DataType type, bool is_count_known) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  text = without_tensor_name(text, is_count_known);
  TextReader reader(type, is_count_known);
  for (size_t number = 1; !text.empty(); ++number) {
    const size_t length = std::ranges::find_if(text, is_line_end) - text.begin();
    reader.read_line(text.substr(0, length), number);
    text.remove_prefix(std::min(length + (text.substr(length).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  return reader.finish();
}

}  // namespace tenon::cli
