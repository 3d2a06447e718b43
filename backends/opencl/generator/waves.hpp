// From a partition's blocks to routines, and from those to the waves in which they run.
#pragma once

#include <span>
#include <vector>

#include "opencl/generator/routine.hpp"
#include "opencl/generator/scene.hpp"

namespace tenon::opencl {

/// A run of blocks that one routine can compute. Jobs overlap: those of several blocks compete with the single ones.
struct Job {
  size_t first_block;
  size_t block_count;
  Choices choices;
  int64_t siblings = 1;  ///< as in `Task`
};

/// In the order of their first blocks.
std::vector<Job> find_jobs(const Scene& scene, std::span<const Block> blocks);

/// Which of a job's choices is best, and how long it takes, in any one unit.
struct Verdict {
  uint64_t choice;
  double time;
};

/// What the estimates say.
std::vector<Verdict> default_verdicts(std::span<const Job> jobs);

/// Routines that do not depend on one another, so that they can run at once. Their groups are of one size.
struct Wave {
  std::vector<Routine> routines;

  int64_t groups() const;
  size_t argument_count() const;
};

/// The quickest jobs that cover every block, in waves.
std::vector<Wave> make_waves(const Scene& scene, std::span<const Job> jobs, std::span<const Verdict> verdicts);

/// How many of these waves, from the first on, go into one launch. More than one make a chain.
size_t launch_length(const Traits& traits, std::span<const Wave> waves);

}  // namespace tenon::opencl
