#include "passes/operand_axis.hpp"

#include <algorithm>
#include <variant>

#include "core/overloaded.hpp"
#include "tenon/graph/geometry.hpp"

namespace tenon::passes {

std::optional<int> operand_axis(const Graph& graph, const Node& node, size_t operand, int axis) {
  using Axis = std::optional<int>;
  const Shape& shape = graph.info(node.inputs[operand]).shape;
  const int rank = graph.info(node.output()).rank();
  const auto rank_of = [&](size_t index) { return graph.info(node.inputs[index]).rank(); };
  const auto only_if = [](bool condition, int result) { return condition ? Axis(result) : std::nullopt; };
  const auto unless_repeated = [&](int own) { return own < 0 || shape[own] == 1 ? read_whole : own; };
  const int aligned = unless_repeated(axis + rank_of(operand) - rank);
  const auto only_for = [&](size_t index, int own) { return operand == index ? own : read_whole; };

  const Overloaded rules{
      [&](const op::Conv&) { return only_if(axis == 0, only_for(0, 0)); },
      [&](const op::ConvTranspose&) { return only_if(axis == 0, only_for(0, 0)); },
      [&](const op::Pool&) { return only_if(axis == 0, 0); },
      [&](const op::Sample&) { return only_if(axis == 0, 0); },
      [&](const op::MatMul& matmul) -> Axis {
        if (rank_of(0) < 2) return {};
        if (axis < rank - 2) return aligned;
        if (axis == rank - 2) return only_for(0, aligned);
        return operand == 2 ? 0 : only_for(1, rank_of(1) - (matmul.transpose_b ? 2 : 1));
      },
      [&](const op::Attention&) {
        const bool is_key_or_value = operand == 1 || operand == 2;
        return only_if(axis < rank - 1, axis == rank - 2 && is_key_or_value ? read_whole : aligned);
      },
      [&](const op::Recurrent& layer) {
        const bool is_state = operand == 2 || (operand == 3 && layer.cell == op::Recurrent::Cell::lstm);
        const bool is_lengths = layer.has_lengths && operand == (layer.cell == op::Recurrent::Cell::plain ? 3 : 4);
        return only_if(axis == 1, is_state || is_lengths ? unless_repeated(0) : only_for(0, 1));
      },
      [&](const op::Reduce& reduce) -> Axis {
        if (reduce.keep_dims) return only_if(!std::ranges::binary_search(reduce.axes, axis), axis);
        int own = axis;
        for (const int reduced : reduce.axes) own += reduced <= own ? 1 : 0;
        return own;
      },
      [&](const op::Norm& norm) { return only_if(!std::ranges::binary_search(norm.axes, axis), aligned); },
      [&](const op::Fourier& fourier) { return only_if(axis != fourier.axis && axis != rank - 1, axis); },
      [&](const op::Resize& resize) { return only_if(!resizes_axis(resize, axis, shape[axis]), axis); },
      [&](const op::Slice& slice) { return only_if(slice.steps[axis] == 1, axis); },
      [&](const op::Pad&) { return Axis(axis); },
      [&](const op::Transpose& transpose) { return Axis(transpose.permutation[axis]); },
      [&](const op::Gather& gather) -> Axis {
        if (axis < gather.axis) return only_for(0, axis);
        return axis < gather.axis + rank_of(1) ? only_for(1, axis - gather.axis) : only_for(0, axis - rank_of(1) + 1);
      },
      [&](const op::GatherElements& gather) { return Axis(axis == gather.axis ? only_for(1, axis) : axis); },
      [&](const op::GatherNd& gather) -> Axis {
        if (axis < gather.batch_dims) return axis;
        return axis < rank_of(1) - 1 ? only_for(1, axis) : only_for(0, axis + rank_of(0) - rank);
      },
      [&](const op::ScatterNd&) {
        const bool is_indexed = axis < graph.info(node.inputs[1]).shape.back();
        return only_if(!is_indexed, operand == 1 ? read_whole : axis + rank_of(operand) - rank);
      },
      [&]<class Op>(const Op& other) -> Axis {
        if (is_any<op::Unary, op::Binary, op::Select, op::Cast, op::Quantize, op::Dequantize, op::Retype,
                   op::Broadcast>(node.op))
          return aligned;
        if constexpr (requires { other.axis; }) {
          const bool works_along_axis =
              is_any<op::Softmax, op::Concat, op::CumulativeScan, op::TopK, op::Resample, op::ScatterElements>(node.op);
          return only_if(works_along_axis && axis != other.axis, axis);
        }
        return {};
      }};
  return std::visit(rules, node.op);
}

}  // namespace tenon::passes
