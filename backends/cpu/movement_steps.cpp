// Every operator that only moves elements is a list of strided boxes to copy.
#include <utility>

#include "core/overloaded.hpp"
#include "cpu/gatherer.hpp"
#include "cpu/loop_nest.hpp"
#include "cpu/steps.hpp"
#include "tenon/graph/builder.hpp"
#include "tenon/graph/geometry.hpp"
#include "tenon/graph/integer_rules.hpp"

namespace tenon::cpu {
namespace {

using Nest = LoopNest<2>;
using List = std::vector<int64_t>;

// Offsets and strides are in bytes.
struct Box {
  int operand;  // to read, or -1 for the fill
  Shape shape;
  List from_strides;
  int64_t from = 0;
  int64_t to = 0;
};

struct BoxCopy {
  int operand;
  ptrdiff_t from;
  ptrdiff_t to;
  Copy copy;
  Nest nest;
  std::optional<Gatherer> gatherer;  // of each unit, if that is not one run of the input
};

// Whether the two innermost loops do too little to pay for a kernel's call, or for its vectors.
bool has_tiny_blocks(std::span<const Nest::Loop> loops, ptrdiff_t unit) {
  if (loops.size() < 3 || (unit != 1 && unit != 4)) return false;
  const auto [least, most] = std::minmax(loops.back().count, loops.end()[-2].count);
  return least * most <= 48 || (least * unit < 16 && most * unit < 16);
}

// Takes the innermost loops that write adjacent units, as far as a list of their sources stays in cache.
std::optional<Gatherer> gather_inner_loops(const Kernels& kernels, std::vector<Nest::Loop>& loops, ptrdiff_t& unit) {
  constexpr int64_t most_units = 1024;
  std::vector<ptrdiff_t> offsets{0};
  auto loop = loops.rbegin();
  for (; loop != loops.rend(); ++loop) {
    const int64_t inner = std::ssize(offsets);
    if (loop->strides[0] < 0 || loop->strides[1] != inner * unit || inner * loop->count > most_units) break;
    for (int64_t index = inner; index < inner * loop->count; ++index)
      offsets.push_back(offsets[index - inner] + loop->strides[0]);
  }
  if (loop - loops.rbegin() < 3) return {};
  loops.erase(loop.base(), loops.end());
  const int64_t count = std::ssize(offsets);
  const int64_t row_bytes = offsets.back() + unit;
  return Gatherer(kernels, std::move(offsets), std::exchange(unit, count * unit), row_bytes);
}

BoxCopy prepare(const Kernels& kernels, const Box& box, const List& to_strides, ptrdiff_t element_size, int tasks) {
  std::vector<Nest::Loop> loops = Nest::loops_over(box.shape, {box.from_strides, to_strides});
  ptrdiff_t unit = element_size;
  if (!loops.empty() && loops.back().strides == Nest::Offsets{unit, unit}) {
    unit *= loops.back().count;
    loops.pop_back();
  }
  std::optional<Gatherer> gatherer =
      has_tiny_blocks(loops, unit) ? gather_inner_loops(kernels, loops, unit) : std::nullopt;
  // A transposing kernel wants the loop that reads adjacent units next to the one that writes them.
  const auto reading = std::ranges::find(loops, unit, [](const Nest::Loop& loop) { return loop.strides[0]; });
  if (!gatherer && loops.end() - reading > 2) std::rotate(reading, reading + 1, loops.end() - 1);
  Nest nest(std::move(loops), tasks);
  const Copy copy{static_cast<size_t>(unit), nest.strides(0), nest.strides(1)};
  return {box.operand, box.from, box.to, copy, std::move(nest), std::move(gatherer)};
}

// The margins, and last the inside.
std::vector<Box> boxes_of(const op::Pad& pad, const Shape& input, const Shape& output, List from_strides,
                          const List& to_strides) {
  std::vector<Box> boxes;
  Box inside{0, output, std::move(from_strides)};
  for (size_t axis = 0; axis < input.size(); ++axis) {
    Box margin{-1, inside.shape, List(input.size(), 0), 0, inside.to};
    margin.shape[axis] = pad.before[axis];
    boxes.push_back(margin);
    margin.shape[axis] = pad.after[axis];
    margin.to += (pad.before[axis] + input[axis]) * to_strides[axis];
    boxes.push_back(margin);
    inside.shape[axis] = input[axis];
    inside.to += pad.before[axis] * to_strides[axis];
  }
  boxes.push_back(inside);
  return boxes;
}

// A Pad that copies its input cuts each axis into three parts at most, if no margin wraps or reflects twice.
bool is_simple_copying_pad(const Graph& graph, const Node& node) {
  const auto* pad = node.as<op::Pad>();
  if (pad == nullptr) return false;
  const Shape& input = graph.info(node.inputs[0]).shape;
  int padded_axes = 0;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const int64_t widest = std::max(pad->before[axis], pad->after[axis]);
    if (pad->mode != op::Pad::Mode::edge && widest >= input[axis]) return false;
    padded_axes += widest > 0 ? 1 : 0;
  }
  return padded_axes <= 4;
}

std::vector<Box> copied_boxes_of(const op::Pad& pad, const Shape& input, const List& from_strides,
                                 const List& to_strides) {
  const int64_t margin_step = pad.mode == op::Pad::Mode::edge ? 0 : pad.mode == op::Pad::Mode::wrap ? 1 : -1;
  std::vector<Box> boxes{{0, input, from_strides}};
  for (size_t axis = 0; axis < input.size(); ++axis) {
    for (size_t index = 0, count = boxes.size(); index < count; ++index) {
      boxes[index].to += pad.before[axis] * to_strides[axis];
      for (const Range margin : {Range{-pad.before[axis], 0}, Range{input[axis], input[axis] + pad.after[axis]}}) {
        if (margin.size() == 0) continue;
        Box box = boxes[index];
        box.shape[axis] = margin.size();
        box.from += padded_source(pad.mode, margin.begin, input[axis]) * from_strides[axis];
        box.from_strides[axis] *= margin_step;
        box.to += margin.begin * to_strides[axis];
        boxes.push_back(std::move(box));
      }
    }
  }
  return boxes;
}

std::vector<Box> boxes_of(const Compilation& compilation, const Node& node, const List& to_strides) {
  const Graph& graph = compilation.graph;
  const Shape& input = graph.info(node.inputs[0]).shape;
  const Shape& output = graph.info(node.output()).shape;
  const List from_strides = compilation.strides(node.inputs[0]);
  using Boxes = std::vector<Box>;
  const auto boxes = Overloaded{
      [&](const op::Transpose& transpose) {
        Box box{0, output, {}};
        for (const int axis : transpose.permutation) box.from_strides.push_back(from_strides[axis]);
        return Boxes{box};
      },
      [&](const op::Slice& slice) {
        Box box{0, output, from_strides};
        for (size_t axis = 0; axis < input.size(); ++axis) {
          box.from += slice.starts[axis] * from_strides[axis];
          box.from_strides[axis] *= slice.steps[axis];
        }
        return Boxes{box};
      },
      [&](const op::Broadcast&) { return Boxes{{0, output, broadcast(from_strides, input, output.size())}}; },
      [&](const op::Concat& concat) {
        Boxes parts;
        int64_t to = 0;
        for (const ValueId value : node.inputs) {
          const Shape& part = graph.info(value).shape;
          parts.push_back({static_cast<int>(parts.size()), part, compilation.strides(value), 0, to});
          to += part[concat.axis] * to_strides[concat.axis];
        }
        return parts;
      },
      [&](const op::Pad& pad) {
        return pad.mode == op::Pad::Mode::constant ? boxes_of(pad, input, output, from_strides, to_strides)
                                                   : copied_boxes_of(pad, input, from_strides, to_strides);
      },
      // Both sides of a view are dense.
      [&](const auto&) { return Boxes{{0, output, to_strides}}; }};
  return std::visit(boxes, node.op);
}

// The stored value that a Pad fills with.
Constant fill_of(const Node& node, const TensorInfo& output) {
  const auto* pad = node.as<op::Pad>();
  if (pad == nullptr) return {};
  Builder builder;
  const double stored = output.quantization ? quantize(static_cast<float>(pad->fill), output.element()) : pad->fill;
  const ValueId fill = builder.scalar(stored, output.type);
  return builder.graph().constant(fill);
}

}  // namespace

