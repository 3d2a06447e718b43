// A panel's weights are the transpose of a matrix with a row for each channel.
#include "cpu/packing.hpp"

#include "cpu/winograd.hpp"

namespace tenon::cpu {
namespace {

template <class Stored>
struct Matrix {
  const Stored* values;
  int64_t channel_stride;
  int64_t term_stride;
};

// Adjacent terms of a channel's sum, and where they go in its padded row.
struct Piece {
  int64_t from;
  int64_t to;
  int64_t length;
};

std::vector<Piece> pieces_of(const Layer& layer, const ProductLayout& layout) {
  std::vector<Piece> pieces;
  if (layer.is_sliding()) {
    for (const int64_t tap : sliding_order(layer.rows.kernel)) pieces.push_back({tap, std::ssize(pieces), 1});
    return pieces;
  }
  const int64_t length = layout.run_length;
  const int64_t padded = round_up(length, layout.step_weights);
  const int64_t rest = layout.is_dot ? length % layout.step_weights : 0;  // which a dot's last step has at its end
  for (int64_t run = 0; run < layout.weight_runs; ++run) {
    pieces.push_back({run * length, run * padded, length - rest});
    if (rest > 0) pieces.push_back({(run + 1) * length - rest, (run + 1) * padded - rest, rest});
  }
  return pieces;
}

template <class Weight, class Stored>
void convert(const Stored* from, int64_t stride, int64_t count, int32_t zero_point, Weight* to) {
  const auto converted = [=](Stored stored) { return static_cast<Weight>(stored - zero_point); };
  if (stride != 1 || count < 16) {
    for (int64_t index = 0; index < count; ++index) to[index] = converted(from[index * stride]);
    return;
  }
#pragma omp simd
  for (int64_t index = 0; index < count; ++index) to[index] = converted(from[index]);
}

template <class Weight>
int32_t sum_of(const Weight* row, int64_t length) {
  int32_t sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t index = 0; index < length; ++index) sum += static_cast<int32_t>(row[index]);
  return sum;
}

class Packer {
 public:
  Packer(const Layer& layer, const ProductLayout& layout, const Kernels& kernels, std::byte* to)
      : layer_(layer), layout_(layout), kernels_(kernels), packed_(to) {}

  void pack(Matrix<float> matrix) const {
    if (layer_.is_winograd()) {
      pack_at_points(matrix.values, layer_, layout_, kernels_, packed_);
    } else if (layer_.mac == Mac::dense_real &&
               layout_.panels.front().channels == layout_.width(layout_.panels.front())) {
      for (const Panel& panel : layout_.panels) {
        transpose(Matrix{matrix.values + panel.first_channel * matrix.channel_stride, matrix.channel_stride,
                         matrix.term_stride},
                  panel);
      }
    } else {
      pack_through_rows<float>(matrix, {});
    }
  }

  template <class Stored>
  void pack(Matrix<Stored> matrix, const Quantization& quantization) const {
    layout_.weight_size == 1 ? pack_through_rows<int8_t>(matrix, quantization)
                             : pack_through_rows<int16_t>(matrix, quantization);
  }

 private:
  template <class Weight>
  void transpose(Matrix<Weight> rows, const Panel& panel) const {
    constexpr ptrdiff_t size = sizeof(Weight);
    const ptrdiff_t unit = size * layout_.weights_together;
    const ptrdiff_t step_bytes = unit * layout_.width(panel);
    const int64_t steps = layout_.padded_length() / layout_.weights_together;
    const Strides source{rows.term_stride * unit, rows.channel_stride * size};
    const auto* from = reinterpret_cast<const std::byte*>(rows.values);
    std::byte* const to = packed_ + panel.weights_offset;
    if (source.column == unit) {
      kernels_.copy({static_cast<size_t>(step_bytes), {0, source.row}, {0, step_bytes}}, {1, steps}, from, to);
    } else {
      kernels_.copy({static_cast<size_t>(unit), source, {step_bytes, unit}}, {steps, layout_.width(panel)}, from, to);
    }
  }

