#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "tenon/graph/constant.hpp"

namespace tenon {

/// Where `cpu` gets its packed weights: from a compiled file if that has them, and otherwise by packing.
///
/// They go by the checksum of the constant, so it does not matter by what way a graph came to have it.
class [[gnu::visibility("hidden")]] PackedStore {
 public:
  /// The constant's checksum, and the format.
  using Key = std::pair<uint64_t, std::string>;
  struct Packed {
    std::shared_ptr<const std::byte> start;  ///< on a cache line
    size_t size;
  };
  using Pack = std::function<void(std::byte* to)>;

  /// A store that `records` keeps all that is packed, for a file that is being written.
  explicit PackedStore(bool records = false) : records_(records) {}

  /// For which the backend packs. It stays empty if the model has no such backend.
  std::string instruction_set;

  /// The `size` bytes that `pack` writes. `format` names all that they depend on besides the constant's bytes.
  std::shared_ptr<const std::byte> get(const Constant& constant, const std::string& format, size_t size,
                                       const Pack& pack);

  void add(Key key, Packed packed) { entries_.insert_or_assign(std::move(key), std::move(packed)); }
  const std::map<Key, Packed>& entries() const { return entries_; }

  /// Spares the store reading these bytes, which must stay where they are.
  void declare_checksum(std::span<const std::byte> bytes, uint64_t checksum);
  /// Whether `get` was asked for such bytes, and never had to read them.
  bool has_spared(std::span<const std::byte> bytes) const;

 private:
  struct Declared {
    uint64_t checksum;
    bool was_found = false;
    bool was_packed = false;
  };

  bool records_;
  std::map<Key, Packed> entries_;
  std::map<std::pair<const std::byte*, size_t>, Declared> declared_;
};

}  // namespace tenon
