// What the float operators share with each other and with their quantized forms. Operands are laid out as in the
// file, channels first; `result` is as for `Builder::add`.
#pragma once

#include <optional>
#include <vector>

#include "formats/onnx/operators/table.hpp"

namespace tenon::onnx {

using ResultType = std::optional<ElementType>;

/// All that is known of a result with the rank of `x`.
TensorInfo result_like(const Builder& builder, ValueId x, const ResultType& result);

/// [n, c, spatial...] to [n, spatial..., c], and back.
ValueId to_channels_last(Builder& builder, ValueId x, int rank);
ValueId to_channels_first(Builder& builder, ValueId x, int rank);

/// The sizes of [n, c, spatial...] from the third on.
Shape spatial_sizes(Term x);

/// first, first + 1, ... short of `end`.
std::vector<int> axes_between(int first, int end);

/// What is known of a shape before the values of `list`, its sizes, are: the rank at most.
Shape shape_listed_by(const Builder& builder, ValueId list);

/// `x`, of a fixed shape, as a matrix whose rows hold the axes from `axis` on.
ValueId flatten_at(Builder& builder, ValueId x, int axis);

/// An attribute that lists sizes or distances, which are small enough to multiply in pairs.
std::vector<int64_t> read_sizes(Call& call, std::string_view name);
Window read_window(Call& call);

struct Convolution {
  Window window;
  int64_t groups;
  std::vector<int64_t> kernel;  ///< empty if it is left to the weights
  bool direct = false;
};

Convolution read_convolution(Call& call);
/// `operands` are x, weights of a known rank, and perhaps a bias.
ValueId convolve(Builder& builder, const Convolution& convolution, std::vector<ValueId> operands,
                 const ResultType& result = {});

op::Pool read_pool(Call& call, op::Pool::Function function);
ValueId pool(Builder& builder, const op::Pool& pooling, ValueId x, const ResultType& result = {});
ValueId pool_globally(Builder& builder, op::Reduce::Function function, ValueId x, const ResultType& result = {});

/// NumPy's matmul, where the rank of `b` is known.
ValueId multiply_matrices(Builder& builder, ValueId a, ValueId b, const ResultType& result = {});

struct Gemm {
  bool transpose_a;
  bool transpose_b;
  float alpha;
};

Gemm read_gemm(Call& call);
/// The product of Gemm's a and b, without alpha. `operands` may end with a bias that `as_bias` gave.
ValueId multiply_for_gemm(Builder& builder, const Gemm& gemm, std::vector<ValueId> operands,
                          const ResultType& result = {});
/// Gemm's c as a bias, if it holds one element for each column of the product with `b`.
std::optional<ValueId> as_bias(Builder& builder, const Gemm& gemm, ValueId b, ValueId c);

/// Where a node's inputs are for a product of 8-bit integers, whose weights are its second input.
struct ScaledProduct {
  size_t b_scale;
  size_t b_zero;
  size_t bias;
  size_t a_scale = 0;
  size_t a_zero = 0;
};

/// The product of a node's first two inputs, as floats. The weights' shapes must be known, and the zero points'.
Term scaled_product(const Operands& in, const ScaledProduct& at);

/// Before opset 13, a softmax takes in every axis from its own on.
ValueId softmax(Builder& builder, op::Softmax along, int64_t opset, ValueId x, const ResultType& result = {});

}  // namespace tenon::onnx
