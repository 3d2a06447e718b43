// A subgraph as `Scope` reads it, whether it came from a file or from another runtime.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "formats/tflite/node.hpp"
#include "tenon/formats/tflite.hpp"

namespace tenon::tflite {

struct FileTensor {
  std::string_view name;
  TensorInfo info;  ///< with free dimensions where the shape's signature has them
  /// What holds whatever the model's inputs are. A shape without a signature may be stale in all but its rank.
  Shape certain_shape;
  Encoding encoding = Encoding::plain;
  bool is_variable = false;  ///< the state of a recurrent cell, which its operator updates in place
  Constant data;             ///< a constant's bytes: dense, unpacked, and of the right size
  std::string refusal;       ///< why Tenon cannot hold this tensor; empty if it can
};

struct FileOperator {
  std::string type;
  int version;
  std::vector<int32_t> inputs;  ///< valid tensor indices, or `omitted`
  std::vector<int32_t> outputs;
  /// Throws `unsupported` if the operator's options and the layout's differ.
  std::function<Options(const OptionLayout&)> read_options;
};

/// The index that stands for an optional input which is left out.
inline constexpr int32_t omitted = -1;

struct Subgraph {
  std::vector<FileTensor> tensors;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  std::vector<FileOperator> operators;
};

/// Checks a tensor, and decodes its data. Throws `unsupported` if Tenon cannot hold it.
FileTensor describe_tensor(ParsedTensor parsed);

/// `indices`, once it is sure that each is one of the subgraph's tensors, or at least `least`.
std::vector<int32_t> checked_indices(std::vector<int32_t> indices, const Subgraph& subgraph, int32_t least = 0);

/// It refers to `parsed`.
Subgraph describe_subgraph(const ParsedSubgraph& parsed);

}  // namespace tenon::tflite
