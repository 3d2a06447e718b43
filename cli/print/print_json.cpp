#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "messages.hpp"
#include "print.hpp"
#include "print/names.hpp"
#include "print/step_figures.hpp"

namespace tenon::cli {
namespace {

using Json = nlohmann::ordered_json;

/// In ASCII, whatever bytes the names have.
std::string to_text(const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace); }

void print(const Json& json) { fmt::print("{}\n", to_text(json)); }

Json list_values(const Tensor& tensor) {
  Json values = Json::array();
  with_type(tensor.info().type, [&]<class T>(T) {
    using Number = std::conditional_t<std::is_same_v<T, Half>, float, T>;
    for (const T value : tensor.values<T>()) values.push_back(static_cast<Number>(value));
  });
  return values;
}

Json describe(const Quantization& quantization) {
  if (!quantization) return nullptr;
  if (!quantization.per_axis()) return {{"scale", quantization.scale()}, {"zero_point", quantization.zero_point()}};
  return {{"scale", quantization.scales()}, {"zero_point", quantization.zero_points()}, {"axis", quantization.axis()}};
}

/// Null stands for a free dimension, or for the whole shape if the rank is unknown.
Json describe_shape(const Shape& shape) {
  if (!is_ranked(shape)) return nullptr;
  Json sizes = Json::array();
  for (const int64_t size : shape) sizes.push_back(size == free_dim ? Json() : Json(size));
  return sizes;
}

Json describe_ports(std::span<const TensorSpec> specs) {
  Json list = Json::array();
  for (const TensorSpec& spec : specs) {
    list.push_back({{"name", spec.name},
                    {"dtype", to_string(spec.info.type)},
                    {"shape", describe_shape(spec.info.shape)},
                    {"quantization", describe(spec.info.quantization)}});
  }
  return list;
}

Json describe_edge(const PlanDescription::Edge& edge) {
  return {{"from", edge.from ? Json(*edge.from) : Json()},
          {"to", edge.to ? Json(*edge.to) : Json()},
          {"kind", to_string(edge.kind)},
          {"dtype", to_string(edge.tensor.type)},
          {"shape", describe_shape(edge.tensor.shape)},
          {"bytes", edge.bytes}};
}

Json describe_node(const PlanDetails::Node& node) {
  Json refusals = Json::array();
  for (const auto& [backend, reason] : node.refusals) refusals.push_back({{"backend", backend}, {"reason", reason}});
  return {{"inputs", node.inputs}, {"outputs", node.outputs}, {"macs", node.macs}, {"refusals", refusals}};
}

Json describe_partition(const PlanDescription::Partition& partition, std::span<const PlanDetails::Node> detailed) {
  Json details = Json::array();
  for (const PlanDetails::Node& node : detailed) details.push_back(describe_node(node));
  Json steps = Json::array();
  for (const auto& [kernel, nodes, is_fallback] : partition.steps) {
    steps.push_back({{"kernel", kernel}, {"nodes", nodes}, {"fallback", is_fallback}});
  }
  return {{"backend", partition.backend}, {"memory", partition.memory}, {"nodes", partition.nodes}, {"steps", steps},
          {"macs", total_macs(detailed)}, {"details", details}};
}

Json describe_pool(const PlanDescription::Pool& pool, std::span<const PlanDetails::Buffer> buffers) {
  Json list = Json::array();
  for (const auto& [lifetime, offset] : buffers) {
    list.push_back({{"lower", lifetime.start}, {"upper", lifetime.end}, {"size", lifetime.size}, {"offset", offset}});
  }
  return {{"memory", pool.memory},
          {"arena_bytes", pool.arena_bytes},
          {"peak_live_bytes", pool.peak_live_bytes},
          {"buffers", list}};
}

Json describe_tensors(const PlanDetails& details) {
  Json tensors = Json::array();
  for (const auto& [info, is_constant] : details.tensors) {
    tensors.push_back(
        {{"dtype", to_string(info.type)}, {"shape", describe_shape(info.shape)}, {"constant", is_constant}});
  }
  for (const auto& [name, tensor] : details.inputs) tensors[tensor]["input"] = name;
  for (const auto& [name, tensor] : details.outputs) tensors[tensor]["output"] = name;
  return tensors;
}

Json describe_plan(const PlanDescription& plan) {
  Json json = Json::object();
  for (const char* list : {"partitions", "edges", "pools"}) json[list] = Json::array();
  const PlanDetails& details = details_of(plan);
  double macs = 0;
  for (size_t index = 0; index < plan.partitions.size(); ++index) {
    json["partitions"].push_back(describe_partition(plan.partitions[index], details.nodes[index]));
    macs += total_macs(details.nodes[index]);
  }
  for (const auto& edge : plan.edges) json["edges"].push_back(describe_edge(edge));
  for (size_t index = 0; index < plan.pools.size(); ++index) {
    json["pools"].push_back(describe_pool(plan.pools[index], details.buffers[index]));
  }
  json["tensors"] = describe_tensors(details);
  json["macs"] = macs;
  json["arena_bytes"] = plan.arena_bytes;
  json["peak_live_bytes"] = plan.peak_live_bytes;
  json["unfused_peak_bytes"] = plan.unfused_peak_bytes;
  json["bytes_copied"] = plan.bytes_copied;
  return json;
}

Json describe_steps(const Profile& profile) {
  const double total = total_seconds(profile);
  Json steps = Json::array();
  for (const Profile::Step& step : profile.steps) {
    const StepFigures figures(step.seconds, step.macs, total);
    steps.push_back({{"stage", step.stage},
                     {"backend", step.backend.empty() ? Json() : Json(step.backend)},
                     {"kernel", step.kernel},
                     {"fallback", step.is_fallback},
                     {"nodes", step.nodes},
                     {"calls", step.calls},
                     {"ms", figures.ms},
                     {"share", figures.share},
                     {"macs", step.macs},
                     {"gmacs_per_second", figures.gmacs_per_second}});
  }
  return steps;
}

Json describe_result(const RunResult& result) {
  Json json = Json::object();
  if (!result.file.empty()) json["file"] = result.file;
  if (!result.error.empty()) json["error"] = result.error;
  for (const auto& [index, label, score] : result.top) {
    json["top"].push_back({{"index", index}, {"label", label}, {"score", score}});
  }
  for (size_t index = 0; index < result.outputs.size(); ++index) {
    const auto& [name, tensor] = result.outputs[index];
    json["outputs"].push_back({{"name", name},
                               {"dtype", to_string(tensor.info().type)},
                               {"shape", tensor.info().shape},
                               {"quantization", describe(tensor.info().quantization)},
                               {"values", list_values(tensor)}});
    if (!result.value_labels[index].empty()) json["outputs"].back()["labels"] = result.value_labels[index];
  }
  return json;
}

Json describe_inspection(const InspectReport& report) {
  const auto& [file, model, input_shapes, plan, stages, run_arena_bytes, profile] = report;
  Json json{{"inputs", describe_ports(model.inputs())}, {"outputs", describe_ports(model.outputs())}};
  for (size_t index = 0; index < input_shapes.size(); ++index)
    json["inputs"][index]["planned_shape"] = input_shapes[index];
  json["partial"] = plan.is_partial;
  json.update(describe_plan(plan));
  for (const PlanDescription& stage : stages) json["run"]["stages"].push_back(describe_plan(stage));
  if (!stages.empty()) json["run"]["arena_bytes"] = run_arena_bytes;
  if (profile) json["profile"] = describe_steps(*profile);
  return json;
}

Json describe_difference(const Difference& difference) {
  Json json{{"name", difference.name},
            {"dtype", to_string(difference.info.type)},
            {"shape", difference.info.shape},
            {"departs", difference.departs()}};
  json.update(difference.other_shape ? Json{{"other_shape", *difference.other_shape}}
                                     : Json{{"allowed", difference.allowed},
                                            {"count", difference.count},
                                            {"largest", difference.largest},
                                            {"index", difference.index},
                                            {"value", difference.value},
                                            {"expected", difference.expected}});
  return json;
}

/// In whole nanoseconds, so that no rounding makes a step overlap the next.
Json trace_event(const std::string& name, const std::string& category, int64_t start, int64_t length) {
  return {{"name", name},
          {"cat", category},
          {"ph", "X"},
          {"pid", 1},
          {"tid", 1},
          {"ts", static_cast<double>(start) / 1e3},
          {"dur", static_cast<double>(length) / 1e3}};
}

}  // namespace

