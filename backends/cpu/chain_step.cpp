// Runs a chain of layers. Each stage asks the one before it for just the rows that its next band reads, and keeps
// them, padded and in its kernel's format, in a small buffer that slides down the picture.
#include <array>
#include <cstring>

#include "cpu/encoding.hpp"
#include "cpu/gatherer.hpp"
#include "cpu/stage.hpp"
#include "cpu/steps.hpp"

namespace tenon::cpu {
namespace {

// The operands are the input, then the residuals in the stages' order, then the output and the scratch.
struct PackedChain {
  const Kernels& kernels;
  std::vector<Stage> stages = {};
  Recode load = {};
  std::optional<Gatherer> spreader = {};  // in its place, for a spread layer
  size_t output_operand = 0;
  int64_t scratch_bytes = 0;  // for each task
  double cycles = 0;          // likewise
  int tasks = 1;
  bool splits_channels = false;
};

// The processor cannot follow a stream in each plane.
void fetch_planes(const std::byte* from, int64_t planes, int64_t plane_bytes, int64_t bytes) {
  for (; planes > 0; --planes, from += plane_bytes) {
    for (int64_t line = 0; line < bytes; line += 64) __builtin_prefetch(from + line, 0, 2);
  }
}

// One task's pass over a chain.
class Sweep {
 public:
  Sweep(const PackedChain& chain, HostProgram::Operands operands, std::byte* scratch, Brake& brake)
      : chain_(chain),
        operands_(operands),
        brake_(brake),
        can_bypass_(chain.stages.front().banded().copies_rows_as_they_are() &&
                    operands[0] != operands[chain.output_operand]) {
    for (size_t index = 0; index < chain.stages.size(); ++index) {
      windows_[index].buffer = scratch;
      scratch += chain.stages[index].banded().buffer_bytes();
      pad_columns(chain.stages[index], windows_[index].buffer);
    }
  }

  // `tile_rows` count through the whole batch.
  void run(Range tile_rows, Range panels) {
    const Layer& last = chain_.stages.back().banded().layer;
    const int64_t height = divide_up(last.rows.output, last.rows.tile);
    for (int64_t picture = tile_rows.begin / height; picture * height < tile_rows.end; ++picture) {
      const Range rows{std::max<int64_t>(tile_rows.begin - picture * height, 0) * last.rows.tile,
                       std::min((tile_rows.end - picture * height) * last.rows.tile, last.rows.output)};
      start_picture(picture);
      const int64_t offset =
          last.output_offset + picture * last.output_strides.picture + rows.begin * last.output_strides.row;
      produce(chain_.stages.size() - 1, rows, panels, operands_[chain_.output_operand] + offset);
    }
  }

 private:
  // A stage's input rows, numbered so that padding above the picture is negative.
  struct Window {
    std::byte* buffer;
    Range held;
    const std::byte* residual;
  };

  // Nothing else writes beside a buffer's rows, so once is enough.
  static void pad_columns(const Stage& stage, std::byte* buffer) {
    const BandedLayer& banded = stage.banded();
    const Extent& columns = banded.layer.columns;
    if (banded.reads_in_place) return stage.pad(buffer, banded.zero_bytes());
    if (!columns.is_padded()) return;
    const int64_t before = columns.pad * banded.pixel_stride;
    const int64_t between = banded.row_stride - columns.input * banded.pixel_stride;
    stage.pad(buffer, before);
    for (int64_t row = 1; row <= banded.buffer_rows; ++row) {
      stage.pad(buffer + row * banded.row_stride + before - between,
                row < banded.buffer_rows ? between : between - before);
    }
  }

  void start_picture(int64_t picture) {
    input_ = operands_[0] + picture * chain_.stages.front().banded().layer.input_strides.picture;
    size_t operand = 1;
    for (size_t index = 0; index < chain_.stages.size(); ++index) {
      const Stage& stage = chain_.stages[index];
      const Layer& layer = stage.banded().layer;
      windows_[index].held = {-layer.rows.pad, -layer.rows.pad};
      windows_[index].residual =
          layer.residual ? operands_[operand++] + picture * stage.residual_picture_bytes() : nullptr;
    }
  }

