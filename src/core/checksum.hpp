#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tenon {

/// The 64-bit XXH3 hash with no seed. Files store it, so it never changes. It tells of accidents, not of forgery.
uint64_t checksum(std::span<const std::byte> bytes);

}  // namespace tenon
