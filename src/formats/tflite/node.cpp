#include "formats/tflite/node.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "core/fail.hpp"

namespace tenon::tflite {
namespace {

// clang-format off
/// By code.
constexpr auto builtin_names = std::to_array<std::string_view>({
    "ADD", "AVERAGE_POOL_2D", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D", "DEPTH_TO_SPACE", "DEQUANTIZE",
    "EMBEDDING_LOOKUP", "FLOOR", "FULLY_CONNECTED", "HASHTABLE_LOOKUP", "L2_NORMALIZATION", "L2_POOL_2D",
    "LOCAL_RESPONSE_NORMALIZATION", "LOGISTIC", "LSH_PROJECTION", "LSTM", "MAX_POOL_2D", "MUL", "RELU", "RELU_N1_TO_1",
    "RELU6", "RESHAPE", "RESIZE_BILINEAR", "RNN", "SOFTMAX", "SPACE_TO_DEPTH", "SVDF", "TANH", "CONCAT_EMBEDDINGS",
    "SKIP_GRAM", "CALL", "CUSTOM", "EMBEDDING_LOOKUP_SPARSE", "PAD", "UNIDIRECTIONAL_SEQUENCE_RNN", "GATHER",
    "BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND", "TRANSPOSE", "MEAN", "SUB", "DIV", "SQUEEZE",
    "UNIDIRECTIONAL_SEQUENCE_LSTM", "STRIDED_SLICE", "BIDIRECTIONAL_SEQUENCE_RNN", "EXP", "TOPK_V2", "SPLIT",
    "LOG_SOFTMAX", "DELEGATE", "BIDIRECTIONAL_SEQUENCE_LSTM", "CAST", "PRELU", "MAXIMUM", "ARG_MAX", "MINIMUM", "LESS",
    "NEG", "PADV2", "GREATER", "GREATER_EQUAL", "LESS_EQUAL", "SELECT", "SLICE", "SIN", "TRANSPOSE_CONV",
    "SPARSE_TO_DENSE", "TILE", "EXPAND_DIMS", "EQUAL", "NOT_EQUAL", "LOG", "SUM", "SQRT", "RSQRT", "SHAPE", "POW",
    "ARG_MIN", "FAKE_QUANT", "REDUCE_PROD", "REDUCE_MAX", "PACK", "LOGICAL_OR", "ONE_HOT", "LOGICAL_AND", "LOGICAL_NOT",
    "UNPACK", "REDUCE_MIN", "FLOOR_DIV", "REDUCE_ANY", "SQUARE", "ZEROS_LIKE", "FILL", "FLOOR_MOD", "RANGE",
    "RESIZE_NEAREST_NEIGHBOR", "LEAKY_RELU", "SQUARED_DIFFERENCE", "MIRROR_PAD", "ABS", "SPLIT_V", "UNIQUE", "CEIL",
    "REVERSE_V2", "ADD_N", "GATHER_ND", "COS", "WHERE", "RANK", "ELU", "REVERSE_SEQUENCE", "MATRIX_DIAG", "QUANTIZE",
    "MATRIX_SET_DIAG", "ROUND", "HARD_SWISH", "IF", "WHILE", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5",
    "SCATTER_ND", "SELECT_V2", "DENSIFY", "SEGMENT_SUM", "BATCH_MATMUL", "PLACEHOLDER_FOR_GREATER_OP_CODES", "CUMSUM",
    "CALL_ONCE", "BROADCAST_TO", "RFFT2D", "CONV_3D", "IMAG", "REAL", "COMPLEX_ABS", "HASHTABLE", "HASHTABLE_FIND",
    "HASHTABLE_IMPORT", "HASHTABLE_SIZE", "REDUCE_ALL", "CONV_3D_TRANSPOSE", "VAR_HANDLE", "READ_VARIABLE",
    "ASSIGN_VARIABLE", "BROADCAST_ARGS", "RANDOM_STANDARD_NORMAL", "BUCKETIZE", "RANDOM_UNIFORM", "MULTINOMIAL", "GELU",
    "DYNAMIC_UPDATE_SLICE", "RELU_0_TO_1", "UNSORTED_SEGMENT_PROD", "UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_SUM",
    "ATAN2", "UNSORTED_SEGMENT_MIN", "SIGN", "BITCAST", "BITWISE_XOR", "RIGHT_SHIFT", "STABLEHLO_LOGISTIC",
    "STABLEHLO_ADD", "STABLEHLO_DIVIDE", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_RESHAPE",
    "STABLEHLO_CLAMP", "STABLEHLO_CONCATENATE", "STABLEHLO_BROADCAST_IN_DIM", "STABLEHLO_CONVOLUTION",
    "STABLEHLO_SLICE", "STABLEHLO_CUSTOM_CALL", "STABLEHLO_REDUCE", "STABLEHLO_ABS", "STABLEHLO_AND",
    "STABLEHLO_COSINE", "STABLEHLO_EXPONENTIAL", "STABLEHLO_FLOOR", "STABLEHLO_LOG", "STABLEHLO_MINIMUM",
    "STABLEHLO_NEGATE", "STABLEHLO_OR", "STABLEHLO_POWER", "STABLEHLO_REMAINDER", "STABLEHLO_RSQRT", "STABLEHLO_SELECT",
    "STABLEHLO_SUBTRACT", "STABLEHLO_TANH", "STABLEHLO_SCATTER", "STABLEHLO_COMPARE", "STABLEHLO_CONVERT",
    "STABLEHLO_DYNAMIC_SLICE", "STABLEHLO_DYNAMIC_UPDATE_SLICE", "STABLEHLO_PAD", "STABLEHLO_IOTA",
    "STABLEHLO_DOT_GENERAL", "STABLEHLO_REDUCE_WINDOW", "STABLEHLO_SORT", "STABLEHLO_WHILE", "STABLEHLO_GATHER",
    "STABLEHLO_TRANSPOSE", "DILATE", "STABLEHLO_RNG_BIT_GENERATOR", "REDUCE_WINDOW", "STABLEHLO_COMPOSITE",
    "STABLEHLO_SHIFT_LEFT", "STABLEHLO_CBRT", "STABLEHLO_CASE"});

/// The newest version of each operator that has more than one, as of LiteRT 2.4. Versions add types and options, each
/// of which is checked by itself.
constexpr auto newest_versions = std::to_array<std::pair<std::string_view, int>>({
    {"ABS", 5}, {"ADD", 6}, {"ARG_MAX", 3}, {"ARG_MIN", 3}, {"AVERAGE_POOL_2D", 3}, {"BATCH_MATMUL", 5},
    {"BATCH_TO_SPACE_ND", 4}, {"BIDIRECTIONAL_SEQUENCE_LSTM", 3}, {"BIDIRECTIONAL_SEQUENCE_RNN", 3},
    {"BROADCAST_TO", 5}, {"CAST", 10}, {"CONCATENATION", 7}, {"CONV_2D", 8}, {"COS", 2}, {"DEPTHWISE_CONV_2D", 7},
    {"DEPTH_TO_SPACE", 2}, {"DEQUANTIZE", 10}, {"DIV", 2}, {"DYNAMIC_UPDATE_SLICE", 6}, {"EMBEDDING_LOOKUP", 6},
    {"EQUAL", 5}, {"EXP", 2}, {"FAKE_QUANT", 2}, {"FILL", 5}, {"FLOOR_DIV", 3}, {"FLOOR_MOD", 2},
    {"FULLY_CONNECTED", 17}, {"GATHER", 8}, {"GATHER_ND", 6}, {"GELU", 3}, {"GREATER", 3}, {"GREATER_EQUAL", 3},
    {"L2_NORMALIZATION", 2}, {"LEAKY_RELU", 2}, {"LESS", 3}, {"LESS_EQUAL", 2}, {"LOG", 2}, {"LOGISTIC", 3},
    {"LOG_SOFTMAX", 2}, {"LSTM", 4}, {"MAXIMUM", 4}, {"MAX_POOL_2D", 3}, {"MEAN", 3}, {"MINIMUM", 4}, {"MIRROR_PAD", 3},
    {"MUL", 8}, {"NOT_EQUAL", 4}, {"PACK", 5}, {"PAD", 6}, {"PADV2", 6}, {"QUANTIZE", 6}, {"RANGE", 2},
    {"REDUCE_MAX", 3}, {"REDUCE_MIN", 3}, {"REDUCE_PROD", 2}, {"RELU", 3}, {"RELU6", 3}, {"RESIZE_BILINEAR", 4},
    {"RESIZE_NEAREST_NEIGHBOR", 4}, {"REVERSE_V2", 4}, {"RNN", 3}, {"RSQRT", 3}, {"SELECT", 4}, {"SELECT_V2", 2},
    {"SIGN", 2}, {"SIN", 2}, {"SLICE", 8}, {"SOFTMAX", 4}, {"SPACE_TO_BATCH_ND", 4}, {"SPACE_TO_DEPTH", 2},
    {"SPARSE_TO_DENSE", 3}, {"SPLIT", 5}, {"SPLIT_V", 3}, {"SQRT", 2}, {"SQUARED_DIFFERENCE", 2}, {"SQUEEZE", 2},
    {"STRIDED_SLICE", 8}, {"SUB", 5}, {"SUM", 2}, {"SVDF", 4}, {"TANH", 3}, {"TILE", 3}, {"TOPK_V2", 3},
    {"TRANSPOSE", 9}, {"TRANSPOSE_CONV", 5}, {"UNIDIRECTIONAL_SEQUENCE_LSTM", 4}, {"UNIDIRECTIONAL_SEQUENCE_RNN", 3},
    {"UNPACK", 6}, {"WHERE", 2}});
// clang-format on

struct TensorType {
  std::string_view name;
  std::optional<DataType> type = {};
  Encoding encoding = Encoding::plain;
};

/// By code.
constexpr auto tensor_types = std::to_array<TensorType>({
    {"FLOAT32", DataType::float32},
    {"FLOAT16", DataType::float16},
    {"INT32", DataType::int32},
    {"UINT8", DataType::uint8},
    {"INT64", DataType::int64},
    {"STRING"},
    {"BOOL", DataType::boolean},
    {"INT16", DataType::int16},
    {"COMPLEX64", DataType::float32, Encoding::complex},
    {"INT8", DataType::int8},
    {"FLOAT64", DataType::float64},
    {"COMPLEX128", DataType::float64, Encoding::complex},
    {"UINT64", DataType::uint64},
    {"RESOURCE", DataType::int32, Encoding::resource},
    {"VARIANT"},
    {"UINT32", DataType::uint32},
    {"UINT16", DataType::uint16},
    {"INT4", DataType::int8, Encoding::int4},
    {"BFLOAT16"},
    {"INT2", DataType::int8, Encoding::int2},
    {"UINT4", DataType::int8, Encoding::uint4},
    {"FLOAT8_E4M3FN"},
    {"FLOAT8_E5M2"},
});

}  // namespace

std::string operator_type(int32_t builtin_code, std::string_view custom_name) {
  if (static_cast<size_t>(builtin_code) >= builtin_names.size()) return fmt::format("operator {}", builtin_code);
  const std::string_view name = builtin_names[builtin_code];
  return name == "CUSTOM" ? fmt::format("{}{}", custom_prefix, custom_name) : std::string(name);
}

void check_version(std::string_view type, int version) {
  if (version <= 1) return;
  const auto* found = std::ranges::find(newest_versions, type, &std::pair<std::string_view, int>::first);
  const int newest = found == newest_versions.end() ? 1 : found->second;
  if (version > newest) fail(ErrorCode::unsupported, "version {} is unknown; the newest is {}", version, newest);
}

StoredType stored_type(int code) {
  if (static_cast<size_t>(code) >= tensor_types.size())
    fail(ErrorCode::unsupported, "element type {} is unknown", code);
  const auto& [name, type, encoding] = tensor_types[code];
  if (!type) fail(ErrorCode::unsupported, "elements of type {} are not supported", name);
  return {*type, encoding};
}

}  // namespace tenon::tflite
