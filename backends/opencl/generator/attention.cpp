// Attention in one routine. A group takes a few queries of one head, and keeps their scores in local memory, or with
// matrix instructions in registers.
#include <algorithm>
#include <numeric>

#include "opencl/generator/lowering.hpp"
#include "opencl/generator/phases.hpp"
#include "opencl/sources.hpp"

namespace tenon::opencl {
namespace {

struct AttentionPlan {
  Product scores;
  Product values;
  Tiling score_tiling;
  Tiling value_tiling;
  Rows softmax;
};

std::span<const int64_t> heads_of(const Task& task) {
  return std::span(task.output().shape).first(task.output().shape.size() - 2);
}

// The extra quad keeps neighbouring rows in different banks.
int64_t score_pitch(int64_t keys) { return round_up(keys, 4) + 4; }

void define_places(Routine& routine, const Product& product) {
  routine.define("ALL_COLUMNS", product.columns);
  routine.define("Y_START(row)", fmt::format("((BATCH * {} + (row)) * ALL_COLUMNS)", product.rows));
}

void define_float_product(Routine& routine, const Task& task, const Product& product, size_t weights, bool depth_last) {
  define_plain_terms(routine, product, 0);
  define_unpacked_weights(routine, task.scene, task.node().inputs[weights], product, depth_last,
                          matrix_start(task.input(weights).shape, heads_of(task)));
  routine.define("W_ZERO(column)", "0");
  routine.define("SUMS", "float4");
  routine.define("RESULTS", "float4");
  define_places(routine, product);
}

void define_scores(Routine& routine, const Task& task, const Product& product) {
  const auto& attention = *task.node().as<op::Attention>();
  std::string result = fmt::format("((sums) * {})", literal(attention.scale));
  if (task.node().inputs.size() > 3) {
    Shape shape = task.output().shape;
    shape.back() = product.columns;
    const int64_t width = width_for(product.columns);
    define_reader(routine, task.scene, "READ_MASK", task.node().inputs[3], DataType::float32, width, shape);
    const std::string mask = fmt::format("READ_QUAD({}, float4, READ_MASK, Y_START(row), column, ALL_COLUMNS)", width);
    result = attention.mask_replaces ? fmt::format("({0} != 0.0f ? {0} : {1})", mask, result)
                                     : fmt::format("({} + {})", result, mask);
  }
  routine.define("RESULT(sums, row, column)", result);
}

Routine attention_routine(const Task& task, const AttentionPlan& plan) {
  const int64_t queries = plan.scores.rows;
  const int64_t rows = plan.softmax.rows;
  const int64_t down = divide_up(queries, rows);
  const std::string batch = fmt::format("(group / {})", down);
  const std::string row = fmt::format("(group % {} * {} + (r))", down, rows);
  Routine routine;
  routine.groups = plan.scores.batches * down;
  routine.label =
      fmt::format("attention {}x{}x{}, {} queries a group", plan.scores.batches, queries, plan.scores.columns, rows);
  const int64_t pitch = score_pitch(plan.scores.columns);
  const Tile scores{routine.keep_local(rows * pitch * 4), pitch, DataType::float32};

  // Rows past the end repeat the last query, so that the softmax has numbers to work on.
  define_tiling(routine, plan.scores, plan.score_tiling,
                {batch, fmt::format("(int)min({}, {}u)", row, queries - 1), "0u"});
  define_float_product(routine, task, plan.scores, 1, true);
  define_reader(routine, task.scene, "READ_TERMS", task.node().inputs[0], DataType::float32, plan.scores.piece_terms);
  routine.define("X_START(row, patch_row)",
                 fmt::format("({} + (row) * DEPTH)", matrix_start(task.input().shape, heads_of(task))));
  define_scores(routine, task, plan.scores);
  routine.define("WIDTH", 4);
  define_emit(routine, scores, 4);
  add_product_phase(routine, plan.score_tiling);

  define_rows(routine, task.traits(), plan.softmax, DataType::float32, "0u");
  routine.define("SOURCE(item, k)", fmt::format("(item * {} + k)", pitch));
  define_reader(routine, "READ_X", scores, DataType::float32, plan.softmax.width);
  define_float_softmax(routine, {}, plan.softmax.width, task.node().as<op::Attention>()->zeroes_nans);
  define_emit(routine, scores, plan.softmax.width);
  routine.add_phase(sources::softmax);

  define_tiling(routine, plan.values, plan.value_tiling,
                {batch, fmt::format("({0} < {1} ? (int){0} : -1)", row, queries), "0u"});
  define_float_product(routine, task, plan.values, 2, false);
  define_reader(routine, "READ_TERMS", scores, DataType::float32, plan.values.piece_terms);
  routine.define("X_START(row, patch_row)", fmt::format("((patch_row) * {})", pitch));
  routine.define("RESULT(sums, row, column)", "(sums)");
  routine.define("WIDTH", width_for(plan.values.columns));
  define_emit(routine, task, width_for(plan.values.columns));
  add_product_phase(routine, plan.value_tiling);
  return routine;
}

/// How the warps of a group share the work; see "kernels/matrix_attention.cl".
struct WarpSplit {
  int64_t teams;
  int64_t parts;

