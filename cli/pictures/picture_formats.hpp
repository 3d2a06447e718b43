// One decoder for each format. Each throws if it sees any damage.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace tenon::cli {

/// Rows of red, green, blue and alpha, as the file stores them.
class RgbaPixels {
 public:
  /// Uninitialized, so that a size which a damaged header claims takes no memory. Throws for none or too many.
  RgbaPixels(int64_t width, int64_t height);

  int width() const { return width_; }
  int height() const { return height_; }
  std::span<uint16_t> row(int index) const { return {samples_.get() + size_t{4} * width_ * index, size_t{4} * width_}; }

 private:
  int width_;
  int height_;
  std::unique_ptr<uint16_t[]> samples_;
};

RgbaPixels decode_png(std::string_view content);
RgbaPixels decode_jpeg(std::string_view content);
RgbaPixels decode_bmp(std::string_view content);

[[noreturn]] void fail_cut_off();
[[noreturn]] void fail_damaged(std::string_view reason);

}  // namespace tenon::cli
