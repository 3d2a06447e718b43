// A whole backend, for a pretend device that is really the processor. Read this file, then operators.cpp, then
// memory.cpp. docs/writing-a-backend.md is the guide.
#include <tenon/backend/host_program.hpp>
#include <tenon/backend/plugin.hpp>

#include "memory.hpp"
#include "operators.hpp"

namespace sample {
namespace {

using namespace tenon;

class SampleBackend final : public Backend {
 public:
  std::string device() const override { return "a tutorial: float32 add, mul, clamp and com.example.Blend"; }

  // Every tensor that this backend is given lies in this factory's memory.
  std::shared_ptr<TensorHandleFactory> factory() const override { return device_factory(); }

  // Tenon asks about each node. One that is declined goes to the next backend on the caller's list.
  std::optional<std::string> refusal(const Graph& graph, const Node& node) const override {
    const StepOrReason step = step_for(graph, node);
    if (const auto* reason = std::get_if<std::string>(&step)) return *reason;
    return std::nullopt;
  }

  // Claimed nodes come back together, so a real backend could fuse them. This one makes a step of each.
  std::unique_ptr<Program> compile(const Graph& partition, MemoryGroup& memory) override {
    auto program = std::make_unique<HostProgram>(partition, memory.factory());
    for (const Node& node : partition.nodes) {
      program->add_step(node.inputs, node.outputs, std::get<HostProgram::Step>(step_for(partition, node)));
      program->name_kernel([] { return "std::transform"; });  // for `tenon bench --profile`
    }
    // The steps tell when each intermediate tensor is needed. Those that never meet will share their bytes.
    program->buffers().manage(memory);
    return program;
  }
};

}  // namespace
}  // namespace sample

TENON_PLUGIN(std::make_unique<sample::SampleBackend>())
