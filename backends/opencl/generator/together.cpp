// Routines that compute several layers, with the tensors between them in local memory.
#include <algorithm>

#include "opencl/generator/lowering.hpp"
#include "opencl/generator/phases.hpp"

namespace tenon::opencl {
namespace {

constexpr int64_t slice_unit = 16;  // of channels: packed weights can be entered at its multiples

/// Whether the task is a product of one batch, with constant weights, whose result keeps its channels.
bool is_layer(const Task& task) {
  if (!is_any<op::Conv, op::MatMul>(task.node().op) || !has_packed_weights(task) || is_depthwise(task)) return false;
  return product_of(task).batches == 1;
}

bool is_pointwise_layer(const Task& task) { return is_layer(task) && !product_of(task).windowed; }

/// A tile for rows of `channels` of the task's result. Rows start on 16 bytes, in different banks.
Tile tile_shape(const Task& task, int64_t channels) {
  DataType type = task.scene.storage.info(task.block.result()).type;
  if (task.traits().fp16 && type == DataType::float32) type = DataType::float16;
  return {0, round_up(channels, 16 / bytes_of(type)) + 16 / bytes_of(type), type};
}

int64_t tile_bytes(const Tile& tile, int64_t rows) { return round_up(rows * tile.pitch * bytes_of(tile.type), 32); }

Tile keep(Routine& routine, Tile tile, int64_t rows) {
  tile.offset = routine.keep_local(tile_bytes(tile, rows));
  return tile;
}

/// Expand, depthwise and project, of which the first or the last may be missing. A group computes a region of pixels.
/// It takes every channel if it projects, and else a slice of them.
struct Bottleneck {
  std::optional<Task> expand;
  Task depthwise;
  std::optional<Task> project;
  Windows windows;
  Product expansion = {};
  Product projection = {};

  Region region = {};
  Tiling expand_tiling = {};
  Tiling project_tiling = {};

