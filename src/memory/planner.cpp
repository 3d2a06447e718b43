#include "tenon/memory/planner.hpp"

#include <limits>
#include <numeric>

#include "memory/planner/greedy.hpp"
#include "memory/planner/search.hpp"
#include "memory/planner/sections.hpp"

namespace tenon {
namespace {

using planner::Effort;
using planner::Outcome;

/// The best layout so far of each part of a problem, and what is proven about the best possible.
class Packing {
 public:
  /// `capacity` is a height that is good enough.
  Packing(std::span<const Lifetime> buffers, size_t capacity)
      : buffer_count_(buffers.size()), parts_(planner::split_into_parts(buffers)) {
    for (const planner::Part& part : parts_) lower_bound_ = std::max(lower_bound_, part.peak());
    for (const planner::Part& part : parts_) {
      layouts_.push_back(lay_out_greedily(part, std::max(capacity, lower_bound_)));
    }
  }

  size_t lower_bound() const { return lower_bound_; }

  size_t height() const {
    return layouts_.empty() ? 0 : std::ranges::max_element(layouts_, {}, &planner::Layout::height)->height;
  }

  /// Searches for layouts no higher than `target`, which is at least the lower bound, and uses up some of `steps`.
  Outcome fit(size_t target, int64_t& steps, const std::function<bool()>& should_stop) {
    for (size_t index = 0; index < parts_.size(); ++index) {
      if (layouts_[index].height <= target) continue;
      if (steps < fewest_steps(parts_[index])) return Outcome::gave_up;
      Effort effort{steps, random_, should_stop};
      const Outcome outcome = search(parts_[index], target, effort, layouts_[index]);
      steps = effort.steps;
      if (outcome == Outcome::impossible) lower_bound_ = next_height(parts_[index], target);
      if (outcome != Outcome::found) return outcome;
    }
    return Outcome::found;
  }

  /// Aims at the lower bound first, and then between the last miss and the best height. Each aim gets half of the
  /// steps that are left.
  void shrink(int64_t steps, const std::function<bool()>& should_stop) {
    constexpr int most_aims = 12;
    size_t low = lower_bound_;
    for (int aim = 0; aim < most_aims && low < height(); ++aim) {
      const size_t target = aim == 0 ? low : low + (height() - low) / 4;
      int64_t share = steps / 2;
      steps -= share;
      if (fit(target, share, should_stop) != Outcome::found) low = std::max(target + 1, lower_bound_);
      steps += share;
    }
  }

  std::vector<size_t> offsets() const {
    std::vector<size_t> offsets(buffer_count_);
    for (size_t index = 0; index < parts_.size(); ++index) {
      const size_t* offset = layouts_[index].offsets.data();
      for (const planner::Block& block : parts_[index].blocks) offsets[block.buffer] = *offset++;
    }
    return offsets;
  }

 private:
  /// The least height above `height` that a sum of the part's sizes could have.
  static size_t next_height(const planner::Part& part, size_t height) {
    size_t grain = part.blocks.front().size;
    for (const planner::Block& block : part.blocks) grain = std::gcd(grain, block.size);
    return (height / grain + 1) * grain;
  }

  size_t buffer_count_;
  std::vector<planner::Part> parts_;
  std::vector<planner::Layout> layouts_;
  size_t lower_bound_ = 0;
  std::minstd_rand random_;
};

}  // namespace

std::vector<size_t> plan_offsets(std::span<const Lifetime> buffers) {
  constexpr int64_t quick_steps_per_buffer = 128;
  constexpr int64_t steps_per_buffer = 2048;
  constexpr size_t page = 4096;
  const int64_t count = std::ssize(buffers);
  Packing packing(buffers, 0);
  // Where the peak is out of reach, learning that takes far longer than coming within a trifle of it.
  const auto comes_within = [&](size_t excess, int64_t steps) {
    return packing.fit(packing.lower_bound() + excess, steps, {}) == Outcome::found;
  };
  if (!comes_within(0, std::min(32 + count, quick_steps_per_buffer) * count) &&
      !comes_within(std::min(packing.lower_bound() / 256, page), quick_steps_per_buffer * count)) {
    packing.shrink(steps_per_buffer * count, {});
  }
  return packing.offsets();
}

SearchResult search_offsets(std::span<const Lifetime> buffers, std::optional<size_t> capacity,
                            const std::function<bool()>& should_stop) {
  Packing packing(buffers, capacity.value_or(0));
  if (!capacity) {
    for (int64_t steps = 1 << 20; packing.height() > packing.lower_bound() && !(should_stop && should_stop());
         steps += std::min<int64_t>(steps / 2, int64_t{1} << 32)) {
      packing.shrink(steps, should_stop);
    }
  } else if (*capacity >= packing.lower_bound()) {
    int64_t steps = std::numeric_limits<int64_t>::max();
    packing.fit(*capacity, steps, should_stop);
  }
  return {packing.offsets(), packing.height(), packing.lower_bound()};
}

}  // namespace tenon
