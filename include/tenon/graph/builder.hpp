#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenon/core/tensor.hpp"
#include "tenon/graph/graph.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// Makes a graph one node at a time, inferring each shape and checking each node as it goes.
///
///     Builder builder;
///     const ValueId x = builder.input("x", {DataType::float32, {free_dim, 4}});
///     builder.output("y", builder.add(op::Softmax{}, {x}));
///     Model model = load(builder.finish());
class Builder {
 public:
  /// Given a node whose inputs are all constant, returns its result, or no constant to keep the node.
  using Folder = std::function<Constant(const Graph&, const Node&)>;

  Builder() = default;
  /// `customs` defines the `Custom` nodes that have no definition yet, and must outlast the builder.
  explicit Builder(Folder folder, const CustomOperators* customs = nullptr)
      : folder_(std::move(folder)), customs_(customs) {}

  ValueId input(std::string name, TensorInfo info) { return input({std::move(name), std::move(info)}); }
  ValueId input(TensorSpec spec);

  ValueId constant(Tensor tensor);
  /// `data` must be of the tensor's size. It is copied only if it is misaligned.
  ValueId constant(TensorInfo info, Constant data);
  /// A constant of no dimensions and of a plain type.
  ValueId scalar(double value, DataType type = DataType::float32);

  /// Adds a node and returns its first output, or throws an `Error` that says what does not fit.
  ///
  /// Quantized operands stand for their real values, and `result` says how the output is quantized: by default, as
  /// the first operand is. A node with no integer form (see `has_integer_form`) is computed in float32, between
  /// `Dequantize` and `Quantize` nodes. A plain `result` of another type than the operator's own adds a `Cast`.
  ValueId add(Operator op, std::vector<ValueId> inputs, const std::optional<ElementType>& result = {});

  /// Adds a node and returns all its outputs. Quantized operands are dequantized, unless it is a `FixedPointLstm`, a
  /// `Custom` or a `Loop`.
  std::vector<ValueId> add_many(Operator op, std::vector<ValueId> inputs);

  /// Adds copies of `graph`'s nodes, which read `inputs` in place of its inputs, and returns what stands for its
  /// outputs. The element types must be those that it declares. Constants are shared, and keep their ids.
  std::vector<ValueId> inline_graph(const Graph& graph, std::span<const ValueId> inputs);
  /// Adds a copy of one of `graph`'s nodes, which reads `inputs`.
  std::vector<ValueId> add_copy(const Graph& graph, const Node& node, std::vector<ValueId> inputs);

  /// State that a session keeps from run to run. Returns its value as a run starts, which is `initial` at first and
  /// after `Session::reset`. Branches and loop bodies have no variables: pass the values in and out.
  ValueId variable(std::string name, Tensor initial);
  /// Sets what a variable holds when the run ends. The last call counts. The type and shape must be the variable's.
  void assign(ValueId variable, ValueId value);

  /// Lowers `deferred` now if its needs are met, or else adds it as a node. `results` tells what is known of its
  /// outputs already: the element types, and `Shape{unknown_rank}` unless more is certain.
  std::vector<ValueId> defer(op::Deferred deferred, std::vector<ValueId> inputs, std::span<const TensorInfo> results);

  /// `value` as another element type: quantized, requantized, dequantized or cast as needed.
  ValueId convert(ValueId value, const ElementType& to);

  void output(std::string name, ValueId value) { output({std::move(name), info(value)}, value); }
  void output(TensorSpec spec, ValueId value);

  /// Gives the nodes added from now on this name.
  void name_nodes(std::string name) { node_name_ = std::move(name); }

  /// The reference lasts until the next value is added.
  const TensorInfo& info(ValueId value) const;
  bool is_constant(ValueId value) const;
  /// A constant's stored elements, converted. Throws if the value is not constant.
  std::vector<int64_t> integers(ValueId value) const;
  std::vector<double> reals(ValueId value) const;
  /// The node that makes `value`, or null. The pointer lasts until the next node is added.
  const Node* producer(ValueId value) const;
  const Graph& graph() const { return graph_; }

  /// Hands the graph over, and leaves the builder empty.
  Graph finish();

 private:
  struct Variable {
    Port input;
    ValueId assigned;
    Constant initial;
  };

  std::vector<ValueId> append(Operator op, std::vector<ValueId> inputs, std::vector<TensorInfo> results);
  void keep(Node node);
  ValueId add_value(Value value);
  void count_bytes(size_t bytes);
  ValueId add_node(Operator op, std::vector<ValueId> inputs, const std::optional<ElementType>& result);
  ValueId add_quantized(Operator op, std::vector<ValueId> inputs, const std::optional<ElementType>& result);
  std::vector<const TensorInfo*> infos(std::span<const ValueId> values) const;

  Graph graph_;
  std::vector<int> producers_;  // each value's node, or -1
  size_t bytes_ = 0;            // that the nodes and values take, roughly
  std::string node_name_;
  std::vector<Variable> variables_;
  Folder folder_;
  const CustomOperators* customs_ = nullptr;
};

}  // namespace tenon
