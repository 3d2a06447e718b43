// The graph language. Every format is translated into these operators, and backends see nothing else.
//
// Pictures are channels last: [batch, spatial..., channels]. An operator has one output, unless its comment lists
// several after "->". An axis may count from the end, and padding may be left to a rule; the builder settles both, so
// a backend sees only axes from 0 and explicit padding. "tenon/graph/integer_rules.hpp" defines the results on
// quantized tensors, bit for bit. "tenon/graph/compositions.hpp" has branches, and sizes that depend on data.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "tenon/core/tensor_info.hpp"
#include "tenon/graph/custom_operator.hpp"

namespace [[gnu::visibility("default")]] tenon {

class Builder;
struct Graph;

/// A tensor's index in its graph.
using ValueId = uint32_t;

// The first group takes floats alone, and the second integers too.
enum class UnaryFunction {
  sqrt,
  rsqrt,
  reciprocal,
  exp,
  log,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  asinh,
  acosh,
  atanh,
  erf,
  tanh,
  sigmoid,
  softplus,
  softsign,      ///< x / (1 + |x|)
  swish,         ///< x * sigmoid(x)
  hard_sigmoid,  ///< clamp(alpha * x + beta, 0, 1)
  hard_swish,    ///< x * clamp(x / 6 + 0.5, 0, 1)
  leaky_relu,    ///< x < 0 ? alpha * x : x
  elu,           ///< x < 0 ? alpha * (exp(x) - 1) : x
  gelu,
  gelu_tanh,  ///< GELU's approximation through tanh
  floor,
  ceil,
  round,  ///< half to even

  abs,
  neg,
  sign,
  clamp,  ///< min(max(x, alpha), beta), where NaN stays NaN; also every kind of ReLU

  bitwise_not,  ///< of plain integers
  logical_not,
};

// From `equal` on, the result is boolean.
enum class BinaryFunction {
  add,
  sub,
  mul,
  div,        ///< Integers round toward zero. An integer divided by zero is an error.
  floor_div,  ///< rounds toward minus infinity
  floor_mod,  ///< has the divisor's sign
  trunc_mod,  ///< has the dividend's sign
  pow,
  min,  ///< NaN if either is
  max,  ///< NaN if either is
  squared_difference,
  prelu,  ///< a < 0 ? a * b : a
  atan2,  ///< of floats: the angle of the point (b, a)

  // Of plain integers. A shift is by b bits; one by a negative b, or by the type's width or more, shifts every bit out.
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  shift_left,
  shift_right,  ///< keeps the sign

  equal,
  not_equal,
  less,
  less_equal,
  greater,
  greater_equal,

