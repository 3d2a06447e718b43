// The operators that sort or select.
#include <algorithm>
#include <array>
#include <numeric>

#include "core/watch.hpp"
#include "ref/elements.hpp"
#include "ref/scratch.hpp"
#include "ref/steps.hpp"
#include "ref/walk.hpp"

namespace tenon::ref {
namespace {

std::span<int64_t> indices_at(std::byte* data, int64_t count) {
  return {reinterpret_cast<int64_t*>(data), static_cast<size_t>(count)};
}

/// Negative, zero or positive, in an order in which NaN comes last.
template <class Wide>
int compare(Wide a, Wide b) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) - std::isnan(b);
  return (a > b) - (a < b);
}

/// Puts the first `count` of 0, 1, ... in `order`, as `compare_entries` says. Equal entries keep their order.
void sort_entries(std::span<int64_t> order, int64_t count,
                  const std::function<int(int64_t, int64_t)>& compare_entries) {
  std::iota(order.begin(), order.end(), 0);
  std::partial_sort(order.begin(), order.begin() + count, order.end(), [&](int64_t a, int64_t b) {
    const int sign = compare_entries(a, b);
    return sign != 0 ? sign < 0 : a < b;
  });
}

/// Numbers the groups of equal entries as `op::Unique` says, and returns their count.
int64_t find_groups(bool sorted, const std::function<int(int64_t, int64_t)>& compare_entries, std::span<int64_t> firsts,
                    std::span<int64_t> groups, std::span<int64_t> sizes) {
  const std::span<int64_t> order = scratch<int64_t>(std::ssize(groups));
  sort_entries(order, std::ssize(order), compare_entries);
  std::ranges::fill(firsts, 0);
  int64_t count = 0;
  for (const int64_t entry : order) {
    if (count == 0 || compare_entries(firsts[count - 1], entry) != 0) firsts[count++] = entry;
    groups[entry] = firsts[count - 1];
  }
  if (!sorted) std::sort(firsts.begin(), firsts.begin() + count);
  const std::span<int64_t> group_starting_at = order;
  for (int64_t group = 0; group < count; ++group) group_starting_at[firsts[group]] = group;
  std::ranges::fill(sizes, 0);
  for (int64_t& group : groups) {
    group = group_starting_at[group];
    ++sizes[group];
  }
  return count;
}

