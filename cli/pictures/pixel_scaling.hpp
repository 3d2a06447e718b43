#pragma once

#include <vector>

#include "pictures/picture_input.hpp"

namespace tenon::cli {

/// What a tensor stores for a channel's darkest and brightest samples, before rounding.
struct StoredRange {
  double black;
  double white;
};

/// For each of an input's channels: from the options, else the model's metadata, else the input's quantization.
/// Throws, naming the options, if none of them settles it.
std::vector<StoredRange> stored_ranges(const TensorSpec& spec, const PictureOptions& options, int channels);

}  // namespace tenon::cli
