#include "cpu/unary_arguments.hpp"

#include <utility>

namespace tenon::cpu {
namespace {

constexpr std::pair<UnaryFunction, UnaryKernel> unary_kernels[] = {
    {UnaryFunction::clamp, UnaryKernel::clamp},
    {UnaryFunction::abs, UnaryKernel::abs},
    {UnaryFunction::neg, UnaryKernel::neg},
    {UnaryFunction::sqrt, UnaryKernel::sqrt},
    {UnaryFunction::rsqrt, UnaryKernel::rsqrt},
    {UnaryFunction::reciprocal, UnaryKernel::reciprocal},
    {UnaryFunction::exp, UnaryKernel::exp},
    {UnaryFunction::log, UnaryKernel::log},
    {UnaryFunction::sin, UnaryKernel::sin},
    {UnaryFunction::cos, UnaryKernel::cos},
    {UnaryFunction::erf, UnaryKernel::erf},
    {UnaryFunction::softplus, UnaryKernel::softplus},
    {UnaryFunction::swish, UnaryKernel::swish},
    {UnaryFunction::elu, UnaryKernel::elu},
    {UnaryFunction::gelu, UnaryKernel::gelu},
    {UnaryFunction::gelu_tanh, UnaryKernel::gelu_tanh},
    {UnaryFunction::floor, UnaryKernel::floor},
    {UnaryFunction::ceil, UnaryKernel::ceil},
    {UnaryFunction::round, UnaryKernel::round},
    {UnaryFunction::tanh, UnaryKernel::tanh},
    {UnaryFunction::sigmoid, UnaryKernel::sigmoid},
    {UnaryFunction::hard_sigmoid, UnaryKernel::hard_sigmoid},
    {UnaryFunction::hard_swish, UnaryKernel::hard_swish},
    {UnaryFunction::leaky_relu, UnaryKernel::leaky_relu},
};

}  // namespace

std::optional<UnaryArguments> unary_arguments(const op::Unary& unary) {
  const std::optional<UnaryKernel> kernel = find_kernel(unary_kernels, unary.function);
  if (!kernel) return {};
  return UnaryArguments{*kernel, static_cast<float>(unary.alpha), static_cast<float>(unary.beta)};
}

}  // namespace tenon::cpu
