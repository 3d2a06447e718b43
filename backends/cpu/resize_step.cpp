// Resizing along one axis or two adjacent ones, seen as [pictures, rows, columns, channels].
#include <cstring>
#include <utility>

#include "core/held_room.hpp"
#include "cpu/encoding.hpp"
#include "cpu/gatherer.hpp"
#include "cpu/steps.hpp"
#include "tenon/graph/geometry.hpp"

namespace tenon::cpu {
namespace {

struct Sampling {
  HeldRoom room;
  std::vector<BlendTap> rows;
  std::vector<BlendTap> columns;
  bool resizes_rows;
  int64_t pictures;
  int64_t channels;
  int64_t pixel_bytes;
  int64_t row_bytes;      // of the input
  int64_t picture_bytes;  // likewise

  int64_t output_row_bytes() const { return std::ssize(columns) * pixel_bytes; }
};

std::vector<BlendTap> taps_in_bytes(const op::Resize& resize, int axis, int64_t input_size, int64_t stride) {
  std::vector<BlendTap> taps;
  for (const ResizeTap& tap : resize_taps(resize, axis, input_size))
    taps.push_back({tap.low * stride, tap.high * stride, tap.weight});
  return taps;
}

std::optional<Sampling> sampling_of(const op::Resize& resize, const TensorInfo& input) {
  const std::span<const int64_t> shape = input.shape;
  std::vector<int> axes;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (resizes_axis(resize, axis, shape[axis])) axes.push_back(axis);
  }
  if (axes.empty() || axes.back() - axes.front() > 1) return {};
  const int last = axes.back();
  const int64_t channels = element_count(shape.subspan(last + 1));
  const int64_t pixel_bytes = channels * static_cast<int64_t>(size_of(input.type));
  const int64_t row_bytes = shape[last] * pixel_bytes;
  const bool resizes_rows = axes.size() == 2;
  const int64_t tap_count = resize.shape[last] + (resizes_rows ? resize.shape[last - 1] : 1);
  return Sampling{hold_room(tap_count, sizeof(BlendTap) + sizeof(ptrdiff_t)),
                  resizes_rows ? taps_in_bytes(resize, last - 1, shape[last - 1], row_bytes) : std::vector<BlendTap>(1),
                  taps_in_bytes(resize, last, shape[last], pixel_bytes),
                  resizes_rows,
                  element_count(shape.first(axes.front())),
                  channels,
                  pixel_bytes,
                  row_bytes,
                  resizes_rows ? shape[last - 1] * row_bytes : row_bytes};
}

// Adds the step that calls `resize_rows(sampling, rows, picture, to)` on each picture's share of a task.
template <class ResizeRows>
void add_pictures(const Compilation& compilation, const Node& node, Sampling sampling, ResizeRows resize_rows) {
  const int64_t height = std::ssize(sampling.rows);
  const int64_t all_rows = sampling.pictures * height;
  const auto count = static_cast<double>(compilation.graph.info(node.output()).element_count());
  const int tasks = compilation.machine.task_count(count / 4, all_rows);
  compilation.add_tasks(node.inputs, node.output(), tasks,
                        [=, sampling = std::move(sampling), resize_rows = std::move(resize_rows)](
                            HostProgram::Operands operands, int task) {
                          const Range part = part_of(all_rows, task, tasks);
                          for (int64_t picture = part.begin / height; picture * height < part.end; ++picture) {
                            const int64_t top = picture * height;
                            const Range rows{std::max<int64_t>(part.begin - top, 0), std::min(part.end - top, height)};
                            resize_rows(sampling, rows, operands[0] + picture * sampling.picture_bytes,
                                        operands[1] + (top + rows.begin) * sampling.output_row_bytes());
                          }
                        });
}

// A small picture's rows are too short to pay for their calls, so each picture is taken as one row.
void join_rows(Sampling& sampling) {
  std::vector<BlendTap> pixels;
  for (const BlendTap& row : sampling.rows) {
    for (const BlendTap& column : sampling.columns) pixels.push_back({row.low + column.low, 0, 0});
  }
  sampling.columns = std::move(pixels);
  sampling.rows.resize(std::exchange(sampling.pictures, 1));
  for (int64_t row = 0; row < std::ssize(sampling.rows); ++row) sampling.rows[row].low = row * sampling.picture_bytes;
  sampling.row_bytes = sampling.picture_bytes;
}

void copy_nearest(const Gatherer& gatherer, std::span<const ptrdiff_t> rows, int64_t row_bytes,
                  const std::byte* picture, std::byte* to) {
  if (gatherer.shares_repeats()) return gatherer.run(std::ssize(rows), {picture, 0, rows.data()}, to, row_bytes);
  for (size_t row = 0; row < rows.size(); ++row, to += row_bytes) {
    if (row > 0 && rows[row] == rows[row - 1]) {
      std::memcpy(to, to - row_bytes, row_bytes);
    } else {
      gatherer.run(1, {picture + rows[row], 0}, to, 0);
    }
  }
}

std::vector<ptrdiff_t> nearest_offsets(std::span<const BlendTap> taps) {
  std::vector<ptrdiff_t> offsets(taps.size());
  std::ranges::transform(taps, offsets.begin(), &BlendTap::low);
  return offsets;
}

void add_nearest(const Compilation& compilation, const Node& node, Sampling geometry) {
  if (geometry.output_row_bytes() <= 128 && geometry.output_row_bytes() * std::ssize(geometry.rows) <= 4096 &&
      geometry.pictures <= 4096)
    join_rows(geometry);
  Gatherer gatherer(compilation.machine.kernels, nearest_offsets(geometry.columns), geometry.pixel_bytes,
                    geometry.row_bytes);
  std::vector<ptrdiff_t> offsets = nearest_offsets(geometry.rows);
  add_pictures(compilation, node, std::move(geometry),
               [gatherer = std::move(gatherer), offsets = std::move(offsets)](const Sampling& sampling, Range rows,
                                                                              const std::byte* picture, std::byte* to) {
                 copy_nearest(gatherer, std::span(offsets).subspan(rows.begin, rows.size()),
                              sampling.output_row_bytes(), picture, to);
               });
}

// None if a pixel fills a good part of a vector by itself.
std::vector<BlendPiece> pieces_of(const Sampling& sampling, int lanes) {
  const int64_t size = sampling.pixel_bytes / sampling.channels;
  if (4 * sampling.channels > lanes || std::ssize(sampling.columns) * sampling.channels > most_blended_at_once ||
      sampling.row_bytes > 1 << 30) {
    return {};
  }
  std::vector<BlendPiece> pieces;
  for (const BlendTap& tap : sampling.columns) {
    for (int64_t channel = 0; channel < sampling.channels; ++channel) {
      const auto lane = [&](ptrdiff_t place) {
        return static_cast<int32_t>((place - pieces.back().from) / size + channel);
      };
      if (pieces.empty() || pieces.back().count == lanes || lane(tap.low) < 0 || lane(tap.high) >= lanes)
        pieces.push_back({.from = static_cast<int32_t>(tap.low)});
      BlendPiece& piece = pieces.back();
      piece.lows[piece.count] = lane(tap.low);
      piece.highs[piece.count] = lane(tap.high);
      piece.weights[piece.count++] = tap.weight;
    }
  }
  return pieces;
}

void add_linear(const Compilation& compilation, const Node& node, Sampling geometry) {
  std::vector<BlendPiece> pieces = pieces_of(geometry, compilation.machine.kernels.lanes);
  add_pictures(
      compilation, node, std::move(geometry),
      [encoding = encoding_of(compilation.graph.info(node.output())), blend = compilation.kernels().blend,
       pieces = std::move(pieces)](const Sampling& sampling, Range rows, const std::byte* picture, std::byte* to) {
        blend({encoding, sampling.columns.data(), std::ssize(sampling.columns), sampling.channels,
               sampling.resizes_rows, sampling.picture_bytes, pieces.empty() ? nullptr : pieces.data()},
              &sampling.rows[rows.begin], rows.size(), picture, to);
      });
}

}  // namespace

bool add_resize(const Compilation& compilation, const Node& node) {
  const auto* resize = node.as<op::Resize>();
  if (resize == nullptr) return false;
  const TensorInfo& input = compilation.graph.info(node.inputs[0]);
  const bool nearest = resize->method == op::Resize::Method::nearest;
  std::optional<Sampling> sampling = nearest || is_encodable(input) ? sampling_of(*resize, input) : std::nullopt;
  if (!sampling) return false;
  (nearest ? add_nearest : add_linear)(compilation, node, std::move(*sampling));
  return true;
}

}  // namespace tenon::cpu
