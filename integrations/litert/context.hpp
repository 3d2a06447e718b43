// Calls to LiteRT, which throw where it returns an error.
#pragma once

#include <span>
#include <vector>

#include "abi.hpp"
#include "tenon/core/shape.hpp"

namespace tenon::litert {

template <class T = int32_t>
std::vector<T> to_vector(const abi::Integers* list) {
  const std::span elements = abi::elements(list);
  return {elements.begin(), elements.end()};
}

struct PlannedNode {
  int32_t index;
  abi::Node* node;
  const abi::Registration* registration;
};

/// In the order in which they run. The pointers last until nodes are replaced.
std::vector<PlannedNode> planned_nodes(abi::Context& context);

/// What `replace_nodes` would make of these nodes. It lasts until the next such call.
std::span<const abi::Partition> preview_partitions(abi::Context& context, std::span<const int32_t> nodes);

void replace_nodes(abi::Context& context, std::span<const int32_t> nodes, const abi::Registration& registration,
                   abi::Delegate& delegate);

void resize(abi::Context& context, abi::Tensor& tensor, std::span<const int64_t> shape);

/// Takes the tensor out of LiteRT's arena, so that it can be resized during a run.
void make_dynamic(abi::Tensor& tensor);

/// One of the model's subgraphs, open to a delegate's calls for as long as this lasts.
class OpenSubgraph {
 public:
  OpenSubgraph(abi::Context& caller, int index);
  OpenSubgraph(const OpenSubgraph&) = delete;
  OpenSubgraph& operator=(const OpenSubgraph&) = delete;
  ~OpenSubgraph();

  /// Null if the model has no such subgraph.
  abi::Context* context() const { return context_; }

 private:
  abi::Context& caller_;
  int index_;
  abi::Context* context_ = nullptr;
};

}  // namespace tenon::litert
