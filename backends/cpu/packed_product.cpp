#include "cpu/packed_product.hpp"

#include <fmt/core.h>

#include <limits>

#include "cpu/encoding.hpp"

namespace tenon::cpu {
namespace {

std::shared_ptr<const PackedWeights> weights_of(const Graph& graph, const Layer& layer, const ProductLayout& layout,
                                                Machine& machine) {
  const size_t size = packed_size(layer, layout);
  const auto pack = [&](std::byte* to) { pack_weights(graph, layer, layout, machine.kernels, to); };
  if (layer.node->as<op::Pool>()) {
    const std::shared_ptr<std::byte> ones = allocate_bytes(size);
    pack(ones.get());
    return std::make_shared<PackedWeights>(PackedWeights{ones});
  }
  const TensorInfo& info = graph.info(layer.node->inputs[1]);
  const auto* matmul = layer.node->as<op::MatMul>();
  const bool transposed = layer.node->as<op::ConvTranspose>() || (matmul != nullptr && !matmul->transpose_b);
  std::string format =
      fmt::format("{} {} {} {} {} {} {} {} ", static_cast<int>(layer.mac), static_cast<int>(info.type),
                  layer.output_channels, layer.fold, layer.groups, layout.weight_runs, layout.run_length, transposed);
  for (const Phase& phase : {layer.rows.phase, layer.columns.phase}) {
    if (layer.node->as<op::ConvTranspose>())
      format += fmt::format("{} {} {} ", phase.first_tap, phase.step, phase.all_taps);
  }
  // The same bytes may serve under two quantizations.
  const auto add_bytes = [&](auto values) {
    if (std::ranges::any_of(values, [](auto value) { return value != 0; }))
      format.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  };
  layout.weight_size == 4 ? add_bytes(info.quantization.scales()) : add_bytes(info.quantization.zero_points());
  return machine.packed(graph.constant(layer.node->inputs[1]), format, size, pack);
}

int32_t input_offset(const BandedLayer& banded, int64_t row, int64_t column) {
  return static_cast<int32_t>(row * banded.row_stride + column * banded.pixel_stride);
}

// It slides along the picture's rows, so that the order of the taps does not depend on whether the axes are swapped.
Slide slide_of(const BandedLayer& banded) {
  const Layer& layer = banded.layer;
  const Extent& along = layer.swapped ? layer.rows : layer.columns;
  const ptrdiff_t down = layer.rows.dilation * banded.row_stride;
  const ptrdiff_t right = layer.columns.dilation * banded.pixel_stride;
  return {.size = static_cast<int>(along.kernel),
          .stride = static_cast<int>(along.stride),
          .dilation = static_cast<int>(along.dilation),
          .width = static_cast<int>(layer.columns.output),
          .down = layer.swapped,
          .along = layer.swapped ? down : right,
          .across = layer.swapped ? right : down,
          .first_column = layer.swapped ? 0 : static_cast<int>(along.pad),
          .end_column = layer.swapped ? std::numeric_limits<int>::max() : static_cast<int>(along.pad + along.input),
          .input_rows = static_cast<int>(layer.rows.input),
          .row_stride = static_cast<int>(layer.rows.stride),
          .row_dilation = static_cast<int>(layer.rows.dilation)};
}

// Folded pixels lie too far apart to share a window's columns.
Mac kernel_mac(const Layer& layer) {
  if (layer.fold == 1 || !layer.is_sliding()) return layer.mac;
  return layer.mac == Mac::sliding_real ? Mac::channelwise_real : Mac::channelwise_pairs;
}

}  // namespace

Epilogue epilogue_of(const Graph& graph, const Layer& layer, Encoding output) {
  const Residual residual = layer.residual.value_or(Residual{layer.output(), 0, 0, {}});
  return {.scales = nullptr,
          .biases = nullptr,
          .clamp = layer.clamp,
          .residual = encoding_of(graph.info(residual.value)),
          .own_scale = residual.own_scale,
          .residual_scale = residual.scale,
          .residual_clamp = residual.clamp,
          .output = output};
}

PackedProduct::PackedProduct(const Graph& graph, const BandedLayer& banded, const Destination& destination,
                             Machine& machine)
    : width_(divide_up(banded.layer.columns.output, banded.layer.fold)),
      top_pad_(banded.layer.rows.pad),
      needs_zeros_(banded.zero_bytes() > 0),
      layout_(banded.layer, machine.kernels),
      weights_(weights_of(graph, banded.layer, layout_, machine)),
      channels_(pack_channels(graph, banded.layer, layout_, *weights_, banded.operand.offset)),
      kernel_(machine.kernels.products[static_cast<int>(kernel_mac(banded.layer))]) {
  const Layer& layer = banded.layer;
  place_pixels(banded, destination);
  place_segments(banded);
  product_ = {.input_pixels = input_pixels_.data(),
              .output_pixels = output_pixels_.data(),
              .segments = segments_.data(),
              .skipped_steps = skipped_steps_.empty() ? nullptr : skipped_steps_.data(),
              .segment_count = static_cast<int>(segments_.size()),
              .segment_steps = static_cast<int>(layout_.segment_steps),
              .last_step_excess = static_cast<int>(
                  (round_up(layout_.run_length, layout_.step_weights) - layout_.run_length) * layout_.weight_size),
              .slide = slide_of(banded),
              .panels = layout_.panels.data(),
              .weights = weights_->bytes.get(),
              .initial = reinterpret_cast<const std::byte*>(channels_.initial.data()),
              .shift_panel = layout_.shift_panel.data(),
              .residual_stride = layer.residual ? layer.residual->pixel_stride : 0,
              .epilogue = epilogue_of(graph, layer, destination.encoding)};
  if (banded.reads_in_place && banded.row_stride * layer.rows.input > 1 << 20) {
    product_.slide.input_ahead = layer.rows.span(banded.band_rows) * banded.row_stride;
    product_.slide.output_ahead = banded.band_rows * destination.row_stride;
  }
  product_.epilogue.scales = channels_.scales.data();
  product_.epilogue.biases = channels_.biases.data();
}

void PackedProduct::place_pixels(const BandedLayer& banded, const Destination& destination) {
  const Extent& rows = banded.layer.rows;
  const Extent& columns = banded.layer.columns;
  input_pixels_.reserve(banded.band_rows * width_);
  output_pixels_.reserve(banded.band_rows * width_);
  for (int64_t row = 0; row < banded.band_rows; ++row) {
    for (int64_t next = 0; next < columns.output; next += banded.layer.fold) {
      const int64_t column = std::min(next, columns.output - banded.layer.fold);
      input_pixels_.push_back(input_offset(banded, row * rows.stride, column * columns.stride));
      output_pixels_.push_back(static_cast<int32_t>(row * destination.row_stride + column * destination.pixel_stride));
    }
  }
}

void PackedProduct::place_segments(const BandedLayer& banded) {
  const Extent& rows = banded.layer.rows;
  const Extent& columns = banded.layer.columns;
  // A tap that is taken twice has a weight of zero.
  const bool takes_pairs = banded.layer.is_channelwise() && layout_.interleaves;
  const std::vector<int64_t> order = banded.layer.is_sliding() ? sliding_order(rows.kernel) : std::vector<int64_t>();
  for (int64_t index = 0; index < banded.layer.taps(); index += layout_.taps_per_segment) {
    const int64_t tap = order.empty() ? index : order[index];
    const int64_t row = banded.layer.swapped ? tap % rows.kernel : tap / columns.kernel;
    const int64_t column = banded.layer.swapped ? tap / rows.kernel : tap % columns.kernel;
    segments_.push_back(
        input_offset(banded, rows.phase.skip + row * rows.dilation, columns.phase.skip + column * columns.dilation));
    for (int64_t term = 1; term < banded.layer.spread_depth; ++term)
      segments_.push_back(segments_.back() + static_cast<int32_t>(banded.layer.output_channels * 4));
    if (takes_pairs && banded.layer.is_zone) segments_.push_back(segments_.back());
  }
  if (takes_pairs && segments_.size() % 2 == 1) segments_.push_back(segments_.back());
  if (!banded.layer.is_zone) return;
  int64_t next = 0;
  for (const int64_t run : runs_in_use(banded.layer, layout_)) {
    skipped_steps_.push_back(static_cast<int32_t>((run - next) * layout_.segment_steps));
    next = run + 1;
  }
}

Range PackedProduct::channels_of(Range panels) const {
  const Panel& last = layout_.panels[panels.end - 1];
  return {layout_.panels[panels.begin].first_channel,
          std::min<int64_t>(last.first_channel + last.channels, layout_.channels)};
}

void PackedProduct::run(Range rows, Range panels, const std::byte* input, const std::byte* residual, std::byte* output,
                        const float* pixel_scales, std::byte* scratch) const {
  const int64_t first_pixel = rows.begin * width_;
  kernel_(product_,
          {.input = input,
           .output = output,
           .residual = residual == nullptr ? nullptr : residual + first_pixel * product_.residual_stride,
           .pixel_scales = channels_.pixel_scales.empty() ? pixel_scales : &channels_.pixel_scales[first_pixel],
           .pixels = static_cast<int>(rows.size() * width_),
           .first_panel = static_cast<int>(panels.begin),
           .end_panel = static_cast<int>(panels.end),
           .zeros = needs_zeros_ ? scratch : nullptr,
           .top = static_cast<int>(rows.begin * product_.slide.row_stride - top_pad_),
           .shifts = layout_.shift_panel.empty() ? nullptr : reinterpret_cast<int32_t*>(scratch)});
}

}  // namespace tenon::cpu
