// A MatMul that is no layer, since its second operand is batched, not constant, or not worth packing.
#include "cpu/encoding.hpp"
#include "cpu/matrix_product.hpp"
#include "cpu/steps.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t most_block_rows = 60;
constexpr int64_t most_group_bytes = int64_t{128} << 10;  // of packed panels, which stay in cache for all the rows
constexpr size_t least_streamed_bytes = size_t{512} << 10;

// The work is a list of parts: by matrix, then by group of panels, then by block of rows.
struct BatchedProduct {
  const Kernels& kernels;
  MatrixSizes sizes;
  MatrixProduct product;
  Encoding a_encoding;
  int64_t rows;
  std::vector<int64_t> a_matrices;
  std::vector<int64_t> b_matrices;
  std::vector<Range> groups = {};

  bool is_quantized() const { return a_encoding.format != Format::real; }
  int64_t blocks() const { return divide_up(rows, sizes.most_rows); }
  int64_t parts() const { return std::ssize(a_matrices) * std::ssize(groups) * blocks(); }
  int64_t widened_bytes() const { return is_quantized() ? round_up(sizes.most_rows * sizes.a_stride, 64) : 0; }

  void run(HostProgram::Operands operands, Range share, std::byte* scratch, Brake& brake) const {
    const int64_t a_row_bytes = sizes.depth * size_of(a_encoding.format);
    const std::byte* packed = nullptr;
    std::pair<int64_t, int64_t> held{-1, -1};
    for (int64_t part = share.begin; part < share.end && !brake.is_on(); ++part) {
      const int64_t matrix = part / blocks() / std::ssize(groups);
      const int64_t group = part / blocks() % std::ssize(groups);
      if (held != std::pair(b_matrices[matrix], group)) {
        held = {b_matrices[matrix], group};
        packed = product.pack(operands[1] + held.first * sizes.columns * a_row_bytes, groups[group],
                              scratch + widened_bytes());
      }
      const int64_t first = part % blocks() * sizes.most_rows;
      const int64_t count = std::min(sizes.most_rows, rows - first);
      const std::byte* a = operands[0] + (a_matrices[matrix] * rows + first) * a_row_bytes;
      if (is_quantized()) {
        kernels.recode({a_encoding, {Format::int16}}, {count, sizes.depth}, a, a_row_bytes, scratch, sizes.a_stride);
        a = scratch;
      }
      product.multiply(a, count, packed, groups[group], operands[2] + (matrix * rows + first) * sizes.c_stride);
    }
  }
};

// At least `least` groups if there are panels enough. The last two panels may overlap, so they stay together.
std::vector<Range> groups_of(const MatrixProduct& product, int64_t least) {
  const Range panels = product.all_panels();
  const int64_t pairs = std::max<int64_t>(panels.end / 2, 1);
  const int64_t count = std::min(std::max(least, divide_up(product.packed_bytes(panels), most_group_bytes)), pairs);
  std::vector<Range> groups;
  for (int64_t group = 0; group < count; ++group) {
    const Range part = part_of(pairs, group, count);
    groups.push_back({2 * part.begin, group + 1 == count ? panels.end : 2 * part.end});
  }
  return groups;
}

// Whether the kernels take the types, and each quantized sum fits in 32 bits, before it is scaled and after.
bool has_product_kernel(const Graph& graph, const Node& node) {
  const TensorInfo& a = graph.info(node.inputs[0]);
  const TensorInfo& b = graph.info(node.inputs[1]);
  const TensorInfo& output = graph.info(node.output());
  const bool has_bias = node.inputs.size() > 2;
  if (!is_encodable(a) || !is_encodable(output) || (has_bias && !graph.constant(node.inputs[2]))) return false;
  if (!output.quantization) return !b.quantization;
  const std::span<const int32_t> zero_points = b.quantization.zero_points();
  if (std::ranges::min(zero_points) != std::ranges::max(zero_points)) return false;
  return sums_fit(graph, node, static_cast<double>(a.shape.back()) * 255 * 255);
}

}  // namespace

// A single row's time goes into fetching a matrix that no core's own cache holds, packed or not.
bool streams_its_matrix(const Graph& graph, const Node& node) {
  if (!node.as<op::MatMul>()) return false;
  const TensorInfo& a = graph.info(node.inputs[0]);
  const TensorInfo& b = graph.info(node.inputs[1]);
  return a.type == DataType::float32 && b.type == DataType::float32 && a.element_count() == a.shape.back() &&
         b.byte_count() >= least_streamed_bytes;
}

bool add_matmul(const Compilation& compilation, const Node& node) {
  const Graph& graph = compilation.graph;
  const auto* matmul = node.as<op::MatMul>();
  if (matmul == nullptr || !has_product_kernel(graph, node)) return false;
  const Kernels& kernels = compilation.machine.kernels;
  const TensorInfo& a = graph.info(node.inputs[0]);
  const Shape& b = graph.info(node.inputs[1]).shape;
  const TensorInfo& output = graph.info(node.output());
  const int64_t depth = a.shape.back();
  const int64_t columns = output.shape.back();
  // With one matrix in b, all of a is one matrix too.
  const bool is_single = element_count(leading_axes(b)) == 1;
  const std::span<const int64_t> leading = leading_axes(output.shape, a.rank() > 1 ? 2 : 1);
  const int64_t rows = output.element_count() / columns / (is_single ? 1 : element_count(leading));
  const MatrixSizes sizes{std::min(rows, most_block_rows),
                          depth,
                          columns,
                          matmul->transpose_b,
                          a.quantization ? round_up(depth, 2) * 2 : depth * 4,
                          columns * static_cast<int64_t>(size_of(output.type))};
  if (!sizes.are_modest()) return false;

  const bool is_narrow =
      !matmul->transpose_b && columns < 2 * kernels.lanes * rows;  // each row would wait for the last
  const bool in_place = rows <= MatrixProduct::most_rows_in_place && !a.quantization && (rows == 1 || !is_narrow);
  const auto matrices = [&](const Shape& shape) {
    return is_single ? std::vector<int64_t>{0} : matrix_indices(shape, leading);
  };
  BatchedProduct batched{kernels,
                         sizes,
                         in_place ? MatrixProduct(kernels, sizes, true) : MatrixProduct(kernels, sizes, graph, node),
                         encoding_of(a),
                         rows,
                         matrices(a.shape),
                         matrices(b)};
  const double cycles = static_cast<double>(output.element_count()) * static_cast<double>(depth) / kernels.lanes;
  const int wanted = compilation.machine.task_count(in_place ? cycles : cycles / 2, output.element_count());
  batched.groups = groups_of(batched.product, divide_up(wanted, std::ssize(batched.a_matrices)));
  int64_t packed_bytes = 0;
  for (const Range group : batched.groups) packed_bytes = std::max(packed_bytes, batched.product.packed_bytes(group));
  const int64_t scratch_bytes = batched.widened_bytes() + packed_bytes;
  const auto tasks = static_cast<int>(std::min<int64_t>(wanted, batched.parts()));
  compilation.add_tasks(std::span(node.inputs).first(2), node.outputs, tasks, cycles, scratch_bytes,
                        [tasks, batched = std::move(batched)](HostProgram::Operands operands, int task,
                                                              std::byte* scratch, Brake& brake) {
                          batched.run(operands, part_of(batched.parts(), task, tasks), scratch, brake);
                        });
  if (in_place && node.inputs.size() > 2) add_update(compilation, BinaryKernel::add, node.output(), node.inputs[2]);
  return true;
}

}  // namespace tenon::cpu
