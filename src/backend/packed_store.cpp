#include "backend/packed_store.hpp"

#include <algorithm>

#include "core/checksum.hpp"

namespace tenon {

std::shared_ptr<const std::byte> PackedStore::get(const Constant& constant, const std::string& format, size_t size,
                                                  const Pack& pack) {
  Key key;
  if (records_ || !entries_.empty()) {
    const auto declared = declared_.find({constant.bytes().data(), constant.bytes().size()});
    key = {declared == declared_.end() ? checksum(constant.bytes()) : declared->second.checksum, format};
    const auto entry = entries_.find(key);
    const bool is_found = entry != entries_.end() && entry->second.size == size;
    if (declared != declared_.end()) (is_found ? declared->second.was_found : declared->second.was_packed) = true;
    if (is_found) return entry->second.start;
  }
  std::shared_ptr<std::byte> packed = allocate_bytes(size);
  // Packing leaves gaps, and what the heap held before must not get into a file.
  if (records_) std::fill_n(packed.get(), size, std::byte{0});
  pack(packed.get());
  if (records_) add(std::move(key), {packed, size});
  return packed;
}

void PackedStore::declare_checksum(std::span<const std::byte> bytes, uint64_t checksum) {
  declared_.try_emplace({bytes.data(), bytes.size()}, Declared{checksum});
}

bool PackedStore::has_spared(std::span<const std::byte> bytes) const {
  const auto declared = declared_.find({bytes.data(), bytes.size()});
  return declared != declared_.end() && declared->second.was_found && !declared->second.was_packed;
}

}  // namespace tenon