struct Candidate {
  int64_t index;
  float score;
  std::array<float, 2> low;
  std::array<float, 2> high;

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

float overlap(const Candidate& a, const Candidate& b) {
  float shared = 1;
  for (const int axis : {0, 1})
    shared *= std::max(std::min(a.high[axis], b.high[axis]) - std::max(a.low[axis], b.low[axis]), 0.0F);
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

bool is_worse(const Candidate& a, const Candidate& b) {
  return a.score != b.score ? a.score < b.score : a.index > b.index;
}

/// Scores stay as they are, so a box need only be looked at when its turn comes. The heap's top is at the back, which
/// frees the front for the boxes that are taken.
int64_t suppress_hard(const op::NonMaxSuppression& rule, std::span<Candidate> boxes) {
  int64_t taken = 0;
  std::make_heap(boxes.rbegin(), boxes.rend(), is_worse);
  for (auto heap_end = boxes.rend(); heap_end != boxes.rbegin() && taken < rule.limit;) {
    checkpoint();
    std::pop_heap(boxes.rbegin(), heap_end, is_worse);
    const Candidate best = *--heap_end;
    const auto removes_it = [&](const Candidate& box) { return overlap(box, best) > rule.overlap_threshold; };
    if (std::ranges::none_of(boxes.first(taken), removes_it)) boxes[taken++] = best;
  }
  return taken;
}

/// Each box that is taken changes the others' scores, and so their order.
int64_t suppress_soft(const op::NonMaxSuppression& rule, std::span<Candidate> boxes) {
  auto next = boxes.begin();
  auto end = boxes.end();
  while (next != end && next - boxes.begin() < rule.limit) {
    checkpoint();
    std::iter_swap(next, std::max_element(next, end, is_worse));
    const Candidate& taken = *next++;
    auto kept = next;
    for (Candidate box : std::span(next, end)) {
      const float share = overlap(taken, box);
      box.score *= std::exp(-share * share / (2 * rule.soft_sigma));
      if (!(share > rule.overlap_threshold) && box.score > rule.score_threshold) *kept++ = box;
    }
    end = kept;
  }
  return next - boxes.begin();
}

/// Moves the boxes that are taken to the front, in order, and returns their count.
int64_t suppress(const op::NonMaxSuppression& rule, std::span<Candidate> boxes) {
  const auto end = std::remove_if(boxes.begin(), boxes.end(),
                                  [&](const Candidate& box) { return !(box.score > rule.score_threshold); });
  return (rule.soft_sigma > 0 ? suppress_soft : suppress_hard)(rule, {boxes.begin(), end});
}

}  // namespace

Step step_for(const op::TopK& top, const Signature& signature) {
  const DataType type = signature.output.type;
  return with_wide_type(type, [&]<class Wide>(Wide) -> Step {
    return [top, axis = split_at(signature.inputs[0].shape, top.axis), read = reader<Wide>(type),
            write = writer<Wide>(type)](Operands operands) {
      const std::span<int64_t> order = scratch<int64_t>(axis.size);
      for (int64_t line = 0; line < axis.outer * axis.inner; ++line) {
        const auto place = [&](int64_t size, int64_t index) {
          return (line / axis.inner * size + index) * axis.inner + line % axis.inner;
        };
        const std::byte* x = operands[0];
        const int64_t start = place(axis.size, 0);
        const auto compare_entries = [&](int64_t a, int64_t b) {
          return compare(read(x, start + a * axis.inner), read(x, start + b * axis.inner)) * (top.largest ? -1 : 1);
        };
        sort_entries(order, top.k, std::ref(compare_entries));
        for (int64_t rank = 0; rank < top.k; ++rank) {
          write(operands[1], place(top.k, rank), read(x, place(axis.size, order[rank])));
          store<int64_t, int64_t>(operands[2], place(top.k, rank), order[rank]);
        }
      }
    };
  });
}

Step step_for(const op::TruePositions& /*op*/, const Signature& signature) {
  return [count = signature.output.element_count()](Operands operands) {
    const std::span<int64_t> positions = indices_at(operands[1], count);
    auto next = positions.begin();
    for (int64_t index = 0; index < count; ++index) {
      if (load<bool, bool>(operands[0], index)) *next++ = index;
    }
    std::fill(next, positions.end(), 0);
  };
}

Step step_for(const op::Unique& unique, const Signature& signature) {
  const TensorInfo& x = signature.inputs[0];
  return with_wide_type(x.type, [&]<class Wide>(Wide) -> Step {
    return [unique, axis = split_at(x.shape, 0), read = reader<Wide>(x.type)](Operands operands) {
      const auto compare_entries = [&](int64_t a, int64_t b) {
        int sign = 0;
        for (int64_t index = 0; index < axis.inner && sign == 0; ++index) {
          sign = compare(read(operands[0], a * axis.inner + index), read(operands[0], b * axis.inner + index));
        }
        return sign;
      };
      const auto list = [&](int operand) { return indices_at(operands[operand], axis.size); };
      store<int64_t, int64_t>(operands[4], 0,
                              find_groups(unique.sorted, std::ref(compare_entries), list(1), list(2), list(3)));
    };
  });
}

Step step_for(const op::NonMaxSuppression& suppression, const Signature& signature) {
  const TensorInfo& scores = signature.inputs[1];
  return [suppression, shape = scores.shape, read_box = reader<float>(signature.inputs[0].type),
          read_score = reader<float>(scores.type), write_score = writer<float>(scores.type)](Operands operands) {
    const int64_t count = shape[2];
    const std::span<Candidate> boxes = scratch<Candidate>(count);
    for (int64_t line = 0; line < shape[0] * shape[1]; ++line) {
      for (int64_t index = 0; index < count; ++index) {
        Candidate& box = boxes[index] = {index, read_score(operands[1], line * count + index), {}, {}};
        const int64_t corners = (line / shape[1] * count + index) * 4;
        for (const int axis : {0, 1}) {
          const float first = read_box(operands[0], corners + axis);
          const float second = read_box(operands[0], corners + axis + 2);
          box.low[axis] = std::min(first, second);
          box.high[axis] = std::max(first, second);
        }
      }
      const int64_t taken = suppress(suppression, boxes);
      for (int64_t rank = 0; rank < suppression.limit; ++rank) {
        store<int64_t, int64_t>(operands[2], line * suppression.limit + rank, rank < taken ? boxes[rank].index : -1);
        write_score(operands[3], line * suppression.limit + rank, rank < taken ? boxes[rank].score : 0);
      }
    }
  };
}

}  // namespace tenon::ref
