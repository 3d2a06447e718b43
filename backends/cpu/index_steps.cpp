// Gather and scatter. A step that meets an index out of range leaves the error to `ref`.
#include <array>
#include <cstring>
#include <numeric>

#include "cpu/steps.hpp"
#include "ref/ref.hpp"

namespace tenon::cpu {
namespace {

// A tensor of int32 or int64.
struct Indices {
  const std::byte* bytes;
  bool wide;

  // The index at `position`, counted from the start of an axis of `size`. It is negative if it is out of range.
  int64_t along(int64_t size, int64_t position) const {
    const int64_t index =
        wide ? reinterpret_cast<const int64_t*>(bytes)[position] : reinterpret_cast<const int32_t*>(bytes)[position];
    return index < 0 ? index + size : index < size ? index : -1;
  }
};

// A task's blocks and its positions in each. The tasks share whichever there are more of.
std::pair<Range, Range> shares_of(int64_t blocks, int64_t positions, int task, int tasks) {
  if (blocks > positions) return {part_of(blocks, task, tasks), {0, positions}};
  return {{0, blocks}, part_of(positions, task, tasks)};
}

struct Gathering {
  int64_t outer;
  int64_t size;  // of the axis
  int64_t count;
  int64_t unit;  // in bytes
  bool wide;

  bool is_in_range(const std::byte* indices) const {
    int64_t signs = 0;
    for (int64_t position = 0; position < count; ++position) signs |= Indices{indices, wide}.along(size, position);
    return signs >= 0;
  }

