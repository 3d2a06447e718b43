#include <algorithm>

#include "opencl/generator/lowering.hpp"
#include "opencl/generator/phases.hpp"
#include "opencl/sources.hpp"

namespace tenon::opencl {
namespace {

constexpr int64_t most_unrolled_taps = 25;

/// The weights are packed as those of one product, with a column for each channel.
Product depthwise_product(const Task& task) {
  const int64_t taps = windows_of(task).taps();
  return {.columns = task.output().shape.back(), .depth = taps, .sums = sum_type(task, taps)};
}

Routine depthwise_routine(const Task& task, const Region& region, int64_t groups) {
  Routine routine;
  routine.groups = groups;
  routine.label = fmt::format("depthwise {}x{}x{}, {} taps, tile {}", region.height, region.width, region.channels,
                              windows_of(task).taps(), region.tile);
  add_depthwise(routine, task, region, task.traits().group_size);
  return routine;
}

}  // namespace

bool is_depthwise(const Task& task) {
  if (!task.node().as<op::Conv>() || !has_packed_weights(task)) return false;
  return task.input(1).shape.back() == 1 && task.input().shape.back() == task.output().shape.back() &&
         task.output().shape.back() > 1;
}

GroupTime depthwise_time(const Traits& traits, const Windows& windows, int64_t items, int64_t tile) {
  const auto passes = static_cast<double>(divide_up(items, traits.group_size));
  const int64_t inputs = windows.height.taps * std::min(windows.width.span(tile), windows.width.taps * tile);
  const auto loads = static_cast<double>(inputs + windows.taps());
  const auto instructions = static_cast<double>(60 + inputs * 12 + windows.taps() * (1 + tile * 4) + tile * 30);
  const double warps = std::max(4.0, static_cast<double>(items) / 32);
  const double rounds = std::max(1.0, loads * 4 / static_cast<double>(traits.registers));
  return {warps * std::max(instructions / 4, loads * 4),
          passes * (1 + rounds) * load_cycles + fetch_cycles * instructions};
}

void add_depthwise(Routine& routine, const Task& task, const Region& region, int64_t items) {
  const Windows windows = windows_of(task);
  const Product product = depthwise_product(task);
  const int64_t width = width_for(product.columns);
  define_windows(routine, windows);
  routine.define("PICTURES", task.output().shape.front());
  routine.define("REGION_HEIGHT", region.height);
  routine.define("REGION_WIDTH", region.width);
  routine.define("REGION_CHANNELS", region.channels);
  routine.define("TILE", region.tile);
  routine.define("ITEMS", items);
  routine.define("FIRST_ITEM", region.first_item);
  routine.define("FIRST_PICTURE", region.first_picture);
  routine.define("FIRST_Y", region.first_y);
  routine.define("FIRST_X", region.first_x);
  routine.define("FIRST_CHANNEL", region.first_channel);
  routine.define("ROW_UNROLLING", windows.taps() <= most_unrolled_taps ? "UNROLLED" : "ROLLED");
  routine.define("COLUMN_UNROLLING", windows.width.taps <= most_unrolled_taps ? "UNROLLED" : "ROLLED");
  routine.define("ADD_TAP", is_float(product.sums) ? "MULTIPLY_ADD" : "PLAIN_MULTIPLY_ADD");
  routine.define("X_ZERO", task.input().quantization.zero_point());
  if (region.input) {
    define_reader(routine, "READ_X", *region.input, product.sums, width);
    routine.define("X_PIXEL(picture, y, x)", region.input_pixel);
    routine.define("X_START(pixel)", fmt::format("((pixel) * {} - FIRST_CHANNEL)", region.input->pitch));
  } else {
    define_reader(routine, task.scene, "READ_X", task.node().inputs[0], product.sums, width);
    routine.define("X_PIXEL(picture, y, x)", "((picture * IN_HEIGHT + y) * IN_WIDTH + x)");
    routine.define("X_START(pixel)", "((pixel) * ALL_COLUMNS)");
  }
  define_packed_weights(routine, task, product);
  define_result(routine, task, product);
  define_emit(routine, task, width, region.output);
  routine.add_phase(sources::depthwise);
}

Choices lower_depthwise(const Task& task) {
  const Traits& traits = task.traits();
  const Windows windows = windows_of(task);
  Choices choices;
  for (const int64_t tile : {1, 2, 4, 7}) {
    if (tile > windows.width.outputs || (tile > 1 && tile * 16 > traits.registers)) break;
    const Region region{.height = windows.height.outputs,
                        .width = windows.width.outputs,
                        .channels = task.output().shape.back(),
                        .tile = tile,
                        .first_item = "(group * GROUP_SIZE)"};
    const int64_t groups = divide_up(task.output().shape.front() * region.items(), traits.group_size);
    choices.push_back({routine_cycles(traits, groups, depthwise_time(traits, windows, traits.group_size, tile)),
                       [=] { return depthwise_routine(task, region, groups); }});
  }
  return choices;
}

}  // namespace tenon::opencl
