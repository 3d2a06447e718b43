#include "formats/tflite/flat_buffer.hpp"

#include <algorithm>
#include <limits>

#include "core/fail.hpp"

namespace tenon::tflite {
namespace {

/// A larger file keeps its weights after the FlatBuffer.
constexpr size_t largest_flat_buffer = FLATBUFFERS_MAX_BUFFER_SIZE - 1;
constexpr size_t most_readings_of_a_byte = 16;
constexpr flatbuffers::uoffset_t no_limit = std::numeric_limits<flatbuffers::uoffset_t>::max();

}  // namespace

FlatBuffer::FlatBuffer(std::span<const std::byte> bytes)
    : bytes_(bytes),
      verifier_(reinterpret_cast<const uint8_t*>(bytes.data()), std::min(bytes.size(), largest_flat_buffer), no_limit,
                no_limit),
      reading_left_(bytes.size() * most_readings_of_a_byte) {}

FlatTable FlatBuffer::root() { return table_at(0); }

FlatTable FlatBuffer::table_at(size_t position) {
  const flatbuffers::uoffset_t offset = verifier_.VerifyOffset(position);
  require(offset != 0);
  const auto* table = reinterpret_cast<const flatbuffers::Table*>(bytes_.data() + position + offset);
  require(table->VerifyTableStart(verifier_) && verifier_.EndTable());
  count_reading(sizeof(offset));
  return {*this, table};
}

void FlatBuffer::require(bool verified) const {
  if (verified) return;
  fail(ErrorCode::invalid_model,
       "the file is cut off or damaged: an offset points to no valid place in its {} bytes; fetch or convert it again",
       bytes_.size());
}

void FlatBuffer::count_reading(size_t bytes) {
  if (bytes > reading_left_) fail(ErrorCode::invalid_model, "the file is damaged: its tables overlap many times over");
  reading_left_ -= bytes;
}

std::optional<int> FlatTable::first_present(int field) const {
  const int slots = flatbuffers::ReadScalar<flatbuffers::voffset_t>(table_->GetVTable()) / 2;
  // The first two slots hold sizes.
  for (; field + 2 < slots; ++field) {
    buffer_->count_reading(1);
    if (has(field)) return field;
  }
  return std::nullopt;
}

std::span<const std::byte> FlatTable::bytes(int field, size_t element_size) const {
  if (!has(field)) return {};
  buffer_->require(table_->VerifyOffset(buffer_->verifier_, slot(field)));
  const auto* start = table_->GetPointer<const uint8_t*>(slot(field));
  buffer_->require(buffer_->verifier_.VerifyVectorOrString(start, element_size));
  const auto count = flatbuffers::ReadScalar<flatbuffers::uoffset_t>(start);
  return buffer_->bytes_.subspan(position_of(start) + sizeof(count), count * element_size);
}

std::string_view FlatTable::text(int field) const {
  const std::span<const std::byte> characters = bytes(field);
  buffer_->count_reading(characters.size());
  return {reinterpret_cast<const char*>(characters.data()), characters.size()};
}

std::optional<FlatTable> FlatTable::table(int field) const {
  if (!has(field)) return std::nullopt;
  return buffer_->table_at(position_of(table_) + table_->GetOptionalFieldOffset(slot(field)));
}

std::vector<FlatTable> FlatTable::tables(int field) const {
  constexpr size_t offset_size = sizeof(flatbuffers::uoffset_t);
  const std::span<const std::byte> offsets = bytes(field, offset_size);
  std::vector<FlatTable> found;
  found.reserve(offsets.size() / offset_size);
  for (size_t at = 0; at < offsets.size(); at += offset_size) {
    found.push_back(buffer_->table_at(position_of(&offsets[at])));
  }
  return found;
}

size_t FlatTable::position_of(const void* address) const {
  return static_cast<const std::byte*>(address) - buffer_->bytes_.data();
}

}  // namespace tenon::tflite
