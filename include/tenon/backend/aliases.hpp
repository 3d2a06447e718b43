#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "tenon/graph/graph.hpp"
#include "tenon/memory/tensor_handle.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// Whether the step that runs `node` can read or write its operand `value` with these strides, in bytes.
using CanStride = std::function<bool(const Node& node, ValueId value, std::span<const int64_t> strides)>;

/// How a value lies in the one whose bytes it shares.
struct Placement {
  ValueId root;                      ///< the value itself, if it shares none
  std::span<const int64_t> strides;  ///< in bytes; empty when dense
};

/// Which of a partition's tensors are parts of others, so that the nodes between them copy nothing.
///
/// A view shares its input's bytes wherever it can, by `view_as`. Given `can_stride` and a factory that has
/// sub-tensors, a Slice's output and the inputs of a Concat or constant Pad become a `sub_tensor` too: each one that is
/// dense there, or whose strides all its steps can follow.
class Aliases {
 public:
  Aliases(const Graph& partition, std::shared_ptr<TensorHandleFactory> factory, const CanStride& can_stride);

  Placement operator[](ValueId value) const;
  /// Of a value's first element in its root, in bytes.
  size_t offset(ValueId value) const { return handles_[value] ? handles_[value]->offset() : 0; }
  /// The value as a handle without memory, which is made when it is first asked for.
  TensorHandle& handle(const Graph& partition, ValueId value);
  /// A value's strides, dense or not.
  std::vector<int64_t> strides(const Graph& partition, ValueId value) const;

  /// Whether `node` is a view or Slice whose output is in its input's bytes. Any other has to be copied.
  bool is_alias(const Node& node) const { return shares_input_[node.output()]; }
  /// Whether this input of a Concat or Pad is in its place in the output already.
  bool is_in_place(const Node& node, size_t input) const {
    return containers_[node.inputs[input]] == Container{node.output(), input};
  }

 private:
  class Finder;
  struct Container {
    ValueId output;
    size_t input;
    bool operator==(const Container&) const = default;
  };

  std::shared_ptr<TensorHandleFactory> factory_;
  std::vector<std::optional<TensorHandle>> handles_;
  std::vector<ValueId> roots_;
  std::vector<bool> shares_input_;
  std::vector<std::optional<Container>> containers_;
};

}  // namespace tenon
