#include <png.h>

#include <bit>
#include <memory>
#include <new>

#include "codecs/codecs.hpp"
#include "codecs/picture_decoding.hpp"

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

/// The rows come out as red, green, blue and perhaps alpha. Widening them here is several times as fast as in libpng.
template <class Sample>
void read_rows(png_struct* png, png_info* info, Picture& picture) {
  png_set_expand(png);
  png_set_gray_to_rgb(png);
  if constexpr (std::endian::native == std::endian::little) png_set_swap(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  const bool has_alpha = png_get_channels(png, info) > Picture::channels;
  const size_t length = png_get_rowbytes(png, info) / sizeof(Sample);
  // Each pass of an interlaced picture adds to what the earlier ones left.
  const size_t kept_rows = passes == 1 ? 1 : picture.height();
  const auto rows = std::make_unique_for_overwrite<Sample[]>(kept_rows * length);
  for (int pass = 1; pass <= passes; ++pass) {
    for (int y = 0; y < picture.height(); ++y) {
      Sample* stored = &rows[y % kept_rows * length];
      png_read_row(png, reinterpret_cast<png_byte*>(stored), nullptr);
      if (pass == passes) put_on_white(stored, has_alpha, picture.row(y));
    }
  }
}

}  // namespace

Picture decode_png(std::string_view content) {
  const Decoder decoder;
  png_struct* png = decoder.png;
  png_info* info = decoder.info;
  if (info == nullptr) throw std::bad_alloc();
  png_set_read_fn(png, &content, read_bytes);
  // Warnings are errors, so skip the chunks that hold no pixels: sound files often have faulty colour profiles.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_set_chunk_malloc_max(png, 0);
  png_read_info(png, info);
  Picture picture(png_get_image_width(png, info), png_get_image_height(png, info));
  (png_get_bit_depth(png, info) == 16 ? read_rows<uint16_t> : read_rows<uint8_t>)(png, info, picture);
  png_read_end(png, info);
  return picture;
}

extern "C" {
[[gnu::visibility("default")]] decltype(decode_png)* tenon_decode_png = decode_png;
}

}  // namespace tenon::cli
