// Max pools and real averages. Windows that overlap much, or have few channels, are taken down the columns into a few
// padded lines and then along those. A window so costs its height plus its width, and both passes fill their vectors.
#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "core/held_room.hpp"
#include "cpu/encoding.hpp"
#include "cpu/gatherer.hpp"
#include "cpu/steps.hpp"
#include "tenon/graph/geometry.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t most_picked_stride = 8;

// Adjacent outputs along one axis whose windows have the same taps inside the picture.
struct Reach {
  int64_t outputs;
  int64_t first_input;
  int64_t taps;
  int64_t divisor;
};

enum class PoolMethod {
  down,                 // alone, since the window is one column wide
  whole_windows,        // in one pass
  down_and_along,       // at each output
  down_along_and_pick,  // at every place, of which each `stride`-th is kept: for pixels far narrower than a vector
};

PoolMethod method_for(const Extent& columns, int64_t pixel_bytes) {
  if (columns.is_pointwise()) return PoolMethod::down;
  if (columns.stride > 1 && columns.kernel <= columns.stride + 1 && pixel_bytes >= 32) return PoolMethod::whole_windows;
  const bool picks = columns.stride > 1 && columns.stride <= most_picked_stride && pixel_bytes < 16;
  return picks ? PoolMethod::down_along_and_pick : PoolMethod::down_and_along;
}

class PoolStep {
 public:
  PoolStep(const Compilation& compilation, const Node& node, const Layer& layer)
      : kernel_(compilation.kernels().pool),
        pool_(*node.as<op::Pool>()),
        rows_(layer.rows),
        columns_(layer.columns),
        channels_(layer.input_channels),
        format_(encoding_of(compilation.graph.info(node.output())).format),
        pixel_bytes_(channels_ * size_of(format_)),
        row_axis_(pool_.kernel.size() == 2 && layer.is_turned ? 1 : 0),
        method_(method_for(columns_, pixel_bytes_)) {
    if (method_ == PoolMethod::down || method_ == PoolMethod::whole_windows) return;
    const bool keeps_some = method_ == PoolMethod::down_along_and_pick;
    places_ = keeps_some ? (columns_.output - 1) * columns_.stride + 1 : columns_.output;
    room_ = hold_room(adds() ? places_ * channels_ : keeps_some ? places_ : 0, sizeof(ptrdiff_t));
    line_bytes_ = round_up(columns_.padded_input() * pixel_bytes_, 64);
    const int64_t row_bytes = line_bytes_ * (keeps_some ? 2 : 1);
    band_rows_ = std::clamp<int64_t>(most_stack_bytes / row_bytes, 1, rows_.output);
    buffer_bytes_ = band_rows_ * row_bytes;
    if (adds()) find_factors(keeps_some ? columns_.stride : 1);
    if (!keeps_some) return;
    std::vector<ptrdiff_t> offsets;
    for (int64_t place = 0; place < places_; place += columns_.stride) offsets.push_back(place * pixel_bytes_);
    kept_.emplace(compilation.machine.kernels, std::move(offsets), pixel_bytes_, line_bytes_);
  }

  int64_t scratch_bytes() const { return buffer_bytes_ > most_stack_bytes ? buffer_bytes_ : 0; }

  // `share` counts the output's rows through the whole batch.
  void run(HostProgram::Operands operands, Range share, std::byte* scratch, Brake& brake) const {
    alignas(64) std::array<std::byte, most_stack_bytes> small_scratch;
    std::byte* const lines = scratch_bytes() == 0 ? small_scratch.data() : scratch;
    if (buffer_bytes_ > 0) pad_lines(lines);
    for (int64_t next = share.begin; next < share.end && !brake.is_on();) {
      const int64_t row = next % rows_.output;
      Reach down = reach_of(rows_, row_axis_, row);
      down.outputs = std::min({down.outputs, band_rows_, share.end - next});
      const std::byte* const from = operands[0] + (next / rows_.output * rows_.input + down.first_input) * input_row();
      std::byte* const to = operands[1] + next * output_row();
      if (method_ == PoolMethod::down) {
        pool_down(down, from, to, output_row());
      } else if (method_ == PoolMethod::whole_windows) {
        pool_windows(down, from, to);
      } else {
        pool_down(down, from, lines + columns_.pad * pixel_bytes_, line_bytes_);
        pool_along(down.outputs, lines, to);
      }
      next += down.outputs;
    }
  }

