// Reads a FlatBuffer without generated code. Every access is verified, and throws `invalid_model` if it fails.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <bit>
#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace tenon::tflite {

static_assert(std::endian::native == std::endian::little, "lists and constants are read as they are stored");

class FlatTable;

/// Refers to bytes that are aligned to 8. It must outlast the tables that come from it.
class FlatBuffer {
 public:
  explicit FlatBuffer(std::span<const std::byte> bytes);
  FlatBuffer(const FlatBuffer&) = delete;
  FlatBuffer& operator=(const FlatBuffer&) = delete;

  FlatTable root();

 private:
  friend class FlatTable;

  /// The table to which the offset at `position` points.
  FlatTable table_at(size_t position);
  void require(bool verified) const;
  /// Many tables can point at one long list, so without a limit, reading would not be linear in the file's size.
  void count_reading(size_t bytes);

  std::span<const std::byte> bytes_;
  flatbuffers::Verifier verifier_;
  size_t reading_left_;
};

/// Fields are numbered from 0, in the schema's order. An absent list or text is empty.
class FlatTable {
 public:
  bool has(int field) const { return table_->CheckField(slot(field)); }
  /// The first field from `field` on that is present.
  std::optional<int> first_present(int field) const;

  template <class T>
  T scalar(int field, T otherwise = {}) const {
    buffer_->require(table_->VerifyField<T>(buffer_->verifier_, slot(field), sizeof(T)));
    return table_->GetField<T>(slot(field), otherwise);
  }

  /// A list's bytes, in place.
  std::span<const std::byte> bytes(int field, size_t element_size = 1) const;

  /// A list of `Stored` elements, which may be misaligned, each as a `T`.
  template <class Stored, class T = Stored>
  std::vector<T> list(int field) const {
    const std::span<const std::byte> stored = bytes(field, sizeof(Stored));
    buffer_->count_reading(stored.size());
    std::vector<T> elements(stored.size() / sizeof(Stored));
    for (size_t index = 0; index < elements.size(); ++index) {
      Stored element;
      std::memcpy(&element, &stored[index * sizeof(Stored)], sizeof(Stored));
      elements[index] = element;
    }
    return elements;
  }

  /// Counts work on bytes that are read in place against the limit for the whole file.
  void count_reading(size_t bytes) const { buffer_->count_reading(bytes); }

  /// In place.
  std::string_view text(int field) const;
  std::optional<FlatTable> table(int field) const;
  std::vector<FlatTable> tables(int field) const;

 private:
  friend class FlatBuffer;
  FlatTable(FlatBuffer& buffer, const flatbuffers::Table* table) : buffer_(&buffer), table_(table) {}

  static flatbuffers::voffset_t slot(int field) { return flatbuffers::FieldIndexToOffset(field); }
  size_t position_of(const void* address) const;

  FlatBuffer* buffer_;
  const flatbuffers::Table* table_;
};

}  // namespace tenon::tflite
