// Layers of pictures whose channels come first. Some run on those planes, and of the rest the large ones transpose
// their input band by band, as they load it.
#include <utility>

#include "cpu/planar.hpp"
#include "cpu/winograd.hpp"

namespace tenon::cpu {
namespace {

const Node* transpose_before(const Layer& layer, const Graph& graph, const Consumers& consumers) {
  const Node* before = consumers.maker(layer.input());
  const auto* transpose = before ? before->as<op::Transpose>() : nullptr;
  if (transpose == nullptr || consumers.uses(layer.input()) != 1 || consumers.is_absorbed(*before)) return nullptr;
  const TensorInfo& picture = graph.info(layer.input());
  const std::vector<int> channels_last = picture.rank() == 3 ? std::vector{0, 2, 1} : std::vector{0, 2, 3, 1};
  return picture.type == DataType::float32 && transpose->permutation == channels_last ? before : nullptr;
}

const Node* transpose_after(const Layer& layer, const Graph& graph, const Consumers& consumers) {
  const Node* after = consumers.sole(layer.output());
  const auto* transpose = after ? after->as<op::Transpose>() : nullptr;
  const std::vector<int> channels_first =
      graph.info(layer.output()).rank() == 3 ? std::vector{0, 2, 1} : std::vector{0, 3, 1, 2};
  return transpose != nullptr && transpose->permutation == channels_first ? after : nullptr;
}

// Makes the rows as long as they can be.
void lengthen_rows(Layer& layer) {
  if (layer.columns.is_single()) std::swap(layer.rows, layer.columns);
  if (!layer.is_pointwise()) return;
  layer.columns.input = layer.columns.output *= std::exchange(layer.rows, {}).output;
}

double inputs_for_each_output(const Layer& layer) {
  const auto spread = [](const Extent& extent) { return real(extent.input) / real(extent.output); };
  return real(layer.input_channels) / real(layer.output_channels) * spread(layer.rows) * spread(layer.columns);
}

// These estimate the cycles for a vector of outputs, as fitted to the sweep with AVX2 and AVX-512.
double cycles_with_channels_last(Layer layer, const Graph& graph, const Kernels& kernels) {
  layer.mac = choose_mac(layer, graph, kernels);
  const bool is_depthwise = layer.is_channelwise() && layer.groups == layer.output_channels;
  const int64_t side_by_side = layer.output_channels / (is_depthwise ? 1 : layer.groups);
  const double waste =
      layer.is_dot() ? 1 : std::min(real(round_up(side_by_side, kernels.lanes)) / real(side_by_side), 3.0);
  const double window_bytes = 4 * real(layer.rows.span(1) * layer.columns.input) * real(layer.input_channels);
  const double depthwise_step = window_bytes > 1 << 19 ? 2 : 1;
  const double dense_step = winograd_tile(layer, graph, kernels.lanes) > 1 ? 0.27 : 0.55;
  const double step = is_depthwise ? depthwise_step : dense_step;
  const double transposes =
      (layer.input_channels > 1 ? 6 * inputs_for_each_output(layer) : 0) + (layer.output_channels > 1 ? 4.5 : 0);
  return real(layer.taps() * layer.depth()) * step * waste + transposes;
}

double cycles_on_planes(const Layer& layer, int lanes) {
  const PlanarBands bands(layer);
  const int64_t outputs = layer.output_channels / layer.groups;
  const int64_t height = layer.rows.kernel;
  const double sums_for_each_load =
      outputs < 4 && bands.stacks ? real(stacked_rows * height) / real(height + (stacked_rows - 1) * layer.rows.stride)
                                  : real(std::min<int64_t>(outputs, 4));
  // With more, a tile's input outgrows the nearest cache.
  const bool reads_few_rows = layer.depth() * height * std::min(layer.columns.stride, layer.columns.kernel) <= 128;
  const double step = (0.42 + 0.6 / sums_for_each_load) * (reads_few_rows ? 1 : 1.4);
  const double to_load = layer.columns.stride > 2 ? lanes : 3;  // no shuffle reaches that far
  const double loading = bands.is_buffered ? to_load * inputs_for_each_output(layer) : 0;
  const int64_t vectors = round_up(layer.rows.output * divide_up(layer.columns.output, lanes), 6);
  const double waste = real(vectors * lanes) / real(layer.rows.output * layer.columns.output);
  return (real(layer.taps() * layer.depth()) * step + 2 + loading) * waste;
}

// A band has whole rows. It must be quick enough for a timeout, and its buffer small enough for the cache.
bool suits_planes(const Layer& layer, int lanes) {
  const PlanarBands bands(layer);
  const bool has_pieces = !bands.is_buffered && layer.rows.output == 1;
  const double row_products = real(has_pieces ? std::min<int64_t>(layer.columns.output, 1024) : layer.columns.output) *
                              real(layer.taps() * layer.depth()) * real(layer.output_channels / layer.groups);
  if (layer.columns.output < lanes || row_products * real(bands.least_rows) > 0x1p27) return false;
  if (!bands.is_buffered) return true;
  const double buffer =
      real(layer.depth()) * real(layer.columns.padded_input()) * real(layer.rows.span(bands.least_rows));
  const bool has_rows_for_threads = layer.batch * layer.groups * layer.rows.output >= 8 || row_products < 1e6;
  return buffer <= 0x1p17 && has_rows_for_threads;
}

}  // namespace

PlanarBands::PlanarBands(const Layer& layer)
    : is_buffered(layer.rows.is_padded() || layer.columns.is_padded() || layer.columns.stride > 1),
      stacks(layer.output_channels / layer.groups % 4 != 0 && (layer.rows.dilation == 1 || layer.rows.stride == 1) &&
             layer.rows.kernel / (stacked_rows - 1) >= layer.rows.stride),
      turns(stacks ? layer.rows.dilation : 1),
      least_rows(
          std::min(round_up(is_buffered ? divide_up(layer.rows.span(1), layer.rows.stride) : 1, turns * stacked_rows),
                   layer.rows.output)) {}

std::optional<PlaneStrides> plane_strides(const Graph& graph, const Layer& layer, std::span<const int64_t> strides) {
  const Shape& shape = graph.info(layer.input()).shape;
  const size_t first_axis = layer.from_planes ? 2 : 1;
  // The layer's one row may be all of the picture's.
  const size_t row_axis = layer.rows.is_single() ? first_axis : first_axis + 1;
  int64_t row_bytes = 4;
  for (size_t axis = shape.size(); axis-- > row_axis; row_bytes *= shape[axis]) {
    if (shape[axis] > 1 && strides[axis] != row_bytes) return {};
  }
  return PlaneStrides{strides[0], layer.from_planes ? strides[1] : 0,
                      row_axis > first_axis ? strides[first_axis] : row_bytes};
}

void absorb_transpose(Layer& layer, const Graph& graph, const Consumers& consumers) {
  if (!layer.node->as<op::Conv>() || layer.is_phase() || layer.spread_depth > 0) return;
  // Smaller pictures stay in cache anyway, and their layers may want to share channels among threads.
  if (graph.info(layer.input()).byte_count() >= 256 << 10 && layer.rows.input * layer.columns.input >= 512)
    layer.from_planes = transpose_before(layer, graph, consumers);
}

std::optional<Layer> match_planar(const Graph& graph, const Node& node, const Kernels& kernels, Consumers& consumers) {
  const auto is_real = [&](ValueId value) {
    return graph.info(value).type == DataType::float32 && graph.info(value).element_count() > 0;
  };
  const auto is_constant = [&](ValueId value) { return static_cast<bool>(graph.constant(value)); };
  if (!node.as<op::Conv>() || !std::ranges::all_of(node.inputs, is_real) || !is_real(node.output()) ||
      !std::ranges::all_of(std::span(node.inputs).subspan(1), is_constant)) {
    return {};
  }
  Layer layer{&node, &node};
  const Node* const before = transpose_before(layer, graph, consumers);
  if (before == nullptr && graph.info(layer.input()).shape.back() > 1) return {};
  const std::vector<Layer> parts = read_geometry(graph, node);
  if (parts.size() != 1 || parts[0].is_zone) return {};
  layer = parts[0];
  absorb_epilogue(layer, graph, consumers);
  const Node* const after = transpose_after(layer, graph, consumers);
  // A picture of one channel throughout is as quick in a layer, which may join a chain.
  if (before == nullptr && after == nullptr && !layer.columns.is_single()) return {};
  if (layer.residual || (after == nullptr && layer.output_channels > 1)) return {};
  const double otherwise = cycles_with_channels_last(layer, graph, kernels);
  lengthen_rows(layer);
  if (!suits_planes(layer, kernels.lanes) || cycles_on_planes(layer, kernels.lanes) >= otherwise) return {};
  layer.from_planes = before;
  if (after != nullptr) layer.last_node = after;
  for (const Node* part : layer.nodes(consumers)) consumers.absorb(*part);
  return layer;
}

}  // namespace tenon::cpu