void print_json(const RunReport& report) {
  if (!report.is_folder) return print(describe_result(report.results[0]));
  Json files = Json::array();
  for (const RunResult& result : report.results) files.push_back(describe_result(result));
  print({{"files", std::move(files)}});
}

void print_json(const BenchReport& report) {
  Json json{{"load_ms", report.load_ms},
            {"first_run_ms", report.first_run_ms},
            {"min_ms", report.min_ms},
            {"median_ms", report.median_ms},
            {"p90_ms", report.p90_ms},
            {"p99_ms", report.p99_ms},
            {"max_ms", report.max_ms},
            {"mean_ms", report.mean_ms},
            {"runs", report.runs},
            {"peak_memory_bytes", report.peak_memory_bytes},
            {"arena_bytes", report.arena_bytes}};
  if (report.profile) json["profile"] = describe_steps(*report.profile);
  print(json);
}

void print_json(const InspectReport& report) { print(describe_inspection(report)); }

void print_json(const CompareReport& report) {
  Json json{{"backends", report.backends}, {"against", report.against}, {"agree", report.agrees()}};
  for (const Difference& output : report.outputs) json["outputs"].push_back(describe_difference(output));
  constexpr std::array causes = {"unknown", "node", "step", "fusion", "hidden"};
  json["cause"] = report.agrees() ? Json() : Json(causes[static_cast<size_t>(report.cause)]);
  json["first"] = nullptr;
  if (report.first) {
    const auto& [origin, difference, agreed_before] = *report.first;
    json["first"] = describe_difference(difference);
    json["first"].update(Json{{"node", origin.node},
                              {"backend", origin.backend},
                              {"kernel", origin.kernel},
                              {"step_nodes", origin.step_nodes},
                              {"agreed_before", agreed_before}});
  }
  print(json);
}

