// Attention, a block of queries at a time, so that the scores stay in cache and never make a whole tensor.
#include <cmath>

#include "cpu/loop_nest.hpp"
#include "cpu/matrix_product.hpp"
#include "cpu/steps.hpp"

namespace tenon::cpu {
namespace {

// Where each head's matrix is in an operand, in bytes.
std::vector<int64_t> head_offsets(const Shape& operand, std::span<const int64_t> heads) {
  std::vector<int64_t> offsets = matrix_indices(operand, heads);
  const int64_t bytes = 4 * element_count(std::span(operand).subspan(leading_axes(operand).size()));
  for (int64_t& offset : offsets) offset *= bytes;
  return offsets;
}

// The work is a list of parts: by head, and then by block of queries.
struct Heads {
  const OperatorKernels& kernels;
  op::Attention attention;
  int64_t queries;
  MatrixSizes scoring;
  MatrixSizes mixing;
  MatrixProduct score;
  MatrixProduct mix;
  std::vector<std::vector<int64_t>> offsets = {};  // for each input
  Strides mask = {};

  int64_t blocks() const { return divide_up(queries, scoring.most_rows); }
  int64_t parts() const { return std::ssize(offsets[0]) * blocks(); }
  int64_t key_bytes() const { return score.packed_bytes(score.all_panels()); }
  int64_t value_bytes() const { return mix.packed_bytes(mix.all_panels()); }
  int64_t scratch_bytes() const { return key_bytes() + value_bytes() + scoring.most_rows * scoring.c_stride; }

  void run(HostProgram::Operands operands, Range share, std::byte* scratch, Brake& brake) const {
    const bool has_mask = offsets.size() > 3;
    std::byte* const scores = scratch + key_bytes() + value_bytes();
    const std::byte* keys = nullptr;
    const std::byte* values = nullptr;
    for (int64_t part = share.begin, previous = -1; part < share.end && !brake.is_on(); ++part) {
      const int64_t head = part / blocks();
      const auto input = [&](size_t index) { return operands[index] + offsets[index][head]; };
      const auto is_new = [&](size_t index) {
        return previous < 0 || offsets[index][head] != offsets[index][previous];
      };
      if (is_new(1)) keys = score.pack(input(1), score.all_panels(), scratch);
      if (is_new(2)) values = mix.pack(input(2), mix.all_panels(), scratch + key_bytes());
      previous = head;

      const int64_t first = part % blocks() * scoring.most_rows;
      const int64_t rows = std::min(scoring.most_rows, queries - first);
      score.multiply(input(0) + first * scoring.a_stride, rows, keys, score.all_panels(), scores);
      for (int64_t row = 0; has_mask && row < rows; ++row) {
        kernels.mask_scores(attention.scale, attention.mask_replaces, scoring.columns,
                            {input(3) + (first + row) * mask.row, mask.column}, scores + row * scoring.c_stride);
      }
      kernels.real_softmax.rows({has_mask ? 1 : attention.scale, false}, {rows, scoring.columns}, scoring.c_stride,
                                scores, scores);
      for (int64_t row = 0; attention.zeroes_nans && row < rows; ++row) {
        // A softmax is NaN everywhere or nowhere.
        float* const weights = as_reals(scores + row * scoring.c_stride);
        if (std::isnan(*weights)) std::fill_n(weights, scoring.columns, 0.0F);
      }
      mix.multiply(scores, rows, values, mix.all_panels(),
                   operands[offsets.size()] + (head * queries + first) * mixing.c_stride);
    }
  }
};

}  // namespace

bool add_attention(const Compilation& compilation, const Node& node) {
  const Graph& graph = compilation.graph;
  const auto* attention = node.as<op::Attention>();
  const TensorInfo& output = graph.info(node.output());
  if (attention == nullptr || output.type != DataType::float32 || !takes_beta(attention->scale)) return false;
  const Kernels& kernels = compilation.machine.kernels;
  const Shape& k = graph.info(node.inputs[1]).shape;
  const int64_t queries = output.shape.end()[-2];
  const int64_t keys = k.end()[-2];
  const int64_t depth = k.back();
  const int64_t width = output.shape.back();
  // An odd number of cache lines keeps the rows of scores out of each other's cache sets.
  const int64_t score_stride = (divide_up(keys * 4, 64) | 1) * 64;
  const int64_t block_rows = std::min<int64_t>(queries, keys > 256 ? 24 : 48);
  const MatrixSizes scoring{block_rows, depth, keys, true, depth * 4, score_stride};
  const MatrixSizes mixing{block_rows, keys, width, false, score_stride, width * 4};
  if (!scoring.are_modest() || !mixing.are_modest()) return false;

  const bool in_place = queries <= MatrixProduct::most_rows_in_place;
  Heads heads{kernels.operators,          *attention, queries, scoring, mixing, {kernels, scoring, in_place},
              {kernels, mixing, in_place}};
  for (const ValueId input : node.inputs)
    heads.offsets.push_back(head_offsets(graph.info(input).shape, leading_axes(output.shape)));
  if (node.inputs.size() > 3) {
    const std::vector<int64_t> strides =
        broadcast(compilation.strides(node.inputs[3]), graph.info(node.inputs[3]).shape, output.shape.size());
    heads.mask = {strides.end()[-2], strides.back()};
  }
  const double score_count = static_cast<double>(std::ssize(heads.offsets[0]) * queries) * static_cast<double>(keys);
  const double cycles = score_count * (1 + static_cast<double>(depth + width) / (in_place ? 1 : 2) / kernels.lanes);
  const int tasks = compilation.machine.task_count(cycles, heads.parts());
  const int64_t scratch_bytes = heads.scratch_bytes();
  compilation.add_tasks(
      node.inputs, node.outputs, tasks, cycles, scratch_bytes,
      [tasks, heads = std::move(heads)](HostProgram::Operands operands, int task, std::byte* scratch, Brake& brake) {
        heads.run(operands, part_of(heads.parts(), task, tasks), scratch, brake);
      });
  return true;
}

}  // namespace tenon::cpu
