#include <algorithm>
#include <map>
#include <sstream>
#include <tuple>

#include "messages.hpp"
#include "print.hpp"
#include "print/names.hpp"
#include "print/step_figures.hpp"

namespace tenon::cli {
namespace {

void print_output(const NamedTensor& output, std::span<const std::string> labels) {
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
  for (size_t index = 0; index < std::min(labels.size(), most_shown); ++index) {
    fmt::print("{}{}", index == 0 ? "  labels: " : ", ", printable(labels[index]));
  }
  if (!labels.empty()) fmt::print("{}\n", labels.size() > most_shown ? " ..." : "");
  if (values.size() == 1 || !labels.empty()) return;
  const size_t largest = largest_indices(values, 1).front();
  fmt::print("  largest: {:.{}g} at index {}\n", values[largest], digits, largest);
}

std::string class_name(const RankedClass& entry) {
  return entry.label.empty() ? fmt::format("class {}", entry.index)
                             : fmt::format("{} (class {})", printable(entry.label), entry.index);
}

void print_outputs(const RunResult& result) {
  for (size_t index = 0; index < result.outputs.size(); ++index)
    print_output(result.outputs[index], result.value_labels[index]);
}

void print_file(const RunResult& result, size_t top_shown) {
  if (result.top.empty()) {
    fmt::print("== {}\n", printable(result.file));
    return print_outputs(result);
  }
  fmt::print("{}", printable(result.file));
  for (const RankedClass& entry : std::span(result.top).first(std::min(top_shown, result.top.size()))) {
    fmt::print("\t{:.4f}\t{}", entry.score, class_name(entry));
  }
  fmt::print("\n");
}

/// Nodes of one operator that were refused for one reason share a line.
void print_refusals(const PlanDescription::Partition& partition, std::span<const PlanDetails::Node> nodes) {
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<size_t>> refused;
  for (size_t node = 0; node < nodes.size(); ++node) {
    for (const auto& [backend, reason] : nodes[node].refusals)
      refused[{backend, operator_of(partition.nodes[node]), reason}].push_back(node);
  }
  for (const auto& [key, alike] : refused) {
    const auto& [backend, name, reason] = key;
    const std::string which =
        alike.size() == 1 ? name + short_name_of(partition.nodes[alike[0]]) : fmt::format("{} {}", alike.size(), name);
    fmt::print("     {}\n", printable(fmt::format("not on {}: {}: {}", backend, which, reason)));
  }
}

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
  double macs = 0;
  for (size_t index = 0; index < plan.partitions.size(); ++index) {
    print_partition(plan.partitions[index], index);
    print_refusals(plan.partitions[index], details_of(plan).nodes[index]);
    macs += total_macs(details_of(plan).nodes[index]);
  }
  fmt::print("edges\n");
  for (const PlanDescription::Edge& edge : plan.edges) {
    fmt::print("  {:6} -> {:6}  {:6}  {}\n", end_of_edge(edge.from), end_of_edge(edge.to), to_string(edge.kind),
               to_string(edge.tensor));
  }
  fmt::print("work\n  MACs          {:12.0f}\n", macs);
  fmt::print("bytes\n");
  fmt::print("  arena         {:12}\n", plan.arena_bytes);
  fmt::print("  peak live     {:12}\n", plan.peak_live_bytes);
  fmt::print("  unfused peak  {:12}\n", plan.unfused_peak_bytes);
  fmt::print("  copied a run  {:12}\n", plan.bytes_copied);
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
    const std::string work = step.backend.empty() ? step.kernel
                                                  : fmt::format("{}{} [{}: {}]", operators_of(step.nodes),
                                                                step.nodes.empty() ? "" : short_name_of(step.nodes[0]),
                                                                step.backend, step.kernel);
    print_row(step.seconds, step.macs, fmt::format("{}{}{}", stage, work, calls));
  }
  print_row(total, macs, "all steps");
}

std::string describe_port(const TensorSpec& spec) {
  const Quantization& quantization = spec.info.quantization;
  std::string text =
      fmt::format("{}{}: {}", spec.name, spec.alias.empty() ? "" : " or " + spec.alias, to_string(spec.info));
  if (quantization.per_axis()) {
    text += fmt::format(", quantized along axis {}", quantization.axis());
  } else if (quantization) {
    text += fmt::format(", scale {}, zero point {}", quantization.scale(), quantization.zero_point());
  }
  return printable(text);
}

