#pragma once

#include <nanobind/nanobind.h>

#include "tenon/runtime/model.hpp"

namespace tenon::python {

/// `callback` takes a `TensorSpec`, a new array, and the node, backend, kernel and step's nodes that made it.
void set_observer(LoadOptions& options, nanobind::callable callback, bool every_node);

}  // namespace tenon::python
