#pragma once

#include <algorithm>
#include <optional>

#include "cpu/kernels/operator_kernels.hpp"
#include "tenon/graph/operators.hpp"

namespace tenon::cpu {

/// What a table pairs with `function`, if anything.
template <class Function, class Kernel, size_t Count>
std::optional<Kernel> find_kernel(const std::pair<Function, Kernel> (&table)[Count], Function function) {
  const auto* entry = std::ranges::find(table, function, &std::pair<Function, Kernel>::first);
  return entry == std::end(table) ? std::nullopt : std::optional(entry->second);
}

/// For the kernel that computes this function of float32, if there is one.
std::optional<UnaryArguments> unary_arguments(const op::Unary& unary);

}  // namespace tenon::cpu