 private:
  static constexpr int64_t most_stack_bytes = Chain::most_stack_bytes;

  static float reciprocal_of(int64_t divisor) { return 1 / static_cast<float>(std::max<int64_t>(divisor, 1)); }
  bool adds() const { return pool_.function == op::Pool::Function::average; }

  int64_t input_row() const { return columns_.input * pixel_bytes_; }
  int64_t output_row() const { return columns_.output * pixel_bytes_; }

  Reach reach_of(const Extent& extent, int axis, int64_t output) const {
    const int64_t start = output * extent.stride - extent.pad;
    if (const int64_t spare = extent.input - start - extent.span(1); start >= 0 && spare >= 0)
      return {std::min(spare / extent.stride + 1, extent.output - output), start, extent.kernel, extent.kernel};
    const int64_t first = start < 0 ? divide_up(-start, extent.dilation) : 0;
    const int64_t taps = std::min(extent.kernel, divide_up(extent.input - start, extent.dilation)) - first;
    const int64_t divisor = adds() ? pool_divisor(pool_, axis, extent.input, output) : 1;
    return taps > 0 ? Reach{1, start + first * extent.dilation, taps, divisor} : Reach{1, 0, 0, divisor};
  }

  void pool_windows(Reach down, const std::byte* from, std::byte* to) const {
    const Strides tap_strides{rows_.dilation * input_row(), columns_.dilation * pixel_bytes_};
    const Strides inputs{rows_.stride * input_row(), columns_.stride * pixel_bytes_};
    for (int64_t column = 0; column < columns_.output;) {
      const Reach along = reach_of(columns_, 1, column);
      const std::byte* const source = from + along.first_input * pixel_bytes_;
      std::byte* const target = to + column * pixel_bytes_;
      Pooling pooling{format_,
                      adds(),
                      {down.taps, along.taps},
                      tap_strides,
                      inputs.row,
                      output_row(),
                      reciprocal_of(down.divisor) * reciprocal_of(along.divisor)};
      if (along.outputs == 1) {
        kernel_(pooling, {down.outputs, channels_}, source, target);
      } else {
        pooling.from_row = inputs.column;
        pooling.to_row = pixel_bytes_;
        for (int64_t row = 0; row < down.outputs; ++row)
          kernel_(pooling, {along.outputs, channels_}, source + row * inputs.row, target + row * output_row());
      }
      column += along.outputs;
    }
  }

  void pool_down(Reach down, const std::byte* from, std::byte* to, ptrdiff_t to_row) const {
    kernel_({format_,
             adds(),
             {1, down.taps},
             {0, rows_.dilation * input_row()},
             rows_.stride * input_row(),
             to_row,
             reciprocal_of(down.divisor)},
            {down.outputs, columns_.input * channels_}, from, to);
  }

  void find_factors(int64_t places_apart) {
    for (int64_t place = 0; place < places_; ++place) {
      const int64_t divisor = pool_divisor(pool_, 1, columns_.input, place / places_apart);
      factors_.insert(factors_.end(), channels_, reciprocal_of(divisor));
    }
    if (std::ranges::count(factors_, factors_[0]) == std::ssize(factors_)) {
      factors_ = {factors_[0]};
    } else {
      factors_.resize(factors_.size() + 16);  // a vector may run past the last
    }
  }

