#pragma once

#include "passes/passes.hpp"

namespace tenon {

/// Computes constant nodes with `ref` while a graph is simplified or specialized, and throws before the one that would
/// take their work past the limit. That grows with the model's files, since each weight may need a few conversions.
/// Work is counted and not timed, so that a model which loads on one machine loads on all.
passes::Evaluator limited_evaluator(size_t stored_bytes);

}  // namespace tenon
