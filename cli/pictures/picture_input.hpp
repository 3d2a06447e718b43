#pragma once

#include <optional>
#include <vector>

#include "pictures/picture.hpp"
#include "tenon/core/tensor.hpp"
#include "tenon/graph/graph.hpp"

namespace tenon::cli {

enum class Layout { channels_last, channels_first };

/// What the user says about a model's pictures. Empty lists were not given.
struct PictureOptions {
  std::vector<float> range;  ///< the values for black and white
  std::vector<float> mean;
  std::vector<float> deviation;
  std::optional<Layout> layout;
  bool bgr = false;
};

/// A colour picture, resized, laid out and scaled for an input. Throws where that would take a guess.
Tensor picture_input(const Picture& original, const TensorSpec& spec, const PictureOptions& options);

}  // namespace tenon::cli
