#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tenon/backend/backend.hpp"
#include "tenon/backend/reference.hpp"

namespace tenon::ref {

std::unique_ptr<Backend> make_backend(const BackendOptions& options);

/// Why there are no plain loops for a node, if there are none.
std::optional<std::string> refusal(const Node& node);

}  // namespace tenon::ref
