#include "runtime/profiler.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"

namespace tenon {

size_t Profiler::stage_of(const std::shared_ptr<const Plan>& plan) {
  const size_t stage = std::ranges::find(plans_, plan) - plans_.begin();
  if (stage == plans_.size()) {
    stages_.push_back(plan->describe());
    plans_.push_back(plan);
  }
  return stage;
}

Profiler::Range Profiler::list_steps(size_t stage, size_t step, bool one_by_one) {
  const std::span steps(plans_[stage]->steps);
  const auto is_run = [](const Plan::Step& each) { return std::holds_alternative<Plan::Run>(each); };
  const PlanDescription::Partition& part = stages_[stage].partitions[std::ranges::count_if(steps.first(step), is_run)];
  StepDescription whole{"the whole partition", std::vector<size_t>(part.nodes.size())};
  std::iota(whole.nodes.begin(), whole.nodes.end(), size_t{0});

  const size_t first = entries_.size();
  for (const StepDescription& listed : one_by_one ? std::span(part.steps) : std::span(&std::as_const(whole), 1)) {
    Entry& entry = entries_.emplace_back(Entry{{part.backend, listed.kernel, {}, listed.is_fallback, stage}});
    for (const size_t node : listed.nodes) {
      entry.step.nodes.push_back(part.nodes[node]);
      entry.macs_per_call += std::get<Plan::Run>(steps[step]).macs[node];
    }
  }
  return {first, entries_.size() - first};
}

void Profiler::add_call(size_t entry, double seconds) {
  ++entries_[entry].calls;
  entries_[entry].seconds += seconds;
}

void Profiler::add_partition(const std::shared_ptr<const Plan>& plan, size_t step, std::span<const double> seconds,
                             double whole_seconds) {
  const size_t stage = stage_of(plan);
  const auto [entry, is_new] = ranges_.try_emplace({stage, step});
  if (is_new) entry->second = list_steps(stage, step, !seconds.empty());
  if (seconds.empty()) seconds = {&whole_seconds, 1};
  const auto [first, count] = entry->second;
  if (seconds.size() != count) {
    fail(ErrorCode::backend, "a backend timed {} steps of a partition for which it lists {}", seconds.size(), count);
  }
  for (size_t index = 0; index < count; ++index) add_call(first + index, seconds[index]);
}

void Profiler::add_copy(const std::shared_ptr<const Plan>& plan, size_t step, const TensorInfo& tensor,
                        double seconds) {
  const size_t stage = stage_of(plan);
  const auto [entry, is_new] = ranges_.try_emplace({stage, step}, Range{entries_.size(), 1});
  if (is_new) entries_.push_back({{"", "copy of " + to_string(tensor), {}, false, stage}});
  add_call(entry->second.first, seconds);
}

void Profiler::end_run() {
  for (Entry& entry : entries_) {
    if (entry.calls == 0) continue;
    entry.step.calls = std::exchange(entry.calls, 0);
    entry.runs.push_back(std::exchange(entry.seconds, 0));
  }
}

Profile Profiler::finish() && {
  Profile profile{{}, std::move(stages_)};
  for (Entry& entry : entries_) {
    std::ranges::sort(entry.runs);
    entry.step.seconds = std::midpoint(entry.runs[(entry.runs.size() - 1) / 2], entry.runs[entry.runs.size() / 2]);
    entry.step.macs = entry.macs_per_call * static_cast<double>(entry.step.calls);
    profile.steps.push_back(std::move(entry.step));
  }
  return profile;
}

}  // namespace tenon
