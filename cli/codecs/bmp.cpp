#include <stb_image.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <memory>

#include "codecs/codecs.hpp"
#include "codecs/picture_decoding.hpp"

namespace tenon::cli {
namespace {

/// Feeds stb, and notices if it wants more than there is: it would make up the rest of the picture without a word.
struct Reader {
  std::string_view rest;
  bool ran_out = false;

  static int read(void* self, char* target, int count) {
    auto& reader = *static_cast<Reader*>(self);
    reader.ran_out |= reader.rest.empty() && count > 0;
    const size_t copied = reader.rest.copy(target, count);
    reader.rest.remove_prefix(copied);
    return static_cast<int>(copied);
  }
  static void skip(void* self, int count) {
    std::string_view& rest = static_cast<Reader*>(self)->rest;
    rest.remove_prefix(std::min(static_cast<size_t>(count), rest.size()));
  }
  static int at_end(void* self) { return static_cast<Reader*>(self)->rest.empty() ? 1 : 0; }
};

/// Spares decoding the billions of pixels that a damaged header may claim. Each takes at least a bit of a BMP file.
bool is_too_short(std::string_view content) {
  int width = 0;
  int height = 0;
  const int size = static_cast<int>(std::min<size_t>(content.size(), INT_MAX));
  return stbi_info_from_memory(reinterpret_cast<const stbi_uc*>(content.data()), size, &width, &height, nullptr) != 0 &&
         std::abs(int64_t{width} * height) / 8 > std::ssize(content);
}

}  // namespace

Picture decode_bmp(std::string_view content) {
  if (is_too_short(content)) fail_cut_off();
  int width = 0;
  int height = 0;
  Reader reader{content};
  const stbi_io_callbacks callbacks{Reader::read, Reader::skip, Reader::at_end};
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> decoded(
      stbi_load_from_callbacks(&callbacks, &reader, &width, &height, nullptr, 4), stbi_image_free);
  if (reader.ran_out) fail_cut_off();
  if (!decoded) fail_damaged(stbi_failure_reason() ? stbi_failure_reason() : "unknown");
  Picture picture(width, height);
  for (int y = 0; y < height; ++y) put_on_white(decoded.get() + size_t{4} * width * y, true, picture.row(y));
  return picture;
}

extern "C" {
[[gnu::visibility("default")]] decltype(decode_bmp)* tenon_decode_bmp = decode_bmp;
}

}  // namespace tenon::cli
