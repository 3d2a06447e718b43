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

// Adds the step that calls `resize_rows(sampling, row_taps, picture, to)` on each picture's share of a task.
template <class ResizeRows>
void add_pictures(const Compilation& compilation, const Node& node, Sampling sampling, ResizeRows resize_rows) {
  const int64_t height = std::ssize(sampling.rows);
  const int64_t all_rows = sampling.pictures * height;
  const auto count = static_cast<double>(compilation.graph.info(node.output()).element_count());
  const int tasks = compilation.machine.task_count(count / 4, all_rows);
  compilation.add_tasks(
      node.inputs, node.output(), tasks,
      [=, sampling = std::move(sampling), resize_rows = std::move(resize_rows)](HostProgram::Operands operands,
                                                                                int task) {
        const Range part = part_of(all_rows, task, tasks);
        for (int64_t row = part.begin; row < part.end;) {
          const auto taps =
              std::span(sampling.rows).subspan(row % height, std::min(height - row % height, part.end - row));
          resize_rows(sampling, taps, operands[0] + row / height * sampling.picture_bytes,
                      operands[1] + row * sampling.output_row_bytes());
          row += std::ssize(taps);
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

void copy_nearest(const Gatherer& gatherer, std::span<const BlendTap> rows, int64_t row_bytes, const std::byte* picture,
                  std::byte* to) {
  const size_t most_rows = row_bytes > 4096 ? 1 : 8;
  for (size_t first = 0, end = 0; first < rows.size(); first = end) {
    // A few inputs, evenly spaced, of which each fills as many adjacent outputs.
    size_t copies = 1;
    while (first + copies < rows.size() && rows[first + copies].low == rows[first].low) ++copies;
    end = first + copies;
    const ptrdiff_t apart = end < rows.size() ? rows[end].low - rows[first].low : 0;
    const auto goes_on = [&](size_t row) { return rows[row].low == rows[row - copies].low + apart; };
    while (end < first + most_rows * copies && end + copies <= rows.size() && goes_on(end) && goes_on(end + copies - 1))
      end += copies;
    gatherer.run((end - first) / copies, picture + rows[first].low, apart, to + first * row_bytes, copies * row_bytes);
    for (size_t row = first; copies > 1 && row < end; row += copies) {
      for (size_t copy = row + 1; copy < row + copies; ++copy)
        std::memcpy(to + copy * row_bytes, to + row * row_bytes, row_bytes);
    }
  }
}

void add_nearest(const Compilation& compilation, const Node& node, Sampling geometry) {
  if (geometry.output_row_bytes() <= 128 && geometry.output_row_bytes() * std::ssize(geometry.rows) <= 4096 &&
      geometry.pictures <= 4096)
    join_rows(geometry);
  std::vector<ptrdiff_t> offsets(geometry.columns.size());
  std::ranges::transform(geometry.columns, offsets.begin(), &BlendTap::low);
  Gatherer gatherer(compilation.kernels(), std::move(offsets), geometry.pixel_bytes, geometry.row_bytes);
  add_pictures(compilation, node, std::move(geometry),
               [gatherer = std::move(gatherer)](const Sampling& sampling, std::span<const BlendTap> rows,
                                                const std::byte* picture, std::byte* to) {
                 copy_nearest(gatherer, rows, sampling.output_row_bytes(), picture, to);
               });
}

void add_linear(const Compilation& compilation, const Node& node, Sampling geometry) {
  add_pictures(compilation, node, std::move(geometry),
               [encoding = encoding_of(compilation.graph.info(node.output())), blend = compilation.kernels().blend](
                   const Sampling& sampling, std::span<const BlendTap> rows, const std::byte* picture, std::byte* to) {
                 blend({encoding, sampling.columns.data(), std::ssize(sampling.columns), sampling.channels,
                        sampling.resizes_rows, sampling.picture_bytes},
                       rows.data(), std::ssize(rows), picture, to);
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
