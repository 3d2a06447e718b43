// The entries of a batch are independent, so each runs through all its steps on one thread.
#include <fmt/core.h>

#include <cstring>

#include "cpu/steps.hpp"
#include "tenon/graph/fixed_point.hpp"

namespace tenon::cpu {
namespace {

using enum LstmOperand::Place;

// The step's operands.
enum Place { sequence, first_h, first_c, every_h, last_h, last_c };

// Calls `visit(row, first_cell, place)` for each row of a tensor [gates, cells, ...], where `place` counts the rows of
// its block in the kernel's order.
template <class Visit>
void for_each_row(int64_t cells, int64_t block_cells, const Visit& visit) {
  for (int64_t gate = 0; gate < lstm_gates; ++gate) {
    for (int64_t cell = 0; cell < cells; ++cell)
      visit(gate * cells + cell, cell - cell % block_cells, gate * block_cells + cell % block_cells);
  }
}

std::shared_ptr<const PackedWeights> packed_pairs(const Compilation& compilation, ValueId weights,
                                                  int64_t block_cells) {
  const Constant& constant = compilation.graph.constant(weights);
  const int64_t cells = compilation.graph.info(weights).shape[1];
  const int64_t depth = compilation.graph.info(weights).shape[2];
  const int64_t cell_size = lstm_gates * round_up(depth, 2);
  const int64_t count = round_up(cells, block_cells) * cell_size;
  const std::string format = fmt::format("fixed-point cells {}", cells);
  return compilation.machine.packed(constant, format, count * sizeof(int16_t), [&](std::byte* packed) {
    auto* const to = reinterpret_cast<int16_t*>(packed);
    std::fill_n(to, count, 0);
    for_each_row(cells, block_cells, [&](int64_t row, int64_t first_cell, int64_t place) {
      const std::span<const int8_t> from = constant.values<int8_t>().subspan(row * depth, depth);
      for (int64_t index = 0; index < depth; index += 2) {
        std::copy_n(&from[index], std::min<int64_t>(2, depth - index),
                    to + first_cell * cell_size + index * lstm_gates * block_cells + 2 * place);
      }
    });
  });
}

FixedCells cells_of(const Graph& graph, const Node& node) {
  std::vector<const TensorInfo*> operands;
  operands.reserve(node.inputs.size());
  for (const ValueId input : node.inputs) operands.push_back(&graph.info(input));
  const LstmRule rule = lstm_rule(*node.as<op::FixedPointLstm>(), operands);
  const auto factor = [](FixedMultiplier multiplier) { return FixedFactor{multiplier.fraction, multiplier.exponent}; };
  FixedCells cells{.count = operands[w]->shape[1],
                   .features = operands[w]->shape[2],
                   .output = factor(rule.output),
                   .x_zero = rule.x_zero,
                   .h_zero = rule.h_zero,
                   .cell_integer_bits = rule.cell_integer_bits,
                   .lowest_cell = rule.lowest_cell,
                   .highest_cell = rule.highest_cell};
  std::ranges::transform(rule.from_x, cells.from_x, factor);
  std::ranges::transform(rule.from_h, cells.from_h, factor);
  return cells;
}

class FixedPointLstmStep {
 public:
  FixedPointLstmStep(const Compilation& compilation, const Node& node)
      : kernel_(compilation.kernels().fixed_point_lstm),
        cells_(cells_of(compilation.graph, node)),
        steps_(compilation.graph.info(node.output()).shape[0]),
        batch_(compilation.graph.info(node.output()).shape[1]) {
    const int64_t block_cells = int64_t{2} * compilation.machine.kernels.lanes;
    padded_cells_ = round_up(cells_.count, block_cells);
    padded_features_ = round_up(cells_.features, block_cells);
    x_weights_ = packed_pairs(compilation, node.inputs[w], block_cells);
    h_weights_ = packed_pairs(compilation, node.inputs[r], block_cells);
    biases_.resize(lstm_gates * padded_cells_);
    for_each_row(cells_.count, block_cells, [&](int64_t row, int64_t first_cell, int64_t place) {
      biases_[lstm_gates * first_cell + place] = compilation.graph.constant(node.inputs[bias]).values<int32_t>()[row];
    });
  }

  int64_t scratch_bytes() const { return (padded_features_ + (2 + lstm_gates) * padded_cells_) * 2; }

  void run(HostProgram::Operands operands, int64_t entry, std::byte* scratch, Brake& brake) const {
    FixedCells cells = cells_;
    cells.x_weights = reinterpret_cast<const int16_t*>(x_weights_->bytes.get());
    cells.h_weights = reinterpret_cast<const int16_t*>(h_weights_->bytes.get());
    cells.biases = biases_.data();
    const int64_t count = cells.count;
    int16_t* const memory = reinterpret_cast<int16_t*>(scratch) + padded_features_;
    const FixedState state{memory - padded_features_, memory, memory + padded_cells_, memory + 2 * padded_cells_};
    const auto* start = reinterpret_cast<const int8_t*>(operands[first_h]) + entry * count;
    std::transform(start, start + count, state.h, [&](int8_t stored) { return stored - cells.h_zero; });
    std::memcpy(state.c, operands[first_c] + entry * count * 2, count * 2);
    const int64_t last_row = (steps_ - 1) * batch_ + entry;
    for (int64_t row = entry; row <= last_row && !brake.is_on(); row += batch_)
      kernel_(cells, state, operands[sequence] + row * cells.features, operands[every_h] + row * count);
    std::memcpy(operands[last_h] + entry * count, operands[every_h] + last_row * count, count);
    std::memcpy(operands[last_c] + entry * count * 2, state.c, count * 2);
  }

 private:
  decltype(OperatorKernels::fixed_point_lstm) kernel_;
  FixedCells cells_;  // without its arrays
  int64_t steps_;
  int64_t batch_;
  int64_t padded_cells_;
  int64_t padded_features_;
  std::shared_ptr<const PackedWeights> x_weights_;
  std::shared_ptr<const PackedWeights> h_weights_;
  std::vector<int32_t> biases_;
};

}  // namespace

bool add_fixed_point_lstm(const Compilation& compilation, const Node& node) {
  const Graph& graph = compilation.graph;
  const auto is_constant = [&](size_t input) { return static_cast<bool>(graph.constant(node.inputs[input])); };
  if (!node.as<op::FixedPointLstm>() || !is_constant(w) || !is_constant(r) || !is_constant(bias)) return false;
  const TensorInfo& output = graph.info(node.output());
  const int64_t batch = output.shape[1];
  const auto depth = static_cast<double>(graph.info(node.inputs[x]).shape[2] + output.shape[2]);
  const double cycles = static_cast<double>(output.element_count()) * (depth + 100) / compilation.machine.kernels.lanes;
  const int tasks = compilation.machine.task_count(cycles, batch);
  FixedPointLstmStep step(compilation, node);
  const int64_t scratch_bytes = step.scratch_bytes();
  compilation.add_tasks(
      std::array{node.inputs[x], node.inputs[h], node.inputs[c]}, node.outputs, tasks, cycles, scratch_bytes,
      [=, step = std::move(step)](HostProgram::Operands operands, int task, std::byte* scratch, Brake& brake) {
        const Range share = part_of(batch, task, tasks);
        for (int64_t entry = share.begin; entry < share.end; ++entry) step.run(operands, entry, scratch, brake);
      });
  return true;
}

}  // namespace tenon::cpu
