// Pool, Reduce, Softmax and Norm.
#include <algorithm>
#include <bit>
#include <limits>

#include "opencl/generator/lowering.hpp"
#include "opencl/generator/phases.hpp"
#include "opencl/sources.hpp"
#include "tenon/graph/geometry.hpp"
#include "tenon/graph/integer_rules.hpp"

namespace tenon::opencl {
namespace {

using Function = op::Reduce::Function;

/// Unrolling hides a GPU's loads. On a CPU it only slows the compiler.
int64_t turns_at_once(const Traits& traits) { return traits.is_cpu ? 1 : std::max<int64_t>(1, traits.registers / 12); }

bool finds_index(const Task& task) {
  const auto* reduce = task.node().as<op::Reduce>();
  return reduce && reduce->function >= Function::arg_max;
}

/// The input's shape with 1s for the reduced axes, and with 1s for the others.
std::pair<Shape, Shape> split_axes(const Task& task) {
  const auto* reduce = task.node().as<op::Reduce>();
  const auto* norm = task.node().as<op::Norm>();
  Shape kept = task.input().shape;
  Shape reduced(kept.size(), 1);
  for (const int axis :
       reduce ? reduce->axes : (norm ? norm->axes : std::vector{task.node().as<op::Softmax>()->axis})) {
    std::swap(kept[axis], reduced[axis]);
  }
  return {kept, reduced};
}

void define_source(Routine& routine, const Task& task, const Rows& rows, DataType numbers) {
  define_reader(routine, task.scene, "READ_X", task.node().inputs[0], numbers, rows.width);
  if (task.node().as<op::Pool>()) {
    define_windows(routine, windows_of(task));
    routine.define("CHANNELS", task.input().shape.back());
    return routine.define("SOURCE(item, k)", "SOURCE_PIXEL(item / CHANNELS, k) * CHANNELS + (int)(item % CHANNELS)");
  }
  const auto [kept, reduced] = split_axes(task);
  const std::vector<int64_t> strides = dense_strides(task.input().shape);
  routine.define("SOURCE(item, k)",
                 fmt::format("({} + {})", Layout(kept, strides).offset("item"), Layout(reduced, strides).offset("k")));
}

/// How a Pool or a Reduce goes from its inputs to a result.
struct Fold {
  DataType numbers;
  std::string initial;
  std::string_view operation;
  std::string result;
  int32_t zero_point = 0;
};

Fold extreme(const Task& task, bool largest, const std::string& total) {
  const DataType type = task.input().type;
  const double infinity = std::numeric_limits<double>::infinity();
  const std::string initial =
      type == DataType::boolean ? (largest ? "0" : "1") : element_literal(largest ? -infinity : infinity, type);
  return {number_type(type), initial, largest ? "LARGER" : "SMALLER", total};
}

/// What a sum is multiplied by, to divide it by `divisor` and bring it to the output's scale.
float sum_multiplier(const Task& task, int64_t divisor) {
  return rescale_multiplier(task.input().quantization.scale(), task.output().quantization.scale(), divisor);
}

/// The sum, times the expression `multiplier`.
Fold scaled_sum(const Task& task, const Rows& rows, const std::string& total, const std::string& multiplier) {
  const TensorInfo& input = task.input();
  if (is_float(input.type)) return {DataType::float32, "0", "PLUS", total + " * " + multiplier};
  if (!input.quantization) refuse("it averages floats and quantized values, not plain {}", to_string(input.type));
  const int64_t width = rows.along ? 1 : rows.width;
  const bool fits = rows.count * largest_magnitude(input) <= std::numeric_limits<int32_t>::max();
  const std::string scaled = fmt::format("convert_{}({}) * {}", type_name(DataType::float32, width), total, multiplier);
  return {fits ? DataType::int32 : DataType::int64, "0", "PLUS", rounded(scaled, task.output(), width),
          input.quantization.zero_point()};
}

/// An average's multiplier for each output pixel, since windows at the edges count fewer inputs.
std::string average_multiplier(Routine& routine, const Task& task, const op::Pool& pool) {
  const std::span<const int64_t> picture = std::span(task.output().shape).subspan(1, pool.kernel.size());
  const std::vector<int64_t> strides = dense_strides(picture);
  std::vector<float> multipliers(element_count(picture));
  const int64_t pixels = std::ssize(multipliers);
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    int64_t divisor = 1;
    for (int axis = 0; axis < std::ssize(picture); ++axis) {
      divisor *= pool_divisor(pool, axis, task.input().shape[axis + 1], pixel / strides[axis] % picture[axis]);
    }
    multipliers[pixel] = sum_multiplier(task, std::max<int64_t>(divisor, 1));
  }
  return fmt::format("{}[item / CHANNELS % {}]", routine.add_table(Tensor({pixels}, multipliers)), pixels);
}

Fold fold_of(Routine& routine, const Task& task, const Rows& rows) {
  const std::string total = rows.along && rows.width > 1 ? "total.s0" : "total";
  if (const auto* pool = task.node().as<op::Pool>()) {
    if (pool->function == op::Pool::Function::max) return extreme(task, true, total);
    return scaled_sum(task, rows, total, average_multiplier(routine, task, *pool));
  }
  const TensorInfo& input = task.input();
  const Function function = task.node().as<op::Reduce>()->function;
  if (function >= Function::max) {
    return extreme(task, function == Function::max || function == Function::arg_max,
                   finds_index(task) ? "first" : total);
  }
  if (is_integer(input.type) && !input.quantization && function == Function::sum && size_of(input.type) < 8) {
    return {DataType::int64, "0", "PLUS",
            converted(converted(total, DataType::int64, input.type, 1), input.type, DataType::int32, 1)};
  }
  if (function != Function::product) {
    return scaled_sum(task, rows, total, literal(sum_multiplier(task, function == Function::mean ? rows.count : 1)));
  }
  if (!is_float(input.type)) refuse("it takes products of floats alone");
  return {DataType::float32, "1", "TIMES", total};
}

void define_quantized_softmax(Routine& routine, const Task& task, const op::Softmax& softmax) {
  const SoftmaxRule rule = softmax_rule(softmax, task.input().quantization.scale(), task.output().quantization.scale());
  const std::string table =
      routine.add_table(Tensor({DataType::int32, {256}}, std::as_bytes(std::span(rule.exponentials))));
  routine.define("LOWEST", "INT_MIN");
  routine.define("MAXIMUM", "max");
  routine.define("LOGIT", "READ_X");
  routine.define("SUMS", "long");
  routine.define("FACTORS", "float");
  routine.define("EXPONENTIAL(difference)", table + "[-(difference)]");
  routine.define("FACTOR(sum)", "convert_float((1L << 62) / sum) * " + literal(rule.multiplier));
  routine.define("RESULT(difference, factor)",
                 rounded("convert_float(EXPONENTIAL(difference)) * factor", task.output()));
}

void define_norm(Routine& routine, const Task& task, const op::Norm& norm, int64_t width) {
  const std::vector<ValueId>& inputs = task.node().inputs;
  const auto define_operand = [&](const std::string& macro, size_t operand, std::string_view otherwise) {
    if (operand >= inputs.size()) return routine.define(macro + "(index)", otherwise);
    define_reader(routine, task.scene, macro, inputs[operand], DataType::float32, width, task.output().shape);
  };
  define_operand("READ_SCALE", 1, "(NUMBERS)1");
  define_operand("READ_BIAS", 2, "(NUMBERS)0");
  routine.define("CENTERED", norm.centered ? 1 : 0);
  routine.define("EPSILON", literal(norm.epsilon));
}

Routine reduction_routine(const Task& task, const Rows& rows, int64_t groups) {
  constexpr std::string_view first_item = "(group * GROUP_ITEMS)";
  const auto* softmax = task.node().as<op::Softmax>();
  const auto* norm = task.node().as<op::Norm>();
  Routine routine;
  routine.groups = groups;
  routine.label = fmt::format("{} {}x{}, {} parts", softmax ? "softmax" : (norm ? "norm" : "reduce"), rows.rows,
                              rows.count, rows.parts);
  if (!softmax && !norm) {
    add_reduce(routine, task, rows, first_item, task.traits().group_size / rows.parts);
    return routine;
  }
  const DataType numbers = number_type(task.input().type);
  define_rows(routine, task.traits(), rows, numbers, first_item);
  define_source(routine, task, rows, numbers);
  if (norm) {
    define_norm(routine, task, *norm, rows.width);
  } else if (task.input().quantization) {
    define_quantized_softmax(routine, task, *softmax);
  } else {
    define_float_softmax(routine, *softmax, rows.width);
  }
  define_emit(routine, task, rows.width);
  routine.add_phase(norm ? sources::norm : sources::softmax);
  return routine;
}

}  // namespace

