#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "cpu/arithmetic.hpp"
#include "cpu/consumers.hpp"
#include "cpu/kernels/operator_kernels.hpp"
#include "tenon/graph/graph.hpp"

namespace tenon::cpu {

/// The part of a node's outputs and taps that a layer has along one axis.
///
/// Every `step`-th output of a transposed convolution, from `start` on, is an ordinary convolution by every `step`-th
/// tap, from `first_tap` back. A *zone* of a convolution is adjacent outputs for which the same taps, from `first_tap`
/// on, miss the padding.
struct Phase {
  int64_t start = 0;
  int64_t step = 1;
  int64_t first_tap = 0;
  int64_t skip = 0;  ///< inputs before the first that it reads
  int64_t all_outputs = 1;
  int64_t all_taps = 1;  ///< 0 if the layer has none of them, and holds the bias alone
};

/// One spatial axis of a layer.
struct Extent {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;   ///< before
  int64_t tile = 1;  ///< outputs are computed this many at a time
  Phase phase = {};

  /// How many inputs, padding included, this many adjacent outputs read.
  int64_t span(int64_t outputs) const {
    const int64_t computed = tile == 1 ? outputs : round_up(outputs, tile);
    return phase.skip + (computed - 1) * stride + (kernel - 1) * dilation + 1;
  }
  int64_t padded_input() const { return std::max(span(output), pad + input); }
  bool is_single() const { return input == 1 && output == 1 && kernel == 1 && pad == 0; }
  bool is_padded() const { return padded_input() != input; }
  bool is_pointwise() const { return kernel == 1 && stride == 1 && input == output && !is_padded(); }
};

struct Residual {
  ValueId value;
  float own_scale;
  float scale;
  Clamp clamp;
  int64_t pixel_stride = 0;
};

/// What follows a real layer's kernel, band by band: a unary function, or else a slope for each channel.
struct Activation {
  UnaryArguments unary;
  std::vector<float> slopes = {};
};

/// In bytes.
struct ImageStrides {
  int64_t picture = 0;
  int64_t row = 0;
  int64_t pixel = 0;
};

/// A convolution, quantized average pool or product with a constant matrix, and the elementwise nodes after it that its
/// kernel absorbs. All are seen as two-dimensional: a matrix, or a one-dimensional picture, is a single column of
/// pixels.
struct Layer {
  const Node* node;
  const Node* last_node;
  Mac mac = Mac::dense_real;
  int64_t batch = 1;
  Extent rows = {};
  Extent columns = {};
  int64_t input_channels = 0;
  int64_t output_channels = 0;
  int64_t groups = 1;    ///< 1 for a channelwise layer too
  bool swapped = false;  ///< `rows` are the picture's columns, and the other way round
  bool is_zone = false;
  bool is_turned = false;  ///< The picture is one row, which `rows` describes.
  /// Unless this is 0, narrow groups run as a channelwise layer. Its input is *spread*: each pixel holds, for each of
  /// this many terms of a group, every output channel's operand.
  int64_t spread_depth = 0;
  /// Weights with a zero point are packed as int8s, and are this much larger.
  int32_t weight_shift = 0;
  /// A channelwise layer whose channels do not fill a vector takes this many adjacent pixels as one.
  int64_t fold = 1;
  /// The transpose from channels first that it absorbs. `input_strides` are then those of that node's result.
  const Node* from_planes = nullptr;
  ImageStrides input_strides = {};
  ImageStrides output_strides = {};
  int64_t output_offset = 0;

  Clamp clamp = {};
  std::optional<Residual> residual = {};
  std::optional<Activation> activation = {};

  ValueId input() const { return (from_planes ? from_planes : node)->inputs[0]; }
  ValueId output() const { return last_node->output(); }
  /// All that it stands for.
  std::vector<const Node*> nodes(const Consumers& consumers) const;
  bool is_loaded_as_it_lies() const { return spread_depth == 0 && from_planes == nullptr; }
  bool is_channelwise() const { return mac >= first_channelwise_mac; }
  bool is_dot() const { return mac == Mac::dot_real || mac == Mac::dot_pairs; }
  bool is_twin() const { return mac == Mac::twin_real || mac == Mac::twin_bytes; }
  bool takes_bytes() const { return mac == Mac::dense_bytes || mac == Mac::twin_bytes; }
  bool is_sliding() const { return mac == Mac::sliding_real || mac == Mac::sliding_pairs; }
  bool is_rescaled() const { return mac == Mac::dense_rescaled_pairs; }
  bool is_pointwise() const { return rows.is_pointwise() && columns.is_pointwise(); }
  bool is_phase() const { return is_zone || rows.phase.step > 1 || columns.phase.step > 1; }
  bool is_winograd() const { return rows.tile > 1; }
  int64_t taps() const { return rows.kernel * columns.kernel; }
  /// Zones share the whole kernel's weights.
  int64_t packed_taps() const { return is_zone ? rows.phase.all_taps * columns.phase.all_taps : taps(); }
  /// Input channels that each output channel reads.
  int64_t depth() const { return is_channelwise() ? std::max<int64_t>(spread_depth, 1) : input_channels / groups; }
  /// In each pixel that the kernel reads.
  int64_t operand_channels() const { return spread_depth > 0 ? spread_depth * output_channels : input_channels; }
};

/// The layer that starts at `node`, or one for each of its phases or zones; none if the product kernels
/// cannot run the node exactly. Marks the nodes that they absorb.
std::vector<Layer> match_layers(const Graph& graph, const Node& node, const Kernels& kernels, Consumers& consumers);

/// The parts of that: the layers' sizes, and then a layer's step, its epilogue and a transpose before it.
std::vector<Layer> read_geometry(const Graph& graph, const Node& node);
Mac choose_mac(const Layer& layer, const Graph& graph, const Kernels& kernels);
void absorb_epilogue(Layer& layer, const Graph& graph, const Consumers& consumers);
void absorb_transpose(Layer& layer, const Graph& graph, const Consumers& consumers);

/// Whether layers and pools can read and write such a tensor.
bool is_layer_operand(const TensorInfo& info);

/// Whether quantized weights, less their zero point, are int8s.
bool fits_int8(const TensorInfo& weights);
/// By how much they are larger than int8s, if that is the same for all and itself an int8.
std::optional<int32_t> weight_shift(const TensorInfo& weights);

/// One channel's quantized weights, less their zero point: a row, or else one of this many `columns`.
void read_centred(const Graph& graph, ValueId weights, int64_t channel, std::span<int16_t> terms, int64_t columns = 0);

/// Whether a quantized layer's sums, without their bias, are smaller than this for any input.
bool sums_stay_below(const Layer& layer, const Graph& graph, double limit);

/// A quantized product's biases.
std::vector<int64_t> integer_biases(const Graph& graph, const Node& node);

/// Whether a quantized product's sums fit in 32 bits, before they are scaled and after, if their terms can add up to
/// `reach` at most.
bool sums_fit(const Graph& graph, const Node& node, double reach);

/// How the layer's kernel wants its input.
Encoding operand_encoding(const Graph& graph, const Layer& layer, const Kernels& kernels);

}  // namespace tenon::cpu