  logical_and,
  logical_or,
};

enum class PaddingRule {
  given,       ///< `pads_before` and `pads_after` as they stand
  same_upper,  ///< as much as gives ceil(size / stride) outputs; an odd one goes at the end
  same_lower,  ///< likewise; an odd one goes at the start
};

/// How a kernel slides over the spatial axes. An empty list means 1s for strides and dilations, and 0s for pads.
struct Window {
  std::vector<int64_t> strides = {};
  std::vector<int64_t> dilations = {};
  std::vector<int64_t> pads_before = {};
  std::vector<int64_t> pads_after = {};
  PaddingRule padding = PaddingRule::given;
};

/// How an update meets the element that is there. Updates apply in their order, so with `replace` the last one stays.
/// On booleans, `add` and `max` are "or", and `mul` and `min` are "and".
enum class ScatterReduction { replace, add, mul, min, max };

/// Which inputs around a real position count: the nearest; two, weighted by a triangle; or four, by Keys's cubic.
enum class Interpolation { nearest, linear, cubic };

namespace op {

/// (x)
struct Unary {
  UnaryFunction function;
  double alpha = 0;
  double beta = 0;
};

/// (a, b), of one type, broadcast as in NumPy. Plain integers wrap around.
struct Binary {
  BinaryFunction function;
};

/// (condition, if_true, if_false), broadcast as in NumPy.
struct Select {};

/// (x) to another plain type. Floats become integers by truncation, saturating, with NaN as 0; integers wrap.
struct Cast {
  DataType to;
};

/// (x), float32 or quantized, to a quantized type.
struct Quantize {
  ElementType to;
};

/// (x), quantized, to float32.
struct Dequantize {};

/// (x) with the same bytes under another quantization, or under none.
struct Retype {
  Quantization to;
};

/// (x, weights [out_channels, kernel..., in_channels / groups], optional bias [out_channels]). Padding is real zero.
struct Conv {  // With a float32 x, its weights or a `MatMul`'s may also be constant int8: a dynamic-range product.
  Window window = {};
  int64_t groups = 1;
  bool direct = false;  ///< Forbids transforms such as Winograd's, so that float sums of small whole numbers are exact.
};

/// Operands as for `Conv`. Along each axis, input i and tap k add to output i * stride + k * dilation - pad_before.
/// The output's size is (size - 1) * stride + (kernel - 1) * dilation + 1 - pad_before - pad_after. A pad may be
/// negative, which adds outputs that hold only the bias. The "same" rules give size * stride outputs.
struct ConvTranspose {
  Window window = {};
  int64_t groups = 1;
};

/// (a [..., m, k] or [k], b [..., k, n], optional bias [n]). Leading axes broadcast.
struct MatMul {
  bool transpose_b = false;  ///< b is [..., n, k]
};

/// (x). Padding takes no part in a maximum, and adds zero to an average.
struct Pool {
  enum class Function { max, average };
  Function function;
  std::vector<int64_t> kernel;
  Window window = {};
  bool ceil_mode = false;      ///< adds a last, partial window, if it starts before the padding at the end
  bool count_padding = false;  ///< an average's divisor counts padding, though not what `ceil_mode` overhangs
};

/// (x). `arg_max` and `arg_min` take one axis, and give the first such index as int64.
struct Reduce {
  enum class Function { sum, mean, product, max, min, arg_max, arg_min };
  Function function;
  std::vector<int> axes;  ///< sorted by the builder; none means that nothing is reduced
  bool keep_dims = false;
};

/// (x). `resize_taps` in "tenon/graph/geometry.hpp" says which inputs each output reads.
struct Resize {
  enum class Method { nearest, linear };
  /// Where output i lies among the inputs.
  enum class Mapping {
    half_pixel,          ///< (i + 0.5) / scale - 0.5
    half_pixel_or_zero,  ///< likewise, but 0 when there is one output
    align_corners,       ///< i * (inputs - 1) / (outputs - 1)
    asymmetric,          ///< i / scale
  };
  enum class Rounding { floor, ceil, half_down, half_up };

