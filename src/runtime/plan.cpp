#include "runtime/plan.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/overloaded.hpp"
#include "graph/liveness.hpp"
#include "runtime/macs.hpp"
#include "runtime/observation.hpp"
#include "runtime/original_weights.hpp"
#include "runtime/partition.hpp"
#include "runtime/placement.hpp"
#include "runtime/plan_details.hpp"
#include "runtime/router.hpp"

namespace tenon {
namespace {

/// The slots whose places in the pools a step reads or writes.
std::vector<size_t> homes_used_by(const Plan& plan, const Plan::Step& step) {
  const auto slots = Overloaded{[](const Plan::Run& run) {
                                  std::vector<size_t> all = run.inputs;
                                  all.insert(all.end(), run.outputs.begin(), run.outputs.end());
                                  return all;
                                },
                                [](const Plan::Copy& copy) { return std::vector{copy.from, copy.to}; },
                                [](const Plan::Exchange& exchange) { return std::vector{exchange.slot}; }};
  std::vector<size_t> homes;
  for (const size_t slot : std::visit(slots, step)) {
    if (plan.slots[slot].home) homes.push_back(*plan.slots[slot].home);
  }
  return homes;
}

std::unique_ptr<Program> program_for(const Partition& part, const NamedBackend& owner, MemoryGroup& memory,
                                     const PartitionCompiler& compiler) {
  try {
    return compiler(owner, part.graph, memory);
  } catch (const Error& error) {
    fail_in(fmt::format("the backend \"{}\" cannot compile the model", owner.id), error);
  }
}

/// The backends declare their own tensors while the ones between them are alive, so that all share the pools.
void compile_steps(std::span<Partition> partitions, std::span<const NamedBackend> backends,
                   const PartitionCompiler& compiler, OriginalWeights& weights, Plan& plan) {
  std::vector<int> uses_left(plan.slots.size());
  for (const Plan::Step& step : plan.steps) {
    for (const size_t home : homes_used_by(plan, step)) ++uses_left[home];
  }
  std::vector<bool> opened(plan.slots.size());
  Partition* part = partitions.data();
  for (Plan::Step& step : plan.steps) {
    const std::vector<size_t> homes = homes_used_by(plan, step);
    for (const size_t home : homes) {
      TensorHandle& handle = plan.slots[home].layout;
      if (!opened[home]) handle.manage(plan.pools[plan.pool_of(handle.factory())].group);
      opened[home] = true;
    }
    if (auto* run = std::get_if<Plan::Run>(&step)) {
      MemoryGroup& group = plan.pools[run->pool].group;
      run->program = program_for(*part, backends[part->backend], group, compiler);
      auto& described = plan.description.partitions.emplace_back();
      described.backend = backends[part->backend].id;
      described.memory = group.factory()->id();
      Graph& graph = (part++)->graph;
      described.nodes.reserve(graph.nodes.size());
      run->macs.reserve(graph.nodes.size());
      for (const Node& node : graph.nodes) {
        described.nodes.push_back(describe(node));
        run->macs.push_back(count_macs(graph, node));
      }
      graph = {};
      weights.release_unused();
    }
    for (const size_t home : homes) {
      if (--uses_left[home] == 0) plan.slots[home].layout.allocate();
    }
  }
}

/// `planner`, and a record of what it does.
PlanningStrategy recording(const PlanningStrategy& planner, std::vector<PlanDetails::Buffer>& buffers) {
  return [&](std::span<const Lifetime> lifetimes) {
    std::vector<size_t> offsets = planner ? planner(lifetimes) : plan_offsets(lifetimes);
    for (size_t index = 0; index < std::min(offsets.size(), lifetimes.size()); ++index) {
      buffers.push_back({lifetimes[index], offsets[index]});
    }
    return offsets;
  };
}

void plan_pools(const MemoryPolicy& policy, Plan& plan) {
  PlanDescription& description = plan.description;
  for (auto& [kind, group] : plan.pools) {
    description.details ? group.plan(recording(policy.planner, description.details->buffers.emplace_back()))
                        : group.plan(policy.planner);
    description.pools.push_back({std::string(kind.factory->id()), group.pool_bytes(), group.peak_live_bytes()});
    description.arena_bytes += group.pool_bytes();
    description.peak_live_bytes += group.peak_live_bytes();
  }
  if (description.arena_bytes > policy.arena_limit) {
    fail(ErrorCode::out_of_memory, "the model needs an arena of {} bytes, and the limit is {}; raise arena_limit",
         description.arena_bytes, policy.arena_limit);
  }
}

}  // namespace

size_t whole_arena_bytes(const PlanDescription& description) {
  if (description.is_partial) {
    fail(ErrorCode::unsupported,
         "the model runs in stages that are planned as it runs, so its arena's size is not known beforehand; "
         "cap it with arena_limit");
  }
  return description.arena_bytes;
}

PlanDescription Plan::describe() const {
  PlanDescription whole = description;
  PlanDescription::Partition* part = whole.partitions.data();
  for (const Step& step : steps) {
    const auto* run = std::get_if<Run>(&step);
    if (run == nullptr) continue;
    part->steps = run->program->steps();
    for (StepDescription& described : part->steps) {
      std::ranges::sort(described.nodes);
      if (!described.nodes.empty() && described.nodes.back() >= part->nodes.size()) {
        fail(ErrorCode::backend, "the backend \"{}\" names node {} of a partition that has {}", part->backend,
             described.nodes.back(), part->nodes.size());
      }
    }
    ++part;
  }
  return whole;
}

size_t Plan::pool_of(const std::shared_ptr<TensorHandleFactory>& factory) const {
  return std::ranges::find_if(pools, [&](const Pool& pool) { return pool.kind.factory == factory; }) - pools.begin();
}

Plan make_plan(Graph graph, std::span<const NamedBackend> backends, const MemoryPolicy& policy,
               const Scrutiny& scrutiny, const PartitionCompiler& compiler) {
  const Observer& observer = scrutiny.observer;
  if (observer.on_tensor && policy.protected_mode) {
    fail(ErrorCode::invalid_argument,
         "protected mode keeps every tensor from the host's sight; leave out the observer");
  }
  // Only compiling tells what a backend fuses.
  const bool keeps_steps = observer.on_tensor && observer.tensors == Observed::steps;
  const PlanDescription ordinary =
      keeps_steps ? make_plan(graph, backends, policy, {}, compiler).describe() : PlanDescription();

  OriginalWeights weights(graph);
  Plan plan;
  plan.description.unfused_peak_bytes = unfused_peak_bytes(graph);
  plan.protected_mode = policy.protected_mode;
  plan.arena_limit = policy.arena_limit;
  plan.observer = observer;
  std::vector<Partition> partitions = partition(graph, place_nodes(graph, backends, policy), backends.size());
  std::vector<std::vector<Plan::Sight>> sights;
  if (observer.on_tensor) sights = expose_tensors(partitions, keeps_steps ? &ordinary : nullptr);
  if (scrutiny.is_detailed) plan.description.details = detail_partitions(graph, partitions, backends);
  route(graph, partitions, backends, policy, plan);
  graph = {};
  compile_steps(partitions, backends, compiler, weights, plan);
  plan_pools(policy, plan);
  if (observer.on_tensor) add_sights(std::move(sights), plan);
  return plan;
}

}  // namespace tenon
