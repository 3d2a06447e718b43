// The TFLite importer, for a model that another runtime has parsed already. The LiteRT delegate is built on it.
// Codes, names and meanings are those of the .tflite schema.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tenon/graph/builder.hpp"

namespace [[gnu::visibility("default")]] tenon {
namespace tflite {

struct SparseLevel {
  int64_t dense_size = 0;
  bool is_compressed = false;
  std::vector<int64_t> segments = {};
  std::vector<int64_t> indices = {};
};

struct Sparsity {
  std::vector<int32_t> traversal_order;
  std::vector<int32_t> block_map;
  std::vector<SparseLevel> levels = {};
};

struct ParsedQuantization {
  std::vector<float> scales = {};
  std::vector<int64_t> zero_points = {};
  int32_t axis = 0;
  bool has_details = false;  ///< It is block-wise or of another such kind, and so is refused.
};

struct ParsedTensor {
  std::string_view name = {};
  int type = 0;  ///< a `TensorType`
  /// An input's may have free dimensions. Of a computed tensor's only the rank counts, and none means any.
  Shape shape = {};
  Shape signature = {};   ///< if not empty, it replaces `shape`, and its sizes are relied on
  bool has_rank = false;  ///< whether an empty shape means a scalar
  ParsedQuantization quantization = {};
  bool is_variable = false;
  std::span<const std::byte> data = {};  ///< a constant's
  std::optional<Sparsity> sparsity = {};
};

/// Flags and enumerations are numbers.
using OptionValue = std::variant<double, std::vector<int64_t>, std::vector<float>, std::string>;

struct ParsedOperator {
  int32_t code = 0;  ///< a `BuiltinOperator`
  std::string_view custom_name = {};
  int version = 1;
  std::vector<int32_t> inputs = {};  ///< tensor indices, or -1 for one that is left out
  std::vector<int32_t> outputs = {};
  /// Every field of the operator's options table. A missing one is refused, and never takes a default.
  std::map<std::string_view, OptionValue> options = {};
  std::span<const std::byte> custom_options = {};
};

struct ParsedSubgraph {
  std::vector<ParsedTensor> tensors = {};
  std::vector<int32_t> inputs = {};
  std::vector<int32_t> outputs = {};
  std::vector<ParsedOperator> operators = {};
};

/// Such as "CONV_2D", or "CUSTOM TFLite_Detection_PostProcess".
std::string operator_type(int32_t builtin_code, std::string_view custom_name);

/// Translates the first subgraph, which may call the others. The graph's constants borrow the tensors' data, and
/// `folder` is as for a `Builder`. A variable tensor that is among the inputs is the caller's to keep: list it among
/// the outputs too, to get its new value.
Graph import_parsed(std::span<const ParsedSubgraph> subgraphs, const Builder::Folder& folder = {});

}  // namespace tflite
}  // namespace tenon
