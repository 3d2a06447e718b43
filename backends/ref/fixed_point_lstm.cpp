#include <algorithm>

#include "core/watch.hpp"
#include "ref/steps.hpp"
#include "tenon/graph/fixed_point.hpp"

namespace tenon::ref {
namespace {

using enum LstmOperand::Place;
enum Result { every_h = c + 1, last_h, last_c };

/// One cell's row in each gate's `weights`, times `values` less their zero point.
LstmRule::Sums gate_sums(const std::byte* weights, int64_t cells, int64_t cell, std::span<const int8_t> values,
                         int32_t zero) {
  LstmRule::Sums sums{};
  for (int gate = 0; gate < lstm_gates; ++gate) {
    const int8_t* row = reinterpret_cast<const int8_t*>(weights) + (gate * cells + cell) * std::ssize(values);
    for (const int8_t value : values) sums[gate] += (value - zero) * *row++;
  }
  return sums;
}

}  // namespace

Step step_for(const op::FixedPointLstm& layer, const Signature& signature) {
  std::vector<const TensorInfo*> infos;
  infos.reserve(signature.inputs.size());
  for (const TensorInfo& input : signature.inputs) infos.push_back(&input);
  const Shape& sequence = signature.inputs[x].shape;
  return [rule = lstm_rule(layer, infos), steps = sequence[0], batch = sequence[1], features = sequence[2],
          cells = signature.output.shape[2]](Operands operands) {
    const auto row = [&](size_t operand, int64_t index, int64_t size) {
      return std::span(reinterpret_cast<int8_t*>(operands[operand]) + index * size, size);
    };
    std::copy_n(operands[h], batch * cells, operands[last_h]);
    std::copy_n(operands[c], batch * cells * sizeof(int16_t), operands[last_c]);
    const auto* biases = reinterpret_cast<const int32_t*>(operands[bias]);
    for (int64_t index = 0; index < steps * batch; ++index) {
      checkpoint();
      const std::span<int8_t> before = row(last_h, index % batch, cells);
      const std::span<int8_t> after = row(every_h, index, cells);
      int16_t* const states = reinterpret_cast<int16_t*>(operands[last_c]) + index % batch * cells;
      for (int64_t cell = 0; cell < cells; ++cell) {
        LstmRule::Sums sums = gate_sums(operands[w], cells, cell, row(x, index, features), rule.x_zero);
        for (int gate = 0; gate < lstm_gates; ++gate)
          sums[gate] = static_cast<int32_t>(int64_t{sums[gate]} + biases[gate * cells + cell]);
        const LstmState next = rule.step(sums, gate_sums(operands[r], cells, cell, before, rule.h_zero), states[cell]);
        after[cell] = next.h;
        states[cell] = next.c;
      }
      std::ranges::copy(after, before.begin());
    }
  };
}

}  // namespace tenon::ref
