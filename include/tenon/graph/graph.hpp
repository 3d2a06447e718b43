#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tenon/core/tensor_info.hpp"
#include "tenon/graph/constant.hpp"
#include "tenon/graph/operators.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// A tensor in a graph: an input, a constant, or one node's output.
struct Value {
  TensorInfo info;
  Constant constant = {};  ///< aligned to the element's size
};

struct Node {
  Operator op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::string name = {};  ///< for messages: where in the model it came from

  /// The first, and for most operators the only one.
  ValueId output() const { return outputs.front(); }

  /// The operator if it is an `Op`, else null.
  template <class Op>
  const Op* as() const {
    return std::get_if<Op>(&op);
  }
};

/// How a model wants pixels of 0 to 255 scaled: (pixel - mean) / deviation. Each list has one entry, or one for
/// each channel.
struct PixelScaling {
  std::vector<float> mean;
  std::vector<float> deviation;
};

/// One of a model's inputs or outputs, as the model declares it.
struct TensorSpec {
  std::string name;
  TensorInfo info;  ///< may have free dimensions, or an unknown rank
  std::optional<PixelScaling> pixel_scaling = {};
  std::string alias = {};  ///< if not empty, another name by which callers may ask for it
};

struct Port {
  TensorSpec spec;
  ValueId value;
  std::vector<int64_t> strides = {};  ///< in bytes, of a partition's input whose rows are padded; empty when dense
};

/// A network. `Builder` makes only graphs whose types and shapes agree, and whose nodes come after their inputs.
struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// The initial content of each variable. With n of them, the last n inputs and outputs are hidden from the caller: a
  /// session feeds each such input with what the matching output was in its last run.
  std::vector<Constant> variables = {};

  const TensorInfo& info(ValueId value) const { return values[value].info; }
  const Constant& constant(ValueId value) const { return values[value].constant; }
};

/// For each value, how many node inputs and graph outputs it is.
std::vector<int> count_uses(const Graph& graph);

/// Such as `Conv "stem"`.
std::string describe(const Node& node);

}  // namespace tenon
