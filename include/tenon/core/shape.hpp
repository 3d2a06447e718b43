#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace [[gnu::visibility("default")]] tenon {

/// Sizes, slowest dimension first. Empty for a scalar.
using Shape = std::vector<int64_t>;

/// A size that is settled when the model is given its inputs.
inline constexpr int64_t free_dim = -1;

/// `Shape{unknown_rank}` is a shape of which not even the number of dimensions is known yet.
inline constexpr int64_t unknown_rank = -2;

bool is_ranked(std::span<const int64_t> shape);

/// Whether every size is known.
bool is_fixed(std::span<const int64_t> shape);

/// The product of a fixed shape's sizes. Throws if it overflows.
int64_t element_count(std::span<const int64_t> shape);

/// The distance, in elements, between neighbours along each axis of a dense tensor.
std::vector<int64_t> dense_strides(std::span<const int64_t> shape);

/// Strides, in elements, that read a dense tensor of `shape` as if broadcast to `rank` axes: 0 where it repeats.
std::vector<int64_t> broadcast_strides(std::span<const int64_t> shape, size_t rank);

/// Such as "[?, 224, 224, 3]".
std::string to_string(std::span<const int64_t> shape);

}  // namespace tenon
