#include "commands.hpp"
#include "inputs/inputs.hpp"

namespace tenon::cli {

CompiledFileReport execute(const CompileCommand& command) {
  const Job& job = command.job;
  // Shapes go by the inputs' names, which only the model can tell.
  const std::vector<Shape> shapes =
      job.shapes.empty() ? std::vector<Shape>() : planned_shapes(load(std::filesystem::path(job.model), job.load), job);
  return {command.output, compile(job.model, command.output, job.load, shapes)};
}

}  // namespace tenon::cli