Rows rows_of(const Task& task) {
  const TensorInfo& input = task.input();
  const bool is_narrow = input.quantization && size_of(input.type) == 1 && !task.node().as<op::Softmax>();
  const int64_t widest = (is_float(input.type) || is_narrow) && !finds_index(task) ? 4 : 1;
  Rows rows{};
  if (task.node().as<op::Pool>()) {
    rows = {task.output().element_count(), windows_of(task).taps(), width_for(input.shape.back(), widest)};
  } else {
    const auto [kept, reduced] = split_axes(task);
    const std::vector<int64_t> strides = dense_strides(input.shape);
    const auto last = std::find_if(input.shape.rbegin(), input.shape.rend(), [](int64_t size) { return size > 1; });
    rows = {.rows = element_count(kept), .count = element_count(reduced)};
    rows.along = last != input.shape.rend() && reduced.rbegin()[last - input.shape.rbegin()] > 1;
    if (Layout(rows.along ? reduced : kept, strides).keeps_vectors(widest)) rows.width = widest;
  }
  // Sums that need 64 bits go one at a time.
  if (is_narrow && rows.count > std::numeric_limits<int32_t>::max() / 256) rows.width = 1;
  return rows;
}

int64_t fold_bytes(const Traits& traits) { return traits.group_size * 16; }

