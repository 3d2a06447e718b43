#pragma once

#include <optional>

#include "cpu/kernels/kernels.hpp"
#include "tenon/graph/graph.hpp"

namespace tenon::cpu {

/// Whether the vector kernels read and write such a tensor: float32, or 8-bit with one scale.
bool is_encodable(const TensorInfo& info);

/// These take an encodable tensor, or an int16 one with a zero point of 0, which layers alone can use.
/// Plain bytes have an encoding too.
Encoding encoding_of(const TensorInfo& info);
Clamp full_range(const TensorInfo& info);

int size_of(Format format);

/// `bounds` followed by `node`, if that is a clamp which keeps its input's type.
std::optional<Clamp> followed_by_clamp(Clamp bounds, const Graph& graph, const Node& node);

}  // namespace tenon::cpu