  void pad_lines(std::byte* lines) const {
    const auto pad = [&](std::byte* start, int64_t bytes) {
      if (format_ == Format::real) {
        std::fill_n(as_reals(start), bytes / 4, adds() ? 0 : -std::numeric_limits<float>::infinity());
      } else if (format_ == Format::int16) {
        std::fill_n(reinterpret_cast<int16_t*>(start), bytes / 2, std::numeric_limits<int16_t>::min());
      } else {
        std::memset(start, format_ == Format::int8 ? 128 : 0, bytes);
      }
    };
    const int64_t end = (columns_.pad + columns_.input) * pixel_bytes_;
    for (int64_t row = 0; row < band_rows_; ++row, lines += line_bytes_) {
      pad(lines, columns_.pad * pixel_bytes_);
      pad(lines + end, line_bytes_ - end);
    }
  }

  void pool_along(int64_t count, std::byte* lines, std::byte* to) const {
    Pooling pooling{format_,     adds(),      {1, columns_.kernel}, {0, columns_.dilation * pixel_bytes_},
                    line_bytes_, output_row()};
    if (factors_.size() == 1) pooling.factor = factors_[0];
    if (factors_.size() > 1) pooling.factors = factors_.data();
    if (kept_) {
      std::byte* const pooled = lines + band_rows_ * line_bytes_;
      pooling.to_row = line_bytes_;
      // Lines that have the same factor throughout are one long line.
      const int64_t gaps = (count - 1) * line_bytes_ / size_of(format_);
      kernel_(pooling, pooling.factors ? Block{count, places_ * channels_} : Block{1, gaps + places_ * channels_},
              lines, pooled);
      kept_->run(count, {pooled, line_bytes_}, to, output_row());
    } else if (columns_.stride == 1) {
      kernel_(pooling, {count, places_ * channels_}, lines, to);
    } else {
      pooling.from_row = columns_.stride * pixel_bytes_;
      pooling.to_row = pixel_bytes_;
      pooling.factor_row = channels_;
      for (int64_t row = 0; row < count; ++row)
        kernel_(pooling, {places_, channels_}, lines + row * line_bytes_, to + row * output_row());
    }
  }

  decltype(OperatorKernels::pool) kernel_;
  op::Pool pool_;
  Extent rows_;
  Extent columns_;
  int64_t channels_;
  Format format_;
  int64_t pixel_bytes_;
  int row_axis_;
  PoolMethod method_;
  int64_t band_rows_ = 16;

  // These are for the second pass, if there is one.
  int64_t places_ = 0;
  int64_t line_bytes_ = 0;
  int64_t buffer_bytes_ = 0;
  HeldRoom room_;
  std::vector<float> factors_;  // one, or one for each element of a row
  std::optional<Gatherer> kept_;
};

}  // namespace

bool add_pool(const Compilation& compilation, const Node& node) {
  const auto* pool = node.as<op::Pool>();
  const TensorInfo& input = compilation.graph.info(node.inputs[0]);
  if (pool == nullptr || !is_layer_operand(input) || (input.quantization && pool->function != op::Pool::Function::max))
    return false;
  const std::vector<Layer> layers = read_geometry(compilation.graph, node);
  if (layers.empty()) return false;
  const Layer& layer = layers.front();
  const int64_t rows = layer.batch * layer.rows.output;
  const double vectors = std::max(
      real(layer.input_channels * static_cast<int64_t>(size_of(input.type))) / 4 / compilation.machine.kernels.lanes,
      0.25);
  const double cycles = real(rows) * vectors *
                        (real(layer.rows.kernel + 1) * real(layer.columns.input) +
                         real(layer.columns.kernel + 1) * real(layer.columns.output));
  const int tasks = compilation.machine.task_count(cycles, rows);
  PoolStep step(compilation, node, layer);
  const int64_t scratch_bytes = step.scratch_bytes();
  compilation.add_tasks(
      node.inputs, node.outputs, tasks, cycles, scratch_bytes,
      [=, step = std::move(step)](HostProgram::Operands operands, int task, std::byte* scratch, Brake& brake) {
        step.run(operands, part_of(rows, task, tasks), scratch, brake);
      });
  return true;
}

}  // namespace tenon::cpu
