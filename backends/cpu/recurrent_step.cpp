// A recurrent layer with the usual activations. The entries of a batch are independent, so each group of them runs
// through all its steps on one thread.
#include <fmt/core.h>

#include <cstring>
#include <limits>

#include "core/fail.hpp"
#include "cpu/matrix_product.hpp"
#include "cpu/steps.hpp"

namespace tenon::cpu {
namespace {

using Cell = op::Recurrent::Cell;

constexpr int64_t most_group_entries = 24;

// A product with some of the gates' weights, and the kernel that follows it.
struct Round {
  MatrixProduct product;
  std::shared_ptr<const PackedWeights> weights;
  int64_t first_gate;
  CellKernel kernel;
};

Clamp bounds_of(float clip) {
  const float limit = clip > 0 ? clip : std::numeric_limits<float>::infinity();
  return {-limit, limit};
}

// The operands are the node's without r, and then its outputs.
class RecurrentStep {
 public:
  RecurrentStep(const Compilation& compilation, const Node& node)
      : layer_(*node.as<op::Recurrent>()), name_(describe(node)), first_output_(node.inputs.size() - 1) {
    const Graph& graph = compilation.graph;
    const Machine& machine = compilation.machine;
    const Shape& x = graph.info(node.inputs[0]).shape;
    steps_ = x[0];
    batch_ = x[1];
    cells_ = graph.info(node.output()).shape[2];
    gates_ = x[2] / cells_;
    padded_ = round_up(cells_, machine.kernels.lanes);
    const auto state_stride = [&](size_t input) { return graph.info(node.inputs[input]).shape[0] == 1 ? 0 : cells_; };
    hidden_stride_ = state_stride(2);
    if (layer_.cell == Cell::lstm) cell_stride_ = state_stride(3);
    wide_lengths_ = graph.info(node.inputs.back()).type == DataType::int64;
    cycles_ = static_cast<double>(element_count(x)) * static_cast<double>(cells_ + 32) / 2 / machine.kernels.lanes;
    tasks_ = machine.task_count(cycles_, batch_);

    const OperatorKernels& kernels = compilation.kernels();
    if (layer_.cell == Cell::gru && !layer_.resets_after) {
      add_round(compilation, node, {0, 2}, kernels.gru_reset);
      add_round(compilation, node, {2, 3}, kernels.gru_after_reset);
    } else {
      add_round(compilation, node, {0, gates_},
                layer_.cell == Cell::lstm  ? kernels.lstm
                : layer_.cell == Cell::gru ? kernels.gru_resetting
                                           : kernels.plain_cells);
    }
  }

  size_t scratch_bytes() const { return tasks_ * task_floats() * sizeof(float); }

  void run(ThreadPool& pool, HostProgram::Operands operands) const {
    for (int64_t entry = 0; layer_.has_lengths && entry < batch_; ++entry) {
      if (const int64_t length = length_of(operands, entry); length < 0 || length > steps_) {
        fail(ErrorCode::invalid_argument, "{}: a length of {} is outside 0 to {}; check the model's inputs", name_,
             length, steps_);
      }
    }
    float* const scratch = as_reals(operands[first_output_ + (layer_.cell == Cell::lstm ? 3 : 2)]);
    run_stoppably(pool, tasks_, cycles_, [&](int task, Brake& brake) {
      const Range share = part_of(batch_, task, tasks_);
      for (int64_t first = share.begin, end = first; first < share.end; first = end) {
        const int64_t length = length_of(operands, first);
        while (end < std::min(first + group_entries(), share.end) && length_of(operands, end) == length) ++end;
        run_group(operands, {first, end}, length, scratch + task * task_floats(), brake);
      }
    });
  }

 private:
  int64_t group_entries() const { return std::min(most_group_entries, divide_up(batch_, tasks_)); }
  // For each entry of a group: the hidden state, the other state, and the gates' products.
  int64_t entry_floats() const { return (2 + gates_) * padded_; }
  int64_t task_floats() const { return round_up(group_entries() * entry_floats(), 16); }

  int64_t length_of(HostProgram::Operands operands, int64_t entry) const {
    if (!layer_.has_lengths) return steps_;
    const std::byte* lengths = operands[first_output_ - 1];
    return wide_lengths_ ? reinterpret_cast<const int64_t*>(lengths)[entry]
                         : reinterpret_cast<const int32_t*>(lengths)[entry];
  }

