#include "core/page_heap.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <limits>
#include <new>

namespace tenon {
namespace {

constexpr size_t cache_line = 64;
constexpr size_t huge_page = PageHeap::huge_page;
constexpr size_t usual_region = 16 * huge_page;

// So much of a region comes before its first huge page, so that a tiny model does not take up a whole one. As much of
// each gap stays resident, so that a small block which comes and goes does not take a huge page with it every time.
constexpr size_t lead_in = size_t{256} << 10;

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }
size_t block_size(size_t size) { return round_up(std::max<size_t>(size, 1), cache_line); }
std::byte* page_of(std::byte* place) { return place - reinterpret_cast<uintptr_t>(place) % huge_page; }
std::byte* page_from(std::byte* place) { return page_of(place + huge_page - 1); }

}  // namespace

PageHeap& PageHeap::shared() {
  static PageHeap* const heap = [] {
    auto* const made = new PageHeap;  // first, since handlers that were added twice would lock twice
    const auto unlock = [] { shared().mutex_.unlock(); };
    pthread_atfork([] { shared().mutex_.lock(); }, unlock, unlock);
    return made;
  }();
  return *heap;
}

// From the smallest gap that will do.
std::byte* PageHeap::take(size_t size) noexcept try {
  if (size > std::numeric_limits<size_t>::max() / 2) return nullptr;
  size = block_size(size);
  const std::scoped_lock lock(mutex_);
  const auto best_gap = [&] { return gaps_by_size_.lower_bound({size, nullptr}); };
  Note note = new_note();
  if (best_gap() == gaps_by_size_.end() && !add_region(size)) return nullptr;
  spare_notes_.push_back(std::move(note));
  const auto [room, start] = *best_gap();
  remove_gap(start, room);
  if (room > size) add_gap(start + size, room - size);
  return start;
} catch (const std::bad_alloc&) {
  return nullptr;
}

PageHeap::Note PageHeap::new_note() {
  const size_t most_notes = spare_notes_.size() + gaps_.size() + 2;  // with a new block's and a new region's
  if (spare_notes_.capacity() < most_notes) spare_notes_.reserve(2 * most_notes);
  Gaps by_start{{nullptr, 0}};
  GapsBySize by_size{{0, nullptr}};
  return {by_start.extract(by_start.begin()), by_size.extract(by_size.begin())};
}

void PageHeap::spare_last_page(std::byte* block, size_t size) {
  std::byte* const end = block + block_size(size);
  std::byte* const page = page_of(end);
  if (page < block || page == end || end - page > std::ptrdiff_t{huge_page / 2}) return;
  const std::scoped_lock lock(mutex_);
  const auto gap = gaps_.find(end);
  if (gap == gaps_.end() || end + gap->second < page + huge_page) return;
  const bool is_kept = page == std::prev(regions_.upper_bound(block))->first + lead_in;
  if (!is_kept) madvise(page, huge_page, MADV_NOHUGEPAGE);
}

void PageHeap::give_back(std::byte* block, size_t size) noexcept {
  const std::scoped_lock lock(mutex_);
  make_gap(block, block_size(size));
  spare_notes_.pop_back();
}

void PageHeap::make_gap(std::byte* block, size_t size) {
  std::byte* start = block;
  std::byte* end = block + size;
  if (const auto after = gaps_.find(end); after != gaps_.end()) {
    end += after->second;
    remove_gap(after->first, after->second);
  }
  if (const auto next = gaps_.lower_bound(block); next != gaps_.begin()) {
    if (const auto [before, room] = *std::prev(next); before + room == block) {
      start = before;
      remove_gap(before, room);
    }
  }
  const auto whole = static_cast<size_t>(end - start);
  const auto region = std::prev(regions_.upper_bound(block));
  if (region->second.size == whole && (regions_.size() > 1 || whole > lead_in + usual_region)) {
    regions_.erase(region);
    spare_notes_.pop_back();
    return;
  }
  // The gaps on either side have given up their own huge pages already. A region keeps its first for the next model.
  std::byte* const first = std::max({page_from(start + lead_in), page_of(block), region->first + lead_in + huge_page});
  std::byte* const last = std::min(page_of(end), page_from(block + size + lead_in));
  if (first < last) {
    madvise(first, last - first, MADV_DONTNEED);
    madvise(first, last - first, MADV_HUGEPAGE);
  }
  add_gap(start, whole);
}

bool PageHeap::add_region(size_t least_size) {
  Note note = new_note();
  const size_t pages_size = std::max(usual_region, round_up(least_size, huge_page));
  // What is left over from aligning it keeps one region's gaps from touching another's.
  const size_t mapped_size = lead_in + pages_size + huge_page;
  void* const mapped = mmap(nullptr, mapped_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return false;
  Region region{{static_cast<std::byte*>(mapped), Unmap{mapped_size}}, lead_in + pages_size};
  std::byte* const pages = page_from(region.mapping.get() + lead_in);
  madvise(pages, pages_size, MADV_HUGEPAGE);  // It is a hint, so failure does not matter.
  regions_.emplace(pages - lead_in, std::move(region));
  spare_notes_.push_back(std::move(note));
  add_gap(pages - lead_in, lead_in + pages_size);
  return true;
}

void PageHeap::add_gap(std::byte* start, size_t size) {
  Note& note = spare_notes_.back();
  note.by_start.key() = start;
  note.by_start.mapped() = size;
  note.by_size.value() = {size, start};
  gaps_.insert(std::move(note.by_start));
  gaps_by_size_.insert(std::move(note.by_size));
  spare_notes_.pop_back();
}

void PageHeap::remove_gap(std::byte* start, size_t size) {
  spare_notes_.push_back({gaps_.extract(start), gaps_by_size_.extract({size, start})});
}

void PageHeap::Unmap::operator()(std::byte* start) const { munmap(start, size); }

}  // namespace tenon
