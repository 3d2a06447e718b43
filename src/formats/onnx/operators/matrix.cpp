#include <utility>

#include "core/fail.hpp"
#include "formats/onnx/operators/layers.hpp"

namespace tenon::onnx {
namespace {

ValueId swap_last_axes(Builder& builder, ValueId x) {
  return defer(builder, {{x, Need::rank}}, rank_like(builder, x), [](Builder& b, Inputs in) {
    const int rank = b.info(in[0]).rank();
    if (rank < 2) return in[0];
    std::vector<int> permutation = axes_between(0, rank);
    std::swap(permutation[rank - 2], permutation[rank - 1]);
    return b.add(op::Transpose{permutation}, {in[0]});
  });
}

ValueId product_once_ranked(Builder& builder, ValueId left, ValueId right) {
  return defer(builder, {{left, Need::nothing}, {right, Need::rank}}, elements_like(builder, left),
               [](Builder& b, Inputs in) { return multiply_matrices(b, in[0], in[1]); });
}

Results mat_mul(Call& call) { return product_once_ranked(call.builder, call.input(0), call.input(1)); }

Term scaled(Term x, float factor) {
  if (factor == 1) return x;
  if (!is_float(x.type())) fail(ErrorCode::unsupported, "alpha and beta must be 1 on integers");
  return x * factor;
}

Results gemm(Call& call) {
  Builder& builder = call.builder;
  const Gemm options = read_gemm(call);
  const float beta = call.real("beta", 1);
  std::vector<ValueId> operands{call.input(0), call.input(1)};
  const auto product = [&] { return scaled({builder, multiply_for_gemm(builder, options, operands)}, options.alpha); };
  call.disregard_input(2);
  if (!call.has_input(2) || beta == 0) return product();

  const Term c = scaled({builder, call.input(2)}, beta);
  const std::optional<ValueId> bias = options.alpha == 1 ? as_bias(builder, options, operands[1], c.id) : std::nullopt;
  if (!bias) return product() + c;
  operands.push_back(*bias);
  return product();
}

Results fused_mat_mul(Call& call) {
  call.require("transBatchA", 0);
  call.require("transBatchB", 0);
  const auto matrix = [&](size_t index, std::string_view transposes) {
    return call.flag(transposes) ? swap_last_axes(call.builder, call.float_input(index)) : call.float_input(index);
  };
  const ValueId a = matrix(0, "transA");
  return scaled({call.builder, product_once_ranked(call.builder, a, matrix(1, "transB"))}, call.real("alpha", 1));
}

/// Every group's product is computed, so that the weights are packed once, and then the chosen ones are picked.
Results grouped_mat_mul(Call& call) {
  const op::MatMul product{call.integer("transB", 0) != 0};
  return compose(call, std::vector(4, Need::shape), {result_of_rank(call, 3)}, [=](const Operands& in) {
    Term all = in[0].then(product, in[1]).transposed({1, 0, 2});
    if (in.has(3)) all = all + in[3];
    return all.then(op::GatherNd{1}, in[2].regrouped(2, 0, {1}));
  });
}

/// Gaussian elimination on [batch, n, n], where each step brings the row with the largest first element to the top.
Term determinants(Term a) {
  Term product = a.number(1).broadcast({a.size(0), 1, 1});
  for (int64_t n = a.size(1); n > 0; --n) {
    const Term best = a.part(2, 0, 1).then(UnaryFunction::abs).reduced(op::Reduce::Function::arg_max, 1, true);
    const Term row = counting(a.builder, n, 1);
    a = a.then(op::GatherNd{1}, where(row.equals(0), best, where(row.equals(best), row.number(0), row)));
    const Term top = a.part(1, 0, 1);
    const Term pivot = top.part(2, 0, 1);
    product = product * where(best.equals(0), pivot, pivot.then(UnaryFunction::neg));
    const Term rest = a.part(1, 1, n);
    a = (rest - rest.part(2, 0, 1) / where(pivot.equals(0), pivot.number(1), pivot) * top).part(2, 1, n);
  }
  return product;
}

Results det(Call& call) {
  return compose(call, {Need::shape}, {rank_like(call.builder, call.float_input(0), -2)}, [](const Operands& in) {
    constexpr int64_t largest = 256;  // since each row adds nodes
    const int64_t n = in[0].size(-1);
    if (in[0].size(-2) != n) fail(ErrorCode::invalid_model, "{} is not square", to_string(in[0].shape()));
    if (n > largest) fail(ErrorCode::unsupported, "more than {} rows are not supported", largest);
    Shape batch = in[0].shape();
    batch.resize(batch.size() - 2);
    return determinants(in[0].reshaped({element_count(batch), n, n})).reshaped(batch);
  });
}

}  // namespace

ValueId multiply_matrices(Builder& builder, ValueId a, ValueId b, const ResultType& result) {
  if (builder.info(b).rank() != 1) return builder.add(op::MatMul{}, {a, b}, result);
  const ValueId column = builder.add(op::MatMul{}, {a, builder.add(op::Reshape{{free_dim, 1}}, {b})}, result);
  return defer(builder, {{column, Need::shape}}, rank_like(builder, column, -1),
               [](Builder& later, Inputs in) { return formats::squeeze(later, in[0], Shape{-1}); });
}

Gemm read_gemm(Call& call) {
  return {call.integer("transA", 0) != 0, call.integer("transB", 0) != 0, call.real("alpha", 1)};
}

ValueId multiply_for_gemm(Builder& builder, const Gemm& gemm, std::vector<ValueId> operands, const ResultType& result) {
  const Shape& b = builder.info(operands[1]).shape;
  if (is_ranked(b) && b.size() != 2) fail(ErrorCode::invalid_model, "B is {}, which is no matrix", to_string(b));
  if (gemm.transpose_a) operands[0] = swap_last_axes(builder, operands[0]);
  return builder.add(op::MatMul{gemm.transpose_b}, std::move(operands), result);
}

std::optional<ValueId> as_bias(Builder& builder, const Gemm& gemm, ValueId b, ValueId c) {
  const Shape& weights = builder.info(b).shape;
  if (weights.size() != 2 || !is_fixed(weights)) return std::nullopt;
  const int64_t columns = weights[gemm.transpose_b ? 0 : 1];
  if (builder.info(c).shape == Shape{columns}) return c;
  if (builder.info(c).shape == Shape{1, columns}) return builder.add(op::Reshape{{columns}}, {c});
  return std::nullopt;
}

Family matrix_operators() {
  return {{"Det", det},
          {"Gemm", gemm},
          {"GroupedMatMul", grouped_mat_mul},
          {"MatMul", mat_mul},
          {"FusedMatMul", fused_mat_mul, microsoft_domain}};
}

}  // namespace tenon::onnx