  // Each gate's weights are padded with zeros to whole vectors of cells.
  void add_round(const Compilation& compilation, const Node& node, Range gates, CellKernel kernel) {
    const int64_t stride = entry_floats() * 4;
    MatrixProduct product(compilation.machine.kernels,
                          {group_entries(), cells_, gates.size() * padded_, true, stride, stride});
    const Constant& constant = compilation.graph.constant(node.inputs[1]);
    const std::string format = fmt::format("cells {} {} {}", cells_, gates.begin, gates.end);
    auto weights =
        compilation.machine.packed(constant, format, product.packed_bytes(product.all_panels()), [&](std::byte* to) {
          std::vector<float> padded(gates.size() * padded_ * cells_);
          for (int64_t gate = gates.begin; gate < gates.end; ++gate) {
            std::copy_n(&constant.values<float>()[gate * cells_ * cells_], cells_ * cells_,
                        &padded[(gate - gates.begin) * padded_ * cells_]);
          }
          product.pack(reinterpret_cast<const std::byte*>(padded.data()), product.all_panels(), to);
        });
    rounds_.push_back({std::move(product), std::move(weights), gates.begin, kernel});
  }

  void run_group(HostProgram::Operands operands, Range entries, int64_t length, float* scratch, Brake& brake) const {
    const bool is_lstm = layer_.cell == Cell::lstm;
    const auto state_of = [&](int64_t entry) { return scratch + (entry - entries.begin) * entry_floats(); };
    for (int64_t entry = entries.begin; entry < entries.end; ++entry) {
      std::fill_n(state_of(entry), 2 * padded_, 0.0F);
      std::copy_n(as_reals(operands[1]) + entry * hidden_stride_, cells_, state_of(entry));
      if (is_lstm) std::copy_n(as_reals(operands[2]) + entry * cell_stride_, cells_, state_of(entry) + padded_);
    }
    for (int64_t count = 0; count < length && !brake.is_on(); ++count)
      run_step(operands, entries, layer_.reverse ? length - 1 - count : count, scratch);
    for (int64_t step = length; step < steps_; ++step)
      std::fill_n(as_reals(operands[first_output_]) + (step * batch_ + entries.begin) * cells_, entries.size() * cells_,
                  0.0F);
    for (int64_t entry = entries.begin; entry < entries.end; ++entry) {
      std::copy_n(state_of(entry), cells_, as_reals(operands[first_output_ + 1]) + entry * cells_);
      if (is_lstm)
        std::copy_n(state_of(entry) + padded_, cells_, as_reals(operands[first_output_ + 2]) + entry * cells_);
    }
  }

  void run_step(HostProgram::Operands operands, Range entries, int64_t step, float* scratch) const {
    for (const Round& part : rounds_) {
      // A second round multiplies what the first one made.
      const float* const multiplied = part.first_gate == 0 ? scratch : scratch + padded_;
      part.product.multiply(reinterpret_cast<const std::byte*>(multiplied), entries.size(), part.weights->bytes.get(),
                            part.product.all_panels(),
                            reinterpret_cast<std::byte*>(scratch + (2 + part.first_gate) * padded_));
      float* state = scratch;
      for (int64_t entry = entries.begin; entry < entries.end; ++entry, state += entry_floats()) {
        const int64_t place = (step * batch_ + entry) * cells_;
        part.kernel({.count = cells_,
                     .padded = padded_,
                     .gate_bounds = bounds_of(layer_.gate_clip),
                     .cell_bounds = bounds_of(layer_.cell_clip),
                     .input = as_reals(operands[0]) + place * gates_,
                     .products = state + 2 * padded_,
                     .bias = as_reals(operands[2]),
                     .hidden = state,
                     .other = state + padded_,
                     .output = as_reals(operands[first_output_]) + place});
      }
    }
  }

  op::Recurrent layer_;
  std::string name_;
  size_t first_output_;
  int64_t steps_;
  int64_t batch_;
  int64_t cells_;
  int64_t gates_;
  int64_t padded_;
  int64_t hidden_stride_;  // between the entries of a first state
  int64_t cell_stride_ = 0;
  bool wide_lengths_;
  double cycles_;
  int tasks_;
  std::vector<Round> rounds_;
};

bool is_usual(const op::Recurrent& layer) {
  return layer.gate.function == UnaryFunction::sigmoid && layer.candidate.function == UnaryFunction::tanh &&
         layer.output.function == UnaryFunction::tanh && !layer.has_peepholes && !layer.normalizes && !layer.projects;
}

}  // namespace

bool add_recurrent(const Compilation& compilation, const Node& node) {
  const auto* layer = node.as<op::Recurrent>();
  if (layer == nullptr || !is_usual(*layer) || compilation.graph.info(node.output()).type != DataType::float32 ||
      !compilation.graph.constant(node.inputs[1])) {
    return false;
  }
  RecurrentStep step(compilation, node);
  std::vector<BufferId> reads = node.inputs;
  reads.erase(reads.begin() + 1);
  std::vector<BufferId> writes = node.outputs;
  writes.push_back(compilation.program.buffers().add_scratch(step.scratch_bytes()));
  compilation.program.add_step(
      reads, writes, [step = std::move(step), &pool = compilation.machine.pool](HostProgram::Operands operands) {
        step.run(pool, operands);
      });
  return true;
}

}  // namespace tenon::cpu
