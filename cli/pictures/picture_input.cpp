#include "pictures/picture_input.hpp"

#include <algorithm>
#include <cmath>

#include "messages.hpp"
#include "pictures/picture.hpp"
#include "pictures/pixel_scaling.hpp"
#include "pictures/resize.hpp"
#include "tensor_values.hpp"

namespace tenon::cli {
namespace {

constexpr int64_t longest_side = 1 << 14;

/// How an input holds a picture. The height and width may be free.
struct Frame {
  Layout layout;
  int64_t channels;
  int64_t height;
  int64_t width;
};

[[noreturn]] void refuse(const TensorSpec& spec, std::string_view remedy) {
  fail("input \"{}\" is {}, {}", spec.name, to_string(spec.info), remedy);
}

bool is_single(int64_t size) { return size == 1 || size == free_dim; }
bool is_channel_count(int64_t size) { return size == 1 || size == 3; }

/// `sizes` are those of an input's last three axes.
std::optional<Frame> find_frame(const TensorSpec& spec, std::span<const int64_t, 3> sizes,
                                std::optional<Layout> layout) {
  if (!layout) {
    const bool first = is_channel_count(sizes[0]);
    const bool last = is_channel_count(sizes[2]);
    if (first == last && (first || sizes[0] == free_dim || sizes[2] == free_dim)) {
      refuse(spec, "which leaves open where its channels are; give --layout nhwc or --layout nchw");
    }
    layout = first ? Layout::channels_first : Layout::channels_last;
  }
  Frame frame = layout == Layout::channels_first ? Frame{*layout, sizes[0], sizes[1], sizes[2]}
                                                 : Frame{*layout, sizes[2], sizes[0], sizes[1]};
  if (frame.channels == free_dim) frame.channels = 3;
  return is_channel_count(frame.channels) ? std::optional(frame) : std::nullopt;
}

std::optional<Frame> find_frame(const TensorSpec& spec, std::optional<Layout> layout) {
  const std::span<const int64_t> shape = spec.info.shape;
  if (shape.size() == 4 && is_single(shape[0])) return find_frame(spec, shape.last<3>(), layout);
  if (shape.size() == 3 && shape[0] == free_dim && shape[2] > 3) {  // a batch of grey pictures
    return Frame{Layout::channels_first, 1, shape[1], shape[2]};
  }
  if (shape.size() == 3) return find_frame(spec, shape.last<3>(), layout);
  if (shape.size() == 2 && is_single(shape[0]) && shape[1] > 1) {  // a square grey picture, flattened
    const int64_t side = std::llround(std::sqrt(shape[1]));
    if (side <= longest_side && side * side == shape[1]) return Frame{Layout::channels_last, 1, side, side};
  }
  return std::nullopt;
}

/// A free side keeps the picture's proportions; with both free, the picture keeps its size.
Frame settle_size(Frame frame, const Picture& picture) {
  const double aspect = static_cast<double>(picture.width()) / picture.height();
  if (frame.height == free_dim && frame.width == free_dim) frame.height = picture.height();
  if (frame.height == free_dim) frame.height = std::max(1LL, std::llround(frame.width / aspect));
  if (frame.width == free_dim) frame.width = std::max(1LL, std::llround(frame.height * aspect));
  return frame;
}

Shape shape_of(const Frame& frame, int rank) {
  if (rank == 2) return {1, frame.height * frame.width};
  Shape shape = frame.layout == Layout::channels_first ? Shape{1, frame.channels, frame.height, frame.width}
                                                       : Shape{1, frame.height, frame.width, frame.channels};
  return {shape.end() - rank, shape.end()};
}

/// By the weights of ITU-R BT.601, in units of 2^-16.
uint16_t grey(const uint16_t* pixel) {
  return (19595U * pixel[0] + 38470U * pixel[1] + 7471U * pixel[2] + 32768) >> 16;
}

/// `ranges` has one for each of the frame's channels. It goes a row at a time, to stay in the cache.
void store_pixels(const Picture& picture, const Frame& frame, std::span<const StoredRange> ranges, bool is_bgr,
                  Tensor& tensor) {
  const bool planar = frame.layout == Layout::channels_first;
  const int64_t plane_count = planar ? frame.channels : 1;
  std::vector<double> values(frame.width * frame.channels);
  const size_t length = values.size() / plane_count;
  for (int64_t y = 0; y < frame.height; ++y) {
    for (int64_t channel = 0; channel < frame.channels; ++channel) {
      const int64_t source = is_bgr ? frame.channels - 1 - channel : channel;
      const auto [black, white] = ranges[channel];
      const uint16_t* pixel = picture.row(y).data();
      for (int64_t x = 0; x < frame.width; ++x, pixel += Picture::channels) {
        const double sample = frame.channels == 1 ? grey(pixel) : pixel[source];
        values[planar ? channel * frame.width + x : x * frame.channels + channel] =
            black + (white - black) * (sample / Picture::white);
      }
    }
    for (int64_t plane = 0; plane < plane_count; ++plane)
      store_values(std::span(values).subspan(plane * length, length), tensor, (plane * frame.height + y) * length);
  }
}

}  // namespace

Tensor picture_input(const Picture& original, const TensorSpec& spec, const PictureOptions& options) {
  const std::optional<Frame> found = find_frame(spec, options.layout);
  if (!found) refuse(spec, "which is not the shape of one grey or colour picture; give a .npy file");
  const Frame frame = settle_size(*found, original);
  if (std::min(frame.height, frame.width) < 1 || std::max(frame.height, frame.width) > longest_side) {
    refuse(spec, fmt::format("for which a side of the picture would not be of 1 to {} pixels", longest_side));
  }
  const std::vector<StoredRange> ranges = stored_ranges(spec, options, static_cast<int>(frame.channels));
  const Picture picture = resize(original, static_cast<int>(frame.width), static_cast<int>(frame.height));
  Tensor tensor({spec.info.type, shape_of(frame, spec.info.rank()), spec.info.quantization});
  store_pixels(picture, frame, ranges, options.bgr, tensor);
  return tensor;
}

}  // namespace tenon::cli
