// Each `add_` function adds the step for one kind of node, or returns false if its kernels cannot run that node.
#pragma once

#include <array>
#include <optional>

#include "cpu/bands.hpp"
#include "cpu/consumers.hpp"
#include "cpu/kernels/operator_kernels.hpp"
#include "cpu/machine.hpp"
#include "tenon/backend/host_program.hpp"

namespace tenon::cpu {

/// A partition being compiled.
struct Compilation {
  const Graph& graph;
  Machine& machine;
  HostProgram& program;
  Consumers& consumers;

  const OperatorKernels& kernels() const { return machine.kernels.operators; }

  /// In bytes.
  std::vector<int64_t> strides(ValueId value) const { return program.buffers().aliases().strides(graph, value); }

  /// Adds a step that reads `inputs` and writes `output`, as `tasks` calls of `task(operands, index)`.
  template <class Task>
  void add_tasks(std::span<const ValueId> inputs, ValueId output, int tasks, Task task) const {
    program.add_step(inputs, {&output, 1},
                     [&pool = machine.pool, tasks, task = std::move(task)](HostProgram::Operands operands) {
                       pool.run(tasks, [&](int index) { task(operands, index); });
                     });
  }

  /// Likewise with `task(operands, index, scratch, brake)`, where each task has `scratch_bytes` that start on a cache
  /// line. See `run_stoppably` for the brake.
  template <class Task>
  void add_tasks(std::span<const ValueId> inputs, std::vector<BufferId> outputs, int tasks, double cycles,
                 int64_t scratch_bytes, Task task) const {
    const size_t scratch = inputs.size() + outputs.size();
    const int64_t stride = round_up(scratch_bytes, 64);
    outputs.push_back(program.buffers().add_scratch(tasks * stride));
    program.add_step(inputs, outputs,
                     [=, &pool = machine.pool, task = std::move(task)](HostProgram::Operands operands) {
                       run_stoppably(pool, tasks, cycles, [&](int index, Brake& brake) {
                         task(operands, index, operands[scratch] + index * stride, brake);
                       });
                     });
  }
};

inline float* as_reals(std::byte* bytes) { return reinterpret_cast<float*>(bytes); }
inline const float* as_reals(const std::byte* bytes) { return reinterpret_cast<const float*>(bytes); }

/// The softmax kernels multiply beta by log2(e), which must leave it finite.
inline bool takes_beta(float beta) { return beta > 0 && beta < 1e38F; }

void add_chain(const Compilation& compilation, const Chain& chain);
/// Each layer's kernel, window, output channels and band height, and the tasks. A transposed convolution has several
/// `phases`, of which `chain` is the first.
HostProgram::KernelName describe_chain(const Chain& chain, size_t phases);

/// For a layer from `match_planar`.
void add_planar(const Compilation& compilation, const Layer& layer);

/// Whether `node` is a pool that `add_reduction` runs faster than a layer or `add_pool` would.
bool is_global_average(const Graph& graph, const Node& node);

/// Whether `add_movement` or `add_elementwise` runs `node`. Only their steps and layers take strided tensors.
bool is_movement(const Node& node);
bool has_elementwise_kernel(const Graph& graph, const Node& node);

std::optional<BinaryKernel> binary_kernel(BinaryFunction function);

/// Whether an elementwise step should take a tensor with these strides, rather than a copy of it.
bool suits_elementwise(const TensorInfo& info, std::span<const int64_t> strides);

/// Makes a clamp after `node` part of `bounds`, if it can. Returns the value that the step then writes.
ValueId absorb_clamp(const Compilation& compilation, const Node& node, Clamp& bounds);

/// Adds the step that combines the real `result`, in place, with `other`, which broadcasts to its shape.
void add_update(const Compilation& compilation, BinaryKernel function, ValueId result, ValueId other);

using ByteTable = std::array<uint8_t, 256>;
void add_look_up(const Compilation& compilation, ValueId from, ValueId to, const ByteTable& table);

/// These take a node whose output is not empty.
bool add_movement(const Compilation& compilation, const Node& node);
bool add_table(const Compilation& compilation, const Node& node);
bool add_elementwise_chain(const Compilation& compilation, const Node& node);
bool add_elementwise(const Compilation& compilation, const Node& node);
bool add_reduction(const Compilation& compilation, const Node& node);
bool add_pool(const Compilation& compilation, const Node& node);
bool add_scan(const Compilation& compilation, const Node& node);
bool add_top_k(const Compilation& compilation, const Node& node);
bool add_resize(const Compilation& compilation, const Node& node);
bool add_norm(const Compilation& compilation, const Node& node);
bool add_matmul(const Compilation& compilation, const Node& node);
bool add_attention(const Compilation& compilation, const Node& node);
bool add_recurrent(const Compilation& compilation, const Node& node);
bool add_fixed_point_lstm(const Compilation& compilation, const Node& node);
bool add_gather(const Compilation& compilation, const Node& node);
bool add_scatter(const Compilation& compilation, const Node& node);

}  // namespace tenon::cpu
