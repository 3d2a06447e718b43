// A backend for tests of the bridge and of the conformance suite. It has float32 `neg` and a custom operator, in
// private memory, and with whatever fault the variable PROBE_FAULT names.
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "tenon/backend/host_program.hpp"
#include "tenon/backend/plugin.hpp"
#include "tenon/core/error.hpp"

namespace tenon {
namespace {

bool has_fault(std::string_view name) {
  const char* fault = std::getenv("PROBE_FAULT");
  return fault && fault == name;
}

/// Shares no source with anything, so that its edges are copies.
class PrivateFactory final : public TensorHandleFactory {
 public:
  std::string_view id() const override { return "private"; }

  FactoryTraits traits() const override {
    return {.imports = has_fault("import_copies") ? MemorySources{MemorySource::host} : MemorySources{},
            .async_mapping = true};
  }

  Memory allocate(size_t bytes) override { return host_factory()->allocate(bytes); }

  std::byte* map(const Memory& memory, Access /*access*/) override {
    return static_cast<std::byte*>(memory.native) + (has_fault("ignores_offset") ? 0 : memory.offset);
  }
  void unmap(const Memory& /*memory*/, std::byte* /*mapped*/) noexcept override {}

  StartedMapping map_async(const Memory& memory, Access access) override {
    return {map(memory, access), [](bool block) {
              if (has_fault("fence")) throw Error(ErrorCode::backend, "the bus is jammed");
              return block;
            }};
  }

  std::optional<std::string> import_refusal(const ExternalMemory& external) const override {
    return external.size == 1 ? std::optional<std::string>("one byte is too few") : std::nullopt;
  }

  Memory import(const ExternalMemory& external) override {
    Memory copy = allocate(external.size);
    std::memcpy(copy.native, static_cast<std::byte*>(external.object) + external.offset, external.size);
    return copy;
  }
};

HostProgram::Step negate(int64_t count, float factor) {
  return [=](HostProgram::Operands operands) {
    if (has_fault("run")) throw std::runtime_error("the device fell over");
    const auto* x = reinterpret_cast<const float*>(operands[0]);
    const int64_t end = count + (has_fault("strays") ? 1 : 0);
    std::transform(x, x + end, reinterpret_cast<float*>(operands[1]), [=](float value) { return factor * value; });
  };
}

/// "test.Where" (x, constant) gives the addresses at which it finds x, its output and the constant.
HostProgram::Step where(const Constant& constant) {
  return [constant = constant.owned()](HostProgram::Operands operands) {
    const void* addresses[] = {operands[0], operands[2], constant.bytes().data()};
    std::memcpy(operands[2], static_cast<const void*>(addresses), sizeof(addresses));
  };
}

class ProbeExecutor final : public Executor {
 public:
  explicit ProbeExecutor(std::unique_ptr<Executor> steps) : steps_(std::move(steps)) {}

  void run(const Frame& frame) override { steps_->run(frame); }

  std::vector<double> profile(const Frame& frame) override {
    run(frame);
    return {0.25};
  }

 private:
  std::unique_ptr<Executor> steps_;
};

/// Its one packed constant is the factor by which it negates.
class ProbeProgram final : public Program {
 public:
  ProbeProgram(const Graph& partition, MemoryGroup& memory, float factor)
      : steps_(partition, memory.factory()), factor_(factor) {
    // A fault that shows only while the tensor between two nodes is nobody's output.
    if (has_fault("fuses") && partition.nodes.size() > partition.outputs.size()) factor *= 2;
    for (const Node& node : partition.nodes) {
      steps_.add_step(node.inputs, node.outputs,
                      node.as<op::Custom>() ? where(partition.constant(node.inputs[1]))
                                            : negate(partition.info(node.output()).element_count(), factor));
    }
    steps_.buffers().manage(memory);
  }

  std::unique_ptr<Executor> instantiate() const override {
    return std::make_unique<ProbeExecutor>(steps_.instantiate());
  }

  std::vector<StepDescription> steps() const override {
    return {{"all steps", has_fault("fuses") ? std::vector<size_t>{0, 1} : std::vector<size_t>{0}}};
  }

  std::optional<PackedConstants> save() const override {
    const float factor = has_fault("saves_wrongly") ? 0 : factor_;
    const auto bytes = std::as_bytes(std::span(&factor, 1));
    return PackedConstants{"factor 1", "any", {bytes.begin(), bytes.end()}};
  }

 private:
  HostProgram steps_;
  float factor_;
};

class ProbeBackend final : public Backend {
 public:
  explicit ProbeBackend(const BackendOptions& options)
      : device_(std::to_string(options.threads) + " " + options.text("name").value_or("probes")) {
    if (void* counter = options.object("counter")) ++*static_cast<int*>(counter);
    if (has_fault("start")) throw Error(ErrorCode::backend, "no device is plugged in");
  }

  std::string device() const override { return device_; }
  std::vector<std::string> option_keys() const override { return {"counter", "name"}; }

  std::shared_ptr<TensorHandleFactory> factory() const override {
    static const auto factory = std::make_shared<PrivateFactory>();
    return std::getenv("PROBE_ON_HOST") ? host_factory() : factory;
  }

  std::optional<std::string> refusal(const Graph& graph, const Node& node) const override {
    if (has_fault("claim")) throw 42;
    const bool negates = name_of(node.op) == "neg" && graph.info(node.output()).type == DataType::float32;
    if (negates || name_of(node.op) == "test.Where") return std::nullopt;
    return "it is only a probe";
  }

  std::unique_ptr<Program> compile(const Graph& partition, MemoryGroup& memory) override {
    if (has_fault("compile")) throw Error(ErrorCode::out_of_memory, "the device is full");
    return std::make_unique<ProbeProgram>(partition, memory, has_fault("wrong") ? -1.01F : -1);
  }

  std::unique_ptr<Program> restore(const Graph& partition, MemoryGroup& memory,
                                   const PackedConstants& packed) override {
    float factor = 0;
    if (packed.format != "factor 1" || packed.bytes.size() != sizeof(factor)) return nullptr;
    std::memcpy(&factor, packed.bytes.data(), sizeof(factor));
    return std::make_unique<ProbeProgram>(partition, memory, factor);
  }

 private:
  std::string device_;
};

}  // namespace
}  // namespace tenon

TENON_PLUGIN(std::make_unique<tenon::ProbeBackend>(options))
