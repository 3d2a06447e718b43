#include "cpu/stage.hpp"

#include <cstring>
#include <utility>

#include "cpu/encoding.hpp"
#include "cpu/winograd.hpp"

namespace tenon::cpu {
namespace {

// Enough pixels for up to four vectors of sums, if they are adjacent on both sides.
int64_t pixels_to_fold(const BandedLayer& banded, const Destination& destination, const Kernels& kernels) {
  const Layer& layer = banded.layer;
  const int64_t channels = layer.output_channels;
  const bool are_adjacent = layer.columns.stride == 1 &&
                            banded.pixel_stride == channels * size_of(banded.operand.format) &&
                            destination.pixel_stride == channels * size_of(destination.encoding.format);
  if (!layer.is_channelwise() || !layer.node->as<op::Conv>() || layer.residual || !are_adjacent) return 1;
  const int64_t vector_bytes = int64_t{4} * kernels.lanes;
  const bool slides_under_mask = kernels.has_masks && layer.mac == Mac::sliding_pairs;
  if (banded.pixel_stride >= vector_bytes || (slides_under_mask && 2 * banded.pixel_stride > vector_bytes)) return 1;
  return std::min(vector_bytes / channels, layer.columns.output);
}

PackedProduct product_of(const Graph& graph, const BandedLayer& banded, const Destination& destination,
                         Machine& machine) {
  const Layer& layer = banded.layer;
  if (layer.is_rescaled()) {
    BandedLayer rounded = banded;
    rounded.pixel_stride = banded.rounded_pixel_bytes();
    rounded.row_stride = layer.columns.output * rounded.pixel_stride;
    return {graph, rounded, destination, machine};
  }
  if (!layer.is_winograd()) {
    BandedLayer folded = banded;
    folded.layer.fold = pixels_to_fold(banded, destination, machine.kernels);
    return {graph, folded, destination, machine};
  }
  const int64_t from = points_stride(layer);
  const int64_t to = sums_stride(layer);
  const BandedLayer products{products_at_points(layer), {}, true, from, from, 0, 0, banded.tiles_at_once};
  return {graph, products, {{}, to, to}, machine};
}

}  // namespace

Stage::Stage(const Graph& graph, const BandedLayer& banded, const Destination& destination, Machine& machine, int tasks)
    : kernels_(machine.kernels),
      pool_(machine.pool),
      tasks_(tasks),
      banded_(banded),
      destination_(destination),
      product_(product_of(graph, banded, destination, machine)) {
  banded_.layer.node = banded_.layer.last_node = nullptr;
  const Layer& layer = banded.layer;
  if (!layer.is_winograd()) return;
  tile_channels_ = pack_tile_channels(graph, layer);
  const int64_t residual_pixel = layer.residual ? layer.residual->pixel_stride : 0;
  winograd_ = {.tile = static_cast<int>(layer.rows.tile),
               .quantized = layer.mac != Mac::dense_real,
               .input_channels = static_cast<int>(layer.input_channels),
               .output_channels = static_cast<int>(layer.output_channels),
               .input_row = banded.row_stride,
               .input_pixel = banded.pixel_stride,
               .output_row = destination.row_stride,
               .output_pixel = destination.pixel_stride,
               .residual_row = layer.columns.output * residual_pixel,
               .residual_pixel = residual_pixel,
               .biases = tile_channels_.initial.data(),
               .epilogue = epilogue_of(graph, layer, destination.encoding)};
  winograd_.epilogue.scales = tile_channels_.scales.data();
}

void Stage::run(Range rows, Range panels, const Memory& memory) const {
  const Layer& layer = banded_.layer;
  if (layer.is_winograd()) {
    run_tiles(rows, memory);
  } else if (layer.is_rescaled()) {
    run_rescaled(rows, panels, memory);
  } else {
    product_.run(rows, panels, memory.input, memory.residual, memory.output, nullptr, memory.scratch);
  }
  if (!layer.activation) return;
  const Range channels = layer.is_winograd() ? Range{0, layer.output_channels} : product_.channels_of(panels);
  activate(*layer.activation, rows.size(), channels, memory.output + channels.begin * 4);
}

// The band is still in cache, so a second pass costs less than choices in the kernel's own loop would.
void Stage::activate(const Activation& activation, int64_t rows, Range channels, std::byte* output) const {
  struct Axis {
    int64_t count;
    ptrdiff_t stride;
  };
  Axis outer{rows, destination_.row_stride};
  Axis inner{banded_.layer.columns.output, destination_.pixel_stride};
  if (inner.count == 1 || outer.stride < inner.stride) std::swap(outer, inner);
  if (outer.stride == inner.count * inner.stride) inner.count *= std::exchange(outer.count, 1);
  const OperatorKernels& kernels = kernels_.operators;
  for (int64_t line = 0; line < outer.count; ++line, output += outer.stride) {
    if (!activation.slopes.empty()) {
      const BinaryArguments arguments{
          BinaryKernel::prelu, {},     {},          {}, 1, 1, full_range({DataType::float32, {}}),
          {inner.stride, 4},   {0, 4}, inner.stride};
      kernels.binary(arguments, {inner.count, channels.size()}, output,
                     reinterpret_cast<const std::byte*>(&activation.slopes[channels.begin]), output);
    } else if (inner.stride == channels.size() * 4) {
      kernels.unary(activation.unary, inner.count * channels.size(), output, output);
    } else {
      for (int64_t pixel = 0; pixel < inner.count; ++pixel)
        kernels.unary(activation.unary, channels.size(), output + pixel * inner.stride, output + pixel * inner.stride);
    }
  }
}

void Stage::run_rescaled(Range rows, Range panels, const Memory& memory) const {
  const int64_t depth = banded_.layer.input_channels;
  const int64_t width = banded_.layer.columns.output;
  const int64_t pixel_bytes = banded_.rounded_pixel_bytes();
  auto* const scales = reinterpret_cast<float*>(memory.scratch + banded_.band_rows * width * pixel_bytes);
  for (int64_t row = 0; row < rows.size(); ++row) {
    kernels_.round_rows({width, depth}, memory.input + row * banded_.row_stride, banded_.pixel_stride,
                        memory.scratch + row * width * pixel_bytes, pixel_bytes, scales + row * width);
  }
  product_.run(rows, panels, memory.scratch, memory.residual, memory.output, scales);
}

void Stage::run_tiles(Range rows, const Memory& memory) const {
  const Layer& layer = banded_.layer;
  const int64_t size = winograd_.tile;
  const int64_t across = divide_up(layer.columns.output, size);
  const int64_t count = divide_up(rows.size(), size) * across;
  const int64_t from = points_stride(layer);
  const int64_t to = sums_stride(layer);
  std::byte* const sums = memory.scratch + banded_.tiles_at_once * from;
  for (int64_t first = 0; first < count; first += banded_.tiles_at_once) {
    const int64_t tiles = std::min(banded_.tiles_at_once, count - first);
    const auto for_each_tile = [&](const auto& visit) {
      pool_.run(tasks_, [&](int task) {
        const Range own = part_of(tiles, task, tasks_);
        int64_t row = (first + own.begin) / across * size;
        int64_t column = (first + own.begin) % across * size;
        for (int64_t tile = own.begin; tile < own.end; ++tile) {
          visit(tile, row, column);
          column += size;
          if (column >= layer.columns.output) row += size, column = 0;
        }
      });
    };
    for_each_tile([&](int64_t tile, int64_t row, int64_t column) {
      kernels_.to_points(winograd_, memory.input + row * winograd_.input_row + column * winograd_.input_pixel,
                         memory.scratch + tile * from);
    });
    pool_.run(tasks_, [&](int task) {
      const Range points = part_of(point_count(layer), task, tasks_);
      const int64_t panels = product_.panel_count() / point_count(layer);
      product_.run({0, tiles}, {points.begin * panels, points.end * panels}, memory.scratch, nullptr, sums);
    });
    for_each_tile([&](int64_t tile, int64_t row, int64_t column) {
      const Block used{std::min(size, rows.size() - row), std::min(size, layer.columns.output - column)};
      const std::byte* residual =
          memory.residual + (rows.begin + row) * winograd_.residual_row + column * winograd_.residual_pixel;
      kernels_.from_points(winograd_, used, sums + tile * to, residual,
                           memory.output + row * winograd_.output_row + column * winograd_.output_pixel);
    });
  }
}

void Stage::pad(std::byte* start, int64_t bytes) const { std::memset(start, banded_.operand.offset, bytes); }

int64_t Stage::residual_picture_bytes() const {
  const Layer& layer = banded_.layer;
  return layer.rows.output * layer.columns.output * layer.residual->pixel_stride;
}

}  // namespace tenon::cpu
