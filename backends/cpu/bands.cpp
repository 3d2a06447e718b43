#include "cpu/bands.hpp"

#include <array>
#include <utility>

#include "cpu/encoding.hpp"
#include "cpu/winograd.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t cache_bytes = 256 * 1024;  // the part of the second-level cache that a chain can count on

struct BandSize {
  int64_t bytes;  // of input and output
  int64_t least_pixels;
  bool has_slack;  // so that the rows which two bands share seldom have to move back to the top
  int64_t tiles;
};
constexpr std::array<BandSize, band_sizes> band_size_table = {{{80 << 10, 72, true, 24},
                                                               {32 << 10, 48, false, 12},
                                                               {16 << 10, 32, false, 12},
                                                               {8 << 10, 20, false, 6},
                                                               {4 << 10, 10, false, 6},
                                                               {0, 1, false, 6},
                                                               {0, 1, false, 4}}};

int64_t weight_bytes(const BandedLayer& banded, int lanes) {
  const int64_t tile = banded.layer.rows.tile;
  const bool narrow = (banded.layer.mac == Mac::dense_narrow_pairs && tile == 1) || banded.layer.is_rescaled();
  return banded.vectors * banded.steps * tile * tile * lanes * (narrow ? 2 : 4);
}

bool can_read_in_place(const Layer& layer, Encoding stored, Encoding operand, const Kernels& kernels) {
  const int64_t size = size_of(operand.format);
  const int step_bytes = layer.mac == Mac::dense_bytes ? kernels.steps.bytes_at_once : 4;
  const bool reads_past_pixel = layer.is_channelwise() ? layer.input_channels * size < 4 * kernels.lanes
                                                       : !layer.is_dot() && layer.depth() * size % step_bytes != 0;
  const bool taps_are_adjacent = layer.input_strides.pixel == layer.input_channels * size &&
                                 (layer.columns.input > 1 || layer.input_strides.row == layer.input_strides.pixel);
  const bool offsets_fit = layer.input_strides.row * layer.rows.span(2) < int64_t{1} << 28;
  // The row of zeros has the input's strides, which may be those of a far wider tensor.
  const bool skips_padding = layer.mac == Mac::sliding_real && !layer.swapped && !layer.residual &&
                             layer.input_strides.pixel <= 8 * layer.input_channels * size &&
                             layer.columns.padded_input() * layer.input_strides.pixel < 1 << 28 &&
                             layer.rows.input < 1 << 30;
  const bool needs_padding = (layer.rows.is_padded() || layer.columns.is_padded()) && !skips_padding;
  return layer.is_loaded_as_it_lies() && operand.format == stored.format && !reads_past_pixel && !needs_padding &&
         offsets_fit && (taps_are_adjacent || layer.taps() == 1 || layer.is_channelwise());
}

int64_t buffer_pixel_stride(const Layer& layer, Encoding operand, int lanes) {
  const int64_t dense = layer.operand_channels() * size_of(operand.format);
  if (!layer.is_channelwise() || dense < int64_t{4} * lanes) return dense;
  // Whole vectors keep loads aligned, and an odd number of cache lines spreads a window over the cache's sets.
  const int64_t aligned = round_up(dense, int64_t{4} * lanes);
  return aligned % 512 == 0 ? aligned + 64 : aligned;
}

// For each vector of sums.
int64_t step_count(const Layer& layer, Encoding operand, int lanes) {
  if (layer.is_winograd())
    return divide_up(point_count(layer) * layer.depth() * size_of(operand.format),
                     4 * layer.rows.tile * layer.rows.tile);
  const int64_t steps =
      divide_up(layer.taps() * layer.depth() * (layer.is_rescaled() ? 2 : size_of(operand.format)), 4);
  if (layer.is_twin()) return divide_up(steps, 2);
  return layer.is_dot() ? divide_up(steps * layer.output_channels / layer.groups, lanes) : steps;
}

bool is_flat(const Layer* layer) {
  const ImageStrides& strides = layer->input_strides;
  return layer->is_pointwise() && !layer->is_channelwise() && !layer->is_phase() && !layer->from_planes &&
         strides.row == layer->columns.input * strides.pixel && strides.picture == layer->rows.input * strides.row;
}

// Independent pixels form one column, which can be cut anywhere.
void flatten(Layer& layer) {
  layer.rows.output *= std::exchange(layer.batch, 1) * std::exchange(layer.columns, {}).output;
  layer.rows.input = layer.rows.output;
  layer.input_strides.row = layer.input_strides.pixel;
  layer.output_strides.row = layer.output_strides.pixel;
}