  int64_t groups(const Product& scores) const { return divide_up(scores.batches * divide_up(scores.rows, 16), teams); }
  int64_t local_bytes(int64_t columns) const { return parts == 1 ? 0 : teams * parts * 16 * (columns + 4) * 4; }
};

Routine matrix_routine(const Task& task, const Product& scores, WarpSplit split) {
  const int64_t columns = task.output().shape.back();
  Routine routine;
  routine.groups = split.groups(scores);
  routine.label = fmt::format("matrix attention {}x{}x{}, {} queries a group, {} parts", scores.batches, scores.rows,
                              scores.columns, split.teams * 16, split.parts);
  for (size_t operand = 0; operand < 3; ++operand) {
    const std::string name(1, "QKV"[operand]);
    define_reader(routine, task.scene, "READ_" + name, task.node().inputs[operand], DataType::float16, 8);
    routine.define(name + "_START", matrix_start(task.input(operand).shape, heads_of(task)));
  }
  routine.define("HEADS", scores.batches);
  routine.define("QUERIES", scores.rows);
  routine.define("KEYS", scores.columns);
  routine.define("DEPTH", scores.depth);
  routine.define("COLUMNS", columns);
  routine.define("TEAMS", split.teams);
  routine.define("PARTS", split.parts);
  routine.define("ZEROES_NANS", task.node().as<op::Attention>()->zeroes_nans ? 1 : 0);
  routine.define("BORROWED", routine.borrow_local(split.local_bytes(columns)));
  define_places(routine, scores);
  define_scores(routine, task, scores);
  define_emit(routine, task, 4);
  routine.add_phase(sources::matrix_attention);
  return routine;
}

/// Rows are loaded 8 halves at a time, and a lane's share of a query and of its sums must fit its registers.
bool suits_matrices(const Task& task) {
  const auto suits = [](int64_t size) { return size % 8 == 0 && size <= 128; };
  return task.traits().ptx && task.traits().fp16 && suits(task.input().shape.back()) &&
         suits(task.output().shape.back());
}

Choices lower_to_matrices(const Task& task, const Product& scores) {
  const Traits& traits = task.traits();
  const int64_t columns = task.output().shape.back();
  const int64_t warps = traits.group_size / 32;
  const int64_t steps = divide_up(scores.columns, 32);
  const auto instructions = static_cast<double>(150 + 2 * (scores.depth + columns));  // of a step
  Choices choices;
  for (int64_t parts = 1; parts <= warps && parts < steps * 2; parts *= 2) {
    for (int64_t teams = 1; teams * parts <= warps; teams *= 2) {
      const WarpSplit split{teams, parts};
      if (split.local_bytes(columns) > traits.local_bytes) break;
      const auto rounds = static_cast<double>(divide_up(steps, parts));
      const GroupTime time{static_cast<double>(divide_up(teams * parts, 4)) * (rounds + 1) * instructions,
                           rounds * (load_cycles + instructions) + (parts > 1 ? 300 : 0) + load_cycles};
      choices.push_back(
          {routine_cycles(traits, split.groups(scores), time), [=] { return matrix_routine(task, scores, split); }});
    }
  }
  return choices;
}

}  // namespace

Choices lower_attention(const Task& task) {
  const Traits& traits = task.traits();
  const int64_t heads = element_count(heads_of(task));
  const int64_t queries = task.output().shape.rbegin()[1];
  const int64_t keys = task.input(1).shape.rbegin()[1];
  if (heads * queries > index_limit / keys) refuse("its scores are too many for 32-bit indices");
  const auto product = [&](int64_t columns, int64_t depth) {
    return Product{
        .batches = heads, .rows = queries, .columns = columns, .depth = depth, .piece_terms = std::gcd(depth, 4)};
  };
  const Product scores = product(keys, task.input().shape.back());
  if (suits_matrices(task)) return lower_to_matrices(task, scores);
  const Product values = product(task.output().shape.back(), keys);

  Choices choices;
  for (int64_t rows = 1; rows <= traits.group_size && rows < queries * 2; rows *= 2) {
    const int64_t room = traits.local_bytes - round_up(rows * score_pitch(keys) * 4, 32);
    if (room < fold_bytes(traits)) break;
    const AttentionPlan plan{scores,
                             values,
                             patch_tiling(traits, scores, rows, scores.columns, room),
                             patch_tiling(traits, values, rows, values.columns, room),
                             {rows, keys, width_for(keys), true, traits.group_size / rows}};
    const GroupTime time = plan.score_tiling.time + reduction_time(traits, plan.softmax, rows) + plan.value_tiling.time;
    choices.push_back({routine_cycles(traits, heads * divide_up(queries, rows), time),
                       [=] { return attention_routine(task, plan); }});
  }
  if (choices.empty()) refuse("the scores of {} keys do not fit the device's local memory", keys);
  return choices;
}

}  // namespace tenon::opencl