bool is_movement(const Node& node) {
  if (const auto* pad = node.as<op::Pad>()) return pad->mode == op::Pad::Mode::constant;
  return is_view(node.op) || node.as<op::Transpose>() || node.as<op::Slice>() || node.as<op::Broadcast>() ||
         node.as<op::Concat>();
}

bool add_movement(const Compilation& compilation, const Node& node) {
  if (!is_movement(node) && !is_simple_copying_pad(compilation.graph, node)) return false;
  const TensorInfo& output = compilation.graph.info(node.output());
  const List to_strides = compilation.strides(node.output());
  std::vector<Box> boxes = boxes_of(compilation, node, to_strides);
  std::erase_if(boxes, [&](const Box& box) {
    return element_count(box.shape) == 0 ||
           (box.operand >= 0 && compilation.program.buffers().aliases().is_in_place(node, box.operand));
  });
  if (boxes.empty()) return true;
  int64_t count = 0;
  for (const Box& box : boxes) count += element_count(box.shape);
  const auto size = static_cast<ptrdiff_t>(size_of(output.type));
  const int tasks = compilation.machine.task_count(static_cast<double>(count * size) / 8, count);
  std::vector<BoxCopy> copies;
  copies.reserve(boxes.size());
  for (const Box& box : boxes) copies.push_back(prepare(compilation.machine.kernels, box, to_strides, size, tasks));
  compilation.add_tasks(
      node.inputs, node.output(), tasks,
      [copies = std::move(copies), fill = fill_of(node, output), kernel = compilation.machine.kernels.copy,
       output_operand = node.inputs.size()](HostProgram::Operands operands, int task) {
        for (const BoxCopy& box : copies) {
          const std::byte* from = box.operand < 0 ? fill.bytes().data() : operands[box.operand] + box.from;
          std::byte* to = operands[output_operand] + box.to;
          box.nest.for_each_block(task, [&](Block block, const Nest::Offsets& at) {
            if (!box.gatherer) return kernel(box.copy, block, from + at[0], to + at[1]);
            for (int64_t row = 0; row < block.rows; ++row) {
              box.gatherer->run(block.columns, {from + at[0] + row * box.copy.from.row, box.copy.from.column},
                                to + at[1] + row * box.copy.to.row, box.copy.to.column);
            }
          });
        }
      });
  return true;
}

}  // namespace tenon::cpu
