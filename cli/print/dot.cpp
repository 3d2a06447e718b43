#include <algorithm>

#include "messages.hpp"
#include "print.hpp"
#include "print/names.hpp"

namespace tenon::cli {
namespace {

/// For use within quotes. Graphviz reads backslashes and HTML's entities there, and refuses very long strings.
std::string dot_text(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text.substr(0, 200))) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
    if (letter == '&') escaped += "amp;";
  }
  return escaped;
}

std::string dot_of_plan(const PlanDescription& plan, const std::string& stage) {
  const PlanDetails& details = details_of(plan);
  std::vector<std::string> makers(details.tensors.size());
  std::string text;
  std::string edges;
  const auto connect = [&](size_t tensor, const std::string& reader) {
    if (makers[tensor].empty()) return;  // a constant
    edges +=
        fmt::format("  {} -> {} [label=\" {}\"];\n", makers[tensor], reader, to_string(details.tensors[tensor].info));
  };
  const auto add_port = [&](const PlanDetails::Port& port, std::string_view kind) {
    std::string id = fmt::format("{}_{}{}", stage, kind, port.tensor);
    text += fmt::format("  {} [label=\"{}\", shape=oval, fillcolor=gray90];\n", id, dot_text(port.name));
    return id;
  };

  for (const PlanDetails::Port& port : details.inputs) makers[port.tensor] = add_port(port, "input");
  for (size_t index = 0; index < plan.partitions.size(); ++index) {
    const PlanDescription::Partition& part = plan.partitions[index];
    const auto colour = std::ranges::find(plan.partitions, part.backend, &PlanDescription::Partition::backend) -
                        plan.partitions.begin();
    text += fmt::format(
        "  subgraph cluster_{}_{} {{\n    label=\"#{} on {}\"; labeljust=l; style=filled; color=\"/pastel18/{}\";\n",
        stage, index, index, dot_text(part.backend), (colour + 1) % 8 + 1);
    for (size_t position = 0; position < part.nodes.size(); ++position) {
      const std::string id = fmt::format("{}_{}_{}", stage, index, position);
      const std::string& node = part.nodes[position];
      text +=
          fmt::format("    {} [label=\"{}\\n{}\"];\n", id, dot_text(operator_of(node)), dot_text(short_name_of(node)));
      for (const size_t tensor : details.nodes[index][position].inputs) connect(tensor, id);
      for (const size_t tensor : details.nodes[index][position].outputs) makers[tensor] = id;
    }
    text += "  }\n";
  }
  for (const PlanDetails::Port& port : details.outputs) connect(port.tensor, add_port(port, "output"));
  return text + edges;
}

}  // namespace

std::string to_dot(const InspectReport& report) {
  std::string text =
      "digraph model {\n"
      "  fontname=\"sans-serif\";\n"
      "  node [shape=box, style=\"rounded,filled\", fillcolor=white, fontname=\"sans-serif\", fontsize=11];\n"
      "  edge [fontname=\"sans-serif\", fontsize=9];\n";
  if (report.stages.empty()) text += dot_of_plan(report.plan, "s0");
  for (size_t stage = 0; stage < report.stages.size(); ++stage)
    text += dot_of_plan(report.stages[stage], fmt::format("s{}", stage));
  return text + "}\n";
}

}  // namespace tenon::cli
