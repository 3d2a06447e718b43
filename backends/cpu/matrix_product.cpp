#include "cpu/matrix_product.hpp"

#include <cstring>

#include "cpu/encoding.hpp"
#include "cpu/steps.hpp"

namespace tenon::cpu {
namespace {

Layer layer_of(const MatrixSizes& sizes, Mac mac, const Node* node = nullptr) {
  Layer layer{node, node, mac};
  layer.input_channels = sizes.depth;
  layer.output_channels = sizes.columns;
  return layer;
}

}  // namespace

MatrixProduct::MatrixProduct(const Kernels& kernels, const MatrixSizes& sizes, Mac mac)
    : kernels_(kernels),
      sizes_(sizes),
      mac_(mac),
      layout_(layer_of(sizes, mac), kernels),
      b_strides_(sizes.transpose_b ? Strides{1, sizes.depth} : Strides{sizes.columns, 1}) {
  for (int64_t row = 0; row < sizes.most_rows; ++row) {
    a_rows_.push_back(static_cast<int32_t>(row * sizes.a_stride));
    c_rows_.push_back(static_cast<int32_t>(row * sizes.c_stride));
  }
}

MatrixProduct::MatrixProduct(const Kernels& kernels, const MatrixSizes& sizes, bool in_place)
    : MatrixProduct(kernels, sizes, Mac::dense_real) {
  in_place_ = in_place;
  if (!in_place) channels_.initial.resize(layout_.panels.size() * 2 * kernels.lanes);
  epilogue_.clamp = full_range({DataType::float32, {}});
}

MatrixProduct::MatrixProduct(const Kernels& kernels, const MatrixSizes& sizes, const Graph& graph, const Node& node)
    : MatrixProduct(kernels, sizes, graph.info(node.output()).quantization ? Mac::dense_pairs : Mac::dense_real) {
  b_encoding_ = encoding_of(graph.info(node.inputs[1]));
  channels_ = pack_channels(graph, layer_of(sizes, mac_, &node), layout_, {}, 0);
  epilogue_.clamp = full_range(graph.info(node.output()));
  epilogue_.output = encoding_of(graph.info(node.output()));
}

int64_t MatrixProduct::packed_bytes(Range panels) const {
  if (in_place_) return 0;
  const int64_t end = panels.end == all_panels().end ? layout_.weight_bytes : layout_.panels[panels.end].weights_offset;
  return end - layout_.panels[panels.begin].weights_offset;
}

const std::byte* MatrixProduct::pack(const std::byte* b, Range panels, std::byte* packed) const {
  if (in_place_) return b;
  for (int64_t index = panels.begin; index < panels.end; ++index) {
    const Panel& panel = layout_.panels[index];
    std::byte* const to = packed + (panel.weights_offset - layout_.panels[panels.begin].weights_offset);
    mac_ == Mac::dense_real ? pack_reals(b, panel, to) : pack_pairs(b, panel, to);
  }
  return packed;
}

void MatrixProduct::pack_reals(const std::byte* b, const Panel& panel, std::byte* to) const {
  const ptrdiff_t step_bytes = ptrdiff_t{4} * panel.vectors * layout_.lanes;
  // Whatever the spare lanes held might be subnormal, and so slow.
  if (panel.channels < layout_.width(panel)) std::memset(to, 0, sizes_.depth * step_bytes);
  const Strides from{b_strides_.row * 4, b_strides_.column * 4};
  b += panel.first_channel * from.column;
  if (sizes_.transpose_b) {
    kernels_.copy({4, from, {step_bytes, 4}}, {sizes_.depth, panel.channels}, b, to);
  } else {
    kernels_.copy({size_t{4} * panel.channels, {0, from.row}, {0, step_bytes}}, {1, sizes_.depth}, b, to);
  }
}

void MatrixProduct::pack_pairs(const std::byte* b, const Panel& panel, std::byte* to) const {
  b += panel.first_channel * b_strides_.column;
  if (!sizes_.transpose_b)
    return kernels_.pack_pairs(b_encoding_, {sizes_.depth, panel.channels}, b, b_strides_.row, to);
  constexpr int64_t piece = 128;
  std::array<std::byte, piece * 32> upright;
  for (int64_t first = 0; first < sizes_.depth; first += piece, to += piece * layout_.width(panel) * 2) {
    const Block block{std::min(piece, sizes_.depth - first), panel.channels};
    kernels_.copy({1, b_strides_, {panel.channels, 1}}, block, b + first, upright.data());
    kernels_.pack_pairs(b_encoding_, block, upright.data(), panel.channels, to);
  }
}

void MatrixProduct::multiply(const std::byte* a, int64_t rows, const std::byte* packed, Range panels,
                             std::byte* c) const {
  if (in_place_) {
    for (int64_t row = 0; row < rows; ++row) multiply_in_place(a + a_rows_[row], packed, panels, c + c_rows_[row]);
    return;
  }
  static constexpr int32_t whole_row = 0;
  Product product{};
  product.input_pixels = a_rows_.data();
  product.output_pixels = c_rows_.data();
  product.segments = &whole_row;
  product.segment_count = 1;
  product.segment_steps = static_cast<int>(layout_.segment_steps);
  product.panels = layout_.panels.data();
  product.weights = packed - layout_.panels[panels.begin].weights_offset;
  product.initial = reinterpret_cast<const std::byte*>(channels_.initial.data());
  product.epilogue = epilogue_;
  product.epilogue.scales = channels_.scales.data();
  Band band{};
  band.input = a;
  band.output = c;
  band.pixels = static_cast<int>(rows);
  band.first_panel = static_cast<int>(panels.begin);
  band.end_panel = static_cast<int>(panels.end);
  kernels_.products[static_cast<int>(mac_)](product, band);
}

void MatrixProduct::multiply_in_place(const std::byte* a, const std::byte* b, Range panels, std::byte* c) const {
  const Panel& last = layout_.panels[panels.end - 1];
  const Range columns{layout_.panels[panels.begin].first_channel, last.first_channel + last.channels};
  b += columns.begin * b_strides_.column * 4;
  float* const to = as_reals(c) + columns.begin;
  if (sizes_.transpose_b) {
    kernels_.operators.dot_rows({columns.size(), sizes_.depth}, b, sizes_.depth * 4, as_reals(a), to);
  } else {
    kernels_.operators.weigh_rows({sizes_.depth, columns.size()}, b, sizes_.columns * 4, as_reals(a), to);
  }
}

std::vector<int64_t> matrix_indices(std::span<const int64_t> operand, std::span<const int64_t> leading) {
  const std::vector<int64_t> strides = broadcast_strides(leading_axes(operand), leading.size());
  std::vector<int64_t> indices{0};
  indices.reserve(element_count(leading));
  for (size_t axis = leading.size(); axis-- > 0;) {
    const int64_t inner = std::ssize(indices);
    for (int64_t index = inner; index < inner * leading[axis]; ++index)
      indices.push_back(indices[index - inner] + strides[axis]);
  }
  return indices;
}

}  // namespace tenon::cpu