  void copy(const OperatorKernels& kernels, Range blocks, Range positions, HostProgram::Operands operands) const {
    std::array<ptrdiff_t, 256> offsets;
    for (int64_t first = positions.begin; first < positions.end; first += std::ssize(offsets)) {
      const int64_t used = std::min(std::ssize(offsets), positions.end - first);
      for (int64_t index = 0; index < used; ++index)
        offsets[index] = Indices{operands[1], wide}.along(size, first + index) * unit;
      for (int64_t block = blocks.begin; block < blocks.end; ++block) {
        kernels.gather(unit, offsets.data(), used, operands[0] + block * size * unit,
                       operands[2] + (block * count + first) * unit);
      }
    }
  }
};

// Constant indices are checked once. Where they come in runs of neighbours, all of one length, a run is one copy.
bool add_constant_gather(const Compilation& compilation, const Node& node, const Gathering& gathering, int tasks) {
  const Constant& constant = compilation.graph.constant(node.inputs[1]);
  if (!constant || !gathering.is_in_range(constant.bytes().data())) return false;
  const auto index_at = [&](int64_t position) {
    return Indices{constant.bytes().data(), gathering.wide}.along(gathering.size, position);
  };
  int64_t run = gathering.count;
  for (int64_t position = 1; position < gathering.count; ++position) {
    if (index_at(position) != index_at(position - 1) + 1) run = std::gcd(run, position);
  }
  std::vector<ptrdiff_t> offsets;
  for (int64_t position = 0; position < gathering.count; position += run)
    offsets.push_back(index_at(position) * gathering.unit);
  compilation.add_tasks(std::span(node.inputs).first(1), node.output(), tasks,
                        [=, unit = run * gathering.unit, gather = compilation.kernels().gather](
                            HostProgram::Operands operands, int task) {
                          const int64_t count = std::ssize(offsets);
                          const auto [blocks, runs] = shares_of(gathering.outer, count, task, tasks);
                          for (int64_t block = blocks.begin; block < blocks.end; ++block) {
                            gather(unit, offsets.data() + runs.begin, runs.size(),
                                   operands[0] + block * gathering.size * gathering.unit,
                                   operands[1] + (block * count + runs.begin) * unit);
                          }
                        });
  return true;
}

// Bytes of the output.
struct Stretch {
  int64_t start;
  int64_t bytes;
};

// Where the updates of a `ScatterNd` with constant indices go, in their order. Neighbours merge, so that a slice
// which the model spells out element by element is one copy. There is no result if an index is out of range.
std::optional<std::vector<Stretch>> stretches_of(const Compilation& compilation, const Node& node) {
  const Graph& graph = compilation.graph;
  const Shape& shape = graph.info(node.output()).shape;
  const TensorInfo& points = graph.info(node.inputs[1]);
  const Indices indices{graph.constant(node.inputs[1]).bytes().data(), points.type == DataType::int64};
  const std::vector<int64_t> strides = compilation.strides(node.output());
  const int64_t axes = points.shape.back();
  std::vector<Stretch> stretches;
  for (int64_t position = 0, count = points.element_count(); position < count; position += axes) {
    Stretch next{0, strides[axes - 1]};
    for (int64_t axis = 0; axis < axes; ++axis) {
      const int64_t index = indices.along(shape[axis], position + axis);
      if (index < 0) return {};
      next.start += index * strides[axis];
    }
    if (!stretches.empty() && stretches.back().start + stretches.back().bytes == next.start) {
      stretches.back().bytes += next.bytes;
    } else {
      stretches.push_back(next);
    }
  }
  return stretches;
}

}  // namespace

bool add_gather(const Compilation& compilation, const Node& node) {
  const auto* gather = node.as<op::Gather>();
  if (gather == nullptr) return false;
  const TensorInfo& input = compilation.graph.info(node.inputs[0]);
  const TensorInfo& indices = compilation.graph.info(node.inputs[1]);
  const std::span<const int64_t> shape = input.shape;
  const Gathering gathering{element_count(shape.first(gather->axis)), shape[gather->axis], indices.element_count(),
                            element_count(shape.subspan(gather->axis + 1)) * static_cast<int64_t>(size_of(input.type)),
                            indices.type == DataType::int64};
  const int tasks =
      compilation.machine.task_count(static_cast<double>(compilation.graph.info(node.output()).byte_count()) / 8,
                                     std::max(gathering.outer, gathering.count));
  if (add_constant_gather(compilation, node, gathering, tasks)) return true;
  compilation.program.add_step(node.inputs, node.outputs,
                               [=, &machine = compilation.machine,
                                reference = ref::make_step(compilation.graph, node)](HostProgram::Operands operands) {
                                 if (!gathering.is_in_range(operands[1])) return reference(operands);
                                 machine.pool.run(tasks, [&](int task) {
                                   const auto [blocks, positions] =
                                       shares_of(gathering.outer, gathering.count, task, tasks);
                                   gathering.copy(machine.kernels.operators, blocks, positions, operands);
                                 });
                               });
  return true;
}

bool add_scatter(const Compilation& compilation, const Node& node) {
  const Graph& graph = compilation.graph;
  const auto* scatter = node.as<op::ScatterNd>();
  if (scatter == nullptr || scatter->reduction != ScatterReduction::replace || !graph.constant(node.inputs[1]) ||
      graph.info(node.inputs[1]).element_count() == 0) {
    return false;
  }
  std::optional<std::vector<Stretch>> stretches = stretches_of(compilation, node);
  if (!stretches) return false;
  compilation.program.add_step(std::array{node.inputs[0], node.inputs[2]}, node.outputs,
                               [stretches = std::move(*stretches),
                                bytes = graph.info(node.output()).byte_count()](HostProgram::Operands operands) {
                                 if (operands[2] != operands[0]) std::memcpy(operands[2], operands[0], bytes);
                                 const std::byte* updates = operands[1];
                                 for (const Stretch& stretch : stretches) {
                                   std::memcpy(operands[2] + stretch.start, updates, stretch.bytes);
                                   updates += stretch.bytes;
                                 }
                               });
  if (node.inputs[0] != node.inputs[2]) compilation.program.buffers().allow_overwrite(node.inputs[0], node.output());
  return true;
}

}  // namespace tenon::cpu