GroupTime reduction_time(const Traits& traits, const Rows& rows, int64_t items) {
  const int64_t group_items = traits.group_size / rows.parts;
  const int64_t turns = divide_up(rows.count, rows.parts * (rows.along ? rows.width : 1));
  const auto passes = static_cast<double>(divide_up(items, group_items));
  const int64_t neighbours = std::min<int64_t>(rows.along ? rows.parts : std::min(group_items, rows.items()), 8);
  const auto loads = static_cast<double>(turns * traits.group_size) / static_cast<double>(neighbours);
  const int64_t in_subgroup =
      traits.ptx || traits.subgroups ? std::max<int64_t>(1, 32 / (rows.along ? 1 : group_items)) : 1;
  const int64_t folding = std::bit_width(static_cast<uint64_t>(std::min(rows.parts, in_subgroup))) * 30 +
                          (rows.parts > in_subgroup ? 80 + rows.parts / in_subgroup * 15 : 0);
  return {passes * loads * 2, passes * (static_cast<double>(divide_up(turns, turns_at_once(traits))) * load_cycles +
                                        static_cast<double>(folding + std::min(turns, turns_at_once(traits)) * 30))};
}

void define_rows(Routine& routine, const Traits& traits, const Rows& rows, DataType numbers,
                 std::string_view first_item) {
  const int64_t turns = divide_up(rows.count, rows.parts * (rows.along ? rows.width : 1));
  routine.define("NUMBERS", type_name(numbers, rows.width));
  routine.define("COUNT", rows.count);
  routine.define("WIDTH", rows.width);
  routine.define("ALONG", rows.along ? 1 : 0);
  routine.define("PARTS", rows.parts);
  routine.define("FIRST_ITEM", first_item);
  routine.define("ALL_ITEMS", rows.items());
  routine.define("STEP_UNROLLING", fmt::format("_Pragma(\"unroll {}\")", std::min(turns, turns_at_once(traits))));
  routine.define("FOLD_SCRATCH", routine.borrow_local(rows.parts > 1 ? fold_bytes(traits) : 0));
}

void add_reduce(Routine& routine, const Task& task, const Rows& rows, std::string_view first_item, int64_t items,
                const std::optional<Tile>& output) {
  const Fold fold = fold_of(routine, task, rows);
  define_rows(routine, task.traits(), rows, fold.numbers, first_item);
  define_source(routine, task, rows, fold.numbers);
  routine.define("ITEMS", items);
  routine.define("INITIAL", fold.initial);
  routine.define("FOLD", fold.operation);
  routine.define("X_ZERO", fold.zero_point);
  routine.define("FINDS_INDEX", finds_index(task) ? 1 : 0);
  routine.define("RESULT", fold.result);
  define_emit(routine, task, rows.along ? 1 : rows.width, output);
  routine.add_phase(sources::reduce);
}

void define_float_softmax(Routine& routine, const op::Softmax& softmax, int64_t width, bool zeroes_nans) {
  const std::string result = softmax.log ? "((difference) - factor)" : "(exp(difference) * factor)";
  routine.define("LOWEST", "-INFINITY");
  routine.define("MAXIMUM", "fmax");
  routine.define("LOGIT(index)", fmt::format("({} * READ_X(index))", literal(softmax.beta)));
  routine.define("SUMS", type_name(DataType::float32, width));
  routine.define("FACTORS", "SUMS");
  routine.define("EXPONENTIAL", "exp");
  routine.define("FACTOR(sum)", softmax.log ? "log(sum)" : "1.0f / sum");
  routine.define("RESULT(difference, factor)", zeroes_nans ? fmt::format("fmax({}, 0.0f)", result) : result);
}

Choices lower_reduction(const Task& task) {
  const Traits& traits = task.traits();
  Choices choices;
  for (Rows rows = rows_of(task); rows.parts <= traits.group_size && rows.parts < rows.count * 2; rows.parts *= 2) {
    const int64_t group_items = traits.group_size / rows.parts;
    const int64_t groups = divide_up(rows.items(), group_items);
    choices.push_back({routine_cycles(traits, groups, reduction_time(traits, rows, group_items)),
                       [=] { return reduction_routine(task, rows, groups); }});
  }
  return choices;
}

}  // namespace tenon::opencl
