#include <libexif/exif-data.h>

#include <algorithm>
#include <array>
#include <cstdio>  // which jpeglib.h needs first
#include <memory>
#include <vector>

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "codecs/codecs.hpp"
#include "codecs/picture_decoding.hpp"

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

/// From cyan, magenta, yellow and black. Adobe stores the light that each ink leaves, and others the ink.
void put_inks(const JSAMPLE* stored, bool is_adobe, std::span<uint16_t> row) {
  const auto light = [&](JSAMPLE sample) { return is_adobe ? sample : 255 - sample; };
  for (auto sample = row.begin(); sample != row.end(); stored += 4) {
    for (int ink = 0; ink < 3; ++ink) *sample++ = light(stored[ink]) * 257 * light(stored[3]) / 255;
  }
}

Picture decode_as_stored(std::string_view content) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct jpeg{};
  jpeg.err = jpeg_std_error(&errors);
  errors.error_exit = report;
  errors.emit_message = report_warning;
  const std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> end(&jpeg, jpeg_destroy_decompress);
  jpeg_create_decompress(&jpeg);
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(content.data()), content.size());
  jpeg_read_header(&jpeg, TRUE);
  Picture picture(jpeg.image_width, jpeg.image_height);

  const bool is_ink = jpeg.out_color_space == JCS_CMYK;
  if (!is_ink) jpeg.out_color_space = JCS_RGB;
  jpeg_start_decompress(&jpeg);
  std::vector<JSAMPLE> line(size_t{jpeg.output_width} * jpeg.output_components);
  for (int y = 0; y < picture.height(); ++y) {
    JSAMPLE* stored = line.data();
    jpeg_read_scanlines(&jpeg, &stored, 1);
    is_ink ? put_inks(stored, jpeg.saw_Adobe_marker != 0, picture.row(y)) : put_on_white(stored, false, picture.row(y));
  }
  jpeg_finish_decompress(&jpeg);
  return picture;
}

/// 1 means upright, which is also what a missing tag means.
int exif_orientation(std::string_view jpeg) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(jpeg.data()), jpeg.size()), exif_data_unref);
  const ExifEntry* entry = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
}

Picture turn_upright(Picture stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;

  Picture upright(transposed ? stored.height() : stored.width(), transposed ? stored.width() : stored.height());
  for (int64_t y = 0; y < upright.height(); ++y) {
    uint16_t* target = upright.row(y).data();
    for (int64_t x = 0; x < upright.width(); ++x) {
      int64_t row = transposed ? x : y;
      int64_t column = transposed ? y : x;
      if (from_bottom) row = stored.height() - 1 - row;
      if (from_right) column = stored.width() - 1 - column;
      target = std::copy_n(&stored.row(row)[column * Picture::channels], Picture::channels, target);
    }
  }
  return upright;
}

}  // namespace

Picture decode_jpeg(std::string_view content) {
  return turn_upright(decode_as_stored(content), exif_orientation(content));
}

extern "C" {
[[gnu::visibility("default")]] decltype(decode_jpeg)* tenon_decode_jpeg = decode_jpeg;
}

}  // namespace tenon::cli
