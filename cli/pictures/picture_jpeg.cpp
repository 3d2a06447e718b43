#include <array>
#include <cstdio>  // which jpeglib.h needs first
#include <vector>

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "pictures/picture_formats.hpp"

namespace tenon::cli {
namespace {

void report(jpeg_common_struct* jpeg) {
  if (jpeg->err->msg_code == JWRN_JPEG_EOF) fail_cut_off();
  std::array<char, JMSG_LENGTH_MAX> message{};
  jpeg->err->format_message(jpeg, message.data());
  fail_damaged(message.data());
}

/// After a warning, libjpeg would make up the missing pixels. Two are only about header fields that it does not use.
void report_warning(jpeg_common_struct* jpeg, int level) {
  const int code = jpeg->err->msg_code;
  if (level < 0 && code != JWRN_JFIF_MAJOR && code != JWRN_NOT_SEQUENTIAL) report(jpeg);
}

}  // namespace

RgbaPixels decode_jpeg(std::string_view content) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct jpeg{};
  jpeg.err = jpeg_std_error(&errors);
  errors.error_exit = report;
  errors.emit_message = report_warning;
  const std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> end(&jpeg, jpeg_destroy_decompress);
  jpeg_create_decompress(&jpeg);
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(content.data()), content.size());
  jpeg_read_header(&jpeg, TRUE);
  RgbaPixels pixels(jpeg.image_width, jpeg.image_height);

  const bool is_ink = jpeg.out_color_space == JCS_CMYK;
  if (!is_ink) jpeg.out_color_space = JCS_RGB;
  // Adobe stores the light that each ink leaves, and others the ink.
  const auto light = [&](JSAMPLE sample) { return is_ink && !jpeg.saw_Adobe_marker ? 255 - sample : sample; };
  jpeg_start_decompress(&jpeg);
  std::vector<JSAMPLE> line(size_t{jpeg.output_width} * jpeg.output_components);
  for (int y = 0; y < pixels.height(); ++y) {
    JSAMPLE* stored = line.data();
    jpeg_read_scanlines(&jpeg, &stored, 1);
    uint16_t* sample = pixels.row(y).data();
    for (int x = 0; x < pixels.width(); ++x, stored += jpeg.output_components) {
      const int brightness = is_ink ? light(stored[3]) : 255;
      for (int channel = 0; channel < 3; ++channel) *sample++ = light(stored[channel]) * 257 * brightness / 255;
      *sample++ = UINT16_MAX;
    }
  }
  jpeg_finish_decompress(&jpeg);
  return pixels;
}

}  // namespace tenon::cli
