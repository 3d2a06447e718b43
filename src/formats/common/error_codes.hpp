// Short names for the two ways in which an importer fails.
#pragma once

#include "core/fail.hpp"

namespace tenon {

inline constexpr ErrorCode invalid = ErrorCode::invalid_model;
inline constexpr ErrorCode unsupported = ErrorCode::unsupported;

}  // namespace tenon
