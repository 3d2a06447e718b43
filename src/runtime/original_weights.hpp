#pragma once

#include <vector>

#include "tenon/graph/graph.hpp"
#include "tenon/memory/tensor_handle.hpp"

namespace tenon {

/// A graph's weights as they are before packing, each in a handle. Whatever has one of their constants, be it a
/// partition that is yet to be compiled or a program that reads it in place, is a user of that handle.
class OriginalWeights {
 public:
  /// Takes over the large constants that own their bytes. Borrowed ones are the file's, and go with that.
  explicit OriginalWeights(Graph& graph);

  void release_unused();

 private:
  std::vector<TensorHandle> handles_;
};

}  // namespace tenon
