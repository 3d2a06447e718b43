#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

namespace tenon {

/// Memory for weights and arenas, which it keeps side by side in huge pages where the system gives them. Fresh memory
/// in small pages costs a fault for every 4 KB, and those can take half of a model's load.
class PageHeap {
 public:
  static constexpr size_t huge_page = size_t{2} << 20;

  /// `size` bytes that start on a cache line, or null if the system has none.
  std::byte* take(size_t size) noexcept;
  /// Allocates nothing, so no block is lost when memory is short.
  void give_back(std::byte* block, size_t size) noexcept;

  /// For a block that nothing is likely to follow soon. If it reaches only a little way into a huge page that is
  /// otherwise free, that page is made of small ones until it is free again.
  void spare_last_page(std::byte* block, size_t size);

  /// The process's heap. It is never destroyed, and a child process may go on using it.
  static PageHeap& shared();

 private:
  struct Unmap {
    size_t size;
    void operator()(std::byte* start) const;
  };
  struct Region {
    std::unique_ptr<std::byte, Unmap> mapping;
    size_t size;  // of the part that is given out
  };

  using Gaps = std::map<std::byte*, size_t>;
  using GapsBySize = std::set<std::pair<size_t, std::byte*>>;
  /// What it takes to note a gap. Each block and each region brings one, and there are never more gaps than those.
  struct Note {
    Gaps::node_type by_start;
    GapsBySize::node_type by_size;
  };

  Note new_note();
  void make_gap(std::byte* block, size_t size);
  bool add_region(size_t least_size);
  void add_gap(std::byte* start, size_t size);
  void remove_gap(std::byte* start, size_t size);

  std::mutex mutex_;
  std::map<std::byte*, Region> regions_;  // by where that part starts
  Gaps gaps_;                             // no two of which touch
  GapsBySize gaps_by_size_;
  std::vector<Note> spare_notes_;  // with room for those in use too
};

}  // namespace tenon
