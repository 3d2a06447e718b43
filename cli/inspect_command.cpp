#include <algorithm>

#include "commands.hpp"
#include "inputs.hpp"
#include "messages.hpp"

namespace tenon::cli {
namespace {

std::vector<Shape> input_shapes(const Model& model, const std::vector<NamedShape>& given) {
  const std::span<const TensorSpec> specs = model.inputs();
  std::vector<std::optional<Shape>> chosen(specs.size());
  for (const auto& [name, shape] : given) {
    const auto spec = !name && specs.size() == 1 ? specs.begin() : std::ranges::find(specs, name, &TensorSpec::name);
    if (spec == specs.end()) fail("the model takes {}; name one of these in --shape NAME=D,D", describe_inputs(model));
    if (chosen[spec - specs.begin()]) fail("the shape of input \"{}\" is given twice", spec->name);
    chosen[spec - specs.begin()] = shape;
  }
  std::vector<Shape> shapes;
  for (size_t index = 0; index < specs.size(); ++index) {
    shapes.push_back(chosen[index].value_or(with_batch_of_one(specs[index].info.shape)));
    if (!is_fixed(shapes.back())) {
      fail("input \"{0}\" is {1}, so its size is open; give every dimension, as in --shape \"{0}=D,D\"",
           specs[index].name, to_string(specs[index].info));
    }
  }
  return shapes;
}

void add_stages(InspectReport& report, std::span<const Tensor> inputs) {
  Session session = report.model.session();
  for (size_t index = 0; index < inputs.size(); ++index) session.bind_input(index, inputs[index]);
  report.stages = session.profile().stages;
  report.run_arena_bytes = session.arena().bytes();
}

}  // namespace

InspectReport execute(const InspectCommand& command) {
  const Job& job = command.job;
  const Model model = load(job.model, job.load);
  const std::vector<Tensor> inputs = job.inputs.empty() ? std::vector<Tensor>() : read_inputs(model, job);
  InspectReport report{model, inputs.empty() ? input_shapes(model, command.shapes) : std::vector<Shape>(), {}};
  for (const Tensor& input : inputs) report.input_shapes.push_back(input.info().shape);
  about(job.model, [&] {
    report.plan = model.describe(report.input_shapes);
    if (report.plan.is_partial && !inputs.empty()) add_stages(report, inputs);
  });
  return report;
}

}  // namespace tenon::cli
