#include "cpu/winograd.hpp"

#include <array>
#include <limits>

namespace tenon::cpu {
namespace {

using Row = std::array<float, 3>;

// For each point p, the factors (1, p, p^2) of a kernel's three taps, over the product of p's distances from the
// other finite points. Infinity takes the last tap.
std::vector<Row> tap_factors(int64_t tile) {
  const std::vector<double> points =
      tile == 4 ? std::vector<double>{0, winograd_near, -winograd_near, winograd_far, -winograd_far}
                : std::vector<double>{0, 1, -1};
  std::vector<Row> rows;
  for (const double point : points) {
    double distances = 1;
    for (const double other : points) distances *= other == point ? 1 : point - other;
    rows.push_back({static_cast<float>(1 / distances), static_cast<float>(point / distances),
                    static_cast<float>(point * point / distances)});
  }
  rows.push_back({0, 0, 1});
  return rows;
}

// to = factors . (the three runs of `count` at `from`)
void combine(Row factors, const float* from, int64_t count, float* to) {
#pragma omp simd
  for (int64_t index = 0; index < count; ++index) {
    to[index] = factors[0] * from[index] + factors[1] * from[count + index] + factors[2] * from[2 * count + index];
  }
}

}  // namespace

int64_t winograd_tile(const Layer& layer, int lanes) {
  const auto fits = [](const Extent& extent) {
    return extent.kernel == 3 && extent.stride == 1 && extent.dilation == 1 && extent.output >= 6;
  };
  const auto* conv = layer.node->as<op::Conv>();
  const bool is_wide = std::min(layer.input_channels, layer.output_channels) >= std::max(lanes, 8) &&
                       layer.input_channels * layer.output_channels >= 128;
  if (layer.mac != Mac::dense_real || conv == nullptr || conv->direct || layer.is_zone || layer.groups != 1 ||
      !is_wide || !fits(layer.rows) || !fits(layer.columns)) {
    return 1;
  }
  // Larger tiles quadruple the weights, and fetching very many takes longer than the products that they save.
  // The picture's size has no say in this, so that one packing serves a model at every size.
  return layer.input_channels * layer.output_channels <= 256 * 256 ? 4 : 2;
}

Layer products_at_points(const Layer& layer) {
  const int64_t points = point_count(layer);
  constexpr float infinity = std::numeric_limits<float>::infinity();
  return {.node = layer.node,
          .last_node = layer.node,
          .rows = {.tile = layer.rows.tile},
          .input_channels = points * layer.input_channels,
          .output_channels = points * layer.output_channels,
          .groups = points,
          .clamp = {-infinity, infinity}};
}

void pack_at_points(const float* weights, const Layer& products, const ProductLayout& layout, const Kernels& kernels,
                    std::byte* packed) {
  const std::vector<Row> factors = tap_factors(products.rows.tile);
  const int64_t length = 9 * products.depth();
  const size_t panels_per_point = layout.panels.size() / products.groups;
  std::vector<float> taps(length * 2 * layout.lanes);
  std::vector<float> row_of_taps(taps.size() / 3);
  for (size_t index = 0; index < panels_per_point; ++index) {
    // Once its taps are in a panel's order, each point's weights are a sum of whole panels.
    const Panel& panel = layout.panels[index];
    kernels.copy({4, {4, length * 4}, {panel.channels * ptrdiff_t{4}, 4}}, {length, panel.channels},
                 reinterpret_cast<const std::byte*>(weights + panel.first_channel * length),
                 reinterpret_cast<std::byte*>(taps.data()));
    const int64_t count = products.depth() * panel.channels;
    size_t place = index;
    for (const Row& vertical : factors) {
      combine(vertical, taps.data(), 3 * count, row_of_taps.data());
      for (const Row& horizontal : factors) {
        combine(horizontal, row_of_taps.data(), count,
                reinterpret_cast<float*>(packed + layout.panels[place].weights_offset));
        place += panels_per_point;
      }
    }
  }
}

}  // namespace tenon::cpu
