#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "messages.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon::cli {

/// Rows of pixels, each red, green and blue. They lie in the library's heap, whose huge pages spare a fault per 4 KB.
class Picture {
 public:
  static constexpr int channels = 3;
  static constexpr uint16_t white = 65535;

  /// Uninitialized, so that a size which a damaged header claims takes no memory. Throws for none or too many.
  Picture(int64_t width, int64_t height) : width_(static_cast<int>(width)), height_(static_cast<int>(height)) {
    constexpr int64_t most = int64_t{1} << 28;
    if (width <= 0 || height <= 0) fail("the picture has no pixels");
    if (width > most / height)
      fail("the picture claims {} x {} pixels, more than the limit of {}", width, height, most);
    samples_ = allocate_bytes(width * height * channels * sizeof(uint16_t));
  }

  int width() const { return width_; }
  int height() const { return height_; }
  std::span<uint16_t> row(int64_t y) {
    const size_t length = size_t{channels} * width_;
    return {reinterpret_cast<uint16_t*>(samples_.get()) + y * length, length};
  }
  std::span<const uint16_t> row(int64_t y) const { return const_cast<Picture*>(this)->row(y); }

 private:
  int width_;
  int height_;
  std::shared_ptr<std::byte> samples_;
};

/// Whether the content starts as a PNG, JPEG or BMP file does.
bool is_picture(std::string_view content);

/// The picture as a viewer shows it: in colour, upright, and on white where it is transparent.
Picture decode_picture(std::string_view content);

}  // namespace tenon::cli
