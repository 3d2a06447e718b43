#include "pictures/picture.hpp"

#include <libexif/exif-data.h>

#include <cstring>
#include <memory>

#include "messages.hpp"
#include "pictures/picture_formats.hpp"

namespace tenon::cli {
namespace {

bool is_png(std::string_view content) { return content.starts_with("\x89PNG"); }
bool is_jpeg(std::string_view content) { return content.starts_with("\xFF\xD8\xFF"); }
bool is_bmp(std::string_view content) { return content.starts_with("BM"); }

/// By the weights of ITU-R BT.601, in units of 2^-16.
uint16_t grey(const uint16_t* pixel) {
  return (19595U * pixel[0] + 38470U * pixel[1] + 7471U * pixel[2] + 32768) >> 16;
}

Picture on_white(const RgbaPixels& pixels) {
  Picture picture{pixels.width(), pixels.height(), 3,
                  std::vector<uint16_t>(size_t{3} * pixels.width() * pixels.height())};
  const uint16_t* pixel = pixels.row(0).data();
  for (auto target = picture.samples.begin(); target != picture.samples.end(); target += 3, pixel += 4) {
    std::memcpy(&*target, pixel, 3 * sizeof(uint16_t));
    const uint32_t alpha = pixel[3];
    if (alpha == Picture::white) continue;
    for (uint16_t& sample : std::span(target, 3))
      sample = Picture::white - (Picture::white - sample) * alpha / Picture::white;
  }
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

  Picture upright{
      transposed ? stored.height : stored.width, transposed ? stored.width : stored.height, stored.channels, {}};
  upright.samples.reserve(stored.samples.size());
  for (int64_t y = 0; y < upright.height; ++y) {
    for (int64_t x = 0; x < upright.width; ++x) {
      int64_t row = transposed ? x : y;
      int64_t column = transposed ? y : x;
      if (from_bottom) row = stored.height - 1 - row;
      if (from_right) column = stored.width - 1 - column;
      const auto pixel = stored.samples.begin() + (row * stored.width + column) * stored.channels;
      upright.samples.insert(upright.samples.end(), pixel, pixel + stored.channels);
    }
  }
  return upright;
}

}  // namespace

RgbaPixels::RgbaPixels(int64_t width, int64_t height) : width_(width), height_(height) {
  constexpr int64_t most = int64_t{1} << 28;
  if (width <= 0 || height <= 0) fail("the picture has no pixels");
  if (width > most / height) fail("the picture claims {} x {} pixels, more than the limit of {}", width, height, most);
  samples_ = std::make_unique_for_overwrite<uint16_t[]>(width * height * 4);
}

void fail_cut_off() { fail("the picture is cut off"); }

void fail_damaged(std::string_view reason) {
  fail("the picture is damaged or of a rare kind ({}); save it again as PNG", reason);
}

bool is_picture(std::string_view content) { return is_png(content) || is_jpeg(content) || is_bmp(content); }

Picture decode_picture(std::string_view content) {
  if (!is_jpeg(content)) return on_white(is_png(content) ? decode_png(content) : decode_bmp(content));
  return turn_upright(on_white(decode_jpeg(content)), exif_orientation(content));
}

Picture to_grey(const Picture& colour) {
  Picture picture{colour.width, colour.height, 1, std::vector<uint16_t>(colour.samples.size() / 3)};
  for (size_t pixel = 0; pixel < picture.samples.size(); ++pixel)
    picture.samples[pixel] = grey(&colour.samples[3 * pixel]);
  return picture;
}

}  // namespace tenon::cli
