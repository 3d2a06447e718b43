#pragma once

#include <string>

namespace tenon::cli {

/// The content of a file or pipe. Throws, without naming the file, if it is unreadable, empty or a Git LFS pointer.
std::string read_file(const std::string& path);

}  // namespace tenon::cli
