#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tenon::cli {

struct Picture {
  static constexpr uint16_t white = 65535;

  int width;
  int height;
  int channels;                   ///< 1 for grey, or 3 for red, green and blue
  std::vector<uint16_t> samples;  ///< [height, width, channels]
};

/// Whether the content starts as a PNG, JPEG or BMP file does.
bool is_picture(std::string_view content);

/// The picture as a viewer shows it: in colour, upright, and on white where it is transparent.
Picture decode_picture(std::string_view content);

Picture to_grey(const Picture& colour);

}  // namespace tenon::cli
