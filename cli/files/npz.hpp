// NumPy's archive of named arrays.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensor_values.hpp"

namespace tenon::cli {

bool is_npz(std::string_view content);

/// Compressed or not.
std::vector<NamedTensor> parse_npz(std::string_view content);

/// The tensor's own name where that is harmless. None can lead out of the folder in which the archive is unpacked.
std::string array_name(std::string_view tensor_name);

std::string to_npz(std::span<const NamedTensor> tensors);

}  // namespace tenon::cli
