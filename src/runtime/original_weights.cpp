#include "runtime/original_weights.hpp"

namespace tenon {

OriginalWeights::OriginalWeights(Graph& graph) {
  constexpr size_t fewest_bytes = 64 << 10;  // Smaller ones are not worth the time that a handle takes.
  for (Value& value : graph.values) {
    const Constant& original = value.constant;
    const std::span<const std::byte> bytes = original.bytes();
    if (bytes.size() < fewest_bytes || original.is_borrowed()) continue;
    TensorHandle& handle = handles_.emplace_back(host_factory(), value.info);
    handle.import({.object = const_cast<std::byte*>(bytes.data()), .size = bytes.size(), .read_only = true}, {},
                  [original] {});
    value.constant = Constant::from_host(original.id(), bytes, std::make_shared<TensorHandle>(handle));
  }
}

void OriginalWeights::release_unused() {
  std::erase_if(handles_, [](TensorHandle& handle) { return handle.release_if_unused(); });
}

}  // namespace tenon
