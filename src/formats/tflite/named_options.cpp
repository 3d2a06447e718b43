#include "formats/tflite/named_options.hpp"

#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <limits>

#include "formats/common/error_codes.hpp"

namespace tenon::tflite {
namespace {

template <class List>
std::vector<int64_t> read_integers(const List& list) {
  std::vector<int64_t> integers;
  for (size_t index = 0; index < list.size(); ++index) {
    if (!list[index].IsIntOrUint()) fail(invalid, "a list among its options must hold integers");
    integers.push_back(list[index].AsInt64());
  }
  return integers;
}

}  // namespace

NamedOptions::NamedOptions(std::span<const std::byte> stored, std::initializer_list<std::string_view> known) {
  // The verifier does not check that keys end, so a zero follows the copy.
  std::vector<uint8_t> bytes(stored.size() + 1);
  std::ranges::copy(stored, std::as_writable_bytes(std::span(bytes)).begin());
  std::vector<uint8_t> visited;
  if (!flexbuffers::VerifyBuffer(bytes.data(), stored.size(), &visited) ||
      !flexbuffers::GetRoot(bytes.data(), stored.size()).IsMap()) {
    fail(invalid, "its options are not a FlexBuffer map");
  }
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes.data(), stored.size()).AsMap();
  for (size_t index = 0; index < map.Keys().size(); ++index) {
    const char* key = map.Keys()[index].AsKey();
    if (*key == '_') continue;
    if (std::ranges::find(known, key) == known.end()) fail(ErrorCode::unsupported, "the option {} is unknown", key);
    if (values_.contains(key)) fail(invalid, "the option {} is given twice", key);
    const flexbuffers::Reference value = map.Values()[index];
    if (value.IsNumeric() || value.IsBool()) values_[key] = value.AsDouble();
    if (value.IsString()) values_[key] = value.AsString().str();
    if (value.IsTypedVector()) values_[key] = read_integers(value.AsTypedVector());
    if (value.IsUntypedVector()) values_[key] = read_integers(value.AsVector());
  }
}

double NamedOptions::real(std::string_view name, std::optional<double> otherwise) const {
  return otherwise && !values_.contains(name) ? *otherwise : get<double>(name);
}

int64_t NamedOptions::count(std::string_view name, std::optional<double> otherwise) const {
  const double value = real(name, otherwise);
  const bool is_in_range = value >= 0 && value <= std::numeric_limits<int32_t>::max();  // false for NaN
  if (!is_in_range) fail(invalid, "{} cannot be {}", name, value);
  return static_cast<int64_t>(value);
}

void NamedOptions::fail_to_find(std::string_view name) {
  fail(invalid, "the option {} is missing, or of the wrong kind", name);
}

}  // namespace tenon::tflite
