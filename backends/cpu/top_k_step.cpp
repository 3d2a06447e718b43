// A heap holds the best elements so far, and one comparison with the worst of those turns most others away.
#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>

#include "cpu/steps.hpp"

namespace tenon::cpu {
namespace {

// Unsigned, and in the order that `op::TopK` gives the values.
template <class T>
uint32_t rank_of(T value) {
  constexpr uint32_t sign = 0x80000000U;
  if constexpr (std::is_same_v<T, float>) {
    const auto bits = std::bit_cast<uint32_t>(value + 0.0F);  // -0 becomes 0
    return std::isnan(value) ? ~0U : bits >= sign ? ~bits : bits | sign;
  } else {
    return static_cast<uint32_t>(int32_t{value}) ^ sign;
  }
}

struct Ranking {
  op::TopK top;
  int64_t length;
  int64_t inner;

  // An entry has the rank in its upper half and the index in its lower, such that the best is the smallest.
  template <class T, bool Largest>
  void run(HostProgram::Operands operands, int64_t line, std::byte* scratch) const {
    const T* const values = reinterpret_cast<const T*>(operands[0]) + line / inner * length * inner + line % inner;
    const auto entry_at = [&](int64_t index) {
      const uint32_t rank = rank_of(values[index * inner]);
      return uint64_t{Largest ? ~rank : rank} << 32 | static_cast<uint64_t>(index);
    };
    const auto value_of = [&](uint64_t entry) { return values[static_cast<uint32_t>(entry) * inner]; };
    const std::span heap(reinterpret_cast<uint64_t*>(scratch), top.k);
    for (int64_t index = 0; index < top.k; ++index) heap[index] = entry_at(index);
    std::ranges::make_heap(heap);
    T worst = value_of(heap[0]);
    for (int64_t index = top.k; index < length; ++index) {
      const T value = values[index * inner];
      if (Largest ? value <= worst : value >= worst) [[likely]]
        continue;
      if (const uint64_t entry = entry_at(index); entry < heap[0]) replace_worst(heap, entry);
      worst = value_of(heap[0]);
    }
    std::ranges::sort(heap);
    int64_t place = line / inner * top.k * inner + line % inner;
    for (const uint64_t entry : heap) {
      reinterpret_cast<T*>(operands[1])[place] = value_of(entry);
      reinterpret_cast<int64_t*>(operands[2])[place] = static_cast<uint32_t>(entry);
      place += inner;
    }
  }

  // In half the time of `pop_heap` and `push_heap`.
  static void replace_worst(std::span<uint64_t> heap, uint64_t entry) {
    size_t hole = 0;
    for (size_t child = 1; child < heap.size(); hole = child, child = 2 * hole + 1) {
      child += heap[std::min(child + 1, heap.size() - 1)] > heap[child] ? 1 : 0;
      if (heap[child] < entry) break;
      heap[hole] = heap[child];
    }
    heap[hole] = entry;
  }
};

using RankLine = void (Ranking::*)(HostProgram::Operands, int64_t, std::byte*) const;

template <class T>
RankLine ranker(bool largest) {
  return largest ? &Ranking::run<T, true> : &Ranking::run<T, false>;
}

RankLine ranker(DataType type, bool largest) {
  switch (type) {
    case DataType::float32: return ranker<float>(largest);
    case DataType::int8: return ranker<int8_t>(largest);
    case DataType::uint8: return ranker<uint8_t>(largest);
    default: return nullptr;
  }
}

}  // namespace

bool add_top_k(const Compilation& compilation, const Node& node) {
  const auto* top = node.as<op::TopK>();
  if (top == nullptr) return false;
  const TensorInfo& input = compilation.graph.info(node.inputs[0]);
  const Ranking ranking{*top, input.shape[top->axis], element_count(std::span(input.shape).subspan(top->axis + 1))};
  const RankLine rank_line = ranker(input.type, top->largest);
  if (rank_line == nullptr || ranking.length > std::numeric_limits<uint32_t>::max()) return false;
  const int64_t lines = input.element_count() / ranking.length;
  const double cycles = static_cast<double>(lines) * static_cast<double>(2 * ranking.length + 100 * top->k);
  const int tasks = compilation.machine.task_count(cycles, lines);
  compilation.add_tasks(node.inputs, node.outputs, tasks, cycles, top->k * 8,
                        [=](HostProgram::Operands operands, int task, std::byte* scratch, Brake& brake) {
                          const Range share = part_of(lines, task, tasks);
                          for (int64_t line = share.begin; line < share.end && !brake.is_on(); ++line)
                            (ranking.*rank_line)(operands, line, scratch);
                        });
  return true;
}

}  // namespace tenon::cpu
