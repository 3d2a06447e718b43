// What products and depthwise convolutions share: their weights, and the way from sums to results.
#include <algorithm>
#include <limits>

#include "opencl/generator/packing.hpp"
#include "opencl/generator/phases.hpp"
#include "tenon/graph/integer_rules.hpp"

namespace tenon::opencl {
namespace {

constexpr int64_t largest_int = std::numeric_limits<int32_t>::max();

const Value& weights_of(const Task& task) { return task.scene.graph.values[task.node().inputs[1]]; }

bool is_depth_last(const Task& task) {
  const auto* matmul = task.node().as<op::MatMul>();
  return !matmul || matmul->transpose_b;
}

/// The batches of a convolution are its groups, each with channels of its own. Those of a MatMul share them.
int64_t channel_groups(const Task& task, const Product& product) {
  return task.node().as<op::MatMul>() ? 1 : product.batches;
}

std::string slot_quad(const Task& task, const Product& product, const std::string& table, DataType type) {
  const std::string_view first = channel_groups(task, product) > 1 ? "BATCH * BATCH_SLOTS" : "0";
  return loaded("global", fmt::format("{} + {} + min((uint)(column), BATCH_SLOTS - 4u)", table, first), type, 4);
}

/// A quad, from `column` on, of a table with an entry for each output channel.
template <class Entry>
std::string channel_quad(Routine& routine, const Task& task, const Product& product, const Entry& entry) {
  using Element = decltype(entry(0));
  if (!task.input(1).quantization.per_axis()) return element_literal(entry(0), data_type_of<Element>());
  std::vector<Element> table(channel_groups(task, product) * product.batch_slots());
  for (int64_t channel = 0; channel < channel_groups(task, product) * product.columns; ++channel) {
    table[channel / product.columns * product.batch_slots() + channel % product.columns] = entry(channel);
  }
  return slot_quad(task, product, routine.add_table(Tensor({std::ssize(table)}, table)), data_type_of<Element>());
}

int64_t largest_sum(const Task& task, int64_t terms) {
  return terms * largest_magnitude(task.input(0)) * largest_magnitude(task.input(1));
}

/// The type in which a sum and its bias are added.
DataType total_type(const Task& task, const Product& product) {
  if (product.sums != DataType::int32 || task.node().inputs.size() < 3) return product.sums;
  const Constant& bias = task.scene.graph.constant(task.node().inputs[2]);
  const int64_t room = largest_int - largest_sum(task, product.depth);
  const auto fits = [&](int64_t value) { return -room <= value && value <= room; };
  const bool all_fit =
      bias && task.input(2).type == DataType::int32 && std::ranges::all_of(bias.values<int32_t>(), fits);
  return all_fit ? DataType::int32 : DataType::int64;
}

std::string bias_quad(Routine& routine, const Task& task, const Product& product, DataType type) {
  if (task.node().inputs.size() < 3) return "0";
  const int64_t width = width_for(product.columns);
  define_reader(routine, task.scene, "READ_BIAS", task.node().inputs[2], type, width);
  return fmt::format("READ_QUAD({}, {}, READ_BIAS, {}, column, ALL_COLUMNS)", width, type_name(type, 4),
                     channel_groups(task, product) > 1 ? "BATCH * ALL_COLUMNS" : "0");
}

DataType packed_type(const Task& task, const Product& product) {
  if (product.arithmetic == Arithmetic::halves || product.arithmetic == Arithmetic::half_matrices)
    return DataType::float16;
  if (task.input(1).quantization) return centered_type(task.input(1));
  return product.weight_bytes == 2 ? DataType::float16 : DataType::float32;
}

}  // namespace

int64_t largest_magnitude(const TensorInfo& info) {
  const IntegerRange range = range_of(info.type);
  int64_t largest = 0;
  for (const int64_t zero : info.quantization.zero_points()) {
    largest = std::max({largest, zero - range.low, range.high - zero});
  }
  return largest;
}

DataType sum_type(const Task& task, int64_t terms) {
  const TensorInfo& input = task.input(0);
  const TensorInfo& weights = task.input(1);
  const bool has_byte_weights = weights.quantization && size_of(weights.type) == 1;
  if (input.type == DataType::float32 && (weights.type == DataType::float32 || has_byte_weights)) return input.type;
  if (!input.quantization || size_of(input.type) > 2 || !has_byte_weights) {
    refuse("it multiplies float32 and quantized values, not {} by {}", to_string(input.type), to_string(weights.type));
  }
  return largest_sum(task, terms) <= largest_int ? DataType::int32 : DataType::int64;
}

bool has_packed_weights(const Task& task) {
  return weights_of(task).constant && (!task.node().as<op::MatMul>() || task.input(1).rank() == 2);
}

void define_packed_weights(Routine& routine, const Task& task, const Product& product) {
  const DataType type = packed_type(task, product);
  const std::string weights =
      routine.add_packed(type, packed_weights(weights_of(task), product, is_depth_last(task), type));
  routine.define("SLOTS", product.batches * product.batch_slots());
  routine.define("READ_PACK(index)",
                 product.arithmetic == Arithmetic::numbers
                     ? converted(loaded("global", weights + " + (index) * 4", type, 4), type, product.sums, 4)
                     : fmt::format("((global const PACK*){})[index]", weights));
}

void define_weight_zeros(Routine& routine, const Task& task, const Product& product) {
  const auto zero = [&](int64_t channel) { return task.input(1).quantization.zero_point(channel); };
  routine.define("W_ZERO(column)",
                 fmt::format("CONVERT(PACK, (int4)({}))", channel_quad(routine, task, product, zero)));
}

void define_result(Routine& routine, const Task& task, const Product& product) {
  const TensorInfo& input = task.input(0);
  const Quantization& weights = task.input(1).quantization;
  const DataType total = total_type(task, product);
  const std::string bias = bias_quad(routine, task, product, total);
  std::string sums = "(sums)";
  std::string result;
  if (is_float(input.type)) {
    if (weights) sums += " * " + channel_quad(routine, task, product, [&](int64_t at) { return weights.scale(at); });
    result = fmt::format("({} + {})", sums, bias);
  } else {
    // Dot products take the input's bytes as they are, and leave its zero point's share in the sums.
    const int32_t zero = input.quantization.zero_point() - (range_of(input.type).low + 128);
    if (product.has_bytes() && zero != 0) {
      const std::string table =
          routine.add_packed(DataType::int32, column_sums(weights_of(task), product, is_depth_last(task)));
      sums += fmt::format(" - {} * {}", zero, slot_quad(task, product, table, DataType::int32));
    }
    const std::string multipliers = channel_quad(routine, task, product, [&](int64_t channel) {
      return product_multiplier(input.quantization.scale(), weights.scale(channel), task.output().quantization.scale());
    });
    result =
        rounded(fmt::format("convert_float4({} + {}) * {}", converted(sums, product.sums, total, 4), bias, multipliers),
                task.output(), 4);
  }
  routine.define("ALL_COLUMNS", product.columns);
  routine.define("BATCH_SLOTS", product.batch_slots());
  routine.define("WIDTH", width_for(product.columns));
  routine.define("SUMS", type_name(product.sums, 4));
  routine.define("RESULTS", type_name(number_type(task.output().type), 4));
  routine.define("RESULT(sums, row, column)", result);
}

}  // namespace tenon::opencl