  void produce(size_t index, Range rows, Range panels, std::byte* output) {
    const Stage& stage = chain_.stages[index];
    const Extent& extent = stage.banded().layer.rows;
    for (int64_t row = rows.begin; row < rows.end; row += stage.banded().band_rows) {
      const Range band{row, std::min(row + stage.banded().band_rows, rows.end)};
      const int64_t top = row * extent.stride - extent.pad;
      const std::byte* input = fetch(index, {top, top + extent.span(band.size())});
      if (brake_.is_on()) return;
      std::byte* to = output + (row - rows.begin) * stage.destination().row_stride;
      stage.run(band, panels,
                {input, windows_[index].residual, to, windows_[index].buffer + stage.banded().row_buffer_bytes()});
    }
  }

  // Returns where the first of a stage's input `rows` is.
  const std::byte* fetch(size_t index, Range rows) {
    const Stage& stage = chain_.stages[index];
    const BandedLayer& banded = stage.banded();
    if (banded.reads_in_place)
      return input_ + rows.begin * banded.row_stride - banded.layer.columns.pad * banded.pixel_stride;

    Range& held = windows_[index].held;
    // Only the bands that reach the padding above or below need their rows moved.
    if (index == 0 && can_bypass_ && rows.begin >= 0 && rows.end <= banded.layer.rows.input) {
      held = {rows.begin, rows.begin};
      return input_ + rows.begin * banded.row_stride;
    }
    const auto address = [&](int64_t row) { return windows_[index].buffer + (row - held.begin) * banded.row_stride; };
    if (rows.begin >= held.end) {
      held = {rows.begin, rows.begin};
    } else if (rows.end - held.begin > banded.buffer_rows) {
      std::memmove(windows_[index].buffer, address(rows.begin), (held.end - rows.begin) * banded.row_stride);
      held.begin = rows.begin;
    }
    const int64_t first_real = std::clamp<int64_t>(0, held.end, rows.end);
    const Range real{first_real, std::clamp(banded.layer.rows.input, first_real, rows.end)};
    if (held.end < real.begin) stage.pad(address(held.end), (real.begin - held.end) * banded.row_stride);
    if (real.size() > 0) {
      std::byte* first_pixel = address(real.begin) + banded.layer.columns.pad * banded.pixel_stride;
      index == 0 ? load(real, first_pixel)
                 : produce(index - 1, real, {0, chain_.stages[index - 1].panel_count()}, first_pixel);
    }
    if (real.end < rows.end) stage.pad(address(real.end), (rows.end - real.end) * banded.row_stride);
    held.end = rows.end;
    return address(rows.begin);
  }

  void load_planes(Range rows, std::byte* to) const {
    const BandedLayer& banded = chain_.stages.front().banded();
    const int64_t width = banded.layer.columns.input;
    const Copy copy{4, {4, banded.layer.rows.input * width * 4}, {banded.pixel_stride, 4}};
    fetch_planes(input_ + rows.begin * width * 4, banded.layer.input_channels, copy.from.column,
                 rows.size() * width * 4);
    const int64_t together = banded.row_stride == width * banded.pixel_stride ? rows.size() : 1;
    for (int64_t row = rows.begin; row < rows.end; row += together, to += banded.row_stride)
      chain_.kernels.copy(copy, {together * width, banded.layer.input_channels}, input_ + row * width * 4, to);
  }

  void load(Range rows, std::byte* to) const {
    const BandedLayer& banded = chain_.stages.front().banded();
    if (banded.layer.from_planes) return load_planes(rows, to);
    const int64_t width = banded.layer.columns.input;
    const int64_t channels = banded.layer.input_channels;
    const ImageStrides& strides = banded.layer.input_strides;
    const std::byte* from = input_ + rows.begin * strides.row;
    if (chain_.spreader) {
      for (int64_t row = 0; row < rows.size(); ++row)
        chain_.spreader->run(width, {from + row * strides.row, strides.pixel}, to + row * banded.row_stride,
                             banded.pixel_stride);
      return;
    }
    const auto recode = [&](Block block, int64_t from_stride, int64_t to_stride) {
      chain_.kernels.recode(chain_.load, block, from, from_stride, to, to_stride);
    };
    const bool dense_rows = width == 1 || (strides.pixel == channels * size_of(chain_.load.from.format) &&
                                           banded.pixel_stride == channels * size_of(banded.operand.format));
    if (!dense_rows) {
      for (int64_t row = 0; row < rows.size(); ++row, from += strides.row, to += banded.row_stride) {
        recode({width, channels}, strides.pixel, banded.pixel_stride);
      }
    } else if (strides.row == width * channels * size_of(chain_.load.from.format) &&
               banded.row_stride == width * channels * size_of(banded.operand.format)) {
      recode({1, rows.size() * width * channels}, 0, 0);
    } else {
      recode({rows.size(), width * channels}, strides.row, banded.row_stride);
    }
  }

