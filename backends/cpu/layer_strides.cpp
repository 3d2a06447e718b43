#include "cpu/layer_strides.hpp"

#include <optional>
#include <utility>

namespace tenon::cpu {
namespace {

// Kernels reach a row of output with 32-bit offsets.
constexpr int64_t longest_row = int64_t{1} << 28;

bool has_adjacent_channels(const TensorInfo& info, std::span<const int64_t> strides) {
  return info.shape.back() == 1 || strides.back() == static_cast<int64_t>(size_of(info.type));
}

// The distance between pixels, if it is the same throughout. No strides means dense.
std::optional<int64_t> even_pixel_stride(const TensorInfo& info, std::span<const int64_t> strides) {
  int64_t pixel_stride = info.shape.back() * static_cast<int64_t>(size_of(info.type));
  if (strides.empty()) return pixel_stride;
  int64_t inner_pixels = 1;
  for (int axis = info.rank() - 2; axis >= 0; inner_pixels *= info.shape[axis--]) {
    if (info.shape[axis] == 1) continue;
    if (inner_pixels == 1) pixel_stride = strides[axis];
    if (strides[axis] != pixel_stride * inner_pixels) return {};
  }
  return pixel_stride;
}

std::optional<ImageStrides> input_strides(const Layer& layer, const TensorInfo& info,
                                          std::span<const int64_t> strides) {
  if (const std::optional<int64_t> pixel = even_pixel_stride(info, strides)) {
    const int64_t row = layer.columns.input * *pixel;
    return ImageStrides{layer.rows.input * row, row, *pixel};
  }
  if (info.shape != Shape{layer.batch, layer.rows.input, layer.columns.input, layer.input_channels}) return {};
  return ImageStrides{strides[0], strides[1], strides[2]};
}

}  // namespace

void skip_unread(Extent& extent, int64_t& stride) {
  if (extent.kernel > 1 || extent.is_padded() || extent.output == 1 || extent.stride > longest_row / stride) return;
  stride *= std::exchange(extent.stride, 1);
  extent.input = extent.output;
}

bool can_stride(const Graph& graph, const Layer& layer, ValueId value, std::span<const int64_t> strides) {
  const TensorInfo& info = graph.info(value);
  if (layer.is_phase() || !has_adjacent_channels(info, strides)) return false;
  if (layer.from_planes && value == layer.input()) return false;
  const bool is_residual = layer.residual && layer.residual->value == value;
  if (value == layer.input() && !is_residual) return input_strides(layer, info, strides).has_value();
  // An activation would be called for each pixel's few channels.
  if (value == layer.output() && layer.activation && layer.output_channels < 32) return false;
  const std::optional<int64_t> pixel_stride = even_pixel_stride(info, strides);
  return pixel_stride && *pixel_stride * layer.columns.output < longest_row;
}

void set_strides(const Graph& graph, const Aliases& aliases, Layer& layer) {
  const auto pixel_stride = [&](ValueId value) {
    return *even_pixel_stride(graph.info(value), aliases[value].strides);
  };
  const ValueId input = layer.node->inputs[0];
  layer.input_strides = *input_strides(layer, graph.info(input), aliases[input].strides);
  if (!layer.is_phase() && !layer.from_planes && !layer.node->as<op::ConvTranspose>()) {
    skip_unread(layer.rows, layer.input_strides.row);
    skip_unread(layer.columns, layer.input_strides.pixel);
  }
  const int64_t pixel = pixel_stride(layer.output());
  const Phase& rows = layer.rows.phase;
  const Phase& columns = layer.columns.phase;
  const int64_t row = columns.all_outputs * pixel;
  layer.output_strides = {rows.all_outputs * row, rows.step * row, columns.step * pixel};
  layer.output_offset = rows.start * row + columns.start * pixel;
  if (layer.residual) layer.residual->pixel_stride = pixel_stride(layer.residual->value);
}

}  // namespace tenon::cpu
