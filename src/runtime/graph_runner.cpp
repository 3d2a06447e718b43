#include "runtime/graph_runner.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "passes/passes.hpp"
#include "runtime/loop_runner.hpp"

namespace tenon {

const TensorHandle& OwnTensor::sized_for(const TensorInfo& info) {
  if (!handle_.has_memory() || handle_.info().type != info.type || handle_.shape() != info.shape) {
    handle_ = TensorHandle(host_factory(), {info.type, info.shape});
    handle_.allocate();
  }
  return handle_;
}

GraphRunner::GraphRunner(const RunContext& context) : context_(context) {}
GraphRunner::GraphRunner(GraphRunner&&) noexcept = default;
GraphRunner::~GraphRunner() = default;

bool GraphRunner::is_prepared_for(const std::shared_ptr<const Graph>& graph, std::span<const TensorHandle> inputs) {
  if (!stage_ || key_.graph != graph || !std::ranges::equal(inputs, key_.layouts, has_layout)) return false;
  return std::ranges::all_of(needed_, [&](size_t index) {
    needed_bytes_.resize(inputs[index].byte_count());
    if (!needed_bytes_.empty()) inputs[index].copy_to(needed_bytes_);
    return std::ranges::equal(needed_bytes_, key_.values[index].bytes());
  });
}

const Stage& GraphRunner::prepare(const std::shared_ptr<const Graph>& graph, std::span<const TensorHandle> inputs) {
  if (is_prepared_for(graph, inputs)) return *stage_;
  stage_.reset();
  execution_.reset();
  if (key_.graph != graph) needed_ = passes::needed_inputs(*graph);
  key_ = {graph, {}, std::vector<Constant>(needed_.empty() ? 0 : inputs.size())};
  for (const TensorHandle& input : inputs) key_.layouts.push_back(layout_of(input));
  for (const size_t index : needed_) {
    Tensor value(inputs[index].info());
    if (!value.bytes().empty()) inputs[index].copy_to(value.bytes());
    key_.values[index] = Constant(std::move(value));
  }

  std::shared_ptr<const Stage> stage = context_.model.stage_for(key_);
  if (stage->plan) execution_ = std::make_unique<Execution>(stage->plan, context_.arena, context_.forbid_copies);
  if (stage->plan && stage->rest) head_outputs_.resize(stage->plan->bindings.size() - inputs.size());
  while (loops_.size() < stage->loops.size()) loops_.emplace_back(context_);
  if (stage->rest && !rest_) rest_ = std::make_unique<GraphRunner>(context_);
  stage_ = std::move(stage);
  return *stage_;
}

size_t GraphRunner::run(const std::shared_ptr<const Graph>& graph, std::span<const TensorHandle> inputs,
                        const Placer& place) {
  const Stage& stage = prepare(graph, inputs);
  const ClearOnExit clear_tensors(tensors_);
  const ClearOnExit clear_operands(operands_);
  const auto gather = [&](std::span<const ValueId> positions) -> std::span<const TensorHandle> {
    operands_.clear();
    for (const ValueId position : positions) operands_.push_back(tensors_[position]);
    return operands_;
  };

  tensors_.assign(inputs.begin(), inputs.end());
  size_t bytes_copied = 0;
  if (stage.plan) {
    for (size_t index = 0; index < stage.plan->bindings.size() - inputs.size(); ++index) {
      const TensorInfo& info = stage.plan->bindings[inputs.size() + index].info;
      tensors_.push_back(stage.rest ? head_outputs_[index].sized_for(info) : place(index, info));
    }
    bytes_copied += execution_->run(tensors_, context_.profiler);
  }
  for (size_t index = 0; index < stage.loops.size(); ++index) {
    const Node& node = stage.loops[index];
    try {
      bytes_copied += loops_[index].run(*node.as<op::Loop>(), gather(node.inputs), tensors_);
    } catch (const Error& error) {
      fail_in(describe(node), error);
    }
  }
  return bytes_copied + (stage.rest ? rest_->run(stage.rest, gather(stage.rest_inputs), place) : 0);
}

}  // namespace tenon
