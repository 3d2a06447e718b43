#include "tenon/backend/buffer_table.hpp"

#include <algorithm>

#include "backend/step_lifetimes.hpp"

namespace tenon {

using Kind = Location::Kind;

BufferTable::BufferTable(const Graph& partition, std::shared_ptr<TensorHandleFactory> factory,
                         const CanStride& can_stride)
    : partition_(&partition),
      aliases_(partition, std::move(factory), can_stride),
      unclaimed_makers_(partition.values.size()) {
  buffers_.reserve(partition.values.size() + partition.nodes.size());
  for (const Value& value : partition.values) {
    buffers_.push_back(
        {.root = aliases_[static_cast<ValueId>(buffers_.size())].root, .bytes = value.info.byte_count()});
  }
  claims_.reserve(partition.nodes.size());
  for (const Node& node : partition.nodes) {
    for (const ValueId output : node.outputs) unclaimed_makers_[output] = &node;
  }
  for (size_t index = 0; index < partition.inputs.size(); ++index) {
    buffers_[partition.inputs[index].value].location = {Kind::input, index};
  }
  for (size_t index = 0; index < partition.outputs.size(); ++index) {
    buffers_[partition.outputs[index].value].location = {Kind::output, index};
  }
}

BufferId BufferTable::add_scratch(size_t bytes) {
  buffers_.push_back({.root = static_cast<BufferId>(buffers_.size()), .bytes = bytes});
  return buffers_.back().root;
}

void BufferTable::add_step(std::span<const BufferId> reads, std::span<const BufferId> writes) {
  for (const BufferId buffer : reads) touch(buffer);
  for (const BufferId buffer : writes) {
    touch(buffer);
    if (buffer < partition_->values.size()) claim_makers(buffer);
  }
  latest_reads_.assign(reads.begin(), reads.end());
  ++step_count_;
}

void BufferTable::claim_makers(ValueId value) {
  const auto claim = [&](ValueId made) {
    const Node* maker = unclaimed_makers_[made];
    if (maker == nullptr) return;
    for (const ValueId output : maker->outputs) unclaimed_makers_[output] = nullptr;
    claiming_.push_back(maker);
  };
  for (claim(value); !claiming_.empty();) {
    const Node& node = *claiming_.back();
    claiming_.pop_back();
    std::ranges::for_each(node.inputs, claim);
    bool is_free = node.as<op::Concat>() != nullptr;
    for (size_t input = 0; is_free && input < node.inputs.size(); ++input) is_free = aliases_.is_in_place(node, input);
    if (!is_free && !is_alias(node)) claims_.emplace_back(step_count_, &node - partition_->nodes.data());
  }
}

std::vector<StepDescription> BufferTable::steps() const {
  std::vector<StepDescription> steps(step_count_);
  for (const auto& [step, node] : claims_) steps[step].nodes.push_back(node);
  return steps;
}

void BufferTable::allow_overwrite(BufferId input, BufferId output) {
  const BufferId from = buffers_[input].root;
  const BufferId to = buffers_[output].root;
  const auto is_whole = [&](BufferId buffer) {
    const Buffer& root = buffers_[buffers_[buffer].root];
    return root.location.kind == Kind::pool && buffers_[buffer].bytes == root.bytes && root.bytes == buffers_[to].bytes;
  };
  const auto reads_otherwise = [&](BufferId read) { return read != input && buffers_[read].root == from; };
  if (from != to && is_whole(input) && is_whole(output) && buffers_[to].first_step == step_count_ - 1 &&
      std::ranges::none_of(latest_reads_, reads_otherwise)) {
    overwritable_.emplace_back(from, to);
  }
}

void BufferTable::overwrite_dead_inputs() {
  for (const auto& [from, to] : overwritable_) {
    Buffer& output = buffers_[to];
    const BufferId holder = buffers_[from].overwrites.value_or(from);
    if (output.overwrites || buffers_[holder].last_step != output.first_step) continue;
    output.overwrites = holder;
    buffers_[holder].last_step = output.last_step;
  }
}

void BufferTable::touch(BufferId buffer) {
  Buffer& root = buffers_[buffers_[buffer].root];
  root.last_step = step_count_;
  if (root.location.kind != Kind::none) return;
  root.first_step = step_count_;
  const bool is_constant = root.root < partition_->values.size() && partition_->constant(root.root);
  root.location = {is_constant ? Kind::constant : Kind::pool, constants_.size()};
  if (is_constant) constants_.push_back(partition_->constant(root.root).owned());
}

void BufferTable::manage(MemoryGroup& memory) {
  overwrite_dead_inputs();
  std::vector<StepLifetime> lifetimes;
  for (Buffer& buffer : buffers_) {
    if (buffer.location.kind != Kind::pool || buffer.overwrites) continue;
    buffer.handle = buffer.root < partition_->values.size()
                        ? aliases_.handle(*partition_, buffer.root)
                        : TensorHandle(memory.factory(), {DataType::uint8, {static_cast<int64_t>(buffer.bytes)}});
    lifetimes.push_back({&*buffer.handle, buffer.first_step, buffer.last_step});
  }
  manage_all(lifetimes, memory);
  partition_ = nullptr;
}

Location BufferTable::locate(BufferId buffer) const {
  const Buffer& root = buffers_[buffers_[buffer].root];
  Location location = root.location;
  location.offset = buffer == root.root ? 0 : aliases_.offset(buffer);
  if (location.kind != Kind::pool) return location;
  location.reach = root.bytes - std::min(location.offset, root.bytes);
  location.offset += buffers_[root.overwrites.value_or(root.root)].handle->pool_offset();
  return location;
}

}  // namespace tenon