// In a picture of a few long rows, the padded rows of one band would outweigh the whole tensor.
bool is_worth_swapping(std::span<const Layer* const> layers) {
  const auto can_swap = [](const Layer* layer) {
    return (layer->is_channelwise() || layer->taps() == 1) && !layer->residual &&
           !layer->node->as<op::ConvTranspose>() && !layer->is_zone && !layer->from_planes &&
           !layer->node->as<op::Pool>() &&
           std::max(layer->input_strides.picture, layer->output_strides.picture) < int64_t{1} << 28;
  };
  const Layer& last = *layers.back();
  return last.rows.output <= 16 && last.columns.output >= 4 * last.rows.output && std::ranges::all_of(layers, can_swap);
}

void swap_axes(Layer& layer) {
  layer.swapped = true;
  std::swap(layer.rows, layer.columns);
  std::swap(layer.input_strides.row, layer.input_strides.pixel);
  std::swap(layer.output_strides.row, layer.output_strides.pixel);
}

int64_t rows_per_task(const Chain& chain) {
  const Layer& last = chain.layers.back().layer;
  const int64_t tile_rows = last.batch * divide_up(last.rows.output, last.rows.tile);
  return divide_up(tile_rows, chain.splits_channels ? 1 : chain.tasks) * last.rows.tile;
}

}  // namespace

int64_t BandedLayer::buffer_bytes() const {
  if (layer.is_rescaled())
    return row_buffer_bytes() + round_up(band_rows * layer.columns.output * (rounded_pixel_bytes() + 4), 64);
  if (layer.weight_shift != 0) return row_buffer_bytes() + round_up(band_rows * layer.columns.output * 4, 64);
  if (!layer.is_winograd()) return row_buffer_bytes() + zero_bytes();
  return row_buffer_bytes() + tiles_at_once * (points_stride(layer) + sums_stride(layer));
}

int64_t Chain::buffer_bytes() const {
  int64_t bytes = 0;
  for (const BandedLayer& banded : layers) bytes += banded.buffer_bytes();
  return bytes;
}

std::optional<ValueId> Chain::overwritable() const {
  const Layer& first = layers.front().layer;
  const Layer& last = layers.back().layer;
  // Winograd's tiles do not overlap, and nor do their vectors if every instruction set's divides the channels.
  if (last.is_winograd() && last.residual && last.output_channels % 16 == 0) {
    const auto adds_it = [&](const BandedLayer& banded) {
      return banded.layer.residual && banded.layer.residual->value == last.residual->value;
    };
    if (first.input() != last.residual->value && std::ranges::count_if(layers, adds_it) == 1)
      return last.residual->value;
  }
  const auto reads_ahead = [&](const BandedLayer& banded) {
    const Layer& layer = banded.layer;
    return layer.rows.span(1) > layer.rows.pad && layer.rows.output == layer.rows.input &&
           (!layer.residual || layer.residual->value != first.input());
  };
  const bool trails_input = tasks == 1 && !first.swapped && !first.from_planes && !first.is_phase() &&
                            !layers.front().reads_in_place && std::ranges::all_of(layers, reads_ahead) &&
                            last.output_strides.row == first.input_strides.row &&
                            last.output_strides.picture == first.input_strides.picture;
  return trails_input ? std::optional(first.input()) : std::nullopt;
}

void link(const Graph& graph, std::span<const Layer* const> layers, const Kernels& kernels, Chain& chain) {
  const bool flat = std::ranges::all_of(layers, is_flat);
  const bool swaps = !flat && is_worth_swapping(layers);
  chain.layers.clear();
  for (const Layer* source : layers) {
    Layer layer = *source;
    if (flat) flatten(layer);
    if (swaps) swap_axes(layer);
    const Encoding operand = operand_encoding(graph, layer, kernels);
    const bool in_place =
        chain.layers.empty() && can_read_in_place(layer, encoding_of(graph.info(layer.input())), operand, kernels);
    const int64_t pixel_stride =
        in_place ? layer.input_strides.pixel : buffer_pixel_stride(layer, operand, kernels.lanes);
    const int64_t row_stride = in_place ? layer.input_strides.row : layer.columns.padded_input() * pixel_stride;
    const int64_t vectors = layer.groups * divide_up(layer.output_channels / layer.groups, kernels.lanes);
    const int64_t steps = step_count(layer, operand, kernels.lanes);
    chain.layers.push_back({std::move(layer), operand, in_place, pixel_stride, row_stride, vectors, steps});
  }
}