  Method method;
  Shape shape;  ///< the output's
  Mapping mapping = Mapping::half_pixel;
  Rounding rounding = Rounding::half_up;  ///< for `nearest`
  std::vector<float> scales = {};         ///< for each axis; outputs / inputs if empty
};

/// (x): exp(beta * x), divided by its sum along the axis.
struct Softmax {
  int axis = -1;
  float beta = 1;
  bool log = false;  ///< gives the logarithm of that
};

/// (x) with the same elements in the same order.
struct Reshape {
  Shape shape;  ///< One size may be `free_dim`, and takes what is left.
};

/// (x), where the output's axis i is the input's axis permutation[i].
struct Transpose {
  std::vector<int> permutation;
};

/// (x), where output i along each axis is input start + i * step. Steps may be negative.
struct Slice {
  std::vector<int64_t> starts;
  std::vector<int64_t> steps;
  Shape shape;  ///< the output's
};

/// (x), repeated as in NumPy.
struct Broadcast {
  Shape shape;  ///< the output's
};

/// (x...)
struct Concat {
  int axis;
};

/// (x). Amounts are given for every axis, and are not negative.
struct Pad {
  /// What stands before "abc": the fill; "cb"; "ba"; "aa"; "bc".
  enum class Mode { constant, reflect, symmetric, edge, wrap };
  std::vector<int64_t> before;
  std::vector<int64_t> after;
  Mode mode = Mode::constant;
  double fill = 0;  ///< a real value, for quantized tensors too
};

/// (x, indices), where the indices' shape takes the axis's place. They are int32 or int64, and count from the end
/// when negative. One out of range is an error.
struct Gather {
  int axis = 0;
};

/// (x, indices) of one rank. The output has the indices' shape, and reads x at its own position, but at the index along
/// `axis`. Along the other axes, the indices are no larger than x. Index values are as for `Gather`, here and below.
struct GatherElements {
  int axis = 0;
};

/// (x [batch..., k axes, rest...], indices [batch..., points..., k]) to [batch..., points..., rest...].
struct GatherNd {
  int batch_dims = 0;
};

/// (x, indices, updates): x, updated at the places that `GatherElements` reads. Updates have the indices' shape.
struct ScatterElements {
  int axis = 0;
  ScatterReduction reduction = ScatterReduction::replace;
};

/// (x [k axes, rest...], indices [points..., k], updates [points..., rest...]): x, updated where `GatherNd` reads.
struct ScatterNd {
  ScatterReduction reduction = ScatterReduction::replace;
};

/// (x), where output i along the axis combines the inputs up to i.
struct CumulativeScan {
  enum class Function { sum, product };
  Function function = Function::sum;
  int axis = 0;
  bool exclusive = false;  ///< leaves input i out
  bool reverse = false;    ///< starts from the end
};

/// (x) -> (values, int64 indices): the `k` largest along the axis, largest first, or likewise the smallest. Equal
/// elements keep their order, and NaN counts as larger than any number.
struct TopK {
  int64_t k = 1;
  int axis = -1;
  bool largest = true;
};

/// (mask), boolean, to int64 [its element count]: the flat positions of the true elements in order, and then zeros.
/// `true_positions` adds this node, and cuts the zeros off.
struct TruePositions {};

/// (x [n, ...]) -> (firsts [n], groups [n], sizes [n], count []), all int64. Equal entries along the first axis form a
/// group, and NaN equals NaN. Entry i is in group groups[i]; group g < count has sizes[g] entries, the first at
/// firsts[g]. Both hold zeros from `count` on, which `take_first` cuts off.
struct Unique {
  bool sorted = true;  ///< Groups are in ascending, lexicographic order with NaN last; else in order of appearance.
};

/// (boxes [batch, n, 4], scores [batch, classes, n]) -> (int64 indices, scores), both [batch, classes, limit], padded
/// with -1 and 0. A box is two opposite corners (y, x, y, x); one without area overlaps nothing. For each class, this
/// keeps taking the best box (the first among equals) whose score is above `score_threshold`. Each box taken removes
/// those whose intersection over union with it is above `overlap_threshold`.
struct NonMaxSuppression {
  int64_t limit = 0;
  float overlap_threshold = 0;
  float score_threshold = -std::numeric_limits<float>::infinity();
  float soft_sigma = 0;  ///< If positive, it also scales the others' scores by exp(-overlap^2 / (2 * soft_sigma)).
};

/// (x [..., 1 or 2]) to [..., 2]: the discrete Fourier transform along `axis`, which is not the last. That one holds
/// the real part, and the imaginary part if there is one.
struct Fourier {
  int axis = -2;
  bool inverse = false;    ///< turns the other way, and divides by the axis's size n
  bool one_sided = false;  ///< gives only the first n / 2 + 1 outputs
};

/// (x), of floats, resized along one axis: for the filters and mappings that `Resize` lacks. Output i lies at
/// start + i * step, where input j lies at j. The weights of each output are scaled to a sum of 1.
struct Resample {
  int axis = 0;
  int64_t size = 0;  ///< the output's
  double start = 0;
  double step = 1;
  Interpolation interpolation = Interpolation::linear;
  Resize::Rounding rounding = Resize::Rounding::half_up;  ///< for `nearest`
  double cubic_a = -0.75;                                 ///< the cubic's slope at a distance of 1
  double stretch = 1;            ///< at least 1: widens the filter, against aliasing when shrinking
  bool exclude_outside = false;  ///< Taps beyond the edge have no weight, instead of reading the edge.
  bool extrapolate = false;      ///< An output that lies outside [0, inputs - 1] is `fill`.
  double fill = 0;
};

/// (x [batch, d spatial axes, channels], positions [batch, points..., d]) to [batch, points..., channels], for floats
/// and d up to 4. A position lists its coordinates in the order of the axes, where input j lies at j. Taps of weight 0
/// are not read, so a whole coordinate picks one plane. A position that is not finite gives NaN.
struct Sample {
  Interpolation interpolation = Interpolation::linear;  ///< `nearest` rounds half to even; the cubic's slope is -0.75
  Pad::Mode outside = Pad::Mode::constant;              ///< what each tap beyond the edge reads; the fill is 0
};

/// (offset, scale), floats of one element: offset + scale * noise, with new noise at each run. It is never folded.
struct Random {
  enum class Distribution { uniform, normal };  ///< on [0, 1); with mean 0 and deviation 1
  Distribution distribution = Distribution::uniform;
  Shape shape = {};  ///< the output's
  int64_t seed = 0;
};

/// (x, optional scale, optional bias), floats: (x - mean) / sqrt(variance + epsilon) * scale + bias, with the mean and
/// variance taken over `axes`. Scale and bias broadcast to x's shape. For groups, reshape x first.
struct Norm {
  std::vector<int> axes;  ///< sorted by the builder
  float epsilon = 1e-5F;
  bool centered = true;  ///< If not, the mean is taken to be 0: this is RMS normalization.
};

/// (q [..., m, d], k [..., n, d], v [..., n, e], optional mask), floats, to [..., m, e]:
/// softmax(scale * q * transposed k + mask) * v. The leading axes of q, k and v broadcast; the mask broadcasts to the
/// scores [..., m, n] of q and k. As in `Softmax`, a row that is all minus infinity gives NaN.
struct Attention {
  float scale = 1;
  bool mask_replaces = false;  ///< Where the mask is not 0, it takes the score's place instead of adding to it.
  bool zeroes_nans = false;    ///< Zeros take the place of the softmax's NaNs.
};

/// One direction of a recurrent layer of n cells, on floats. A `MatMul` applies the input's weights and the biases
/// beforehand. With g gates, in the order given below, and with m = n unless the layer projects, the operands are:
///
///     x [steps, batch, g * n], r [g * n, m], h [batch or 1, m]
///     lstm: c [batch or 1, n]                   gru: b [n]
///     if `has_lengths`:    lengths [batch], int32 or int64, each from 0 to steps
///     if `has_peepholes`:  p [3, n], for i, f and o
///     if `normalizes`:     scale [4, n], bias [4, n]
///     if `projects`:       w [m, n], bias [m]
///
/// -> (every h [steps, batch, m], the last h [batch, m], and for lstm the last c [batch, n]). Steps past an entry's
/// length give zeros, and leave its state alone. With a = x + r h for each gate, one step is:
///
///     plain:             h = candidate(a)
///     gru (z, s, u):     h = (1 - z) * u + z * h, with z = gate(a), s = gate(a), and
///                        u = candidate(x + r (s * h) + b), or if `resets_after`, candidate(x + s * (r h + b))
///     lstm (i, f, u, o): c = f * c + i * u, with i = gate(a + p * c), f = gate(a + p * c), u = candidate(a);
///                        then h = o * output(c), with o = gate(a + p * c); then, if it projects, h = w h + bias
///
/// To couple an lstm's i and f, negate one's weights: 1 - sigmoid(a) is sigmoid(-a).
struct Recurrent {
  enum class Cell { plain, gru, lstm };
  Cell cell = Cell::lstm;
  bool reverse = false;  ///< Each entry starts at its last step. Outputs stay in the inputs' order.
  Unary gate = {UnaryFunction::sigmoid};
  Unary candidate = {UnaryFunction::tanh};
  Unary output = {UnaryFunction::tanh};
  bool resets_after = false;
  bool has_lengths = false;
  bool has_peepholes = false;  ///< This and the next two are for lstm alone.
  bool normalizes = false;     ///< Each gate's argument first passes a `Norm` over the cells, with epsilon 1e-8.
  bool projects = false;
  float gate_clip = 0;        ///< If positive, the largest magnitude of an argument of `gate` or `candidate`.
  float cell_clip = 0;        ///< likewise of c
  float projection_clip = 0;  ///< likewise of a projected h
};

/// An lstm of n cells in 16-bit fixed point, without peepholes, normalization or projection.
///
///     (x [steps, batch, m], w [4, n, m], r [4, n, n], bias [4, n], h [batch, n], c [batch, n])
///     -> (every h [steps, batch, n], the last h, the last c)
///
/// x and h are int8 with one scale. w and r are int8 without zero points, and may have a scale for each gate. The bias
/// is plain int32, in units of x's scale times w's. c is int16, with a scale that is a power of two from 2^-15 to 2^-9.
/// Neither m nor n is above 32768. "tenon/graph/fixed_point.hpp" defines the results bit for bit.
struct FixedPointLstm {
  float cell_clip = 0;  ///< If positive, the largest magnitude of c.
};

/// (x...) -> (results...), with at least one of each: an operator that the application or a backend defines. Quantized
/// operands reach it as they are. It is never folded.
struct Custom {
  std::string name;  ///< as in `CustomOperators`
  CustomAttributes attributes = {};
  std::vector<TensorInfo> results = {};  ///< The element types are final; the shapes tell what is known.
  /// Importers leave it null. Loading sets it to what the application registered under the name.
  std::shared_ptr<const CustomOperator> definition = {};
};

/// (limit, condition, carried..., outer...) -> (carried..., stacked...). Runs the body while the condition holds, and
/// `limit` times at most. Both have one element, an int64 and a boolean; for no limit, give the largest int64.
///
/// The body, made with `share`, takes (iteration, carried..., outer...), with an int64 scalar that counts from 0, and
/// gives (condition, carried..., scanned...). Its inputs' shapes must hold in every iteration: carried values may
/// change shape where these leave it open. Each scanned value keeps its shape, and is stacked along a new first axis;
/// after no iteration, sizes that the body leaves open are 0. Backends never see a loop.
struct Loop {
  std::shared_ptr<const Graph> body;
  int carried = 0;
};

/// A translation that has to wait until more is known about its inputs. Backends never see one.
/// A value that it needs and that is not constant is computed at run time, before the rest of the graph is compiled.
struct Deferred {
  enum class Need { nothing, rank, shape, value };
  /// Adds the real nodes and returns their outputs. It runs on another graph than the one in which it was made,
  /// and after the model's file has closed: it must capture no `ValueId`, and nothing by reference.
  using Lowering = std::function<std::vector<ValueId>(Builder&, std::span<const ValueId> inputs)>;

