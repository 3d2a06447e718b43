#pragma once

#include <optional>

#include "cpu/kernels/operator_kernels.hpp"
#include "tenon/graph/operators.hpp"

namespace tenon::cpu {

/// For the kernel that computes this function of float32, if there is one.
std::optional<UnaryArguments> unary_arguments(const op::Unary& unary);

}  // namespace tenon::cpu
