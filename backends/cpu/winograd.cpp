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
template <class T>
void combine(std::array<T, 3> factors, const T* from, int64_t count, T* to) {
#pragma omp simd
  for (int64_t index = 0; index < count; ++index) {
    to[index] = static_cast<T>(factors[0] * from[index] + factors[1] * from[count + index] +
                               factors[2] * from[2 * count + index]);
  }
}

}  // namespace

// The picture's size has little say, so that a model of any sizes needs few packings.
int64_t winograd_tile(const Layer& layer, const Graph& graph, int lanes) {
  const auto fits = [](const Extent& extent) {
    return extent.kernel == 3 && extent.stride == 1 && extent.dilation == 1 && extent.output >= 6;
  };
  const auto* conv = layer.node->as<op::Conv>();
  if (conv == nullptr || conv->direct || layer.is_zone || !fits(layer.rows) || !fits(layer.columns)) return 1;
  const int64_t outputs = layer.output_channels / layer.groups;
  const int64_t narrowest = std::min(layer.depth(), outputs);
  const int64_t pixels = layer.rows.output * layer.columns.output;
  const int64_t pairs = layer.depth() * layer.output_channels;
  // Larger tiles have 2.25 times the weights, and fetching very many takes longer than the products that they save.
  const bool waits_for_weights = pixels <= 100 && pairs > 64 * 64;
  if (layer.mac == Mac::dense_real) {
    if (narrowest < std::max(lanes, 8) || layer.depth() * outputs < 128) return 1;
    return pairs <= 256 * 256 && !waits_for_weights ? 4 : 2;
  }
  const auto holds_bytes = [&](ValueId value) { return size_of(graph.info(value).type) == 1; };
  const bool takes_pairs = layer.mac == Mac::dense_pairs || layer.mac == Mac::dense_narrow_pairs;
  // Quantized weights take 8 or 3.6 times the memory, so the largest layers stay as they are.
  if (!takes_pairs || !holds_bytes(layer.input()) || !holds_bytes(layer.output()) ||
      narrowest < std::max(2 * lanes, 16) || pairs > 256 * 256) {
    return 1;
  }
  if (!pays_in_small_tiles(layer) && pixels < 200) return 1;
  if (pairs <= 128 * 256 && !waits_for_weights && sums_stay_below(layer, graph, 0x1p25)) return 4;
  return pays_in_small_tiles(layer) && sums_stay_below(layer, graph, 0x1p29) ? 2 : 1;
}

Layer products_at_points(const Layer& layer) {
  const int64_t points = point_count(layer);
  constexpr float infinity = std::numeric_limits<float>::infinity();
  return {.node = layer.node,
          .last_node = layer.node,
          .mac = layer.mac == Mac::dense_real ? Mac::dense_real : Mac::dense_raw_pairs,
          .rows = {.tile = layer.rows.tile},
          .input_channels = points * layer.input_channels,
          .output_channels = points * layer.output_channels,
          .groups = points * layer.groups,
          .clamp = {-infinity, infinity}};
}

std::vector<int16_t> whole_weights_at_points(const Graph& graph, const Layer& products) {
  using Whole = std::array<int16_t, 3>;
  // `tap_factors` for whole points, times 2 or 24, but as `collect` wants them.
  const std::vector<Whole> factors =
      products.rows.tile == 2
          ? std::vector<Whole>{{-2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}}
          : std::vector<Whole>{{6, 0, 0}, {-2, -2, -2}, {-2, 2, -2}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}};
  const int64_t depth = products.depth();
  const int64_t outputs = products.output_channels / std::ssize(factors) / std::ssize(factors);
  std::vector<int16_t> result(products.output_channels * depth);
  std::vector<int16_t> row_of_taps(3 * depth);
  std::vector<int16_t> taps(9 * depth);
  for (int64_t channel = 0; channel < outputs; ++channel) {
    read_centred(graph, products.node->inputs[1], channel, taps);
    int64_t row = channel;
    for (const Whole& vertical : factors) {
      combine(vertical, taps.data(), 3 * depth, row_of_taps.data());
      for (const Whole& horizontal : factors) {
        combine(horizontal, row_of_taps.data(), depth, &result[row * depth]);
        row += outputs;
      }
    }
  }
  return result;
}

void pack_at_points(const float* weights, const Layer& products, const ProductLayout& layout, const Kernels& kernels,
                    std::byte* packed) {
  const std::vector<Row> factors = tap_factors(products.rows.tile);
  const int64_t length = 9 * products.depth();
  const size_t panels_per_point = layout.panels.size() / (factors.size() * factors.size());
  std::vector<float> taps(length * 2 * layout.lanes);
  std::vector<float> row_of_taps(taps.size() / 3);
  for (size_t index = 0; index < panels_per_point; ++index) {
    // Once its taps are in a panel's order, each point's weights are a sum of whole panels.
    const Panel& panel = layout.panels[index];
    kernels.copy({4, {4, length * 4}, {layout.width(panel) * ptrdiff_t{4}, 4}}, {length, panel.channels},
                 reinterpret_cast<const std::byte*>(weights + panel.first_channel * length),
                 reinterpret_cast<std::byte*>(taps.data()));
    const int64_t count = products.depth() * layout.width(panel);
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