  int64_t channels() const { return depthwise.output().shape.back(); }
  /// The inputs that the region reads, moved into the picture where they would overhang it.
  int64_t halo_height() const { return std::min(windows.height.span(region.height), windows.height.inputs); }
  int64_t halo_width() const { return std::min(windows.width.span(region.width), windows.width.inputs); }
  Shape grid() const {
    return {depthwise.output().shape.front(), divide_up(windows.height.outputs, region.height),
            divide_up(windows.width.outputs, region.width), divide_up(channels(), region.channels)};
  }
};

std::string halo_start(const std::string& first_output, const WindowAxis& axis, int64_t size) {
  return fmt::format("clamp((int){} * {} - {}, 0, {})", first_output, axis.stride, axis.pad, axis.inputs - size);
}

Routine bottleneck_routine(const Bottleneck& block) {
  const auto& [height, width, transposed] = block.windows;
  const Shape grid = block.grid();
  Region region = block.region;
  region.first_picture = coordinate("group", grid, 0);
  region.first_y = fmt::format("({} * {})", coordinate("group", grid, 1), region.height);
  region.first_x = fmt::format("({} * {})", coordinate("group", grid, 2), region.width);
  region.first_channel = fmt::format("({} * {})", coordinate("group", grid, 3), region.channels);

  Routine routine;
  routine.groups = element_count(grid);
  routine.label = fmt::format("{}depthwise{} {}x{}x{}, region {}x{}x{}, tile {}", block.expand ? "expand + " : "",
                              block.project ? " + project" : "", height.outputs, width.outputs, block.channels(),
                              region.height, region.width, region.channels, region.tile);
  if (block.expand) {
    const std::string top = halo_start(region.first_y, height, block.halo_height());
    const std::string left = halo_start(region.first_x, width, block.halo_width());
    const std::string row =
        fmt::format("(int)(({0} * {1} + {2} + (r) / {3}) * {4} + {5} + (r) % {3})", region.first_picture, height.inputs,
                    top, block.halo_width(), width.inputs, left);
    region.input = keep(routine, tile_shape(*block.expand, region.channels), block.expand_tiling.rows);
    region.input_pixel = fmt::format("((y - {}) * {} + x - {})", top, block.halo_width(), left);
    add_product(routine, *block.expand, block.expansion, block.expand_tiling,
                {.batch = "0u", .row = row, .first_column = region.first_channel, .output = region.input});
  }
  if (block.project)
    region.output = keep(routine, tile_shape(block.depthwise, region.channels), block.project_tiling.rows);
  add_depthwise(routine, block.depthwise, region, region.items());
  if (block.project) {
    const std::string y = fmt::format("({} + (r) / {})", region.first_y, region.width);
    const std::string x = fmt::format("({} + (r) % {})", region.first_x, region.width);
    const std::string row =
        fmt::format("pixel_at({}, {}, {}, {}, {})", region.first_picture, y, x, height.outputs, width.outputs);
    add_product(routine, *block.project, block.projection, block.project_tiling,
                {.batch = "0u", .row = row, .first_column = "0u", .input = region.output});
  }
  return routine;
}

/// Tiles the block for its region, and gives its time. Nothing, if local memory is too small.
std::optional<double> fit(Bottleneck& block) {
  const Traits& traits = block.depthwise.traits();
  Region& region = block.region;
  const int64_t halo = block.halo_height() * block.halo_width();
  const int64_t pixels = region.height * region.width;
  const int64_t first_room =
      traits.local_bytes - (block.expand ? tile_bytes(tile_shape(*block.expand, region.channels), halo) : 0);
  const int64_t last_room =
      first_room - (block.project ? tile_bytes(tile_shape(block.depthwise, region.channels), pixels) : 0);
  if (last_room < 0) return std::nullopt;

  region.tile = 1;
  while (region.tile < 4 && region.width % (region.tile * 2) == 0 && region.items() > traits.group_size)
    region.tile *= 2;
  GroupTime time = depthwise_time(traits, block.windows, region.items(), region.tile);
  if (block.expand) {
    block.expand_tiling = patch_tiling(traits, block.expansion, halo, region.channels, first_room);
    time = time + block.expand_tiling.time;
  }
  if (block.project) {
    block.project_tiling = patch_tiling(traits, block.projection, pixels, block.projection.columns, last_room);
    time = time + block.project_tiling.time;
  }
  return routine_cycles(traits, element_count(block.grid()), time);
}

Choices lower_bottleneck(const std::optional<Task>& expand, const Task& depthwise, const std::optional<Task>& project) {
  Bottleneck block{expand, depthwise, project, windows_of(depthwise)};
  if (block.channels() % 4 != 0) return {};
  if (expand) block.expansion = product_of(*expand);
  if (project) block.projection = product_of(*project);
  if ((expand && block.expansion.columns != block.channels()) ||
      (project && block.projection.depth != block.channels()))
    return {};

  static constexpr std::pair<int64_t, int64_t> sizes[] = {{1, 16}, {2, 4}, {2, 7}, {4, 4},  {2, 14}, {4, 7},  {4, 8},
                                                          {7, 7},  {7, 8}, {8, 8}, {4, 14}, {7, 14}, {8, 16}, {14, 14}};
  Choices choices;
  for (const auto& [height, width] : sizes) {
    if (height > block.windows.height.outputs || width > block.windows.width.outputs * 3 / 2) continue;
    for (int64_t slice = slice_unit; slice < block.channels() * 2;
         slice += std::max(slice_unit, slice / 32 * slice_unit)) {
      const bool is_whole = slice >= block.channels();
      if (project && !is_whole) continue;
      block.region = {height, width, is_whole ? block.channels() : slice, 1};
      if (const std::optional<double> cycles = fit(block))
        choices.push_back({*cycles, [=] { return bottleneck_routine(block); }});
      if (is_whole) break;
    }
  }
  return choices;
}

/// Two layers on one row for each picture, which may be the picture's mean. Each group computes the first layer whole,
/// and a slice of the second.
struct Gate {
  std::optional<Task> squeeze;
  Task first;
  Task second;
  Rows rows = {};
  Tiling first_tiling = {};
  Tiling second_tiling = {};
};

Routine gate_routine(const Gate& gate) {
  const Product first = product_of(gate.first);
  const Product second = product_of(gate.second);
  const int64_t slices = divide_up(second.columns, gate.second_tiling.columns);
  const std::string row = fmt::format("(int)(group / {})", slices);
  Routine routine;
  routine.groups = first.rows * slices;
  routine.label = fmt::format("{}excite {}x{}x{}, {} slices", gate.squeeze ? "squeeze + " : "", first.depth,
                              first.columns, second.columns, slices);
  std::optional<Tile> means;
  if (gate.squeeze) {
    const int64_t items = first.depth / gate.rows.width;
    means = keep(routine, tile_shape(*gate.squeeze, first.depth), 1);
    add_reduce(routine, *gate.squeeze, gate.rows, fmt::format("(group / {} * {})", slices, items), items, means);
  }
  const Tile hidden = keep(routine, tile_shape(gate.first, first.columns), 1);
  add_product(routine, gate.first, first, gate.first_tiling, {"0u", row, "0u", means, hidden});
  add_product(routine, gate.second, second, gate.second_tiling,
              {"0u", row, fmt::format("(group % {} * {})", slices, gate.second_tiling.columns), hidden});
  return routine;
}

Choices lower_gate(const std::optional<Task>& squeeze, const Task& first_task, const Task& second_task) {
  const Traits& traits = first_task.traits();
  const Product first = product_of(first_task);
  const Product second = product_of(second_task);
  if (first.rows != second.rows || first.rows > traits.compute_units) return {};
  const int64_t room = traits.local_bytes - tile_bytes(tile_shape(first_task, first.columns), 1) -
                       (squeeze ? tile_bytes(tile_shape(*squeeze, first.depth), 1) : 0);
  if (room < fold_bytes(traits)) return {};

  Gate gate{squeeze, first_task, second_task};
  gate.first_tiling = patch_tiling(traits, first, 1, first.columns, room);
  GroupTime time = gate.first_tiling.time;
  if (squeeze) {
    gate.rows = rows_of(*squeeze);
    if (gate.rows.along || first.depth % gate.rows.width != 0) return {};
    const int64_t items = first.depth / gate.rows.width;
    while (gate.rows.parts * 2 * items <= traits.group_size && gate.rows.parts < gate.rows.count) gate.rows.parts *= 2;
    time = time + reduction_time(traits, gate.rows, items);
  }
  Choices choices;
  for (int64_t slice = slice_unit; slice < second.columns * 4; slice *= 4) {
    gate.second_tiling = patch_tiling(traits, second, 1, std::min(slice, second.columns), room);
    choices.push_back(
        {routine_cycles(traits, first.rows * divide_up(second.columns, slice), time + gate.second_tiling.time),
         [=] { return gate_routine(gate); }});
  }
  return choices;
}

}  // namespace

Choices lower_together(std::span<const Task> tasks) {
  const Task& first = tasks.front();
  const Task& last = tasks.back();
  const bool is_pair = tasks.size() == 2;
  if (is_depthwise(tasks[1]) && is_layer(first) && (is_pair || is_pointwise_layer(last))) {
    return best_of(lower_bottleneck(first, tasks[1], is_pair ? std::nullopt : std::optional(last)));
  }
  if (!is_pointwise_layer(last)) return {};
  if (is_pair && is_depthwise(first)) return best_of(lower_bottleneck({}, first, last));
  if (is_pair && is_pointwise_layer(first)) return best_of(lower_gate({}, first, last));
  if (!is_pair && is_any<op::Reduce, op::Pool>(first.node().op) && is_pointwise_layer(tasks[1])) {
    return best_of(lower_gate(first, tasks[1], last));
  }
  return {};
}

}  // namespace tenon::opencl
