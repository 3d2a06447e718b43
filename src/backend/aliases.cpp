#include "tenon/backend/aliases.hpp"

#include <algorithm>
#include <numeric>

#include "memory/layout.hpp"

namespace tenon {
namespace {

// A layout has no use for scales, and a window would cut them.
TensorInfo without_quantization(const TensorInfo& info) { return {info.type, info.shape}; }

}  // namespace

class Aliases::Finder {
 public:
  Finder(Aliases& aliases, const Graph& graph, const CanStride& can_stride)
      : aliases_(aliases),
        graph_(graph),
        can_stride_(can_stride),
        makes_windows_(can_stride && aliases.factory_->traits().sub_tensors),
        is_placed_(graph.values.size()) {
    for (ValueId value = 0; value < graph.values.size(); ++value)
      is_placed_[value] = static_cast<bool>(graph.constant(value));
    for (const Port& output : graph.outputs) is_placed_[output.value] = true;
    for (const Port& input : graph.inputs) {
      is_placed_[input.value] = true;
      if (!input.strides.empty())
        aliases.handles_[input.value].emplace(aliases.factory_, bare(input.value), input.strides);
    }
  }

  // From the last node back, so that a whole has its place before its parts look for theirs.
  void make_inputs_in_outputs() {
    for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) {
      if (is_view(node->op) && is_placed_[node->output()] && !is_placed_[node->inputs[0]]) {
        share(node->inputs[0], node->output(), *node);
      } else if (const auto* concat = node->as<op::Concat>(); concat && makes_windows_) {
        std::vector<int64_t> origin(graph_.info(node->output()).shape.size());
        for (size_t input = 0; input < node->inputs.size(); ++input) {
          contain(*node, input, origin);
          origin[concat->axis] += graph_.info(node->inputs[input]).shape[concat->axis];
        }
      } else if (const auto* pad = node->as<op::Pad>(); pad && makes_windows_ && pad->mode == op::Pad::Mode::constant) {
        if (can_stride_(*node, node->inputs[0], aliases_.strides(graph_, node->output())))
          contain(*node, 0, pad->before);
      }
    }
  }

  void find_outputs_in_inputs() {
    for (const Node& node : graph_.nodes) {
      if (is_placed_[node.output()]) continue;
      if (is_view(node.op)) share(node.output(), node.inputs[0], node);
      const auto* slice = node.as<op::Slice>();
      if (slice == nullptr || !makes_windows_ || graph_.constant(node.inputs[0])) continue;
      if (std::ranges::all_of(slice->steps, [](int64_t step) { return step == 1; })) {
        aliases_.shares_input_[node.output()] = try_window(node.output(), node.inputs[0], slice->starts, node);
      }
    }
  }

 private:
  TensorInfo bare(ValueId value) const { return without_quantization(graph_.info(value)); }

  void place(ValueId value, ValueId within, TensorHandle handle) {
    aliases_.handles_[value] = std::move(handle);
    aliases_.roots_[value] = aliases_.roots_[within];
    is_placed_[value] = true;
  }

  void share(ValueId value, ValueId other, const Node& view) {
    if (!aliases_[other].strides.empty()) return;
    place(value, other, aliases_.handle(graph_, other).view_as(bare(value)));
    aliases_.shares_input_[view.output()] = true;
  }

  void contain(const Node& node, size_t input, std::span<const int64_t> origin) {
    const ValueId part = node.inputs[input];
    if (!is_placed_[part] && try_window(part, node.output(), origin, node))
      aliases_.containers_[part] = {node.output(), input};
  }

  // `between` is the node that the window spares its work.
  bool try_window(ValueId part, ValueId whole, std::span<const int64_t> origin, const Node& between) {
    if (graph_.info(part).element_count() == 0) return false;
    TensorHandle window = aliases_.handle(graph_, whole).sub_tensor(graph_.info(part).shape, origin);
    const auto follows = [&](const Node* node) {
      return node == &between || can_stride_(*node, part, window.strides());
    };
    if (!window.is_dense() && !std::ranges::all_of(nodes_touching(part), follows)) return false;
    place(part, whole, std::move(window));
    return true;
  }

  const std::vector<const Node*>& nodes_touching(ValueId value) {
    if (touching_.empty()) {
      touching_.resize(graph_.values.size());
      for (const Node& node : graph_.nodes) {
        for (const ValueId input : node.inputs) touching_[input].push_back(&node);
        for (const ValueId output : node.outputs) touching_[output].push_back(&node);
      }
    }
    return touching_[value];
  }

  Aliases& aliases_;
  const Graph& graph_;
  const CanStride& can_stride_;
  bool makes_windows_;
  std::vector<bool> is_placed_;
  std::vector<std::vector<const Node*>> touching_;
};

Aliases::Aliases(const Graph& partition, std::shared_ptr<TensorHandleFactory> factory, const CanStride& can_stride)
    : factory_(std::move(factory)),
      handles_(partition.values.size()),
      roots_(partition.values.size()),
      shares_input_(partition.values.size()),
      containers_(partition.values.size()) {
  std::iota(roots_.begin(), roots_.end(), ValueId{0});
  Finder finder(*this, partition, can_stride);
  finder.make_inputs_in_outputs();
  finder.find_outputs_in_inputs();
}

Placement Aliases::operator[](ValueId value) const {
  const std::optional<TensorHandle>& handle = handles_[value];
  return {roots_[value], !handle || handle->is_dense() ? std::span<const int64_t>() : handle->strides()};
}

TensorHandle& Aliases::handle(const Graph& partition, ValueId value) {
  std::optional<TensorHandle>& handle = handles_[value];
  return handle ? *handle : handle.emplace(factory_, without_quantization(partition.info(value)));
}

std::vector<int64_t> Aliases::strides(const Graph& partition, ValueId value) const {
  return (*this)[value].strides.empty() ? dense_byte_strides(partition.info(value)) : handles_[value]->strides();
}

}  // namespace tenon
