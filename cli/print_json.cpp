#include <nlohmann/json.hpp>

#include "messages.hpp"
#include "print.hpp"
#include "step_figures.hpp"

namespace tenon::cli {
namespace {

using Json = nlohmann::ordered_json;

void print(const Json& json) { fmt::print("{}\n", json.dump(-1, ' ', true, Json::error_handler_t::replace)); }

Json stored_values(const Tensor& tensor) {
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

Json describe_partition(const PlanDescription::Partition& partition) {
  Json steps = Json::array();
  for (const auto& [kernel, nodes, is_fallback] : partition.steps) {
    steps.push_back({{"kernel", kernel}, {"nodes", nodes}, {"fallback", is_fallback}});
  }
  return {{"backend", partition.backend}, {"memory", partition.memory}, {"nodes", partition.nodes}, {"steps", steps}};
}

Json describe_plan(const PlanDescription& plan) {
  Json json = Json::object();
  for (const char* list : {"partitions", "edges", "pools"}) json[list] = Json::array();
  for (const auto& partition : plan.partitions) json["partitions"].push_back(describe_partition(partition));
  for (const auto& edge : plan.edges) json["edges"].push_back(describe_edge(edge));
  for (const auto& pool : plan.pools) {
    json["pools"].push_back(
        {{"memory", pool.memory}, {"arena_bytes", pool.arena_bytes}, {"peak_live_bytes", pool.peak_live_bytes}});
  }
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

}  // namespace

void print_json(const RunReport& report) {
  Json json = Json::object();
  for (const auto& [index, label, score] : report.top) {
    json["top"].push_back({{"index", index}, {"label", label}, {"score", score}});
  }
  json["outputs"] = Json::array();
  for (const auto& [name, tensor] : report.outputs) {
    json["outputs"].push_back({{"name", name},
                               {"dtype", to_string(tensor.info().type)},
                               {"shape", tensor.info().shape},
                               {"quantization", describe(tensor.info().quantization)},
                               {"values", stored_values(tensor)}});
  }
  print(json);
}

void print_json(const BenchReport& report) {
  Json json{{"load_ms", report.load_ms},
            {"first_run_ms", report.first_run_ms},
            {"median_ms", report.median_ms},
            {"min_ms", report.min_ms},
            {"runs", report.runs}};
  if (report.profile) json["profile"] = describe_steps(*report.profile);
  print(json);
}

void print_json(const InspectReport& report) {
  const auto& [model, input_shapes, plan, stages, run_arena_bytes] = report;
  Json json{{"inputs", describe_ports(model.inputs())}, {"outputs", describe_ports(model.outputs())}};
  for (size_t index = 0; index < input_shapes.size(); ++index)
    json["inputs"][index]["planned_shape"] = input_shapes[index];
  json["partial"] = plan.is_partial;
  json.update(describe_plan(plan));
  for (const PlanDescription& stage : stages) json["run"]["stages"].push_back(describe_plan(stage));
  if (!stages.empty()) json["run"]["arena_bytes"] = run_arena_bytes;
  print(json);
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

}  // namespace tenon::cli
