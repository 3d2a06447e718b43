#include <algorithm>
#include <map>
#include <sstream>

#include "messages.hpp"
#include "print.hpp"
#include "step_figures.hpp"

namespace tenon::cli {
namespace {

void print_output(const NamedTensor& output) {
  constexpr size_t most_shown = 10;
  const TensorInfo& info = output.tensor.info();
  fmt::print("{}: {}{}\n", printable(output.name), to_string(info), info.quantization ? ", shown dequantized" : "");
  const std::vector<double> values = real_values(output.tensor);
  if (values.empty()) return;

  const int digits = is_float(info.type) || info.quantization ? 6 : 16;
  fmt::print(" ");
  for (size_t index = 0; index < std::min(values.size(), most_shown); ++index) {
    fmt::print(" {:.{}g}", values[index], digits);
  }
  fmt::print("{}\n", values.size() > most_shown ? " ..." : "");
  if (values.size() == 1) return;
  const size_t largest = largest_indices(values, 1).front();
  fmt::print("  largest: {:.{}g} at index {}\n", values[largest], digits, largest);
}

/// Of a node such as `Conv "stem"`.
std::string operator_of(const std::string& node) { return node.substr(0, node.find(" \"")); }

void print_partition(const PlanDescription::Partition& partition, size_t index) {
  std::map<std::string, size_t> counts;
  for (const std::string& node : partition.nodes) ++counts[operator_of(node)];
  std::string summary;
  for (const auto& [name, count] : counts) summary += fmt::format("{}{} {}", summary.empty() ? "" : ", ", count, name);
  fmt::print("  #{} on {}: {}\n", index, printable(partition.backend), printable(summary));
  std::map<std::string, size_t> fallbacks;
  for (const StepDescription& step : partition.steps) {
    if (!step.is_fallback) continue;
    for (const size_t node : step.nodes) ++fallbacks[partition.nodes[node]];
  }
  for (const auto& [node, count] : fallbacks) fmt::print("     in ref's loops: {} {}\n", count, printable(node));
}

std::string end_of_edge(std::optional<size_t> partition) {
  return partition ? fmt::format("#{}", *partition) : "caller";
}

void print_plan(const PlanDescription& plan) {
  fmt::print("partitions\n");
  for (size_t index = 0; index < plan.partitions.size(); ++index) print_partition(plan.partitions[index], index);
  fmt::print("edges\n");
  for (const PlanDescription::Edge& edge : plan.edges) {
    fmt::print("  {:6} -> {:6}  {:6}  {}\n", end_of_edge(edge.from), end_of_edge(edge.to), to_string(edge.kind),
               to_string(edge.tensor));
  }
  fmt::print("bytes\n");
  fmt::print("  arena         {:12}\n", plan.arena_bytes);
  fmt::print("  peak live     {:12}\n", plan.peak_live_bytes);
  fmt::print("  unfused peak  {:12}\n", plan.unfused_peak_bytes);
  fmt::print("  copied a run  {:12}\n", plan.bytes_copied);
}

/// The operators, and the end of the first one's name, which is the part that tells layers apart.
std::string summary_of(std::span<const std::string> nodes) {
  constexpr size_t longest_name = 44;
  std::string summary;
  for (const std::string& node : nodes) summary += (summary.empty() ? "" : " ") + operator_of(node);
  const std::string name = nodes.empty() ? "" : nodes[0].substr(operator_of(nodes[0]).size());
  return summary + (name.size() > longest_name ? " \"..." + name.substr(name.size() - longest_name + 5) : name);
}

void print_profile(const Profile& profile) {
  const double total = total_seconds(profile);
  const auto print_row = [&](double seconds, double macs, std::string_view rest) {
    const StepFigures figures(seconds, macs, total);
    fmt::print("{:9.4f} {:5.1f}% {:>7}  {}\n", figures.ms, 100 * figures.share,
               macs > 0 ? fmt::format("{:.1f}", figures.gmacs_per_second) : "", printable(rest));
  };
  fmt::print("\n{:>9} {:>6} {:>7}  {}\n", "ms", "share", "GMAC/s", "operators [backend: kernel]");
  double macs = 0;
  for (const Profile::Step& step : profile.steps) {
    macs += step.macs;
    const std::string stage = profile.stages.size() > 1 ? fmt::format("stage {}: ", step.stage) : "";
    const std::string calls = step.calls > 1 ? fmt::format(", {} calls", step.calls) : "";
    const std::string work = step.backend.empty()
                                 ? step.kernel
                                 : fmt::format("{} [{}: {}]", summary_of(step.nodes), step.backend, step.kernel);
    print_row(step.seconds, step.macs, fmt::format("{}{}{}", stage, work, calls));
  }
  print_row(total, macs, "all steps");
}

}  // namespace

void print_text(const RunReport& report) {
  if (report.top.empty()) std::ranges::for_each(report.outputs, print_output);
  for (const RankedClass& entry : report.top) {
    fmt::print("{:8.4f}  {} (class {})\n", entry.score, printable(entry.label), entry.index);
  }
}

void print_text(const BenchReport& report) {
  fmt::print("load       {:10.4f} ms\n", report.load_ms);
  fmt::print("first run  {:10.4f} ms\n", report.first_run_ms);
  fmt::print("median     {:10.4f} ms of {} warm runs\n", report.median_ms, report.runs);
  fmt::print("min        {:10.4f} ms\n", report.min_ms);
  if (report.profile) print_profile(*report.profile);
}

void print_text(const InspectReport& report) {
  const auto& [model, input_shapes, plan, stages, run_arena_bytes] = report;
  fmt::print("inputs\n");
  for (size_t index = 0; index < input_shapes.size(); ++index) {
    const TensorSpec& spec = model.inputs()[index];
    fmt::print("  {}: {}{}\n", printable(spec.name), to_string(spec.info),
               is_fixed(spec.info.shape) ? "" : ", here " + to_string(input_shapes[index]));
  }
  fmt::print("outputs\n");
  for (const TensorSpec& spec : model.outputs()) fmt::print("  {}: {}\n", printable(spec.name), to_string(spec.info));
  if (plan.is_partial && stages.empty()) {
    fmt::print("partial: the model runs in stages, and what follows is of the first alone; give it inputs for all\n");
  }
  if (stages.empty()) return print_plan(plan);
  for (size_t index = 0; index < stages.size(); ++index) {
    fmt::print("\nstage {}\n", index);
    print_plan(stages[index]);
  }
  fmt::print("\nfor these inputs, the {} stage(s) share an arena of {} bytes\n", stages.size(), run_arena_bytes);
}

void print_text(const PlanReport& report) {
  fmt::print("buffers    {:12}\n", report.buffers);
  fmt::print("peak live  {:12} bytes\n", report.peak_live_bytes);
  fmt::print("arena      {:12} bytes{}\n", report.arena_bytes,
             report.arena_bytes == report.lower_bound ? ", the smallest possible" : "");
}

void print_text(const std::vector<BackendStatus>& backends) {
  for (const BackendStatus& backend : backends) {
    fmt::print("{:8}  {:11}  {}\n", printable(backend.id), backend.available ? "available" : "unavailable",
               printable(backend.detail));
  }
}

void print_text(const conformance::Report& report) {
  fmt::print("{}: {}\n", printable(report.id), printable(report.device));
  int64_t passed = 0;
  int64_t unclaimed = 0;
  for (const auto& [name, tally] : report.groups) {
    passed += tally.passed;
    if (tally.passed == 0 && tally.faults.empty()) {
      ++unclaimed;
      continue;
    }
    fmt::print("{:6}  {:40}  {:4} passed  {:4} declined\n", tally.faults.empty() ? "ok" : "FAILED", name, tally.passed,
               tally.declined);
    for (const std::string& fault : tally.faults) {
      std::istringstream lines(fault);
      for (std::string line; std::getline(lines, line);) fmt::print("        {}\n", printable(line));
    }
  }
  fmt::print("passed: {}, faults: {}, groups declined altogether: {}\n", passed, report.fault_count(), unclaimed);
}

}  // namespace tenon::cli