  std::vector<Need> needs;  ///< one for each input
  Lowering lower;
  std::string origin = {};  ///< for messages: the operator's name in the model's format
};

}  // namespace op

using Operator =
    std::variant<op::Unary, op::Binary, op::Select, op::Cast, op::Quantize, op::Dequantize, op::Retype, op::Conv,
                 op::ConvTranspose, op::MatMul, op::Pool, op::Reduce, op::Resize, op::Softmax, op::Reshape,
                 op::Transpose, op::Slice, op::Broadcast, op::Concat, op::Pad, op::Gather, op::GatherElements,
                 op::GatherNd, op::ScatterElements, op::ScatterNd, op::CumulativeScan, op::TopK, op::TruePositions,
                 op::Unique, op::NonMaxSuppression, op::Fourier, op::Resample, op::Sample, op::Random, op::Norm,
                 op::Attention, op::Recurrent, op::FixedPointLstm, op::Custom, op::Loop, op::Deferred>;

/// The operator's name, such as "Conv", or its function's, such as "hard_swish", or a custom one's own.
std::string_view name_of(const Operator& op);

/// Whether the operator is one of `Ops`.
template <class... Ops>
bool is_any(const Operator& op) {
  return (std::holds_alternative<Ops>(op) || ...);
}

/// Whether the output is the input's bytes unchanged.
inline bool is_view(const Operator& op) { return is_any<op::Reshape, op::Retype>(op); }

/// Whether a node with constant inputs may be computed once and for all, as one constant.
inline bool is_foldable(const Operator& op) {
  return !is_any<op::TopK, op::Unique, op::NonMaxSuppression, op::Random, op::Recurrent, op::FixedPointLstm, op::Custom,
                 op::Loop, op::Deferred>(op);
}

}  // namespace tenon
