// How a layer reaches tensors that are windows in larger ones, or whose rows are padded.
#pragma once

#include <span>

#include "cpu/layer.hpp"
#include "tenon/backend/aliases.hpp"

namespace tenon::cpu {

/// Whether the layer can read or write `value` with these strides. Channels must be adjacent and pixels evenly
/// spaced, except that the input's rows may be padded.
bool can_stride(const Graph& graph, const Layer& layer, ValueId value, std::span<const int64_t> strides);

/// Fills in the strides of the layer's tensors.
void set_strides(const Graph& graph, const Aliases& aliases, Layer& layer);

/// A single tap with a stride reads a smaller picture whose pixels lie apart, and the rest need not be loaded.
void skip_unread(Extent& extent, int64_t& stride);

}  // namespace tenon::cpu
