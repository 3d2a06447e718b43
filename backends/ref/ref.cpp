#include "ref/ref.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/overloaded.hpp"
#include "ref/steps.hpp"

namespace tenon::ref {
namespace {

class RefBackend final : public Backend {
 public:
  std::string device() const override { return "plain loops, 1 thread"; }

  std::shared_ptr<TensorHandleFactory> factory() const override { return host_factory(); }

  std::optional<std::string> refusal(const Graph& /*graph*/, const Node& node) const override {
    return ref::refusal(node);
  }

  std::unique_ptr<Program> compile(const Graph& partition, MemoryGroup& memory) override {
    auto program = std::make_unique<HostProgram>(partition, memory.factory());
    for (const Node& node : partition.nodes) {
      if (program->buffers().is_alias(node)) continue;
      program->add_step(node.inputs, node.outputs, make_step(partition, node));
      program->name_kernel([] { return "plain loops"; });
    }
    program->buffers().manage(memory);
    return program;
  }
};

/// A step whose errors do not name the node.
Step bare_step(const Graph& graph, const Node& node) {
  if (const std::optional<std::string> reason = refusal(node)) fail(ErrorCode::unsupported, "{}", *reason);
  Signature signature{{}, {}, graph.info(node.output())};
  for (const ValueId input : node.inputs) signature.inputs.push_back(graph.info(input));
  for (const ValueId output : node.outputs) signature.outputs.push_back(graph.info(output));
  if (std::ranges::all_of(signature.outputs, [](const TensorInfo& output) { return output.element_count() == 0; })) {
    return [](Operands) {};
  }
  return std::visit(Overloaded{[](const op::Deferred&) { return Step(); }, [](const op::Loop&) { return Step(); },
                               [&](const auto& op) { return step_for(op, signature); }},
                    node.op);
}

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendOptions& /*options*/) { return std::make_unique<RefBackend>(); }

std::optional<std::string> refusal(const Node& node) {
  if (node.as<op::Deferred>()) return "its translation is still waiting for shapes or values";
  if (node.as<op::Loop>()) return "the runtime runs loops, and backends only their bodies";
  if (const auto* custom = node.as<op::Custom>(); custom && !(custom->definition && custom->definition->compute)) {
    return "it is a custom operator; register a function for it in LoadOptions::custom_operators";
  }
  return std::nullopt;
}

HostProgram::Step make_step(const Graph& graph, const Node& node) {
  try {
    return [step = bare_step(graph, node), place = describe(node)](Operands operands) {
      try {
        step(operands);
      } catch (const Error& error) {
        fail_in(place, error);
      }
    };
  } catch (const Error& error) {
    fail_in(describe(node), error);
  }
}

Tensor evaluate(const Graph& graph, const Node& node) {
  Tensor result(graph.info(node.output()));
  std::vector<std::byte*> operands;
  operands.reserve(node.inputs.size() + 1);
  for (const ValueId input : node.inputs) {
    operands.push_back(const_cast<std::byte*>(graph.constant(input).bytes().data()));
  }
  operands.push_back(result.bytes().data());
  make_step(graph, node)(operands.data());
  return result;
}

}  // namespace tenon::ref