void choose_rows(Chain& chain, int band_size, int lanes) {
  const BandSize& size = band_size_table.at(band_size);
  const Layer& last = chain.layers.back().layer;
  int64_t output_row_bytes = last.output_strides.row * (last.swapped ? last.columns.output : 1);
  int64_t needed_rows = rows_per_task(chain);
  for (auto banded = chain.layers.rbegin(); banded != chain.layers.rend(); ++banded) {
    const Extent& rows = banded->layer.rows;
    const int64_t width = banded->layer.columns.output;
    const int64_t row_bytes = banded->row_stride * rows.stride + output_row_bytes;
    // Weights that do not stay in cache are fetched again for each band.
    const int64_t least_pixels = banded->layer.is_winograd()
                                     ? size.tiles * rows.tile * rows.tile
                                     : size.least_pixels * (weight_bytes(*banded, lanes) > cache_bytes / 2 ? 4 : 1);
    const int64_t within_offsets = std::max<int64_t>((int64_t{1} << 28) / row_bytes, 1);
    const int64_t wanted = std::min(std::max(size.bytes / row_bytes, divide_up(least_pixels, width)), within_offsets);
    needed_rows = std::min(needed_rows, rows.output);
    banded->band_rows = round_up(wanted + wanted / 4 >= needed_rows ? needed_rows : wanted, rows.tile);
    if (banded->layer.is_winograd()) {
      const int64_t tiles = banded->band_rows / rows.tile * divide_up(width, rows.tile);
      banded->tiles_at_once = tiles <= size.tiles + size.tiles / 3 ? tiles : size.tiles;
    }
    const int64_t shared_rows = rows.span(1) - rows.stride * rows.tile;
    const int64_t slack =
        size.has_slack && shared_rows > 0 ? std::max(banded->band_rows, 3 * shared_rows / rows.stride) : 0;
    banded->buffer_rows = rows.span(std::min(banded->band_rows + slack, needed_rows));
    output_row_bytes = banded->row_stride;
    needed_rows = rows.span(needed_rows);
  }
}

double estimate_cycles(const Chain& chain, int lanes) {
  const Layer& last = chain.layers.back().layer;
  const double share = chain.splits_channels ? 1.0 / chain.tasks : 1;
  int64_t rows = std::min(rows_per_task(chain), last.rows.output);
  const double pictures = real(rows_per_task(chain)) / real(rows);
  // The output goes to memory and comes back.
  double cycles = real(rows * last.columns.output * chain.layers.back().vectors) * share;
  int64_t working_bytes = chain.buffer_bytes();
  for (auto banded = chain.layers.rbegin(); banded != chain.layers.rend(); ++banded) {
    const Layer& layer = banded->layer;
    const int64_t bands = divide_up(rows, banded->band_rows);
    const double per_vector =
        real(banded->steps) * (layer.is_channelwise() && layer.mac != Mac::sliding_real ? 1.0 : 0.6) +
        (layer.activation ? 4 : 0) + (layer.is_dot() ? 12 : 0) + (layer.is_twin() ? 1 : 0) +
        (layer.is_winograd() ? 10 + 50 / real(banded->tiles_at_once) : 2);
    const double per_band =
        200 + real(banded->vectors) * (20 + 2 * per_vector) + real(weight_bytes(*banded, lanes)) / 64;
    const double computing = real(rows * layer.columns.output * banded->vectors) * per_vector + real(bands) * per_band;
    // Weights arrive during the products. Those that outgrow the cache arrive again for each band or batch of tiles.
    const int64_t tiles = divide_up(rows, layer.rows.tile) * divide_up(layer.columns.output, layer.columns.tile);
    const int64_t passes = layer.is_winograd() ? divide_up(tiles, banded->tiles_at_once) : bands;
    const int64_t weights = weight_bytes(*banded, lanes);
    cycles += std::max(computing, real(weights * (weights > 2 * cache_bytes ? passes : 1)) / 10) * share;
    if (chain.splits_points()) {
      // The points cross between cores twice.
      const int64_t points_bytes = (banded->buffer_bytes() - banded->row_buffer_bytes()) * passes;
      cycles += real(passes) * 3 * fork_cycles + real(points_bytes) / 8 * share;
    }
    cycles +=
        real((bands - 1) * std::max<int64_t>(layer.rows.span(1) - layer.rows.stride, 0) * banded->row_stride) / 32;
    if (bands > 1) working_bytes += weight_bytes(*banded, lanes);
    // A task with part of a picture computes again the rows that it shares with its neighbours.
    rows = std::min(layer.rows.span(rows), layer.rows.input);
  }
  // A sliding window waits for its input as long as a copy would.
  // Where tasks split the channels, each reads the whole input, much of it from other cores' caches.
  const BandedLayer& first = chain.layers.front();
  cycles += real(rows * first.row_stride) / 24 *
            ((first.reads_in_place && !first.layer.is_sliding() ? 0 : 1) +
             (chain.sweeps() > 1 && chain.splits_channels ? 2 : 0));
  if (chain.layers.size() > 1 && working_bytes > cache_bytes) cycles *= 1 + 0.02 * real(working_bytes) / cache_bytes;
  return cycles * pictures + (chain.tasks > 1 ? fork_cycles : 0);
}

}  // namespace tenon::cpu
