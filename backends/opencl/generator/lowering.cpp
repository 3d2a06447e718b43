#include "opencl/generator/lowering.hpp"

#include <algorithm>
#include <map>

#include "opencl/generator/fusion.hpp"
#include "opencl/generator/phases.hpp"
#include "opencl/sources.hpp"

namespace tenon::opencl {
namespace {

constexpr size_t most_choices = 12;

void require_tensor(const Task& task, const TensorInfo& info, bool is_weights) {
  const Node& node = task.node();
  type_name(info.type);
  if (info.element_count() > index_limit) refuse("{} is too large for 32-bit indices", to_string(info));
  if (info.byte_count() > task.traits().allocation_bytes) {
    refuse("{} is larger than the device's largest buffer, of {} bytes", to_string(info),
           task.traits().allocation_bytes);
  }
  if (info.quantization.per_axis() && !is_weights) refuse("only weights may have a scale for each channel");
  const bool computes =
      is_elementwise(node) ? !is_any<op::Cast, op::Select>(node.op) : !is_expression(node) && !node.as<op::Concat>();
  if (info.type == DataType::float16 && computes) refuse("it moves and casts float16, but computes on float32");
}

void require_tensors(const Task& task, bool is_product) {
  const Node& node = task.node();
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    require_tensor(task, task.input(index), is_product && index > 0);
    if (task.input(index).element_count() == 0 && !node.as<op::Concat>())
      refuse("{} is empty", to_string(task.input(index)));
  }
  require_tensor(task, task.output(), false);
  if (task.output().element_count() == 0) refuse("{} is empty", to_string(task.output()));
}

/// Stores an expression, or copies one part of a Concat.
Routine map_routine(const Task& task, const Shape& shape, int64_t repeats) {
  const Node& node = task.node();
  const auto* concat = node.as<op::Concat>();
  const int64_t count = element_count(shape);
  const int64_t width = width_for(count);
  Routine routine;
  routine.groups = divide_up(count / width, repeats * task.traits().group_size);
  routine.label = fmt::format("map {}, {} an item", count, repeats * width);

  Accessor reader(routine, task.scene, concat == nullptr);  // a part's index is not its place in the result
  const Term term =
      concat ? reader.read(node.inputs[task.block.part], {"index", width}) : reader.compute(node, {"index", width});
  reader.define_result("READ_X", term, term.type, width);

  Accessor writer(routine, task.scene);
  int64_t start = 0;
  for (size_t part = 0; part < task.block.part; ++part) start += task.input(part).shape[concat->axis];
  writer.write(node.output(), {"value", term.type}, width, shape, concat ? concat->axis : 0, start);
  routine.define("STORE(index, value)",
                 routine.add_function("void", "uint index, " + type_name(term.type, width) + " value", writer.body()) +
                     "index, value)");
  routine.define("VALUES", type_name(term.type, width));
  routine.define("COUNT", count);
  routine.define("WIDTH", width);
  routine.define("REPEATS", repeats);
  routine.add_phase(sources::map);
  return routine;
}

Choices lower_map(const Task& task) {
  const Traits& traits = task.traits();
  const Shape& shape = task.node().as<op::Concat>() ? task.input(task.block.part).shape : task.output().shape;
  const int64_t vectors = element_count(shape) / width_for(element_count(shape));
  const int64_t most_repeats = std::max<int64_t>(1, traits.registers / 48);
  const int64_t repeats =
      std::clamp<int64_t>(divide_up(vectors, traits.compute_units * traits.group_size), 1, most_repeats);
  const GroupTime time{static_cast<double>(repeats * traits.group_size), load_cycles};
  return {{routine_cycles(traits, divide_up(vectors, repeats * traits.group_size), time),
           [task, &shape, repeats] { return map_routine(task, shape, repeats); }}};
}

}  // namespace

Choices best_of(Choices choices) {
  std::multimap<double, Choice> by_cycles;  // which keeps equals in their order
  for (Choice& choice : choices) by_cycles.insert({double{choice.cycles}, std::move(choice)});
  choices.clear();
  for (auto best = by_cycles.begin(); best != by_cycles.end() && choices.size() < most_choices; ++best)
    choices.push_back(std::move(best->second));
  return choices;
}

Choices lower(const Task& task) {
  const Node& node = task.node();
  const bool is_product = is_any<op::Conv, op::ConvTranspose, op::MatMul>(node.op);
  const bool is_reduction = is_any<op::Pool, op::Reduce, op::Softmax, op::Norm>(node.op);
  if (!is_product && !is_reduction && !is_expression(node) && !is_any<op::Concat, op::Attention>(node.op)) {
    refuse("it has no kernel for {}", name_of(node.op));
  }
  if (task.block.part == 0) require_tensors(task, is_product);
  if (is_product) return best_of(is_depthwise(task) ? lower_depthwise(task) : lower_product(task));
  if (is_reduction) return best_of(lower_reduction(task));
  return node.as<op::Attention>() ? best_of(lower_attention(task)) : lower_map(task);
}

}  // namespace tenon::opencl