void print_difference(const Difference& difference) {
  const std::string_view unit = is_float(difference.info.type) ? "" : " step(s)";
  fmt::print("  {}: {}\n    ", printable(difference.name), to_string(difference.info));
  if (difference.other_shape)
    return fmt::print("DEPARTS: the other's shape is {}\n", to_string(*difference.other_shape));
  if (difference.largest == 0) return fmt::print("the same\n");
  if (!difference.departs()) {
    return fmt::print("agrees: off by {:.3g}{} at most, where {:.3g} is allowed\n", difference.largest, unit,
                      difference.allowed);
  }
  fmt::print("DEPARTS: {} of {} values are off by more than {:.3g}{}; the worst is {:.8g} for {:.8g}, at index {}\n",
             difference.count, difference.info.element_count(), difference.allowed, unit, difference.value,
             difference.expected, difference.index);
}

std::string_view advice_on(Cause cause) {
  switch (cause) {
    case Cause::unknown:
      return "To find the first tensor that departs, compare with a file from `tenon run --inner-tensors`.";
    case Cause::fusion:
      return "It agrees when every node runs on its own, so the cause is in how nodes are fused, on either side.";
    case Cause::hidden:
      return "Nothing departs when each step's results are kept. The cause may be in how steps share memory, or vary "
             "from run to run.";
    case Cause::node:
    case Cause::step: break;
  }
  return "";
}

}  // namespace

void print_text(const RunReport& report) {
  for (const RunResult& result : report.results) {
    if (report.is_folder) {
      if (result.error.empty()) print_file(result, report.top_shown);
      continue;
    }
    if (result.top.empty()) print_outputs(result);
    for (const RankedClass& entry : result.top) fmt::print("{:8.4f}  {}\n", entry.score, class_name(entry));
  }
}

void print_text(const BenchReport& report) {
  constexpr double megabyte = 1e6;
  fmt::print("load         {:10.4f} ms\n", report.load_ms);
  fmt::print("first run    {:10.4f} ms\n", report.first_run_ms);
  fmt::print("min          {:10.4f} ms\n", report.min_ms);
  fmt::print("median       {:10.4f} ms of {} warm runs\n", report.median_ms, report.runs);
  fmt::print("p90          {:10.4f} ms\n", report.p90_ms);
  fmt::print("p99          {:10.4f} ms\n", report.p99_ms);
  fmt::print("max          {:10.4f} ms\n", report.max_ms);
  fmt::print("peak memory  {:10.1f} MB, of which the arena is {:.1f}\n", report.peak_memory_bytes / megabyte,
             report.arena_bytes / megabyte);
  if (report.profile) print_profile(*report.profile);
}

void print_text(const CompareReport& report) {
  fmt::print("{} against {}\n", printable(report.backends), printable(report.against));
  for (const Difference& output : report.outputs) print_difference(output);
  if (report.agrees()) return;
  if (report.first) {
    const auto& [origin, difference, agreed_before] = *report.first;
    fmt::print("\nthe first tensor that departs, after {} that agree\n", agreed_before);
    print_difference(difference);
    fmt::print("  made by {} on {}{}\n", printable(origin.node), printable(origin.backend),
               origin.kernel.empty() ? "" : printable(fmt::format(" [{}]", origin.kernel)));
    if (origin.step_nodes.size() > 1) fmt::print("  in one step of {}\n", printable(operators_of(origin.step_nodes)));
  }
  if (const std::string_view advice = advice_on(report.cause); !advice.empty()) fmt::print("\n{}\n", advice);
}

void print_text(const InspectReport& report) {
  const auto& [file, model, input_shapes, plan, stages, run_arena_bytes, profile] = report;
  fmt::print("inputs\n");
  for (size_t index = 0; index < input_shapes.size(); ++index) {
    const TensorSpec& spec = model.inputs()[index];
    fmt::print("  {}{}\n", describe_port(spec),
               is_fixed(spec.info.shape) ? "" : ", here " + to_string(input_shapes[index]));
  }
  fmt::print("outputs\n");
  for (const TensorSpec& spec : model.outputs()) fmt::print("  {}\n", describe_port(spec));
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

void print_text(const CompiledFileReport& report) {
  const auto& [file_bytes, source_bytes, packed_bytes, has_graph, instruction_set, input_shapes] = report.content;
  fmt::print("file    {:12} bytes in {}\n", file_bytes, printable(report.file));
  fmt::print("source  {:12} bytes\n", source_bytes);
  fmt::print("packed  {:12} bytes{}{}\n", packed_bytes, instruction_set.empty() ? "" : " for ", instruction_set);
  if (!input_shapes) return note("nothing is prepared, since the model's sizes are open; give them with --shape");
  std::string shapes;
  for (const Shape& shape : *input_shapes) shapes += " " + to_string(shape);
  fmt::print("shapes {}\n", shapes);
  if (!has_graph) note("this model has no single plan to store, so each load translates it again");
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
