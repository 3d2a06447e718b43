#include <limits>
#include <numeric>

#include "cpu/encoding.hpp"
#include "cpu/steps.hpp"
#include "tenon/graph/integer_rules.hpp"

namespace tenon::cpu {
namespace {

using Function = op::Reduce::Function;

// A tensor as [outer, length, inner], whose lines run along the middle axis.
struct Lines {
  int64_t outer;
  int64_t length;
  int64_t inner;
  int64_t size;         // of an element
  int64_t result_size;  // of the one element that a line gives, or 0 if it gives a line

  int64_t input_place(int64_t block, int64_t column) const { return (block * length * inner + column) * size; }
  int64_t result_place(int64_t block, int64_t column) const {
    return result_size == 0 ? input_place(block, column) : (block * inner + column) * result_size;
  }
};

Lines lines_of(std::span<const int64_t> shape, int first_axis, int last_axis, DataType type, size_t result_size) {
  return {element_count(shape.first(first_axis)), element_count(shape.subspan(first_axis, last_axis - first_axis + 1)),
          element_count(shape.subspan(last_axis + 1)), static_cast<int64_t>(size_of(type)),
          static_cast<int64_t>(result_size)};
}

constexpr int64_t longest_short_row = 16;

// Short rows fill the vectors once they are turned into columns.
template <class OnColumns>
void run_turned(const Kernels& kernels, const Lines& lines, Range rows, HostProgram::Operands operands,
                const OnColumns& on_columns) {
  constexpr int64_t piece = 128;
  const auto size = static_cast<size_t>(lines.size);
  const Strides turned{lines.size, piece * lines.size};
  const Strides upright{lines.length * lines.size, lines.size};
  alignas(64) std::byte buffer[longest_short_row * piece * 4];
  for (int64_t first = rows.begin; first < rows.end; first += piece) {
    const int64_t count = std::min(piece, rows.end - first);
    std::byte* const to = operands[1] + lines.result_place(first, 0);
    kernels.copy({size, {upright.column, upright.row}, {turned.column, turned.row}}, {lines.length, count},
                 operands[0] + lines.input_place(first, 0), buffer);
    on_columns({lines.length, count}, turned.column, buffer, lines.result_size == 0 ? buffer : to);
    if (lines.result_size == 0) kernels.copy({size, turned, upright}, {count, lines.length}, buffer, to);
  }
}

template <class Arguments>
void add_lines(const Compilation& compilation, BufferId from, BufferId to, const Lines& lines,
               LineKernels<Arguments> kernel, const Arguments& arguments) {
  const Kernels& kernels = compilation.machine.kernels;
  const double cycles = static_cast<double>(lines.outer * lines.length * lines.inner) *
                        (lines.result_size == 0 ? 12.0 : 1.0) / kernels.lanes;
  const bool shares_columns = lines.outer == 1;
  const bool turns =
      (lines.size == 4 || lines.result_size > 0) && lines.length <= longest_short_row && lines.outer >= kernels.lanes;
  const int tasks = compilation.machine.task_count(cycles, shares_columns ? lines.inner / 16 : lines.outer);
  compilation.add_tasks({&from, 1}, to, tasks, [=, &kernels](HostProgram::Operands operands, int task) {
    const Range outer = shares_columns ? Range{0, 1} : part_of(lines.outer, task, tasks);
    const Range inner = shares_columns ? part_of(lines.inner, task, tasks) : Range{0, lines.inner};
    const auto input = [&](int64_t block) { return operands[0] + lines.input_place(block, inner.begin); };
    const auto result = [&](int64_t block) { return operands[1] + lines.result_place(block, inner.begin); };
    const auto on_columns = [&](Block block, ptrdiff_t stride, const std::byte* top, std::byte* target) {
      kernel.columns(arguments, block, stride, top, target);
    };
    if (lines.inner > 1) {
      for (int64_t block = outer.begin; block < outer.end; ++block)
        on_columns({lines.length, inner.size()}, lines.inner * lines.size, input(block), result(block));
    } else if (turns) {
      run_turned(kernels, lines, outer, operands, on_columns);
    } else {
      kernel.rows(arguments, {outer.size(), lines.length}, lines.length * lines.size, input(outer.begin),
                  result(outer.begin));
    }
  });
}

bool add_softmax(const Compilation& compilation, const Node& node, const op::Softmax& softmax) {
  const TensorInfo& input = compilation.graph.info(node.inputs[0]);
  const TensorInfo& output = compilation.graph.info(node.output());
  if (!is_encodable(input) || !is_encodable(output) || !takes_beta(softmax.beta)) return false;
  const Lines lines = lines_of(input.shape, softmax.axis, softmax.axis, input.type, 0);
  if (input.quantization) {
    const SoftmaxRule rule = softmax_rule(softmax, input.quantization.scale(), output.quantization.scale());
    ByteSoftmax arguments{encoding_of(input), encoding_of(output), full_range(output), {}, rule.multiplier};
    std::ranges::copy(rule.exponentials, arguments.exponentials);
    add_lines(compilation, node.inputs[0], node.output(), lines, compilation.kernels().byte_softmax, arguments);
  } else {
    add_lines(compilation, node.inputs[0], node.output(), lines, compilation.kernels().real_softmax,
              {softmax.beta, softmax.log});
  }
  compilation.program.buffers().allow_overwrite(node.inputs[0], node.output());
  return true;
}

// The lines of each pass, from the first axes to the last. A pass takes the reduced axes that lie together.
std::vector<Lines> passes_over(const TensorInfo& input, std::span<const int> axes, DataType result) {
  std::vector<Lines> passes;
  Shape shape = input.shape;
  for (size_t next = 0; next < axes.size();) {
    const int first = axes[next];
    int last = first;
    const auto adjoins = [&](int axis) {
      return element_count(std::span(shape).subspan(last + 1, axis - last - 1)) == 1;
    };
    for (++next; next < axes.size() && adjoins(axes[next]); ++next) last = axes[next];
    passes.push_back(lines_of(shape, first, last, input.type, size_of(result)));
    std::fill(shape.begin() + first, shape.begin() + last + 1, 1);
  }
  return passes;
}

bool add_reduce(const Compilation& compilation, const Node& node, Function function, std::span<const int> axes) {
  const TensorInfo& input = compilation.graph.info(node.inputs[0]);
  const TensorInfo& output = compilation.graph.info(node.output());
  const bool adds = function == Function::sum || function == Function::mean;
  const bool gives_index = function == Function::arg_max || function == Function::arg_min;
  if (function == Function::product || axes.empty()) return false;
  // Plain bytes have the order of quantized ones.
  const bool orders_bytes = !adds && !input.quantization && size_of(input.type) == 1;
  if (!orders_bytes && (!is_encodable(input) || (adds && !is_encodable(output)))) return false;
  const Encoding encoding = encoding_of(input);
  const std::vector<Lines> passes = passes_over(input, axes, output.type);
  constexpr int64_t most_bytes_in_int32 = int64_t{1} << 23;
  // A quantized sum is rounded once.
  if (adds && input.quantization && (passes.size() > 1 || passes[0].length > most_bytes_in_int32)) return false;
  if (gives_index && passes[0].length > std::numeric_limits<int32_t>::max()) return false;

  BufferId from = node.inputs[0];
  for (const Lines& lines : passes) {
    const BufferId to = &lines == &passes.back()
                            ? node.output()
                            : compilation.program.buffers().add_scratch(lines.result_place(lines.outer, 0));
    if (adds) {
      const float scale = rescale_multiplier(input.quantization.scale(), output.quantization.scale(),
                                             function == Function::mean ? lines.length : 1);
      add_lines(compilation, from, to, lines, compilation.kernels().sum,
                {encoding, encoding_of(output), scale, full_range(output)});
    } else {
      add_lines(compilation, from, to, lines, compilation.kernels().extreme,
                {encoding, function == Function::min || function == Function::arg_min, gives_index});
    }
    from = to;
  }
  return true;
}

}  // namespace

bool is_global_average(const Graph& graph, const Node& node) {
  const auto* pool = node.as<op::Pool>();
  if (pool == nullptr || pool->function != op::Pool::Function::average) return false;
  const Shape& input = graph.info(node.inputs[0]).shape;
  for (size_t axis = 0; axis < pool->kernel.size(); ++axis) {
    if (pool->kernel[axis] != input[axis + 1] || graph.info(node.output()).shape[axis + 1] != 1 ||
        pool->window.pads_before[axis] != 0 || pool->window.dilations[axis] != 1) {
      return false;
    }
  }
  return true;
}

bool add_reduction(const Compilation& compilation, const Node& node) {
  const TensorInfo& input = compilation.graph.info(node.inputs[0]);
  if (input.element_count() == 0) return false;
  if (const auto* softmax = node.as<op::Softmax>()) return add_softmax(compilation, node, *softmax);
  if (const auto* reduce = node.as<op::Reduce>()) return add_reduce(compilation, node, reduce->function, reduce->axes);
  if (!is_global_average(compilation.graph, node)) return false;
  std::vector<int> spatial_axes(input.rank() - 2);
  std::iota(spatial_axes.begin(), spatial_axes.end(), 1);
  return add_reduce(compilation, node, Function::mean, spatial_axes);
}

}  // namespace tenon::cpu
