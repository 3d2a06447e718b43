#pragma once

#include <cstdint>
#include <optional>

#include "codecs/codecs.hpp"
#include "tenon/core/tensor.hpp"
#include "tenon/graph/graph.hpp"

namespace tenon::cli {

struct SoundOptions {
  std::optional<uint32_t> rate;  ///< that the model takes, in Hz
  bool fits_length = false;      ///< whether a sound may be cut, or padded with silence
};

/// A sound's samples, laid out for an input. Throws unless the rate is known to be the model's and the length fits.
Tensor sound_input(const Sound& sound, const TensorSpec& spec, const SoundOptions& options);

}  // namespace tenon::cli
