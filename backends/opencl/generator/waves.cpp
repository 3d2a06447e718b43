#include "opencl/generator/waves.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "opencl/generator/lowering.hpp"

namespace tenon::opencl {
namespace {

constexpr size_t most_routines_in_wave = 8;
constexpr size_t longest_chain = 128;  // compilers take more than linear time over a function
// A chain has a copy of each wave's code, however often it repeats, as in an unrolled recurrent layer.
constexpr size_t most_chained_waves = 192;
constexpr int64_t most_turns_of_small_wave = 4;

/// A larger wave gains nothing from sharing a launch, and may lose by the registers that others need.
bool is_small(const Traits& traits, int64_t groups) {
  return groups <= most_turns_of_small_wave * traits.compute_units;
}

/// Nor does a long one gain from a chain.
bool suits_chain(const Traits& traits, const Wave& wave) {
  double cycles = 0;
  for (const Routine& routine : wave.routines) cycles += routine.cycles;
  return !wave.routines.front().slim && is_small(traits, wave.groups()) && cycles <= most_cycles_in_chain;
}

/// Which bytes a wave reads and writes.
class Footprint {
 public:
  explicit Footprint(const Aliases& aliases) : aliases_(&aliases) {}

  /// Two writes never conflict, since every element is written once.
  bool conflicts_with(const Routine& routine) const {
    return std::ranges::any_of(routine.arguments(), [&](const Argument& argument) {
      const auto* value = std::get_if<ValueId>(&argument.source);
      return value && roots_.contains({(*aliases_)[*value].root, !argument.written});
    });
  }

  void add(const Routine& routine) {
    for (const Argument& argument : routine.arguments()) {
      if (const auto* value = std::get_if<ValueId>(&argument.source))
        roots_.emplace((*aliases_)[*value].root, argument.written);
    }
  }

 private:
  const Aliases* aliases_;
  std::set<std::pair<ValueId, bool>> roots_;
};

/// PoCL miscompiles barriers in the branches of a wave, although a whole work-group takes the same one.
bool may_share_wave(const Traits& traits, const Routine& routine) {
  return !traits.is_cpu || routine.local_bytes() == 0;
}

/// How many neighbouring blocks, this one included, are products of the same size on the same input. They will share a
/// wave, as the projections to queries, keys and values do.
int64_t count_siblings(const Scene& scene, std::span<const Block> blocks, size_t index) {
  const Node& own = *blocks[index].node;
  if (!is_any<op::Conv, op::MatMul>(own.op) || scene.traits.is_cpu) return 1;
  const auto is_sibling = [&](const Block& block) {
    const Node& other = *block.node;
    return other.op.index() == own.op.index() && other.inputs[0] == own.inputs[0] &&
           scene.graph.info(other.inputs[1]).shape == scene.graph.info(own.inputs[1]).shape;
  };
  size_t first = index;
  size_t end = index + 1;
  while (end - first < most_routines_in_wave && first > 0 && is_sibling(blocks[first - 1])) --first;
  while (end - first < most_routines_in_wave && end < blocks.size() && is_sibling(blocks[end])) ++end;
  return static_cast<int64_t>(end - first);
}

/// For each block, the job that starts the quickest way from there to the end.
std::vector<size_t> quickest_jobs(std::span<const Job> jobs, std::span<const Verdict> verdicts) {
  const size_t blocks = jobs.empty() ? 0 : jobs.back().first_block + 1;
  std::vector<size_t> best(blocks);
  std::vector<double> times(blocks + 1, std::numeric_limits<double>::infinity());
  times.back() = 0;
  for (size_t job = jobs.size(); job-- > 0;) {
    const size_t first = jobs[job].first_block;
    const double time = verdicts[job].time + times[first + jobs[job].block_count];
    if (time > times[first]) continue;
    times[first] = time;
    best[first] = job;
  }
  return best;
}

}  // namespace

std::vector<Job> find_jobs(const Scene& scene, std::span<const Block> blocks) {
  const std::vector<int> uses = count_uses(scene.graph);
  std::vector<Job> jobs;
  for (size_t first = 0; first < blocks.size(); ++first) {
    std::vector<Task> tasks{{scene, blocks[first]}};
    const int64_t siblings = count_siblings(scene, blocks, first);
    jobs.push_back({first, 1, lower({scene, blocks[first], siblings}), siblings});
    size_t arguments = blocks[first].arguments;
    for (size_t next = first + 1; next < std::min(blocks.size(), first + most_blocks_together); ++next) {
      const ValueId between = blocks[next - 1].result();
      if (blocks[next].node->inputs[0] != between || uses[between] != 1) break;
      arguments += blocks[next].arguments - 2;  // what lies between them stays in local memory
      if (arguments > scene.traits.most_arguments()) break;
      tasks.push_back({scene, blocks[next]});
      if (Choices choices = lower_together(tasks); !choices.empty())
        jobs.push_back({first, tasks.size(), std::move(choices)});
    }
  }
  return jobs;
}

std::vector<Verdict> default_verdicts(std::span<const Job> jobs) {
  std::vector<Verdict> verdicts;
  verdicts.reserve(jobs.size());
  for (const Job& job : jobs) verdicts.push_back({0, job.choices.front().cycles});
  return verdicts;
}

int64_t Wave::groups() const {
  int64_t count = 0;
  for (const Routine& routine : routines) count += routine.groups;
  return count;
}

size_t Wave::argument_count() const {
  size_t count = 0;
  for (const Routine& routine : routines) count += routine.arguments().size();
  return count;
}

std::vector<Wave> make_waves(const Scene& scene, std::span<const Job> jobs, std::span<const Verdict> verdicts) {
  const std::vector<size_t> best = quickest_jobs(jobs, verdicts);
  std::vector<Wave> waves;
  Footprint footprint(scene.aliases);
  for (size_t block = 0; block < best.size(); block += jobs[best[block]].block_count) {
    Routine routine = jobs[best[block]].choices[verdicts[best[block]].choice].make();
    const bool joins = !waves.empty() && waves.back().routines.front().slim == routine.slim &&
                       may_share_wave(scene.traits, routine) &&
                       may_share_wave(scene.traits, waves.back().routines.front()) &&
                       waves.back().routines.size() < most_routines_in_wave &&
                       is_small(scene.traits, waves.back().groups() + routine.groups) &&
                       waves.back().argument_count() + routine.arguments().size() <= scene.traits.most_arguments() &&
                       !footprint.conflicts_with(routine);
    if (!joins) {
      waves.emplace_back();
      footprint = Footprint(scene.aliases);
    }
    footprint.add(routine);
    waves.back().routines.push_back(std::move(routine));
  }
  return waves;
}

size_t launch_length(const Traits& traits, std::span<const Wave> waves) {
  if (!traits.ptx || waves.size() > most_chained_waves) return 1;
  size_t length = 0;
  size_t arguments = 2;  // the chain's own
  for (; length < std::min(waves.size(), longest_chain); ++length) {
    arguments += waves[length].argument_count();
    if (!suits_chain(traits, waves[length]) || arguments > traits.most_arguments()) break;
  }
  return std::max<size_t>(length, 1);
}

}  // namespace tenon::opencl
