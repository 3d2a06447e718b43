#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tenon/core/shape.hpp"

namespace tenon::ref {

/// Goes through the positions of a shape in order, and keeps an offset into each of `Count` strided tensors.
template <size_t Count>
class Walk {
 public:
  using Offsets = std::array<int64_t, Count>;
  struct Axis {
    int64_t size;
    Offsets strides;
  };

  Walk(std::span<const int64_t> shape, const std::array<std::vector<int64_t>, Count>& strides) {
    if (element_count(shape) == 0) {
      axes_.push_back({0, {}});
      return;
    }
    for (size_t index = 0; index < shape.size(); ++index) {
      Axis axis{shape[index], {}};
      for (size_t tensor = 0; tensor < Count; ++tensor) axis.strides[tensor] = strides[tensor][index];
      if (axis.size != 1) append(axis);
    }
    if (axes_.empty()) axes_.push_back({1, {}});
  }

  /// Calls `visit(offsets)` at each position.
  template <class Visit>
  void for_each(const Visit& visit, Offsets start = {}) const {
    for_each_row([&](const Offsets& first, const Axis& row) { step_along(row, first, visit); }, start);
  }

  /// Calls `visit(offsets, axis)` where each run along the innermost axis starts.
  template <class Visit>
  void for_each_row(const Visit& visit, Offsets start = {}) const {
    walk(0, start, visit);
  }

 private:
  /// An axis joins the one before it if every tensor steps through both evenly, which makes the inner loop long.
  void append(const Axis& axis) {
    bool joins = !axes_.empty();
    for (size_t tensor = 0; joins && tensor < Count; ++tensor) {
      joins = axes_.back().strides[tensor] == axis.size * axis.strides[tensor];
    }
    if (joins) {
      axes_.back() = {axes_.back().size * axis.size, axis.strides};
    } else {
      axes_.push_back(axis);
    }
  }

  template <class Visit>
  static void step_along(Axis axis, Offsets offsets, const Visit& visit) {
    for (int64_t index = 0; index < axis.size; ++index) {
      visit(offsets);
      for (size_t tensor = 0; tensor < Count; ++tensor) offsets[tensor] += axis.strides[tensor];
    }
  }

  template <class Visit>
  void walk(size_t depth, const Offsets& start, const Visit& visit) const {
    if (depth + 1 == axes_.size()) return visit(start, axes_[depth]);
    step_along(axes_[depth], start, [&](const Offsets& offsets) { walk(depth + 1, offsets, visit); });
  }

  std::vector<Axis> axes_;
};

/// Walks a dense output, whose offset comes last, and inputs that are broadcast to its shape.
template <class... Shapes>
Walk<sizeof...(Shapes) + 1> broadcast_walk(std::span<const int64_t> output, const Shapes&... inputs) {
  return {output, {broadcast_strides(inputs, output.size())..., dense_strides(output)}};
}

/// A dense tensor seen as [outer, size, inner] around one axis.
struct AxisSplit {
  int64_t outer;
  int64_t size;
  int64_t inner;
};

inline AxisSplit split_at(std::span<const int64_t> shape, int axis) {
  return {element_count(shape.first(axis)), shape[axis], element_count(shape.subspan(axis + 1))};
}

}  // namespace tenon::ref