void print_json(const CompiledFileReport& report) {
  const CompileReport& content = report.content;
  print({{"file", report.file},
         {"file_bytes", content.file_bytes},
         {"source_bytes", content.source_bytes},
         {"packed_bytes", content.packed_bytes},
         {"has_graph", content.has_graph},
         {"instruction_set", content.instruction_set},
         {"input_shapes", content.input_shapes ? Json(*content.input_shapes) : Json()}});
}

void print_json(const PlanReport& report) {
  print({{"buffers", report.buffers},
         {"arena_bytes", report.arena_bytes},
         {"peak_live_bytes", report.peak_live_bytes},
         {"lower_bound_bytes", report.lower_bound},
         {"seconds", report.seconds}});
}

void print_json(const std::vector<BackendStatus>& backends) {
  Json list = Json::array();
  for (const auto& [id, available, detail, file] : backends) {
    list.push_back({{"id", id},
                    {"available", available},
                    {"detail", detail},
                    {"file", file.empty() ? Json() : Json(file.string())}});
  }
  print({{"backends", list}});
}

void print_json(const conformance::Report& report) {
  Json groups = Json::array();
  for (const auto& [name, tally] : report.groups) {
    groups.push_back(
        {{"name", name}, {"passed", tally.passed}, {"declined", tally.declined}, {"faults", tally.faults}});
  }
  print({{"id", report.id}, {"device", report.device}, {"fault_count", report.fault_count()}, {"groups", groups}});
}

std::string to_trace(std::span<const TraceSpan> spans) {
  Json events = Json::array();
  for (const TraceSpan& span : spans) {
    auto start = static_cast<int64_t>(span.start_ms * 1e6);
    events.push_back(trace_event(span.name, "tenon", start, static_cast<int64_t>(span.ms * 1e6)));
    for (const Profile::Step& step : span.steps) {
      const auto length = static_cast<int64_t>(step.seconds * 1e9);
      const std::string name = step.nodes.empty() ? step.kernel : operators_of(step.nodes);
      events.push_back(trace_event(name, step.backend.empty() ? "copy" : step.backend, ++start, length));
      events.back()["args"] = {
          {"nodes", step.nodes}, {"kernel", step.kernel}, {"calls", step.calls}, {"macs", step.macs}};
      start += length;
    }
  }
  return to_text({{"traceEvents", std::move(events)}, {"displayTimeUnit", "ms"}}) + "\n";
}

std::string to_html(const InspectReport& report) {
  Json json = describe_inspection(report);
  json["file"] = std::filesystem::path(report.file).filename().string();
  // Nothing but a "<" can end the script element that holds the data.
  std::string data;
  for (const char letter : to_text(json)) letter == '<' ? data += "\\u003c" : data += letter;
  std::string page =
#include "page.inc"
      ;
  constexpr std::string_view place = "{\"report\": null}";
  return page.replace(page.find(place), place.size(), data);
}

}  // namespace tenon::cli
