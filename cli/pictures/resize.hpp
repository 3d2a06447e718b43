#pragma once

#include "pictures/picture.hpp"

namespace tenon::cli {

/// Stretches the whole picture with a triangle filter, which widens as the picture shrinks so that nothing aliases.
/// It filters the stored values rather than light, as training pipelines do.
Picture resize(const Picture& picture, int width, int height);

}  // namespace tenon::cli
