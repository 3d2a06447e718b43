#include "files/read_file.hpp"

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "messages.hpp"

namespace tenon::cli {

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string content;
  std::error_code has_no_size;  // as a pipe has none
  if (const auto size = std::filesystem::file_size(path, has_no_size); !has_no_size) content.reserve(size);
  std::array<char, 1 << 14> block{};
  while (file) {
    file.read(block.data(), block.size());
    content.append(block.data(), file.gcount());
  }
  if (!file.eof()) fail("cannot read the file: {}", std::strerror(errno));
  if (content.empty()) fail("the file is empty");
  if (content.starts_with("version https://git-lfs")) {
    fail("this is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`");
  }
  return content;
}

}  // namespace tenon::cli
