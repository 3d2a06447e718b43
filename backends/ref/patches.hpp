// Which input pixels each output pixel reads when a kernel slides over a picture of any number of spatial axes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/held_room.hpp"
#include "core/watch.hpp"
#include "tenon/graph/operators.hpp"

namespace tenon::ref {

/// The taps that meet the input along one axis, for one output position: they are evenly spaced. Pixels and taps are
/// counted through all the axes, so that the runs of several axes add up.
struct TapRun {
  int64_t count = 0;
  int64_t pixel = 0;
  int64_t pixel_step = 0;
  int64_t tap = 0;
  int64_t tap_step = 0;
};

/// What one output pixel reads: a run for each axis, chained on the stack.
struct Patch {
  const TapRun& run;
  const Patch* other_axes;

  /// Calls `visit(input pixel, tap)` for each tap that is not in the padding.
  template <class Visit>
  void for_each(const Visit& visit, int64_t pixel = 0, int64_t tap = 0) const {
    pixel += run.pixel;
    tap += run.tap;
    for (int64_t index = 0; index < run.count; ++index, pixel += run.pixel_step, tap += run.tap_step) {
      if (other_axes) {
        other_axes->for_each(visit, pixel, tap);
      } else {
        visit(pixel, tap);
      }
    }
  }
};

class Patches {
 public:
  enum class Direction { forward, transposed };

  /// `input` and `output` are [batch, spatial..., channels].
  Patches(const Window& window, std::span<const int64_t> kernel, const Shape& input, const Shape& output,
          Direction direction = Direction::forward);

  /// Calls `visit(output pixel, patch)` for each output pixel, in order.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (int64_t picture = 0; picture < batch_; ++picture) {
      walk(0, picture, nullptr, picture * picture_pixels_, visit);
    }
  }

 private:
  template <class Visit>
  void walk(size_t axis, int64_t output, const Patch* outer, int64_t first_pixel, const Visit& visit) const {
    output *= std::ssize(runs_[axis]);
    for (TapRun run : runs_[axis]) {
      run.pixel += first_pixel;
      const Patch patch{run, outer};
      if (axis + 1 == runs_.size()) {
        checkpoint();
        visit(output++, patch);
      } else {
        walk(axis + 1, output++, &patch, 0, visit);
      }
    }
  }

  int64_t batch_;
  int64_t picture_pixels_;
  HeldRoom room_;
  std::vector<std::vector<TapRun>> runs_;  // for each spatial axis and output position
};

}  // namespace tenon::ref
