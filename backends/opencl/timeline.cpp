#include "opencl/timeline.hpp"

#include <algorithm>

namespace tenon::opencl {
namespace {

constexpr size_t most_unswept = 64;

bool overlap(const std::vector<cl_mem>& first, const std::vector<cl_mem>& second) {
  return std::ranges::find_first_of(first, second) != first.end();
}

}  // namespace

void Timeline::add(cl::Event done, cl_command_queue queue, Uses uses) {
  const std::scoped_lock lock(mutex_);
  if (works_.size() >= most_unswept) {
    std::erase_if(
        works_, [](const Work& work) { return work.done.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() == CL_COMPLETE; });
  }
  works_.push_back({std::move(done), queue, std::move(uses)});
}

std::vector<cl::Event> Timeline::conflicts(const Uses& uses, cl_command_queue queue) {
  const std::scoped_lock lock(mutex_);
  std::vector<cl::Event> events;
  for (const Work& work : works_) {
    const auto& [reads, writes] = work.uses;
    if (work.queue != queue &&
        (overlap(writes, uses.reads) || overlap(writes, uses.writes) || overlap(reads, uses.writes))) {
      events.push_back(work.done);
    }
  }
  return events;
}

void Timeline::await(const Memory& memory, Access access) {
  Uses uses;
  (access == Access::read ? uses.reads : uses.writes).push_back(buffer_of(memory));
  await(conflicts(uses));
}

void Timeline::await_all() {
  std::vector<cl::Event> events;
  {
    const std::scoped_lock lock(mutex_);
    events.reserve(works_.size());
    for (const Work& work : works_) events.push_back(work.done);
  }
  await(events);
}

void Timeline::await(const std::vector<cl::Event>& events) {
  for (const cl::Event& event : events) {
    if (const cl_int status = outcome_of(event); status != CL_SUCCESS) failure_ = status;
    const std::scoped_lock lock(mutex_);
    std::erase_if(works_, [&](const Work& work) { return work.done() == event(); });
  }
  check(failure_, "earlier work", "release every model on this device, and load again");
}

}  // namespace tenon::opencl
