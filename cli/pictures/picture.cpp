#include "pictures/picture.hpp"

#include "codecs/codecs.hpp"

namespace tenon::cli {
namespace {

bool is_png(std::string_view content) { return content.starts_with("\x89PNG"); }
bool is_jpeg(std::string_view content) { return content.starts_with("\xFF\xD8\xFF"); }
bool is_bmp(std::string_view content) { return content.starts_with("BM"); }

}  // namespace

bool is_picture(std::string_view content) { return is_png(content) || is_jpeg(content) || is_bmp(content); }

Picture decode_picture(std::string_view content) {
  if (is_png(content)) return decode_png(content);
  return is_jpeg(content) ? decode_jpeg(content) : decode_bmp(content);
}

}  // namespace tenon::cli
