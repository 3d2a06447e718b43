// The operators that only move elements, and so need to know no more than their size.
#include <algorithm>
#include <cstring>

#include "ref/elements.hpp"
#include "ref/steps.hpp"
#include "ref/walk.hpp"
#include "tenon/graph/geometry.hpp"

namespace tenon::ref {
namespace {

Step copy_step(const Signature& signature) {
  return [bytes = signature.output.byte_count()](Operands operands) { std::copy_n(operands[0], bytes, operands[1]); };
}

/// Fills the output from the input, read from element `start` with a stride for each of the output's axes.
Step strided_step(const TensorInfo& output, std::vector<int64_t> strides, int64_t start = 0) {
  const Walk<2> walk(output.shape, {std::move(strides), dense_strides(output.shape)});
  return with_element_size(output.type, [&](auto size) -> Step {
    return [=](Operands operands) {
      const auto copy_row = [&](const auto& at, const auto row) {
        const std::byte* from = operands[0] + at[0] * size;
        std::byte* to = operands[1] + at[1] * size;
        for (int64_t index = 0; index < row.size; ++index)
          std::memcpy(to + index * size, from + index * row.strides[0] * size, size);
      };
      walk.for_each_row(copy_row, {start, 0});
    };
  });
}

bool is_identity(std::span<const int64_t> sources, int64_t size) {
  int64_t position = 0;
  return std::ssize(sources) == size && std::ranges::all_of(sources, [&](int64_t from) { return from == position++; });
}

class Picker {
 public:
  Picker(std::vector<std::vector<int64_t>> sources, const TensorInfo& input, double fill)
      : sources_(std::move(sources)), shape_(input.shape) {
    // The last axes move as one block if they stay as they are.
    int64_t block = 1;
    for (; !sources_.empty() && is_identity(sources_.back(), shape_[sources_.size() - 1]); sources_.pop_back()) {
      block *= std::ssize(sources_.back());
    }
    room_ = hold_room(block, size_of(input.type));
    fill_.resize(block * size_of(input.type));
    const double stored = input.quantization ? quantize(static_cast<float>(fill), input.element()) : fill;
    for (int64_t index = 0; index < block; ++index) writer<double>(input.type)(fill_.data(), index, stored);
  }

  void operator()(Operands operands) const { pick(0, operands[0], 0, operands[1]); }

 private:
  /// `block` is where the outer axes lead in the input, or -1 for the fill. Returns the end of what it wrote.
  std::byte* pick(size_t axis, const std::byte* input, int64_t block, std::byte* output) const {
    if (axis == sources_.size()) {
      return std::copy_n(block < 0 ? fill_.data() : input + block * fill_.size(), fill_.size(), output);
    }
    for (const int64_t source : sources_[axis]) {
      output = pick(axis + 1, input, block < 0 || source < 0 ? -1 : block * shape_[axis] + source, output);
    }
    return output;
  }

  std::vector<std::vector<int64_t>> sources_;
  Shape shape_;
  HeldRoom room_;
  std::vector<std::byte> fill_;  // one block
};

}  // namespace

Step picking_step(std::vector<std::vector<int64_t>> sources, const TensorInfo& input, double fill) {
  return Picker(std::move(sources), input, fill);
}

Step step_for(const op::Retype& /*retype*/, const Signature& signature) { return copy_step(signature); }

Step step_for(const op::Reshape& /*reshape*/, const Signature& signature) { return copy_step(signature); }

Step step_for(const op::Transpose& transpose, const Signature& signature) {
  const std::vector<int64_t> input_strides = dense_strides(signature.inputs[0].shape);
  std::vector<int64_t> strides(input_strides.size());
  std::ranges::transform(transpose.permutation, strides.begin(), [&](int axis) { return input_strides[axis]; });
  return strided_step(signature.output, std::move(strides));
}

Step step_for(const op::Slice& slice, const Signature& signature) {
  std::vector<int64_t> strides = dense_strides(signature.inputs[0].shape);
  int64_t start = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    start += slice.starts[axis] * strides[axis];
    strides[axis] *= signature.output.shape[axis] > 1 ? slice.steps[axis] : 0;  // A step never taken can be huge.
  }
  return strided_step(signature.output, std::move(strides), start);
}

Step step_for(const op::Broadcast& /*broadcast*/, const Signature& signature) {
  return strided_step(signature.output, broadcast_strides(signature.inputs[0].shape, signature.output.shape.size()));
}

Step step_for(const op::Concat& concat, const Signature& signature) {
  const AxisSplit axis = split_at(signature.output.shape, concat.axis);
  // Empty inputs are left out, or a model could have any number of them visited in each row.
  std::vector<std::pair<size_t, size_t>> parts;
  for (size_t input = 0; input < signature.inputs.size(); ++input) {
    const size_t row_bytes = signature.inputs[input].byte_count() / axis.outer;
    if (row_bytes != 0) parts.emplace_back(input, row_bytes);
  }
  return [rows = axis.outer, parts, result = signature.inputs.size()](Operands operands) {
    std::byte* output = operands[result];
    for (int64_t row = 0; row < rows; ++row) {
      for (const auto& [input, row_bytes] : parts) {
        output = std::copy_n(operands[input] + row * row_bytes, row_bytes, output);
      }
    }
  };
}

Step step_for(const op::Pad& pad, const Signature& signature) {
  const TensorInfo& input = signature.inputs[0];
  const HeldRoom room = hold_axis_tables(signature.output.shape, sizeof(int64_t));
  std::vector<std::vector<int64_t>> sources(input.shape.size());
  for (int axis = 0; axis < input.rank(); ++axis) {
    for (int64_t position = 0; position < signature.output.shape[axis]; ++position) {
      sources[axis].push_back(padded_source(pad.mode, position - pad.before[axis], input.shape[axis]));
    }
  }
  return holding(room, picking_step(std::move(sources), input, pad.fill));
}

}  // namespace tenon::ref
