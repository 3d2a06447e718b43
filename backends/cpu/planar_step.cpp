// A convolution on planes. Padded or strided input goes through a buffer, a band of one group at a time. There each row
// is cut into a run for each phase of the stride, so that adjacent outputs have adjacent inputs.
#include <cstring>
#include <map>
#include <utility>

#include "cpu/gatherer.hpp"
#include "cpu/layer_strides.hpp"
#include "cpu/planar.hpp"
#include "cpu/steps.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t band_bytes = 32 << 10;  // of input and output
constexpr int64_t whole_tiles = 384;      // columns, for each of the kernel's widths

// The columns of one phase that lie in the picture.
struct PhaseRun {
  ptrdiff_t from;  // in bytes, within a row
  ptrdiff_t to;
  int64_t count;
  std::optional<Gatherer> gatherer;  // unless they are adjacent
};

class PlanarStep {
 public:
  PlanarStep(const Graph& graph, const Layer& layer, PlaneStrides input, const Kernels& kernels)
      : kernels_(kernels),
        rows_(layer.rows),
        columns_(layer.columns),
        depth_(layer.depth()),
        groups_(layer.groups),
        outputs_(layer.output_channels / layer.groups),
        clamp_(layer.clamp),
        activation_(layer.activation),
        biases_(layer.output_channels),
        bands_(layer),
        input_(input) {
    if (layer.node->inputs.size() > 2)
      std::ranges::copy(graph.constant(layer.node->inputs[2]).values<float>(), biases_.begin());
    skip_unread(rows_, input_.row);
    const std::vector<ptrdiff_t> tap_places = lay_out_row();
    const int64_t row_bytes = (depth_ * rows_.stride * columns_.padded_input() + outputs_ * columns_.output) * 4;
    band_rows_ =
        std::clamp(round_up(band_bytes / row_bytes, bands_.turns * stacked_rows), bands_.least_rows, rows_.output);
    piece_ = whole_tiles * divide_up(256, depth_ * layer.taps() * outputs_);
    if (!bands_.is_buffered && rows_.output == 1) pieces_ = std::max<int64_t>(columns_.output / piece_, 1);
    plane_ = bands_.is_buffered ? rows_.span(band_rows_) * row_ : input_.plane;
    const int64_t later_rows = bands_.stacks ? (stacked_rows - 1) * rows_.stride : 0;
    for (int64_t row = 0; row < rows_.kernel + later_rows; ++row) {
      for (const ptrdiff_t place : tap_places) {
        for (int64_t channel = 0; channel < depth_; ++channel)
          terms_.push_back(channel * plane_ + row * rows_.dilation * row_ + place);
      }
    }
  }

  int64_t parts_of_picture() const { return groups_ * band_count() * pieces_; }
  int64_t scratch_bytes() const { return bands_.is_buffered ? depth_ * plane_ : 0; }

  void run(HostProgram::Operands operands, Range share, std::byte* buffer, Brake& brake) const {
    if (columns_.is_padded()) std::memset(buffer, 0, scratch_bytes());
    for (int64_t part = share.begin; part < share.end && !brake.is_on(); ++part) {
      const int64_t group = part / pieces_ / band_count();  // through the whole batch
      const int64_t top = part / pieces_ % band_count() * band_rows_;
      const int64_t piece = part % pieces_;
      const Range columns{piece * piece_, piece + 1 == pieces_ ? columns_.output : (piece + 1) * piece_};
      const Block block{std::min(band_rows_, rows_.output - top), columns.size()};
      const std::byte* const planes =
          operands[0] + group / groups_ * input_.picture + group % groups_ * depth_ * input_.plane;
      const std::byte* const from = fetch(planes, top, block.rows, buffer);
      std::byte* const to = operands[2] + group * outputs_ * output_plane() + top * output_row() + columns.begin * 4;
      const int64_t first_output = group % groups_ * outputs_;
      convolve(as_reals(operands[1]), first_output, block, from + columns.begin * 4, to);
      if (activation_) activate(*activation_, first_output, block.rows * block.columns, to);
    }
  }

 private:
  int64_t band_count() const { return divide_up(rows_.output, band_rows_); }
  int64_t output_row() const { return columns_.output * 4; }
  int64_t output_plane() const { return rows_.output * output_row(); }

  void convolve(const float* weights, int64_t first_output, Block block, const std::byte* from, std::byte* to) const {
    const int64_t term_count = rows_.kernel * columns_.kernel * depth_;
    const PlanarProduct product{.terms = terms_.data(),
                                .term_count = term_count,
                                .row_terms = bands_.stacks ? rows_.stride * columns_.kernel * depth_ : 0,
                                .outputs = outputs_,
                                .weights = weights + first_output * term_count,
                                .biases = &biases_[first_output],
                                .clamp = clamp_,
                                .from_row = bands_.turns * rows_.stride * row_,
                                .to_row = bands_.turns * output_row(),
                                .to_plane = output_plane()};
    for (int64_t turn = 0; turn < std::min(bands_.turns, block.rows); ++turn) {
      kernels_.operators.convolve_planes(product, {divide_up(block.rows - turn, bands_.turns), block.columns},
                                         from + turn * row_, to + turn * output_row());
    }
  }

