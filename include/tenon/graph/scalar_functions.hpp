#pragma once

#include "tenon/graph/operators.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// The definition of a unary function on real numbers.
double apply(const op::Unary& unary, double x);

}  // namespace tenon
