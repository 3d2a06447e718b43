// Sees each kind of product and pool as a window that slides over rows and columns.
#include <numeric>
#include "cpu/layer.hpp"

namespace tenon::cpu {
namespace {

constexpr size_t most_zones = 9;      // along one axis
constexpr double most_phases = 4096;  // each of which is a layer

struct Axis {
  int64_t input;
  int64_t output;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t pad;
};

std::vector<Extent> gathering(const Axis& axis) {
  return {
      {axis.input, axis.output, axis.kernel, axis.stride, axis.dilation, axis.pad, 1, {.all_outputs = axis.output}}};
}

// None if some output reads nothing but padding.
std::vector<Extent> zoning(const Axis& axis) {
  std::vector<Extent> zones;
  for (int64_t start = 0, end = 0; start < axis.output; start = end) {
    const int64_t origin = start * axis.stride - axis.pad;
    const int64_t first = origin < 0 ? divide_up(-origin, axis.dilation) : 0;
    const int64_t last =
        origin < axis.input ? std::min(axis.kernel - 1, (axis.input - 1 - origin) / axis.dilation) : -1;
    if (first > last || zones.size() == most_zones) return {};
    // It ends where its last tap leaves the picture, or the one before its first comes in.
    int64_t count = (axis.input - 1 - origin - last * axis.dilation) / axis.stride + 1;
    if (first > 0) count = std::min(count, divide_up(-origin - (first - 1) * axis.dilation, axis.stride));
    end = std::min(start + count, axis.output);
    zones.push_back({.input = axis.input,
                     .output = end - start,
                     .kernel = last - first + 1,
                     .stride = axis.stride,
                     .dilation = axis.dilation,
                     .phase = {.start = start,
                               .first_tap = first,
                               .skip = origin + first * axis.dilation,
                               .all_outputs = axis.output,
                               .all_taps = axis.kernel}});
  }
  return zones;
}

// None if some phase's taps would be unevenly spaced. Where the stride is larger than the kernel, some have no taps.
std::vector<Extent> scattering(const Axis& axis) {
  if (axis.stride > 1 && axis.dilation > 1) return {};
  std::vector<Extent> phases;
  for (int64_t start = 0; start < std::min(axis.stride, axis.output); ++start) {
    const int64_t lowest_tap = ((start + axis.pad) % axis.stride + axis.stride) % axis.stride;
    const int64_t taps = divide_up(axis.kernel - lowest_tap, axis.stride);
    const int64_t first_input = (start + axis.pad - lowest_tap) / axis.stride - (taps - 1) * axis.dilation;
    phases.push_back({.input = axis.input,
                      .output = divide_up(axis.output - start, axis.stride),
                      .kernel = taps,
                      .dilation = axis.dilation,
                      .pad = std::max<int64_t>(-first_input, 0),
                      .phase = {.start = start,
                                .step = axis.stride,
                                .first_tap = lowest_tap + (taps - 1) * axis.stride,
                                .skip = std::max<int64_t>(first_input, 0),
                                .all_outputs = axis.output,
                                .all_taps = axis.kernel}});
  }
  return phases;
}

std::vector<Layer> slide(Layer layer, const Shape& input, const Shape& output, std::span<const int64_t> kernel,
                         const Window& window, std::vector<Extent> (*extents_of)(const Axis&)) {
  if (kernel.size() > 2) return {};
  const auto extents = [&](size_t axis) {
    if (axis == kernel.size()) return std::vector<Extent>(1);
    return extents_of({input[axis + 1], output[axis + 1], kernel[axis], window.strides[axis], window.dilations[axis],
                       window.pads_before[axis]});
  };
  layer.batch = input[0];
  std::vector<Layer> layers;
  for (const Extent& rows : extents(0)) {
    // Work is divided by rows, so a single row becomes a single column.
    const bool turned = rows.padded_input() == 1 && output[1] == 1 && kernel[0] == 1 && rows.kernel == 1;
    for (const Extent& columns : extents(1)) {
      layer.rows = turned ? columns : rows;
      layer.columns = turned ? Extent{} : columns;
      layer.is_turned = turned;
      layers.push_back(layer);
    }
  }
  return layers;
}

// Zones leave out the products with padding, but each fetches its weights anew and none can join a chain.
std::vector<Layer> convolve(const Layer& layer, const Shape& input, const Shape& output,
                            std::span<const int64_t> kernel, const Window& window) {
  std::vector<Layer> whole = slide(layer, input, output, kernel, window, gathering);
  const auto is_much_padded = [](const Extent& extent) { return 4 * extent.padded_input() >= 5 * extent.input; };
  if (whole.empty() || (!is_much_padded(whole[0].rows) && !is_much_padded(whole[0].columns))) return whole;
  std::vector<Layer> zones = slide(layer, input, output, kernel, window, zoning);
  const auto pixels = [](const Layer& part) { return static_cast<double>(part.rows.output * part.columns.output); };
  const auto products = [&](const Layer& part) { return (pixels(part) + 8) * static_cast<double>(part.taps()); };
  double zoned_products = 0;
  for (Layer& zone : zones) {
    zone.is_zone = true;
    zoned_products += products(zone);
  }
  // A depthwise window that slides is so quick that only a buffer many times the picture's size outweighs it.
  const bool is_dilated = std::ranges::max(window.dilations) > 4;
  const double share = layer.depth() == 1 && !is_dilated ? 0.4 : 0.8;
  return !zones.empty() && zoned_products < share * products(whole[0]) ? zones : whole;
}

// A phase without taps holds the bias alone. It gets one term: padding, times a weight of zero.
void give_a_tap(Layer& layer) {
  if (layer.taps() > 0) return;
  layer.input_channels = layer.groups;
  for (Extent* extent : {&layer.rows, &layer.columns}) {
    const Phase& phase = extent->phase;
    *extent = {.input = extent->output,
               .output = extent->output,
               .phase = {.start = phase.start, .step = phase.step, .all_outputs = phase.all_outputs, .all_taps = 0}};
  }
  layer.rows.pad = layer.rows.output;
}

std::vector<Layer> read_windows(const Graph& graph, const Node& node) {
  const Shape& input = graph.info(node.inputs[0]).shape;
  const Shape& output = graph.info(node.output()).shape;
  Layer layer{.node = &node, .last_node = &node, .input_channels = input.back(), .output_channels = output.back()};
  if (const auto* pool = node.as<op::Pool>()) return slide(layer, input, output, pool->kernel, pool->window, gathering);

  const Shape& weights = graph.info(node.inputs[1]).shape;
  const std::span<const int64_t> kernel = std::span(weights).subspan(1, weights.size() - 2);
  if (const auto* conv = node.as<op::Conv>()) {
    layer.groups = conv->groups;
    return convolve(layer, input, output, kernel, conv->window);
  }
  if (const auto* conv = node.as<op::ConvTranspose>()) {
    const auto phases = [](double count, int64_t stride) { return count * static_cast<double>(stride); };
    if (std::accumulate(conv->window.strides.begin(), conv->window.strides.end(), 1.0, phases) > most_phases) return {};
    layer.groups = conv->groups;
    std::vector<Layer> layers = slide(layer, input, output, kernel, conv->window, scattering);
    std::ranges::for_each(layers, give_a_tap);
    return layers;
  }
  if (element_count(weights) != layer.input_channels * layer.output_channels) return {};
  const int64_t rows = element_count(input) / layer.input_channels;
  layer.rows = gathering({rows, rows, 1, 1, 1, 0}).front();
  return {layer};
}

// Kernels address a few rows of padded input with 32-bit offsets, and padding must not dwarf the job.
bool has_modest_window(const Layer& layer) {
  const auto product = [](auto... factors) { return (static_cast<double>(factors) * ...); };
  const double window = product(layer.rows.span(4), layer.columns.padded_input(), layer.input_channels + 32);
  const double output_row = product(layer.rows.phase.step, layer.columns.phase.all_outputs, layer.output_channels);
  const double job = product(layer.rows.input, layer.columns.input, layer.input_channels + 32) + output_row;
  return std::max(window, output_row) < 0x1p26 && window < 16 * job + 0x1p20;
}

}  // namespace

std::vector<Layer> read_geometry(const Graph& graph, const Node& node) {
  std::vector<Layer> layers = read_windows(graph, node);
  if (!std::ranges::all_of(layers, has_modest_window)) return {};
  return layers;
}

}  // namespace tenon::cpu
