#include "memory/planner/greedy.hpp"

#include <limits>
#include <numeric>
#include <utility>

namespace tenon::planner {
namespace {

constexpr size_t unplaced = std::numeric_limits<size_t>::max();

/// Puts each block in turn into the lowest gap that holds it. Its time is linear in the pairs that live at once.
class FirstFit {
 public:
  explicit FirstFit(const Part& part) : blocks_(part.blocks), first_neighbour_(blocks_.size() + 1) {
    for_each_pair([&](uint32_t block, uint32_t /*other*/) { ++first_neighbour_[block]; });
    std::partial_sum(first_neighbour_.begin(), first_neighbour_.end(), first_neighbour_.begin());
    neighbours_.resize(first_neighbour_.back());
    for_each_pair([&](uint32_t block, uint32_t other) { neighbours_[--first_neighbour_[block]] = other; });
  }

  /// Blocks of higher priority go first. One that cannot lie on the floor hangs from the `ceiling` if it can, which
  /// keeps the room between in one piece.
  Layout lay_out(double (*priority)(const Block&), size_t ceiling) const {
    std::vector<std::pair<double, uint32_t>> order(blocks_.size());
    for (uint32_t block = 0; block < order.size(); ++block) order[block] = {-priority(blocks_[block]), block};
    std::ranges::sort(order);

    Layout layout{std::vector(blocks_.size(), unplaced)};
    std::vector<std::pair<size_t, size_t>> taken;
    taken.reserve(blocks_.size());
    for (const auto& [key, block] : order) {
      taken.clear();
      for (size_t index = first_neighbour_[block]; index < first_neighbour_[block + 1]; ++index) {
        const size_t bottom = layout.offsets[neighbours_[index]];
        if (bottom != unplaced) taken.emplace_back(bottom, bottom + blocks_[neighbours_[index]].size);
      }
      std::ranges::sort(taken);
      const size_t size = blocks_[block].size;
      size_t offset = 0;
      for (const auto& [bottom, top] : taken) {
        if (offset + size <= bottom) break;
        offset = std::max(offset, top);
      }
      const auto is_below = [&](const auto& other) { return other.second + size <= ceiling; };
      if (offset != 0 && std::ranges::all_of(taken, is_below)) offset = ceiling - size;
      layout.offsets[block] = offset;
      layout.height = std::max(layout.height, offset + size);
    }
    return layout;
  }

 private:
  template <class Visit>
  void for_each_pair(const Visit& visit) const {
    for (uint32_t block = 0; block < blocks_.size(); ++block) {
      const uint32_t end = blocks_[block].span.end;
      for (uint32_t later = block + 1; later < blocks_.size() && blocks_[later].span.first < end; ++later) {
        visit(block, later);
        visit(later, block);
      }
    }
  }

  std::span<const Block> blocks_;
  std::vector<size_t> first_neighbour_;
  std::vector<uint32_t> neighbours_;
};

bool is_crowded(const Part& part) {
  constexpr size_t most_pairs_per_block = 48;
  const std::vector<uint32_t> first_blocks = part.first_blocks();
  size_t pairs = 0;
  for (size_t block = 0; block < part.blocks.size(); ++block) {
    pairs += first_blocks[part.blocks[block].span.end] - block - 1;
  }
  return pairs > most_pairs_per_block * part.blocks.size();
}

double by_size(const Block& block) { return static_cast<double>(block.size); }
double by_start(const Block& block) { return -static_cast<double>(block.span.first); }
double by_area(const Block& block) { return by_size(block) * block.span.length(); }

}  // namespace

Layout lay_out_greedily(const Part& part, size_t goal) {
  if (is_crowded(part)) return fill_skyline(part);
  const FirstFit first_fit(part);
  Layout best = first_fit.lay_out(by_size, 0);
  const std::pair<double (*)(const Block&), size_t> attempts[] = {{by_start, part.peak()}, {by_start, 0}, {by_area, 0}};
  for (const auto& [priority, ceiling] : attempts) {
    if (best.height <= goal) break;
    Layout other = first_fit.lay_out(priority, ceiling);
    if (other.height < best.height) best = std::move(other);
  }
  return best;
}

}  // namespace tenon::planner
