#include <algorithm>
#include <chrono>
#include <utility>

#include "commands.hpp"
#include "inputs.hpp"

namespace tenon::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t most_profiled_runs = 1000;  // A profile keeps every step's time of every run.

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

/// In increasing order.
std::vector<double> time_warm_runs(Session& session, const BenchCommand& command) {
  constexpr size_t fewest_runs = 3;
  std::vector<double> times;
  const Clock::time_point start = Clock::now();
  while (command.runs ? std::cmp_less(times.size(), *command.runs)
                      : times.size() < fewest_runs || milliseconds_since(start) < 1000 * command.seconds) {
    const Clock::time_point run_start = Clock::now();
    session.run();
    times.push_back(milliseconds_since(run_start));
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace

BenchReport execute(const BenchCommand& command) {
  const Job& job = command.job;
  const Clock::time_point load_start = Clock::now();
  const Model model = load(job.model, job.load);
  const double load_ms = milliseconds_since(load_start);

  const std::vector<Tensor> inputs = job.inputs.empty() ? random_inputs(model) : read_inputs(model, job);
  const Clock::time_point first_start = Clock::now();
  Session session = model.session();
  for (size_t index = 0; index < inputs.size(); ++index) session.bind_input(index, inputs[index]);
  session.run();
  const double first_run_ms = milliseconds_since(first_start);

  const std::vector<double> times = time_warm_runs(session, command);
  const double median_ms = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  BenchReport report{load_ms, first_run_ms, median_ms, times.front(), times.size()};
  if (command.profile) report.profile = session.profile(static_cast<int>(std::min(times.size(), most_profiled_runs)));
  return report;
}

}  // namespace tenon::cli
