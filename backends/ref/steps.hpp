// The step for each operator. None is asked for outputs that are all empty, though inputs may be.
#pragma once

#include <numeric>
#include <vector>

#include "core/held_room.hpp"
#include "tenon/backend/host_program.hpp"

namespace tenon::ref {

using Operands = HostProgram::Operands;
using Step = HostProgram::Step;

/// The types and shapes of a node's operands.
struct Signature {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  TensorInfo output;  ///< the first
};

Step step_for(const op::Unary& unary, const Signature& signature);
Step step_for(const op::Binary& binary, const Signature& signature);
Step step_for(const op::Select& select, const Signature& signature);

Step step_for(const op::Cast& cast, const Signature& signature);
Step step_for(const op::Quantize& quantize, const Signature& signature);
Step step_for(const op::Dequantize& dequantize, const Signature& signature);

Step step_for(const op::Conv& conv, const Signature& signature);
Step step_for(const op::ConvTranspose& conv, const Signature& signature);
Step step_for(const op::MatMul& matmul, const Signature& signature);

Step step_for(const op::Pool& pool, const Signature& signature);
Step step_for(const op::Reduce& reduce, const Signature& signature);
Step step_for(const op::Softmax& softmax, const Signature& signature);
Step step_for(const op::Resize& resize, const Signature& signature);

Step step_for(const op::Retype& retype, const Signature& signature);
Step step_for(const op::Reshape& reshape, const Signature& signature);
Step step_for(const op::Transpose& transpose, const Signature& signature);
Step step_for(const op::Slice& slice, const Signature& signature);
Step step_for(const op::Broadcast& broadcast, const Signature& signature);
Step step_for(const op::Concat& concat, const Signature& signature);
Step step_for(const op::Pad& pad, const Signature& signature);

Step step_for(const op::Gather& gather, const Signature& signature);
Step step_for(const op::GatherElements& gather, const Signature& signature);
Step step_for(const op::GatherNd& gather, const Signature& signature);
Step step_for(const op::ScatterElements& scatter, const Signature& signature);
Step step_for(const op::ScatterNd& scatter, const Signature& signature);

Step step_for(const op::TopK& top, const Signature& signature);
Step step_for(const op::TruePositions& op, const Signature& signature);
Step step_for(const op::Unique& unique, const Signature& signature);
Step step_for(const op::NonMaxSuppression& suppression, const Signature& signature);

Step step_for(const op::CumulativeScan& scan, const Signature& signature);
Step step_for(const op::Fourier& fourier, const Signature& signature);
Step step_for(const op::Random& random, const Signature& signature);
Step step_for(const op::Resample& resample, const Signature& signature);
Step step_for(const op::Sample& sample, const Signature& signature);

Step step_for(const op::Norm& norm, const Signature& signature);
Step step_for(const op::Attention& attention, const Signature& signature);
Step step_for(const op::Recurrent& layer, const Signature& signature);
Step step_for(const op::FixedPointLstm& layer, const Signature& signature);
Step step_for(const op::Custom& custom, const Signature& signature);

/// A step whose output i along each axis is input sources[axis][i]. Where any of those is -1, it is the real `fill`.
Step picking_step(std::vector<std::vector<int64_t>> sources, const TensorInfo& input, double fill = 0);

/// Room for a table with an entry for each position along each axis.
inline HeldRoom hold_axis_tables(const Shape& shape, size_t entry_size) {
  return hold_room(std::reduce(shape.begin(), shape.end()), entry_size);
}

/// `step`, which keeps the room for its tables as long as it lasts.
inline Step holding(HeldRoom room, Step step) {
  return [room = std::move(room), step = std::move(step)](Operands operands) { step(operands); };
}

}  // namespace tenon::ref
