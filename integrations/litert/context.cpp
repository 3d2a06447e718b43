#include "context.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include "tenon/core/error.hpp"

namespace tenon::litert {
namespace {

void require_ok(abi::Status status, const char* task) {
  if (status != abi::Status::ok) throw Error(ErrorCode::backend, std::string("LiteRT cannot ") + task);
}

void report_nothing(abi::Context* /*context*/, const char* /*format*/, ...) {}

struct FreeList {
  void operator()(abi::Integers* list) const { std::free(list); }
};

template <class T>
std::unique_ptr<abi::Integers, FreeList> make_list(std::span<const T> values) {
  auto* list = static_cast<int32_t*>(std::malloc((values.size() + 1) * sizeof(int32_t)));
  if (list == nullptr) throw std::bad_alloc();
  list[0] = static_cast<int32_t>(values.size());
  std::ranges::copy(values, list + 1);
  return {reinterpret_cast<abi::Integers*>(list), {}};
}

}  // namespace

std::vector<PlannedNode> planned_nodes(abi::Context& context) {
  const abi::Integers* plan = nullptr;
  require_ok(context.get_plan(&context, &plan), "list its nodes");
  std::vector<PlannedNode> nodes;
  for (const int32_t index : abi::elements(plan)) {
    abi::Node* node = nullptr;
    abi::Registration* registration = nullptr;
    require_ok(context.get_node(&context, index, &node, &registration), "find one of its nodes");
    nodes.push_back({index, node, registration});
  }
  return nodes;
}

std::span<const abi::Partition> preview_partitions(abi::Context& context, std::span<const int32_t> nodes) {
  const abi::Partition* partitions = nullptr;
  int count = 0;
  require_ok(context.preview_partitions(&context, make_list(nodes).get(), &partitions, &count), "partition the model");
  return {partitions, static_cast<size_t>(count)};
}

void replace_nodes(abi::Context& context, std::span<const int32_t> nodes, const abi::Registration& registration,
                   abi::Delegate& delegate) {
  require_ok(context.replace_nodes(&context, registration, make_list(nodes).get(), &delegate), "hand its nodes over");
}

void resize(abi::Context& context, abi::Tensor& tensor, std::span<const int64_t> shape) {
  if (!std::ranges::all_of(shape, [](int64_t size) { return std::in_range<int32_t>(size); })) {
    throw Error(ErrorCode::unsupported, "LiteRT cannot hold a tensor of the shape " + to_string(shape));
  }
  require_ok(context.resize(&context, &tensor, make_list(shape).release()), "resize a tensor");
}

void make_dynamic(abi::Tensor& tensor) {
  const abi::Storage before = std::exchange(tensor.storage, abi::Storage::dynamic);
  if (before != abi::Storage::dynamic && before != abi::Storage::prepared) tensor.data = nullptr;
}

OpenSubgraph::OpenSubgraph(abi::Context& caller, int index) : caller_(caller), index_(index) {
  // LiteRT does not tell how many subgraphs there are, and would log an error when asked for the one after the last.
  const auto report_error = std::exchange(caller.report_error, report_nothing);
  if (caller.acquire_subgraph(&caller, index, &context_) != abi::Status::ok) context_ = nullptr;
  caller.report_error = report_error;
}

OpenSubgraph::~OpenSubgraph() {
  if (context_ != nullptr) caller_.release_subgraph(&caller_, index_);
}

}  // namespace tenon::litert
