#pragma once

#include <optional>
#include <span>
#include <utility>

#include "core/fail.hpp"
#include "tenon/core/tensor_info.hpp"
#include "tenon/graph/operators.hpp"

namespace tenon {

using Operands = std::span<const TensorInfo* const>;

/// Checks `op` against its operands' shapes, and returns as much of its output's shape as they tell.
/// Settles the operator's axes and padding once it can.
Shape infer_shape(Operator& op, Operands inputs);

void check_operand_count(const Operator& op, size_t count);

/// Checks the types of `op`'s operands, and returns its output's.
ElementType infer_element(const Operator& op, Operands inputs);

/// Checks that a tensor's type, shape and quantization fit each other.
void validate(const TensorInfo& info);

/// Where the axis of `input`'s quantization is after `reshape`, if it stays whole.
std::optional<int> axis_after_reshape(const TensorInfo& input, const op::Reshape& reshape);

/// The rules for operators with a `Window`.
Shape shape_of(op::Conv& conv, Operands inputs);
Shape shape_of(op::ConvTranspose& conv, Operands inputs);
Shape shape_of(op::Pool& pool, Operands inputs);

/// The rules for operators that read or write at indices, and for composites.
Shape shape_of(op::GatherElements& gather, Operands inputs);
Shape shape_of(op::GatherNd& gather, Operands inputs);
Shape shape_of(op::ScatterElements& scatter, Operands inputs);
Shape shape_of(op::ScatterNd& scatter, Operands inputs);
Shape shape_of(op::Resample& resample, Operands inputs);
Shape shape_of(op::Sample& sample, Operands inputs);
Shape shape_of(op::Norm& norm, Operands inputs);
Shape shape_of(op::Attention& attention, Operands inputs);

/// Whether `infer_results` stands for `infer_shape` and `infer_element`, since `op` may have several outputs.
inline bool has_result_list(const Operator& op) {
  return is_any<op::TopK, op::Unique, op::NonMaxSuppression, op::Recurrent, op::FixedPointLstm, op::Custom, op::Loop>(
      op);
}
std::vector<TensorInfo> infer_results(Operator& op, Operands inputs);

/// Checks that `arguments` have the number and the element types of `graph`'s inputs.
void check_arguments(const Graph& graph, Operands arguments);

/// `input`'s element type, provided that it is `acceptable`.
ElementType accept(const TensorInfo& input, bool acceptable);
void accept_indices(const TensorInfo& input);

/// Whether these are the operands of a dynamic-range product, provided that its weights are constant.
bool is_dynamic_range(const Operator& op, Operands inputs);

bool all_ranked(Operands inputs);
void settle_axis(int& axis, int rank);
/// Settles each axis, and sorts them without repeats.
void settle_axes(std::vector<int>& axes, int rank);
Shape broadcast(std::span<const int64_t> a, std::span<const int64_t> b);
/// Throws unless the tensor may yet have exactly one element.
void check_single(const TensorInfo& input);
/// Throws unless the tensor may yet have this shape.
void check_shape(const TensorInfo& input, const Shape& shape);

/// `input`'s shape, all free if its rank is unknown. Throws if it has another rank.
Shape with_rank(const TensorInfo& input, size_t rank);

/// Whether two sizes may yet be equal.
inline bool may_equal(int64_t a, int64_t b) { return a == b || a == free_dim || b == free_dim; }

/// Whether two shapes may yet be equal.
bool may_be_equal(const Shape& a, const Shape& b);

/// Checks a product's optional third operand.
void check_bias(Operands inputs, int64_t channels);

template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorCode::invalid_model, format, std::forward<Args>(args)...);
}

}  // namespace tenon
