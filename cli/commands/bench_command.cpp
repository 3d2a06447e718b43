#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "commands.hpp"
#include "files/read_file.hpp"
#include "files/write_file.hpp"
#include "inputs/inputs.hpp"
#include "messages.hpp"
#include "print.hpp"
#include "progress.hpp"

namespace tenon::cli {
namespace {

constexpr size_t most_profiled_runs = 1000;  // A profile keeps every step's time of every run.
constexpr size_t most_traced_runs = 20;

class Stopwatch {
 public:
  double ms() const {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// In the order in which they ran. The first of them go into `trace` too.
std::vector<double> time_warm_runs(Session& session, const BenchCommand& command, const Stopwatch& clock,
                                   std::vector<TraceSpan>& trace) {
  constexpr size_t fewest_runs = 3;
  std::vector<double> times;
  Progress progress;
  const double first_start = clock.ms();
  while (true) {
    const auto count = static_cast<double>(times.size());
    const double done = command.runs
                            ? count / *command.runs
                            : std::min(count / fewest_runs, (clock.ms() - first_start) / 1000 / command.seconds);
    if (done >= 1) return times;
    progress.show(done, times.size(), "runs");
    const double start = clock.ms();
    session.run();
    times.push_back(clock.ms() - start);
    if (command.trace && times.size() <= most_profiled_runs) trace.push_back({"run", start, times.back()});
  }
}

/// Interpolates between neighbours, as NumPy does.
double percentile(std::span<const double> sorted, double percent) {
  const double position = percent / 100 * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   position - static_cast<double>(below));
}

/// Unlike `getrusage`, this leaves out what the parent held when it started the process.
size_t peak_resident_bytes() {
  const std::string status = about("/proc/self/status", [] { return read_file("/proc/self/status"); });
  constexpr std::string_view key = "VmHWM:";
  const size_t at = status.find(key);
  return at == std::string::npos ? 0 : 1024 * std::strtoull(&status[at + key.size()], nullptr, 10);
}

void trace_steps(Session& session, size_t runs, const Stopwatch& clock, std::vector<TraceSpan>& trace) {
  for (size_t run = 0; run < runs; ++run) {
    const double start = clock.ms();
    Profile profile = session.profile();
    trace.push_back({"profiled run", start, clock.ms() - start, std::move(profile.steps)});
  }
}

}  // namespace

BenchReport execute(const BenchCommand& command) {
  const Job& job = command.job;
  const Stopwatch clock;
  const Model model = load(job.model, job.load);
  BenchReport report{.load_ms = clock.ms()};

  const std::vector<Tensor> inputs = given_or_random_inputs(model, job);
  const double first_start = clock.ms();
  Session session = session_on(model, inputs);
  session.run();
  report.first_run_ms = clock.ms() - first_start;
  // Before the list of times can grow large.
  report.peak_memory_bytes = peak_resident_bytes();
  report.arena_bytes = session.arena().bytes();

  std::vector<TraceSpan> trace{{"load", 0, report.load_ms}, {"first run", first_start, report.first_run_ms}};
  std::vector<double> times = time_warm_runs(session, command, clock, trace);
  std::ranges::sort(times);
  report.runs = times.size();
  report.min_ms = times.front();
  report.median_ms = percentile(times, 50);
  report.p90_ms = percentile(times, 90);
  report.p99_ms = percentile(times, 99);
  report.max_ms = times.back();
  report.mean_ms = std::reduce(times.begin(), times.end()) / static_cast<double>(times.size());
  if (command.trace) trace_steps(session, std::min(times.size(), most_traced_runs), clock, trace);
  if (command.profile) report.profile = session.profile(static_cast<int>(std::min(times.size(), most_profiled_runs)));
  if (command.trace) write_file(*command.trace, to_trace(trace));
  return report;
}

}  // namespace tenon::cli
