// Float elementwise nodes of which each feeds only the next. They run one block at a time, which stays in the nearest
// cache, so the tensors between them never exist.
#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "cpu/encoding.hpp"
#include "cpu/steps.hpp"
#include "cpu/unary_arguments.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t block_elements = 2048;

// How a binary node's other operand covers the result.
enum class Cover { whole, row, single };

struct Link {
  std::optional<UnaryArguments> unary = {};
  BinaryKernel binary = {};
  ValueId other = 0;
  Cover cover = Cover::whole;
  bool other_is_first = false;
};

class ChainFinder {
 public:
  ChainFinder(const Compilation& compilation, const Node& first)
      : compilation_(compilation), graph_(compilation.graph), shape_(graph_.info(first.output()).shape) {}

  bool is_whole(ValueId value) const { return is_dense_real(value) && graph_.info(value).shape == shape_; }

  // `value` is the operand that the chain has made so far.
  std::optional<Link> link_of(const Node& node, ValueId value) const {
    if (!is_whole(node.output())) return {};
    if (const auto* unary = node.as<op::Unary>()) {
      const std::optional<UnaryArguments> arguments = unary_arguments(*unary);
      return arguments ? std::optional(Link{arguments}) : std::nullopt;
    }
    const auto* binary = node.as<op::Binary>();
    const std::optional<BinaryKernel> kernel = binary ? binary_kernel(binary->function) : std::nullopt;
    if (!kernel) return {};
    const bool other_is_first = node.inputs[0] != value;
    const ValueId other = node.inputs[other_is_first ? 0 : 1];
    const std::optional<Cover> cover = cover_of(other);
    return cover ? std::optional(Link{{}, *kernel, other, *cover, other_is_first}) : std::nullopt;
  }

 private:
  bool is_dense_real(ValueId value) const {
    return graph_.info(value).type == DataType::float32 &&
           compilation_.program.buffers().aliases()[value].strides.empty();
  }

  std::optional<Cover> cover_of(ValueId value) const {
    if (!is_dense_real(value)) return {};
    const TensorInfo& info = graph_.info(value);
    if (info.shape == shape_) return Cover::whole;
    if (info.element_count() == 1) return Cover::single;
    const int64_t length = info.element_count();
    const bool is_row =
        length == info.shape.back() && length == shape_.back() && length >= 16 && length <= block_elements;
    return is_row ? std::optional(Cover::row) : std::nullopt;
  }

  const Compilation& compilation_;
  const Graph& graph_;
  const Shape& shape_;
};

// The operands are the first value, each binary link's other one, and the result.
struct ElementwiseChain {
  const OperatorKernels& kernels;
  std::vector<Link> links;
  int64_t row_length;  // 1 unless some operand is a row
  Clamp unbounded = full_range({DataType::float32, {}});

  void run(HostProgram::Operands operands, size_t result, Range rows) const {
    alignas(64) std::array<std::byte, block_elements * 4> held;
    const int64_t most_rows = block_elements / row_length;
    for (int64_t row = rows.begin; row < rows.end; row += most_rows) {
      const int64_t count = std::min(most_rows, rows.end - row);
      const ptrdiff_t place = row * row_length * 4;
      const std::byte* from = operands[0] + place;
      HostProgram::Operands other = operands + 1;
      for (const Link& link : links) {
        std::byte* const to = &link == &links.back() ? operands[result] + place : held.data();
        if (link.unary) {
          kernels.unary(*link.unary, count * row_length, from, to);
        } else {
          combine(link, count, from, *other++ + (link.cover == Cover::whole ? place : 0), to);
        }
        from = to;
      }
    }
  }

  void combine(const Link& link, int64_t rows, const std::byte* own, const std::byte* other, std::byte* to) const {
    const Block block = link.cover == Cover::row ? Block{rows, row_length} : Block{1, rows * row_length};
    BinaryArguments arguments{
        link.binary,      {}, {}, {}, 1, 1, unbounded, {block.columns * 4, 4}, {0, link.cover == Cover::single ? 0 : 4},
        block.columns * 4};
    if (link.other_is_first) {
      std::swap(arguments.a_strides, arguments.b_strides);
      std::swap(own, other);
    }
    kernels.binary(arguments, block, own, other, to);
  }
};

}  // namespace

bool add_elementwise_chain(const Compilation& compilation, const Node& node) {
  if (!is_any<op::Unary, op::Binary>(node.op)) return false;
  const ChainFinder finder(compilation, node);
  const ValueId start = finder.is_whole(node.inputs.front()) ? node.inputs.front() : node.inputs.back();
  if (!finder.is_whole(start)) return false;

  std::vector<Link> links;
  std::vector<const Node*> nodes;
  std::vector<ValueId> reads{start};
  ValueId value = start;
  for (const Node* next = &node; next != nullptr; next = compilation.consumers.sole(value)) {
    const std::optional<Link> link = finder.link_of(*next, value);
    // The step runs in the first node's place, where its operands must be ready.
    if (!link || (!link->unary && !compilation.consumers.is_made_before(link->other, node))) break;
    links.push_back(*link);
    nodes.push_back(next);
    if (!link->unary) reads.push_back(link->other);
    value = next->output();
  }
  const auto is_clamp = [](const Link& link) { return link.unary && link.unary->function == UnaryKernel::clamp; };
  if (links.size() < 2 || (links.size() == 2 && !links[0].unary && is_clamp(links[1])))
    return false;  // one kernel does
  for (const Node* part : nodes) compilation.consumers.absorb(*part);

  const TensorInfo& output = compilation.graph.info(value);
  const int64_t row_length = std::ranges::count(links, Cover::row, &Link::cover) > 0 ? output.shape.back() : 1;
  const int64_t rows = output.element_count() / row_length;
  const int tasks =
      compilation.machine.task_count(0.5 * static_cast<double>(output.element_count() * std::ssize(links)), rows);
  compilation.add_tasks(
      reads, value, tasks,
      [=, chain = ElementwiseChain{compilation.kernels(), std::move(links), row_length}, result = reads.size()](
          HostProgram::Operands operands, int task) { chain.run(operands, result, part_of(rows, task, tasks)); });
  for (const ValueId read : reads) {
    if (finder.is_whole(read)) compilation.program.buffers().allow_overwrite(read, value);
  }
  return true;
}

}  // namespace tenon::cpu