  void activate(const Activation& activation, int64_t first_output, int64_t count, std::byte* plane) const {
    for (int64_t output = first_output; output < first_output + outputs_; ++output, plane += output_plane()) {
      const UnaryArguments function = activation.slopes.empty()
                                          ? activation.unary
                                          : UnaryArguments{UnaryKernel::leaky_relu, activation.slopes[output], 0};
      kernels_.operators.unary(function, count, plane, plane);
    }
  }

  // Returns where in a row the first output has each of its taps.
  std::vector<ptrdiff_t> lay_out_row() {
    const int64_t stride = columns_.stride;
    const int64_t phase_columns = divide_up(columns_.span(columns_.output), stride);
    std::map<int64_t, ptrdiff_t> phase_places;
    std::vector<ptrdiff_t> places;
    for (int64_t tap = 0; tap < columns_.kernel; ++tap) {
      const int64_t column = tap * columns_.dilation;
      const auto phase = phase_places.try_emplace(column % stride, std::ssize(phase_places) * phase_columns * 4).first;
      places.push_back(phase->second + column / stride * 4);
    }
    row_ = bands_.is_buffered ? std::ssize(phase_places) * phase_columns * 4 : input_.row;
    for (const auto& [phase, place] : phase_places) {
      const int64_t first = divide_up(std::max<int64_t>(columns_.pad - phase, 0), stride);
      const int64_t source = first * stride + phase - columns_.pad;
      const int64_t count = std::min(divide_up(columns_.input - source, stride), phase_columns - first);
      if (count <= 0) continue;
      PhaseRun& run = runs_.emplace_back(PhaseRun{source * 4, place + first * 4, count, {}});
      if (stride == 1) continue;
      std::vector<ptrdiff_t> offsets(count);
      for (int64_t index = 0; index < count; ++index) offsets[index] = index * stride * 4;
      run.gatherer.emplace(kernels_, std::move(offsets), 4, (columns_.input - source) * 4);
    }
    return places;
  }

  // Returns where the kernel finds the input of `count` rows of output.
  const std::byte* fetch(const std::byte* planes, int64_t first_output, int64_t count, std::byte* buffer) const {
    const int64_t top = first_output * rows_.stride - rows_.pad;
    if (!bands_.is_buffered) return planes + top * input_.row;
    const int64_t height = rows_.span(count);
    const int64_t above = std::clamp<int64_t>(-top, 0, height);
    const int64_t end = std::clamp(rows_.input - top, above, height);
    for (int64_t channel = 0; channel < depth_; ++channel) {
      std::byte* const plane = buffer + channel * plane_;
      if (above > 0) std::memset(plane, 0, above * row_);
      if (end < height) std::memset(plane + end * row_, 0, (height - end) * row_);
      if (end > above)
        load(planes + channel * input_.plane + (top + above) * input_.row, end - above, plane + above * row_);
    }
    return buffer;
  }

  void load(const std::byte* from, int64_t rows, std::byte* to) const {
    for (const PhaseRun& run : runs_) {
      if (run.gatherer) {
        run.gatherer->run(rows, {from + run.from, input_.row}, to + run.to, row_);
      } else {
        kernels_.recode({}, {rows, run.count}, from + run.from, input_.row, to + run.to, row_);
      }
    }
  }

  const Kernels& kernels_;
  Extent rows_;
  Extent columns_;
  int64_t depth_;
  int64_t groups_;
  int64_t outputs_;  // of a group
  Clamp clamp_;
  std::optional<Activation> activation_;
  std::vector<float> biases_;
  PlanarBands bands_;
  PlaneStrides input_;
  ptrdiff_t plane_ = 0;  // in bytes, of what the kernel reads
  ptrdiff_t row_ = 0;
  int64_t band_rows_ = 1;
  int64_t pieces_ = 1;  // of a lone row that is read in place
  int64_t piece_ = 0;   // the columns of each but the last
  std::vector<PhaseRun> runs_;
  std::vector<ptrdiff_t> terms_;
};

}  // namespace

void add_planar(const Compilation& compilation, const Layer& layer) {
  const Kernels& kernels = compilation.machine.kernels;
  const Graph& graph = compilation.graph;
  PlanarStep step(graph, layer, *plane_strides(graph, layer, compilation.strides(layer.input())), kernels);
  const int64_t parts = layer.batch * step.parts_of_picture();
  const double cycles = static_cast<double>(graph.info(layer.output()).element_count()) *
                        static_cast<double>(layer.taps() * layer.depth() + 4) / kernels.lanes;
  const int64_t scratch_bytes = step.scratch_bytes();
  // The tasks' buffers together may take the place of the transposed tensors.
  const auto spare_bytes =
      static_cast<int64_t>(graph.info(layer.input()).byte_count() + graph.info(layer.output()).byte_count());
  const int tasks = compilation.machine.task_count(cycles, std::min(parts, divide_up(spare_bytes, scratch_bytes + 1)));
  compilation.add_tasks(
      std::array{layer.input(), layer.node->inputs[1]}, {layer.output()}, tasks, cycles, scratch_bytes,
      [=, step = std::move(step)](HostProgram::Operands operands, int task, std::byte* scratch, Brake& brake) {
        step.run(operands, part_of(parts, task, tasks), scratch, brake);
      });
  compilation.program.name_kernel([] { return "planar"; });
}

}  // namespace tenon::cpu
