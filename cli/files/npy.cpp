#include "files/npy.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "messages.hpp"

namespace tenon::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";

/// Removes and returns the first `count` bytes.
std::string_view take(std::string_view& content, size_t count) {
  if (content.size() < count) fail("the .npy file is cut off: it lacks at least {} bytes", count - content.size());
  const std::string_view front = content.substr(0, count);
  content.remove_prefix(count);
  return front;
}

/// Removes the header, and returns its Python dict without spaces and with single quotes.
std::string take_header(std::string_view& content) {
  const int version = static_cast<unsigned char>(take(content, magic.size() + 2)[magic.size()]);
  if (version < 1 || version > 3) fail("version {} of the .npy format is not supported; 1 to 3 are", version);
  const std::string_view length_bytes = take(content, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  std::string header(take(content, length));
  std::erase(header, ' ');
  std::ranges::replace(header, '"', '\'');
  return header;
}

/// The text between `opening` and the next of the characters in `closing`.
std::string_view field(std::string_view header, std::string_view opening, std::string_view closing) {
  const size_t start = header.find(opening);
  const size_t end = start == std::string_view::npos ? start : header.find_first_of(closing, start + opening.size());
  if (end == std::string_view::npos) fail("the .npy header is damaged, or is not that of an array of plain numbers");
  return header.substr(start + opening.size(), end - start - opening.size());
}

/// Such as "f4".
std::string type_code(DataType type) { return fmt::format("{}{}", to_string(type).front(), size_of(type)); }

DataType parse_type(std::string_view description) {
  const std::string_view code = description.substr(std::min(description.find_first_not_of("<>|="), description.size()));
  for (int index = 0; index <= static_cast<int>(DataType::boolean); ++index) {
    if (code == type_code(static_cast<DataType>(index))) return static_cast<DataType>(index);
  }
  fail("the array's dtype is '{}'; save it as floats, integers or booleans", description);
}

Shape parse_shape(std::string_view sizes) {
  Shape shape;
  for (std::string_view rest = sizes; !rest.empty();) {
    const std::string_view digits = take(rest, std::min(rest.find(','), rest.size()));
    if (!rest.empty()) rest.remove_prefix(1);
    int64_t size = -1;
    const char* end = std::from_chars(digits.begin(), digits.end(), size).ptr;
    if (size < 0 || end != digits.end()) fail("the .npy header is damaged: ({}) is no shape", sizes);
    shape.push_back(size);
  }
  return shape;
}

Tensor from_fortran_order(const TensorInfo& info, std::span<const std::byte> data) {
  Tensor tensor(info);
  const size_t size = size_of(info.type);
  const std::vector<int64_t> strides = dense_strides(info.shape);
  for (size_t source = 0; source < data.size() / size; ++source) {
    size_t target = 0;
    for (size_t axis = 0, rest = source; rest != 0; rest /= info.shape[axis++]) {
      target += rest % info.shape[axis] * strides[axis];
    }
    std::memcpy(&tensor.bytes()[target * size], &data[source * size], size);
  }
  return tensor;
}

void swap_bytes(Tensor& tensor) {
  const size_t size = size_of(tensor.info().type);
  for (size_t at = 0; at < tensor.bytes().size(); at += size) std::ranges::reverse(tensor.bytes().subspan(at, size));
}

}  // namespace

bool is_npy(std::string_view content) { return content.starts_with(magic); }

Tensor parse_npy(std::string_view content) {
  const std::string header = take_header(content);
  const std::string_view description = field(header, "'descr':'", "'");
  const std::string_view fortran_order = field(header, "'fortran_order':", ",}");
  if (fortran_order != "True" && fortran_order != "False") fail("the .npy header is damaged: it gives no order");
  const TensorInfo info{parse_type(description), parse_shape(field(header, "'shape':(", ")"))};

  const std::span<const std::byte> data = std::as_bytes(std::span(take(content, info.byte_count())));
  if (!content.empty()) fail("{} more bytes follow the array; save one array to each .npy file", content.size());
  if (info.type == DataType::boolean && std::ranges::any_of(data, [](std::byte byte) { return byte > std::byte{1}; })) {
    fail("the array of booleans holds something other than 0 and 1");
  }
  Tensor tensor = fortran_order == "True" ? from_fortran_order(info, data) : Tensor(info, data);
  if (description.starts_with('>')) swap_bytes(tensor);
  return tensor;
}

std::string to_npy(const Tensor& tensor) {
  std::string sizes;
  for (const int64_t size : tensor.info().shape) sizes += fmt::format("{},", size);
  std::string header =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}", type_code(tensor.info().type), sizes);
  // The magic, version and length take 10 bytes, and the data starts at a multiple of 64.
  header.append(63 - (10 + header.size()) % 64, ' ').push_back('\n');

  std::string file(magic);
  file += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  file += header;
  file.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
  return file;
}

}  // namespace tenon::cli
