#include "cpu/cpu.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <functional>

#include "core/watch.hpp"
#include "cpu/fusion.hpp"
#include "cpu/instruction_sets.hpp"
#include "cpu/layer_strides.hpp"
#include "cpu/schedule.hpp"
#include "cpu/steps.hpp"
#include "ref/ref.hpp"

namespace tenon::cpu {
namespace {

struct Family {
  const char* name;
  bool (*add)(const Compilation&, const Node&);
};

constexpr Family families[] = {{"movement", add_movement},
                               {"table", add_table},
                               {"elementwise chain", add_elementwise_chain},
                               {"elementwise", add_elementwise},
                               {"reduction", add_reduction},
                               {"pool", add_pool},
                               {"scan", add_scan},
                               {"top_k", add_top_k},
                               {"resize", add_resize},
                               {"norm", add_norm},
                               {"matmul", add_matmul},
                               {"attention", add_attention},
                               {"recurrent", add_recurrent},
                               {"gather", add_gather},
                               {"scatter", add_scatter},
                               {"fixed_point_lstm", add_fixed_point_lstm}};

void add_node(const Compilation& compilation, const Node& node) {
  HostProgram& program = compilation.program;
  if (program.buffers().is_alias(node)) return;
  if (compilation.graph.info(node.output()).element_count() > 0) {
    for (const Family& family : families) {
      if (family.add(compilation, node)) return program.name_kernel([&family] { return family.name; });
    }
  }
  program.add_step(node.inputs, node.outputs, ref::make_step(compilation.graph, node));
  program.name_kernel([] { return "ref"; }, true);
}

/// Several chains end at one node if they are the phases of a transposed convolution.
void add_chains(const Compilation& compilation, std::span<const Chain* const> chains) {
  for (const Chain* chain : chains) add_chain(compilation, *chain);
  if (!chains.empty()) compilation.program.name_kernel(describe_chain(*chains.front(), chains.size()));
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(const BackendOptions& options, std::string_view instruction_set)
      : instruction_set_(instruction_set),
        machine_{kernels_for(instruction_set), ThreadPool(options.threads, options.parallel_for),
                 options.packed ? options.packed : std::make_shared<PackedStore>()} {
    machine_.store->instruction_set = instruction_set_;
  }

  std::string device() const override {
    const int threads = machine_.pool.size();
    return fmt::format("{}, {} thread{}", instruction_set_, threads, threads == 1 ? "" : "s");
  }

  std::shared_ptr<TensorHandleFactory> factory() const override { return host_factory(); }

  std::optional<std::string> refusal(const Graph& /*graph*/, const Node& node) const override {
    return ref::refusal(node);
  }

  bool reads_strided(const Graph& partition, size_t input, std::span<const int64_t> strides) const override {
    const Fusion fusion(partition, machine_.kernels);
    const ValueId value = partition.inputs[input].value;
    return std::ranges::all_of(partition.nodes, [&](const Node& node) {
      return std::ranges::count(node.inputs, value) == 0 || fusion.can_stride(node, value, strides);
    });
  }

  std::unique_ptr<Program> compile(const Graph& partition, MemoryGroup& memory) override {
    Fusion fusion(partition, machine_.kernels);
    Consumers& consumers = fusion.consumers;
    auto program =
        std::make_unique<HostProgram>(partition, memory.factory(), std::bind_front(&Fusion::can_stride, &fusion));
    const Aliases& aliases = program->buffers().aliases();
    for (Layer& layer : fusion.layers) set_strides(partition, aliases, layer);

    // A chain runs in the place of its last node, where all that it reads has been made.
    const std::vector<Chain> chains = make_chains(partition, aliases, fusion.layers, machine_);
    std::vector<std::vector<const Chain*>> chains_ending_at(partition.nodes.size());
    for (const Chain& chain : chains)
      chains_ending_at[consumers.index_of(*chain.layers.back().layer.last_node)].push_back(&chain);

    std::vector<const Layer*> planar_ending_at(partition.nodes.size());
    for (const Layer& layer : fusion.planar_layers) planar_ending_at[consumers.index_of(*layer.last_node)] = &layer;

    const Compilation compilation{partition, machine_, *program, consumers};
    for (const Node& node : partition.nodes) {
      checkpoint();
      add_chains(compilation, chains_ending_at[consumers.index_of(node)]);
      if (const Layer* planar = planar_ending_at[consumers.index_of(node)]) add_planar(compilation, *planar);
      if (!consumers.is_absorbed(node)) add_node(compilation, node);
    }
    program->buffers().manage(memory);
    return program;
  }

 private:
  std::string instruction_set_;
  Machine machine_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendOptions& options, std::string_view instruction_set) {
  return std::make_unique<CpuBackend>(options, instruction_set);
}

std::unique_ptr<Backend> make_backend(const BackendOptions& options) {
  const char* const cap = std::getenv("TENON_CPU_ISA");
  return make_backend(options, best_instruction_set(cap == nullptr ? "" : cap));
}

}  // namespace tenon::cpu
