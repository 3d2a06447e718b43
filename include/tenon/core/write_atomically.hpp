#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace [[gnu::visibility("default")]] tenon {

/// Puts a new file with these pieces, one after another, in the place of `path`. If anything fails, what was there
/// stays. Errors give the cause but not the path, which the caller adds.
void write_atomically(const std::filesystem::path& path, std::span<const std::span<const std::byte>> pieces);

}  // namespace tenon
