#include "backend/step_lifetimes.hpp"

#include <algorithm>
#include <tuple>
#include <vector>

namespace tenon {

void manage_all(std::span<const StepLifetime> lifetimes, MemoryGroup& memory) {
  // Within a step, lifetimes open before any closes.
  std::vector<std::tuple<int64_t, bool, size_t>> events;
  events.reserve(2 * lifetimes.size());
  for (size_t index = 0; index < lifetimes.size(); ++index) {
    events.emplace_back(lifetimes[index].first, false, index);
    events.emplace_back(lifetimes[index].last, true, index);
  }
  std::ranges::sort(events);
  for (const auto& [step, closes, index] : events) {
    TensorHandle& handle = *lifetimes[index].handle;
    closes ? handle.allocate() : handle.manage(memory);
  }
}

}  // namespace tenon
