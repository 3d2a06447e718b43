#include <png.h>

#include <bit>
#include <cstring>
#include <new>
#include <vector>

#include "pictures/picture_formats.hpp"

namespace tenon::cli {
namespace {

void report(png_struct* /*png*/, const char* message) { fail_damaged(message); }

void read_bytes(png_struct* png, png_byte* target, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (rest.size() < count) fail_cut_off();
  rest.remove_prefix(rest.copy(reinterpret_cast<char*>(target), count));
}

struct Decoder {
  png_struct* png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, report, report);
  png_info* info = png_create_info_struct(png);

  ~Decoder() { png_destroy_read_struct(&png, &info, nullptr); }
};

/// Makes samples of the bytes in the first half of each row, several times as fast as libpng would.
void widen_rows(const RgbaPixels& pixels) {
  const size_t length = pixels.row(0).size();
  std::vector<png_byte> copy(length);
  png_byte* bytes = copy.data();
  for (int y = 0; y < pixels.height(); ++y) {
    uint16_t* samples = pixels.row(y).data();
    std::memcpy(bytes, samples, length);
#pragma omp simd
    for (size_t at = 0; at < length; ++at) samples[at] = bytes[at] * 257;
  }
}

}  // namespace

RgbaPixels decode_png(std::string_view content) {
  const Decoder decoder;
  png_struct* png = decoder.png;
  png_info* info = decoder.info;
  if (info == nullptr) throw std::bad_alloc();
  png_set_read_fn(png, &content, read_bytes);
  // Warnings are errors, so skip the chunks that hold no pixels: sound files often have faulty colour profiles.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_set_chunk_malloc_max(png, 0);
  png_read_info(png, info);
  RgbaPixels pixels(png_get_image_width(png, info), png_get_image_height(png, info));

  const bool is_deep = png_get_bit_depth(png, info) == 16;
  png_set_expand(png);
  png_set_gray_to_rgb(png);
  png_set_add_alpha(png, UINT16_MAX, PNG_FILLER_AFTER);
  if constexpr (std::endian::native == std::endian::little) png_set_swap(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  for (int pass = 0; pass < passes; ++pass) {
    for (int y = 0; y < pixels.height(); ++y)
      png_read_row(png, reinterpret_cast<png_byte*>(pixels.row(y).data()), nullptr);
  }
  png_read_end(png, info);
  if (!is_deep) widen_rows(pixels);
  return pixels;
}

}  // namespace tenon::cli
