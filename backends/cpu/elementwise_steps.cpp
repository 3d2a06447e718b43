#include <array>
#include <optional>

#include "cpu/encoding.hpp"
#include "cpu/loop_nest.hpp"
#include "cpu/steps.hpp"
#include "cpu/unary_arguments.hpp"
#include "tenon/graph/integer_rules.hpp"

namespace tenon::cpu {
namespace {

constexpr std::pair<BinaryFunction, BinaryKernel> binary_kernels[] = {
    {BinaryFunction::add, BinaryKernel::add},
    {BinaryFunction::sub, BinaryKernel::sub},
    {BinaryFunction::mul, BinaryKernel::mul},
    {BinaryFunction::div, BinaryKernel::div},
    {BinaryFunction::min, BinaryKernel::min},
    {BinaryFunction::max, BinaryKernel::max},
    {BinaryFunction::squared_difference, BinaryKernel::squared_difference},
    {BinaryFunction::prelu, BinaryKernel::prelu},
};

constexpr std::pair<float, UnaryKernel> power_kernels[] = {
    {2, UnaryKernel::square},
    {3, UnaryKernel::cube},
    {-1, UnaryKernel::reciprocal},
    {0.5F, UnaryKernel::half_power},
    {-0.5F, UnaryKernel::inverse_half_power},
};

constexpr std::pair<BinaryFunction, Comparison> comparisons[] = {
    {BinaryFunction::equal, {false, true, false, false}},   {BinaryFunction::not_equal, {true, false, true, true}},
    {BinaryFunction::less, {true, false, false, false}},    {BinaryFunction::less_equal, {true, true, false, false}},
    {BinaryFunction::greater, {false, false, true, false}}, {BinaryFunction::greater_equal, {false, true, true, false}},
};

constexpr std::pair<DataType, Casts OperatorKernels::*> cast_kernels[] = {
    {DataType::float16, &OperatorKernels::float16}, {DataType::int8, &OperatorKernels::int8},
    {DataType::uint8, &OperatorKernels::uint8},     {DataType::int16, &OperatorKernels::int16},
    {DataType::int32, &OperatorKernels::int32},     {DataType::int64, &OperatorKernels::int64},
    {DataType::boolean, &OperatorKernels::boolean},
};

int tasks_for(const Compilation& compilation, ValueId result, double cycles_per_element = 0.5) {
  const int64_t count = compilation.graph.info(result).element_count();
  return compilation.machine.task_count(static_cast<double>(count) * cycles_per_element, count);
}

// The loops over the last value's shape, to which the others broadcast.
template <size_t Operands>
LoopNest<Operands> nest_over(const Compilation& compilation, const std::array<ValueId, Operands>& values, int tasks) {
  const Shape& shape = compilation.graph.info(values.back()).shape;
  std::array<std::vector<int64_t>, Operands> strides;
  std::ranges::transform(values, strides.begin(), [&](ValueId value) {
    return broadcast(compilation.strides(value), compilation.graph.info(value).shape, shape.size());
  });
  return {LoopNest<Operands>::loops_over(shape, strides), tasks};
}

// Kernels read each vector before they write its place, so the result may go over an input of its own layout.
void allow_in_place(const Compilation& compilation, std::span<const ValueId> inputs, ValueId result) {
  const TensorInfo& output = compilation.graph.info(result);
  for (const ValueId input : inputs) {
    if (compilation.graph.info(input).element_count() == output.element_count())
      compilation.program.buffers().allow_overwrite(input, result);
  }
}

// Adds the step that calls `kernel(count, runs, to)` on each row. `values` are the operands and then the result.
template <size_t Inputs, class Kernel>
void add_rows(const Compilation& compilation, const std::array<ValueId, Inputs + 1>& values, Kernel kernel,
              double cycles_per_element = 0.5) {
  const int tasks = tasks_for(compilation, values.back(), cycles_per_element);
  compilation.add_tasks(
      std::span(values).first(Inputs), values.back(), tasks,
      [kernel, nest = nest_over(compilation, values, tasks)](HostProgram::Operands operands, int task) {
        nest.for_each_block(task, [&](Block block, const auto& at) {
          for (int64_t row = 0; row < block.rows; ++row) {
            const auto start = [&](size_t index) {
              return operands[index] + at[index] + row * nest.strides(index).row;
            };
            std::array<Run, Inputs> runs;
            for (size_t index = 0; index < Inputs; ++index) runs[index] = {start(index), nest.strides(index).column};
            kernel(block.columns, runs, start(Inputs));
          }
        });
      });
  allow_in_place(compilation, std::span(values).first(Inputs), values.back());
}

// The same with `kernel(count, from, to)`, for one operand.
template <class Kernel>
void add_map(const Compilation& compilation, const Node& node, Kernel kernel, double cycles_per_element = 0.5) {
  add_rows<1>(
      compilation, {node.inputs[0], node.output()},
      [kernel](int64_t count, const auto& runs, std::byte* to) { kernel(count, runs[0].start, to); },
      cycles_per_element);
}

template <class Arguments>
auto with(void (*kernel)(const Arguments&, int64_t, const std::byte*, std::byte*), Arguments arguments) {
  return [=](int64_t count, const std::byte* from, std::byte* to) { kernel(arguments, count, from, to); };
}

void add_unary(const Compilation& compilation, const Node& node, const op::Unary& unary) {
  const OperatorKernels& kernels = compilation.kernels();
  const TensorInfo& input = compilation.graph.info(node.inputs[0]);
  if (input.quantization) {
    return add_look_up(compilation, node.inputs[0], node.output(),
                       unary_table(unary, input.element(), compilation.graph.info(node.output()).element()));
  }
  const UnaryArguments arguments = *unary_arguments(unary);
  add_map(compilation, node, with(kernels.unary, arguments),
          arguments.function >= UnaryKernel::exp && arguments.function <= UnaryKernel::gelu_tanh ? 1.5 : 0.5);
}

void add_rescale(const Compilation& compilation, const Node& node) {
  const TensorInfo& input = compilation.graph.info(node.inputs[0]);
  const TensorInfo& output = compilation.graph.info(node.output());
  const float from = input.quantization.scale();
  const float to = output.quantization.scale();
  const float scale = !input.quantization ? to : !output.quantization ? from : rescale_multiplier(from, to);
  add_map(
      compilation, node,
      with(compilation.kernels().rescale, Rescale{encoding_of(input), encoding_of(output), scale, full_range(output)}));
}

// The kernel for a `pow` whose exponent is one common constant.
std::optional<UnaryKernel> power_kernel(const Graph& graph, const Node& node) {
  const std::span<const float> exponents = graph.constant(node.inputs[1]).values<float>();
  if (node.as<op::Binary>()->function != BinaryFunction::pow || exponents.size() != 1) return {};
  return find_kernel(power_kernels, exponents[0]);
}

bool has_short_rows(const BinaryArguments& arguments, Block block, int lanes) {
  if (block.columns > 4 * lanes || block.rows < 4) return false;
  const ptrdiff_t row_bytes = block.columns * size_of(arguments.output.format);
  if (arguments.output_row != row_bytes) return false;
  // Rows that fill a vector gain only if nothing has to be written out more than once.
  const auto is_cheap = [&](Strides strides) {
    return strides.column != 0 && (strides.row == 0 || strides.row == row_bytes);
  };
  return row_bytes < 4 * lanes || (block.rows >= 128 && is_cheap(arguments.a_strides) && is_cheap(arguments.b_strides));
}

// Short rows become one long row, once the operands that repeat have been written out.
void combine_short_rows(const Kernels& kernels, const BinaryArguments& arguments, Block block, const std::byte* a,
                        const std::byte* b, std::byte* to) {
  constexpr int64_t capacity = 768;
  const ptrdiff_t size = size_of(arguments.output.format);
  const ptrdiff_t row_bytes = block.columns * size;
  const int64_t most_rows = capacity / block.columns;
  BinaryArguments flat = arguments;
  flat.a_strides = flat.b_strides = {0, size};
  alignas(64) std::byte buffers[2][capacity * 4];
  for (int64_t first = 0; first < block.rows; first += most_rows) {
    const int64_t rows = std::min(most_rows, block.rows - first);
    const auto dense = [&](const std::byte* from, Strides strides, std::byte* buffer) -> const std::byte* {
      from += first * strides.row;
      if (strides.column == size && strides.row == row_bytes) return from;
      if (first > 0 && strides.row == 0) return buffer;
      if (strides.column == 0) {
        kernels.copy({static_cast<size_t>(size), strides, {row_bytes, size}}, {rows, block.columns}, from, buffer);
      } else {
        kernels.copy({static_cast<size_t>(row_bytes), {0, strides.row}, {0, row_bytes}}, {1, rows}, from, buffer);
      }
      return buffer;
    };
    kernels.operators.binary(flat, {1, rows * block.columns}, dense(a, arguments.a_strides, buffers[0]),
                             dense(b, arguments.b_strides, buffers[1]), to + first * row_bytes);
  }
}

// `values` are the operands and then the result.
void add_combination(const Compilation& compilation, BinaryKernel function, const std::array<ValueId, 3>& values,
                     Clamp bounds) {
  const TensorInfo& a = compilation.graph.info(values[0]);
  const TensorInfo& b = compilation.graph.info(values[1]);
  const TensorInfo& output = compilation.graph.info(values[2]);
  const int tasks = tasks_for(compilation, values[2]);
  LoopNest<3> nest = nest_over(compilation, values, tasks);
  const float a_scale = a.quantization.scale();
  const float b_scale = b.quantization.scale();
  const float scale = output.quantization.scale();
  const BinaryArguments arguments{
      .function = function,
      .a = encoding_of(a),
      .b = encoding_of(b),
      .output = encoding_of(output),
      .a_scale = function == BinaryKernel::mul ? product_multiplier(a_scale, b_scale, scale)
                                               : rescale_multiplier(a_scale, scale),
      .b_scale = rescale_multiplier(b_scale, scale) * (function == BinaryKernel::sub ? -1.0F : 1.0F),
      .clamp = bounds,
      .a_strides = nest.strides(0),
      .b_strides = nest.strides(1),
      .output_row = nest.strides(2).row};

  const auto inputs = std::span(values).first(2);
  compilation.add_tasks(inputs, values[2], tasks,
                        [nest = std::move(nest), arguments, &kernels = compilation.machine.kernels](
                            HostProgram::Operands operands, int task) {
                          nest.for_each_block(task, [&](Block block, const auto& at) {
                            if (has_short_rows(arguments, block, kernels.lanes)) {
                              combine_short_rows(kernels, arguments, block, operands[0] + at[0], operands[1] + at[1],
                                                 operands[2] + at[2]);
                            } else {
                              kernels.operators.binary(arguments, block, operands[0] + at[0], operands[1] + at[1],
                                                       operands[2] + at[2]);
                            }
                          });
                        });
  allow_in_place(compilation, inputs, values[2]);
}

void add_binary(const Compilation& compilation, const Node& node, const op::Binary& binary) {
  if (const std::optional<UnaryKernel> power = power_kernel(compilation.graph, node))
    return add_map(compilation, node, with(compilation.kernels().unary, UnaryArguments{*power, 0, 0}));
  Clamp bounds = full_range(compilation.graph.info(node.output()));
  const ValueId result = absorb_clamp(compilation, node, bounds);
  add_combination(compilation, *find_kernel(binary_kernels, binary.function), {node.inputs[0], node.inputs[1], result},
                  bounds);
}

bool add_cast(const Compilation& compilation, const Node& node) {
  const DataType from = compilation.graph.info(node.inputs[0]).type;
  const DataType to = compilation.graph.info(node.output()).type;
  const auto casts = find_kernel(cast_kernels, from == DataType::float32 ? to : from);
  if (!casts || (from != DataType::float32 && to != DataType::float32)) return false;
  const auto [to_real, from_real] = compilation.kernels().**casts;
  if (to_real != nullptr) add_map(compilation, node, to == DataType::float32 ? to_real : from_real);
  return to_real != nullptr;
}

bool add_select(const Compilation& compilation, const Node& node) {
  if (size_of(compilation.graph.info(node.output()).type) != 4) return false;
  add_rows<3>(compilation, {node.inputs[0], node.inputs[1], node.inputs[2], node.output()},
              [kernel = compilation.kernels().select_words](int64_t count, const auto& runs, std::byte* to) {
                kernel(count, runs[0], runs[1], runs[2], to);
              });
  return true;
}

bool add_comparison(const Compilation& compilation, const Node& node, const op::Binary& binary) {
  const std::optional<Comparison> comparison = find_kernel(comparisons, binary.function);
  if (!comparison || compilation.graph.info(node.inputs[0]).type != DataType::float32) return false;
  add_rows<2>(compilation, {node.inputs[0], node.inputs[1], node.output()},
              [=, kernel = compilation.kernels().compare](int64_t count, const auto& runs, std::byte* to) {
                kernel(*comparison, count, runs[0], runs[1], to);
              });
  return true;
}

bool add_byte_extreme(const Compilation& compilation, const Node& node, const op::Binary& binary) {
  const DataType type = compilation.graph.info(node.output()).type;
  if ((binary.function != BinaryFunction::min && binary.function != BinaryFunction::max) || !is_integer(type) ||
      size_of(type) != 1) {
    return false;
  }
  add_combination(compilation, *binary_kernel(binary.function), {node.inputs[0], node.inputs[1], node.output()}, {});
  return true;
}

bool add_wrapping(const Compilation& compilation, const Node& node, const op::Binary& binary) {
  const TensorInfo& output = compilation.graph.info(node.output());
  if (binary.function > BinaryFunction::mul || !is_integer(output.type) || size_of(output.type) != 4 ||
      output.quantization)
    return false;
  add_rows<2>(compilation, {node.inputs[0], node.inputs[1], node.output()},
              [function = *find_kernel(binary_kernels, binary.function), kernel = compilation.kernels().wrapping](
                  int64_t count, const auto& runs, std::byte* to) { kernel(function, count, runs[0], runs[1], to); });
  return true;
}

}  // namespace

ValueId absorb_clamp(const Compilation& compilation, const Node& node, Clamp& bounds) {
  const Node* next = compilation.consumers.sole(node.output());
  const std::optional<Clamp> narrowed = next ? followed_by_clamp(bounds, compilation.graph, *next) : std::nullopt;
  if (!narrowed) return node.output();
  bounds = *narrowed;
  compilation.consumers.absorb(*next);
  return next->output();
}

void add_update(const Compilation& compilation, BinaryKernel function, ValueId result, ValueId other) {
  add_combination(compilation, function, {result, other, result}, full_range(compilation.graph.info(result)));
}

void add_look_up(const Compilation& compilation, ValueId from, ValueId to, const ByteTable& table) {
  add_rows<1>(compilation, {from, to},
              [table, look_up = compilation.kernels().look_up](int64_t count, const auto& runs, std::byte* target) {
                look_up(table.data(), count, runs[0].start, target);
              });
}

// The kernels run along adjacent elements, and many short runs would leave their vectors empty.
bool suits_elementwise(const TensorInfo& info, std::span<const int64_t> strides) {
  int64_t run = 1;
  for (int axis = info.rank(); axis-- > 0; run *= info.shape[axis]) {
    if (info.shape[axis] > 1 && strides[axis] != run * static_cast<int64_t>(size_of(info.type))) break;
  }
  return run >= 8 || (run > 1 && info.element_count() <= 16 * run);
}

std::optional<BinaryKernel> binary_kernel(BinaryFunction function) { return find_kernel(binary_kernels, function); }

bool has_elementwise_kernel(const Graph& graph, const Node& node) {
  const auto encodable = [&](ValueId value) { return is_encodable(graph.info(value)); };
  if (!std::ranges::all_of(node.inputs, encodable) || !encodable(node.output())) return false;
  if (const auto* unary = node.as<op::Unary>())
    return graph.info(node.output()).quantization || unary_arguments(*unary);
  if (const auto* binary = node.as<op::Binary>())
    return find_kernel(binary_kernels, binary->function) || power_kernel(graph, node);
  return node.as<op::Quantize>() || node.as<op::Dequantize>();
}

bool add_elementwise(const Compilation& compilation, const Node& node) {
  if (node.as<op::Cast>()) return add_cast(compilation, node);
  if (node.as<op::Select>()) return add_select(compilation, node);
  const auto* binary = node.as<op::Binary>();
  if (!has_elementwise_kernel(compilation.graph, node))
    return binary && (add_comparison(compilation, node, *binary) || add_wrapping(compilation, node, *binary) ||
                      add_byte_extreme(compilation, node, *binary));
  if (const auto* unary = node.as<op::Unary>()) {
    add_unary(compilation, node, *unary);
  } else if (binary != nullptr) {
    add_binary(compilation, node, *binary);
  } else {
    add_rescale(compilation, node);
  }
  return true;
}

}  // namespace tenon::cpu
