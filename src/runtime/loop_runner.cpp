#include "runtime/loop_runner.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/watch.hpp"

namespace tenon {
namespace {

template <class T>
T only_element(const TensorHandle& tensor) {
  if (tensor.byte_count() != sizeof(T))
    fail(ErrorCode::invalid_model, "its limit and condition must have one element, unlike {}",
         to_string(tensor.info()));
  T element{};
  tensor.copy_to(std::as_writable_bytes(std::span(&element, 1)));
  return element;
}

}  // namespace

void LoopRunner::Stack::push(const TensorHandle& tensor, bool is_first) {
  if (is_first) {
    entry = tensor.info();
    size = 0;
  } else if (tensor.shape() != entry.shape) {
    fail(ErrorCode::invalid_model, "cannot stack {} on {}", to_string(tensor.info()), to_string(entry));
  }
  const size_t more = tensor.byte_count();
  if (more == 0) return;
  if (size + more > capacity) {
    std::shared_ptr<std::byte> larger = allocate_bytes(2 * size + more);
    std::copy_n(room.get(), size, larger.get());
    room = std::move(larger);
    capacity = 2 * size + more;
  }
  tensor.copy_to({room.get() + size, more});
  size += more;
}

const TensorHandle& LoopRunner::Stack::finish(int64_t count, const TensorInfo& declared) {
  whole = count > 0 ? entry : declared;
  if (!is_ranked(whole.shape)) whole.shape.clear();
  std::ranges::replace(whole.shape, free_dim, int64_t{0});
  whole.shape.insert(whole.shape.begin(), count);
  const TensorHandle& stacked = result.sized_for(whole);
  if (stacked.byte_count() != 0) stacked.copy_from(std::span(room.get(), size));
  return stacked;
}

size_t LoopRunner::run(const op::Loop& loop, std::span<const TensorHandle> operands,
                       std::vector<TensorHandle>& results) {
  const Graph& body = *loop.body;
  const size_t first_scanned = 1 + loop.carried;
  for (std::vector<OwnTensor>& outputs : outputs_) outputs.resize(body.outputs.size());
  stacks_.resize(body.outputs.size() - first_scanned);
  const ClearOnExit clear(arguments_);
  arguments_.assign(operands.begin() + 1, operands.end());
  arguments_[0] = iteration_.sized_for({DataType::int64});

  const auto limit = only_element<int64_t>(operands[0]);
  size_t bytes_copied = 0;
  int64_t count = 0;
  for (bool goes_on = only_element<uint8_t>(operands[1]) != 0; goes_on && count < limit; ++count) {
    checkpoint();
    arguments_[0].copy_from(std::as_bytes(std::span(&count, 1)));
    std::vector<OwnTensor>& outputs = outputs_[count % 2];
    bytes_copied += body_.run(loop.body, arguments_,
                              [&](size_t index, const TensorInfo& info) { return outputs[index].sized_for(info); });
    goes_on = only_element<uint8_t>(outputs[0].handle()) != 0;
    for (size_t index = 1; index < first_scanned; ++index) arguments_[index] = outputs[index].handle();
    for (size_t index = 0; index < stacks_.size(); ++index)
      stacks_[index].push(outputs[first_scanned + index].handle(), count == 0);
  }
  results.insert(results.end(), arguments_.begin() + 1, arguments_.begin() + 1 + loop.carried);
  for (size_t index = 0; index < stacks_.size(); ++index) {
    results.push_back(stacks_[index].finish(count, body.info(body.outputs[first_scanned + index].value)));
  }
  return bytes_copied;
}

}  // namespace tenon
