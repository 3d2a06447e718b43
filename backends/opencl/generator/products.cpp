// Conv, ConvTranspose and MatMul.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/finite.hpp"
#include "opencl/generator/lowering.hpp"
#include "opencl/generator/packing.hpp"
#include "opencl/generator/phases.hpp"
#include "opencl/sources.hpp"

namespace tenon::opencl {
namespace {

/// A ConvTranspose reads zero for each tap that meets no input, which an infinite weight would turn into NaN.
bool must_skip_absent_terms(const Task& task) {
  if (!task.node().as<op::ConvTranspose>() || task.input(1).type != DataType::float32) return false;
  const Constant& weights = task.scene.graph.constant(task.node().inputs[1]);
  constexpr float half_overflow = 65520;
  return !weights || !all_finite(weights.values<float>(), task.traits().fp16 ? half_overflow : INFINITY);
}

Arithmetic arithmetic_of(const Task& task, DataType sums) {
  const Traits& traits = task.traits();
  const bool has_matrices = traits.ptx;
  if (!has_packed_weights(task)) return Arithmetic::numbers;
  if (sums == DataType::float32) {
    const auto* conv = task.node().as<op::Conv>();
    if (!traits.fp16 || (conv && conv->direct)) return Arithmetic::numbers;
    if (has_matrices) return Arithmetic::half_matrices;
    // Sums of quantized weights are scaled only at the end, and would pass the range of halves before that.
    const bool is_narrow = task.scene.storage.info(task.node().output()).type == DataType::float16;
    return traits.halves && is_narrow && !task.input(1).quantization ? Arithmetic::halves : Arithmetic::numbers;
  }
  if (sums != DataType::int32 || size_of(task.input().type) > 1 || centered_type(task.input(1)) != DataType::int8) {
    return Arithmetic::numbers;
  }
  return has_matrices ? Arithmetic::byte_matrices : Arithmetic::bytes;
}

/// The leading axes of a MatMul's result.
std::span<const int64_t> batch_axes(const Task& task) {
  const Shape& shape = task.output().shape;
  return std::span(shape).first(shape.size() - (task.input().rank() == 1 ? 1 : 2));
}

Product matrix_sizes(const Task& task) {
  const int64_t batches = has_packed_weights(task) ? 1 : element_count(batch_axes(task));
  const int64_t columns = task.output().shape.back();
  return {batches, task.output().element_count() / (batches * columns), columns, task.input().shape.back()};
}

Product convolution_sizes(const Task& task) {
  const Shape& weights = task.input(1).shape;
  const Windows windows = windows_of(task);
  const int64_t groups = task.input().shape.back() / weights.back();
  return {.batches = groups,
          .rows = task.output().element_count() / weights.front(),
          .columns = weights.front() / groups,
          .depth = windows.taps() * weights.back(),
          .taps = windows.taps(),
          .windowed = !windows.is_pointwise()};
}

/// For arithmetic on the bits of halves or bytes.
void define_raw_terms(Routine& routine, const TensorInfo& input, const Product& product) {
  const std::string_view piece = bits_name(product.piece_terms * (product.has_bytes() ? 1 : 2));
  const uint32_t zero_bytes = static_cast<uint8_t>(input.quantization.zero_point()) * 0x01010101U;
  routine.define("PACK", product.arithmetic == Arithmetic::halves ? "uint2" : "uint4");
  routine.define("PIECE", piece);
  routine.define("READ_X(index)", fmt::format("as_{}(READ_TERMS(index))", piece));
  routine.define("X_PADDING", fmt::format("{}u", zero_bytes));
  routine.define("CENTERED(pack)", input.type == DataType::uint8 ? "((pack) ^ 0x80808080u)" : "(pack)");
  static constexpr std::string_view functions[] = {"", "multiply_halves", "multiply_bytes", "multiply_half_matrices",
                                                   "multiply_byte_matrices"};
  routine.define("MULTIPLY", functions[static_cast<int>(product.arithmetic)]);
}

/// A negative zero marks an absent term, so the input's own zeros lose their sign.
void define_marked_terms(Routine& routine, const Product& product) {
  routine.define("PACK", "float4");
  routine.define("PIECE", type_name(DataType::float32, product.piece_terms));
  routine.define("READ_X(index)", "(READ_TERMS(index) + 0.0f)");
  routine.define("X_PADDING", "ABSENT");
  routine.define("CENTERED(pack)", "(pack)");
  routine.define("MULTIPLY", "multiply_present_terms");
}

void define_terms(Routine& routine, const Task& task, const Product& product, const std::optional<Tile>& tile) {
  const TensorInfo& input = task.input();
  DataType type = product.sums;
  if (product.skips_absent_terms) {
    define_marked_terms(routine, product);
  } else if (product.arithmetic == Arithmetic::numbers) {
    define_plain_terms(routine, product, input.quantization.zero_point());
  } else {
    define_raw_terms(routine, input, product);
    type = product.has_bytes() ? input.type : DataType::float16;
  }
  if (tile) {
    define_reader(routine, "READ_TERMS", *tile, type, product.piece_terms);
    return routine.define("X_START(row, patch_row)", fmt::format("((patch_row) * {})", tile->pitch));
  }
  define_reader(routine, task.scene, "READ_TERMS", task.node().inputs[0], type, product.piece_terms);
  std::string start = "0";
  if (product.batches > 1) {
    start = task.node().as<op::MatMul>() ? matrix_start(input.shape, batch_axes(task))
                                         : fmt::format("BATCH * {}", product.depth / product.taps);
  }
  routine.define("X_START(row, patch_row)", fmt::format("({} + (row) * {})", start, input.shape.back()));
}

Routine product_routine(const Task& task, const Product& product, const Tiling& tiling) {
  const int64_t across = divide_up(product.columns, tiling.columns);
  const int64_t down = divide_up(product.rows, tiling.rows);
  const std::string row = fmt::format("(group / {} % {} * {} + (r))", across, down, tiling.rows);
  Routine routine;
  routine.groups = tiling.groups(product);
  routine.slim = tiling.slim;
  routine.label = fmt::format("{} product {}x{}x{}, patch {}x{}, tile {}x{}, {} parts, unroll {}",
                              tiling.slim ? "slim" : (tiling.staged ? "staged" : "direct"), product.rows,
                              product.columns, product.depth, tiling.rows, tiling.columns, tiling.tile_rows,
                              tiling.tile_quads * 4, tiling.parts, tiling.unroll);
  add_product(routine, task, product, tiling,
              {.batch = product.batches == 1 ? "0u" : fmt::format("(group / {})", across * down),
               .row = product.rows % tiling.rows == 0 ? "(int)" + row
                                                      : fmt::format("({0} < {1} ? (int){0} : -1)", row, product.rows),
               .first_column = fmt::format("(group % {} * {})", across, tiling.columns)});
  return routine;
}

}  // namespace

std::string matrix_start(const Shape& operand, std::span<const int64_t> batches) {
  return Layout(batches, broadcast_strides(operand, batches.size() + 2)).offset("BATCH");
}

Product product_of(const Task& task) {
  Product product = task.node().as<op::MatMul>() ? matrix_sizes(task) : convolution_sizes(task);
  product.sums = sum_type(task, product.depth);
  product.skips_absent_terms = must_skip_absent_terms(task);
  if (!product.skips_absent_terms) product.arithmetic = arithmetic_of(task, product.sums);
  product.piece_terms = std::gcd(product.depth / product.taps, product.pack_terms());
  product.term_bytes = bytes_of(task.scene.storage.info(task.node().inputs[0]).type);
  product.weight_bytes = bytes_of(task.input(1).type);
  if (task.traits().fp16 && product.weight_bytes == 4) product.weight_bytes = 2;
  const auto* activation = task.block.last ? task.block.last->as<op::Unary>() : nullptr;
  if (activation && activation->function < UnaryFunction::abs) product.finishing *= 3;
  return product;
}

void define_tiling(Routine& routine, const Product& product, const Tiling& tiling, const Patch& patch) {
  routine.define("BATCH", patch.batch);
  routine.define("ROW(r)", patch.row);
  routine.define("FIRST_COLUMN", patch.first_column);
  routine.define("ROWS", tiling.rows);
  routine.define("COLUMNS", tiling.columns);
  routine.define("DEPTH", product.depth);
  routine.define("WINDOWED", product.windowed ? 1 : 0);
  routine.define("LANE_ROWS", product.lane_rows());
  routine.define("LANE_QUADS", product.lane_quads());
  routine.define("PACK_TERMS", product.pack_terms());
  routine.define("PIECE_TERMS", product.piece_terms);
  routine.define("TILE_ROWS", tiling.tile_rows);
  routine.define("TILE_QUADS", tiling.tile_quads);
  routine.define("PARTS", tiling.parts);
  routine.define("UNROLL", tiling.unroll);
  routine.define("TERM_PITCH", tiling.term_pitch(product));
  const std::string_view unrolling = product.has_matrices() ? "_Pragma(\"unroll 2\")" : "ROLLED";
  routine.define("STEP_UNROLLING", tiling.slim ? "UNROLLED" : unrolling);
  routine.define("BORROWED", routine.borrow_local(tiling.local_bytes(product)));
}

void add_product_phase(Routine& routine, const Tiling& tiling) {
  routine.add_phase(
      std::string(sources::product).append(tiling.staged ? sources::staged_product : sources::direct_product));
}

void define_plain_terms(Routine& routine, const Product& product, int32_t zero_point) {
  routine.define("PACK", type_name(product.sums, 4));
  routine.define("PIECE", type_name(product.sums, product.piece_terms));
  routine.define("READ_X", "READ_TERMS");
  routine.define("X_PADDING", zero_point);
  routine.define("CENTERED(pack)", zero_point == 0 ? "(pack)" : "((pack) - X_PADDING)");
  routine.define("MULTIPLY", "multiply_" + type_name(product.sums, 4));
}

void define_unpacked_weights(Routine& routine, const Scene& scene, ValueId weights, const Product& product,
                             bool depth_last, std::string_view start) {
  const int64_t width = width_for(depth_last ? product.depth : product.columns);
  define_reader(routine, scene, "READ_W", weights, product.sums, width);
  routine.define("PACKED", 0);
  routine.define("W_WIDTH", width);
  routine.define("W_DEPTH_LAST", depth_last ? 1 : 0);
  routine.define("W_START", start);
}

void add_product(Routine& routine, const Task& task, const Product& product, const Tiling& tiling, const Patch& patch) {
  const auto* matmul = task.node().as<op::MatMul>();
  define_tiling(routine, product, tiling, patch);
  define_terms(routine, task, product, patch.input);
  if (product.windowed) {
    define_windows(routine, windows_of(task));
    routine.define("GROUP_INPUTS", product.depth / product.taps);
  }
  if (has_packed_weights(task)) {
    routine.define("PACKED", 1);
    define_packed_weights(routine, task, product);
  } else {
    define_weight_zeros(routine, task, product);
    define_unpacked_weights(
        routine, task.scene, task.node().inputs[1], product, !matmul || matmul->transpose_b,
        matmul ? matrix_start(task.input(1).shape, batch_axes(task)) : "BATCH * ALL_COLUMNS * DEPTH");
  }
  define_result(routine, task, product);
  routine.define("Y_START(row)", matmul ? fmt::format("((BATCH * {} + (row)) * ALL_COLUMNS)", product.rows)
                                        : fmt::format("(((row) * {}u + BATCH) * ALL_COLUMNS)", product.batches));
  define_emit(routine, task, width_for(product.columns), patch.output);
  add_product_phase(routine, tiling);
}

Choices lower_product(const Task& task) {
  const Product product = product_of(task);
  // The estimates are rough, so the tuner gets the best of each kind rather than many that are nearly alike.
  std::map<std::tuple<int64_t, int64_t, bool, bool, bool>, std::pair<double, Tiling>> best;
  double fewest_cycles = std::numeric_limits<double>::infinity();
  const auto rate = [&](const Tiling& tiling) {
    const double all_cycles = routine_cycles(task.traits(), tiling.groups(product) * task.siblings, tiling.time);
    const std::pair rated(all_cycles / static_cast<double>(task.siblings), tiling);
    const std::tuple kind(tiling.tile_rows, tiling.tile_quads, tiling.staged, tiling.slim,
                          tiling.rows > tiling.columns);
    auto& known = best.try_emplace(kind, rated).first->second;
    if (rated.first < known.first) known = rated;
    fewest_cycles = std::min(fewest_cycles, all_cycles);
  };
  std::ranges::for_each(tilings(task.traits(), product), rate);
  // Slim groups would break a chain.
  if (fewest_cycles > most_cycles_in_chain)
    std::ranges::for_each(slim_tilings(task.traits(), product, task.siblings), rate);
  Choices choices;
  for (const auto& [kind, rated] : best) {
    choices.push_back(
        {rated.first, [task, product, tiling = rated.second] { return product_routine(task, product, tiling); }});
  }
  return choices;
}

}  // namespace tenon::opencl