  const PackedChain& chain_;
  HostProgram::Operands operands_;
  Brake& brake_;
  bool can_bypass_;
  const std::byte* input_ = nullptr;  // the picture's
  std::array<Window, Chain::most_layers> windows_;
};

void run_task(const PackedChain& chain, HostProgram::Operands operands, int task, Brake& brake) {
  const Stage& last = chain.stages.back();
  const Layer& layer = last.banded().layer;
  Range rows{0, layer.batch * divide_up(layer.rows.output, layer.rows.tile)};
  Range panels{0, last.panel_count()};
  if (chain.splits_channels) {
    // The last two panels may overlap, so they stay together.
    const Range part = part_of(panels.end - 1, task, chain.tasks);
    panels = {part.begin, task + 1 == chain.tasks ? panels.end : part.end};
  } else {
    rows = part_of(rows.end, task, chain.tasks);
  }
  alignas(64) std::array<std::byte, Chain::most_stack_bytes> small_scratch;
  std::byte* scratch =
      chain.scratch_bytes == 0 ? small_scratch.data() : operands[chain.output_operand + 1] + task * chain.scratch_bytes;
  Sweep(chain, operands, scratch, brake).run(rows, panels);
}

Gatherer spreader_for(const Layer& layer, const Kernels& kernels) {
  const int64_t group_outputs = layer.output_channels * layer.spread_depth / layer.input_channels;
  std::vector<ptrdiff_t> offsets;
  for (int64_t term = 0; term < layer.spread_depth; ++term) {
    for (int64_t channel = 0; channel < layer.output_channels; ++channel)
      offsets.push_back((channel / group_outputs * layer.spread_depth + term) * 4);
  }
  return {kernels, std::move(offsets), 4, layer.input_channels * 4};
}

Destination destination_of(const Graph& graph, const Chain& chain, size_t index) {
  if (index + 1 < chain.layers.size()) {
    const BandedLayer& next = chain.layers[index + 1];
    return {next.operand, next.pixel_stride, next.row_stride};
  }
  const Layer& layer = chain.layers[index].layer;
  return {encoding_of(graph.info(layer.output())), layer.output_strides.pixel, layer.output_strides.row};
}

}  // namespace

void add_chain(const Compilation& compilation, const Chain& chain) {
  const Graph& graph = compilation.graph;
  Machine& machine = compilation.machine;
  const auto packed = std::make_shared<PackedChain>(PackedChain{machine.kernels});
  std::vector<BufferId> reads{chain.layers.front().layer.input()};
  packed->stages.reserve(chain.layers.size());
  for (const BandedLayer& banded : chain.layers) {
    packed->stages.emplace_back(graph, banded, destination_of(graph, chain, packed->stages.size()), machine,
                                chain.tasks / chain.sweeps());
    if (banded.layer.residual) reads.push_back(banded.layer.residual->value);
  }
  packed->load = {encoding_of(graph.info(reads.front())), chain.layers.front().operand};
  if (const Layer& first = chain.layers.front().layer; first.spread_depth > 0)
    packed->spreader = spreader_for(first, machine.kernels);
  packed->output_operand = reads.size();
  packed->scratch_bytes = chain.scratch_bytes() / chain.sweeps();
  packed->cycles = estimate_cycles(chain, machine.kernels.lanes);
  packed->tasks = chain.sweeps();
  packed->splits_channels = chain.splits_channels && !chain.splits_points();

  const std::array writes{chain.layers.back().layer.output(),
                          compilation.program.buffers().add_scratch(chain.scratch_bytes())};
  compilation.program.add_step(reads, writes, [packed, &pool = machine.pool](HostProgram::Operands operands) {
    run_stoppably(pool, packed->tasks, packed->cycles,
                  [&](int task, Brake& brake) { run_task(*packed, operands, task, brake); });
  });
  if (const std::optional<ValueId> operand = chain.overwritable()) {
    compilation.program.buffers().allow_overwrite(*operand, writes.front());
  }
}

}  // namespace tenon::cpu
