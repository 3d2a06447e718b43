#include <algorithm>
#include <cstdlib>

#include "opencl/generator/phases.hpp"

namespace tenon::opencl {

bool Windows::is_pointwise() const {
  const auto reads_itself = [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.pad == 0 && axis.inputs == axis.outputs;
  };
  return reads_itself(height) && reads_itself(width);
}

Windows windows_of(const Task& task) {
  const auto* pool = task.node().as<op::Pool>();
  const auto* transposed = task.node().as<op::ConvTranspose>();
  const Window& window = pool ? pool->window : (transposed ? transposed->window : task.node().as<op::Conv>()->window);
  const int axes = task.input().rank() - 2;
  if (axes > 2) refuse("its windows have 1 or 2 spatial axes, not {}", axes);
  const auto along = [&](int axis) -> WindowAxis {
    if (axis < 0) return {};
    const auto given = [&](const std::vector<int64_t>& values, int64_t otherwise) {
      return values.empty() ? otherwise : values[axis];
    };
    const WindowAxis own{.inputs = task.input().shape[axis + 1],
                         .outputs = task.output().shape[axis + 1],
                         .taps = pool ? pool->kernel[axis] : task.input(1).shape[axis + 1],
                         .stride = given(window.strides, 1),
                         .dilation = given(window.dilations, 1),
                         .pad = given(window.pads_before, 0)};
    if (std::max({own.taps, own.stride, own.dilation, std::abs(own.pad)}) > index_limit ||
        own.span(std::max(own.inputs, own.outputs)) + std::abs(own.pad) > index_limit) {
      refuse("its window reaches too far for 32-bit indices");
    }
    return own;
  };
  return {along(axes - 2), along(axes - 1), transposed != nullptr};
}

void define_windows(Routine& routine, const Windows& windows) {
  const auto define = [&](const std::string& name, const WindowAxis& axis) {
    routine.define("IN_" + name, axis.inputs);
    routine.define("OUT_" + name, axis.outputs);
    routine.define("KERNEL_" + name, axis.taps);
    routine.define("STRIDE_" + name, axis.stride);
    routine.define("DILATION_" + name, axis.dilation);
    routine.define("PAD_" + name, axis.pad);
  };
  define("HEIGHT", windows.height);
  define("WIDTH", windows.width);
  routine.define("AXIS_SOURCE", windows.transposed ? "transposed_source" : "window_source");
}

}  // namespace tenon::opencl
