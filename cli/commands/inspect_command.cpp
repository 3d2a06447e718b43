#include <algorithm>

#include "commands.hpp"
#include "files/write_file.hpp"
#include "inputs/inputs.hpp"
#include "messages.hpp"
#include "print.hpp"
#include "print/step_figures.hpp"

namespace tenon::cli {
namespace {

/// Runs the model once for its stages, and for about a third of a second if its steps are to be timed.
void add_run(InspectReport& report, std::span<const Tensor> inputs, bool is_timed) {
  Session session = session_on(report.model, inputs);
  Profile profile = session.profile();
  if (is_timed) profile = session.profile(static_cast<int>(std::clamp(0.3 / total_seconds(profile), 1.0, 100.0)));
  if (report.plan.is_partial) report.stages = std::move(profile.stages);
  report.run_arena_bytes = session.arena().bytes();
  if (is_timed) report.profile = std::move(profile);
}

}  // namespace

InspectReport execute(const InspectCommand& command) {
  const Job& job = command.job;
  LoadOptions options = job.load;
  options.detailed_plans = true;
  InspectReport report{job.model, load(job.model, options)};
  const bool has_files = !job.inputs.empty();
  const bool is_timed = command.html.has_value();
  const std::vector<Tensor> inputs =
      has_files || is_timed ? given_or_random_inputs(report.model, job) : std::vector<Tensor>();
  if (inputs.empty()) report.input_shapes = planned_shapes(report.model, job);
  for (const Tensor& input : inputs) report.input_shapes.push_back(input.info().shape);
  report.plan = about(job.model, [&] { return report.model.describe(report.input_shapes); });
  try {
    if (is_timed || (has_files && report.plan.is_partial)) add_run(report, inputs, is_timed);
  } catch (const Error& error) {
    if (has_files) fail("{}: {}", job.model, error.what());
    note(fmt::format("the page has no times, since random inputs do not suit the model ({}); give it files",
                     error.what()));
  }
  if (command.html) write_file(*command.html, to_html(report));
  if (command.dot) write_file(*command.dot, to_dot(report));
  return report;
}

}  // namespace tenon::cli