  // For weights that change their type or order, or leave gaps.
  template <class Weight, class Stored>
  void pack_through_rows(Matrix<Stored> matrix, const Quantization& quantization) const {
    const std::vector<Piece> pieces = pieces_of(layer_, layout_);
    const int64_t length = layout_.padded_length();
    auto* const sums = reinterpret_cast<int32_t*>(packed_ + layout_.weight_bytes);
    const auto shift_of_run = static_cast<int32_t>(layer_.weight_shift * layout_.run_length);
    std::vector<Weight> rows(layout_.width(layout_.panels.front()) * length);
    for (const Panel& panel : layout_.panels) {
      for (int index = 0; index < panel.channels; ++index) {
        const int64_t channel = layout_.channel_of(panel, index);
        const int32_t zero_point = quantization.zero_point(channel) + layer_.weight_shift;
        const Stored* const terms = matrix.values + channel * matrix.channel_stride;
        Weight* const row = &rows[layout_.lane_of(panel, index) * length];
        for (const Piece& piece : pieces)
          convert(terms + piece.from * matrix.term_stride, matrix.term_stride, piece.length, zero_point,
                  row + piece.to);
        for (int64_t run = 0, runs = layout_.weight_runs; layer_.takes_bytes() && run < runs; ++run)
          sums[channel * runs + run] = sum_of(row + run * (length / runs), length / runs) + shift_of_run;
      }
      transpose(Matrix<Weight>{rows.data(), length, 1}, panel);
    }
    for (const Panel& panel : layout_.shift_panel) {
      for (int index = 0; index < panel.channels; ++index) {
        for (const Piece& piece : pieces)
          std::fill_n(&rows[index * length + piece.to], piece.length, static_cast<Weight>(layer_.weight_shift));
      }
      transpose(Matrix<Weight>{rows.data(), length, 1}, panel);
    }
  }

  const Layer& layer_;
  const ProductLayout& layout_;
  const Kernels& kernels_;
  std::byte* packed_;
};

template <class Stored>
std::vector<Stored> phase_weights(std::span<const Stored> all, const Layer& layer) {
  const Phase& rows = layer.rows.phase;
  const Phase& columns = layer.columns.phase;
  if (rows.all_taps == 0) return std::vector<Stored>(layer.output_channels);
  std::vector<Stored> taken;
  for (int64_t channel = 0; channel < layer.output_channels; ++channel) {
    for (int64_t tap = 0; tap < layer.taps(); ++tap) {
      const int64_t row = rows.first_tap - tap / layer.columns.kernel * rows.step;
      const int64_t column = columns.first_tap - tap % layer.columns.kernel * columns.step;
      const Stored* first = all.data() + ((channel * rows.all_taps + row) * columns.all_taps + column) * layer.depth();
      taken.insert(taken.end(), first, first + layer.depth());
    }
  }
  return taken;
}

template <class Stored>
Matrix<Stored> matrix_of(std::span<const Stored> values, const Layer& layer) {
  const auto* matmul = layer.node->as<op::MatMul>();
  if (matmul != nullptr && !matmul->transpose_b) return {values.data(), 1, layer.output_channels};
  return {values.data(), std::ssize(values) / layer.output_channels, 1};
}

// Of a dynamic-range layer that is better off in float32.
std::vector<float> dequantized(std::span<const int8_t> values, const TensorInfo& info) {
  const Quantization& quantization = info.quantization;
  const int64_t run = quantization.per_axis() ? dense_strides(info.shape)[quantization.axis()] : std::ssize(values);
  std::vector<float> reals(values.size());
  for (int64_t first = 0; first < std::ssize(values); first += run) {
    const float scale = quantization.scale(first / run % std::ssize(quantization.scales()));
#pragma omp simd
    for (int64_t index = first; index < first + run; ++index) reals[index] = static_cast<float>(values[index]) * scale;
  }
  return reals;
}

template <class Stored>
void pack_stored(std::span<const Stored> values, const TensorInfo& info, const Layer& layer, const Packer& packer) {
  std::vector<Stored> rearranged;
  if (layer.node->as<op::ConvTranspose>()) values = rearranged = phase_weights(values, layer);
  if constexpr (std::is_same_v<Stored, float>) {
    packer.pack(matrix_of(values, layer));
  } else {
    packer.pack(matrix_of(values, layer), info.quantization);
  }
}

}  // namespace

size_t packed_size(const Layer& layer, const ProductLayout& layout) {
  const int64_t sums = layer.takes_bytes() ? layer.output_channels * layout.weight_runs : 0;
  return layout.weight_bytes + sums * sizeof(int32_t);
}

void pack_weights(const Graph& graph, const Layer& layer, const ProductLayout& layout, const Kernels& kernels,
                  std::byte* to) {
  const Packer packer(layer, layout, kernels, to);
  static constexpr int8_t one = 1;
  if (layer.node->as<op::Pool>()) return packer.pack(Matrix{&one, 0, 0}, {});
  const TensorInfo& info = graph.info(layer.node->inputs[1]);
  const Constant& weights = graph.constant(layer.node->inputs[1]);
  if (layer.mac == Mac::dense_raw_pairs)
    return packer.pack(Matrix<int16_t>{whole_weights_at_points(graph, layer).data(), layer.depth(), 1}, {});
  if (info.type == DataType::float32) return pack_stored(weights.values<float>(), info, layer, packer);
  if (layout.weight_size == 4)
    return pack_stored<float>(dequantized(weights.values<int8_t>(), info), info, layer, packer);
  if (info.type == DataType::int8) return pack_stored(weights.values<int8_t>(), info, layer, packer);
  pack_stored(weights.values<uint8_t>(), info, layer, packer);
}

}  // namespace tenon::cpu
