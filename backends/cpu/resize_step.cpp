// Resizing along one axis or two adjacent ones, seen as [pictures, rows, columns, channels].
#include <cstring>

#include "core/held_room.hpp"
#include "cpu/encoding.hpp"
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
  int64_t picture_bytes;  // of the input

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

void add_nearest(const Compilation& compilation, const Node& node, Sampling geometry) {
  std::vector<ptrdiff_t> offsets(geometry.columns.size());
  std::ranges::transform(geometry.columns, offsets.begin(), &BlendTap::low);
  add_pictures(compilation, node, std::move(geometry),
               [offsets, gather = compilation.kernels().gather](
                   const Sampling& sampling, std::span<const BlendTap> rows, const std::byte* picture, std::byte* to) {
                 const int64_t row_bytes = sampling.output_row_bytes();
                 for (size_t row = 0; row < rows.size(); ++row, to += row_bytes) {
                   if (row > 0 && rows[row].low == rows[row - 1].low) {
                     std::memcpy(to, to - row_bytes, row_bytes);
                   } else {
                     gather(sampling.pixel_bytes, offsets.data(), std::ssize(offsets), picture + rows[row].low, to);
                   }
                 }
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
