// The forms in which a file stores constants: as they are, packed into fewer bits, or sparse.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "formats/tflite/node.hpp"
#include "tenon/graph/constant.hpp"

namespace tenon::tflite {

inline bool is_packed(Encoding encoding) { return encoding >= Encoding::int4; }

/// The dense elements of a tensor like `info`, with two for each complex number. They borrow from `data` if they can.
Constant read_constant(TensorInfo info, Encoding encoding, std::span<const std::byte> data,
                       const std::optional<Sparsity>& sparsity);

}  // namespace tenon::tflite
