#pragma once

#include <array>
#include <span>
#include <vector>

#include "runtime/graph_runner.hpp"

namespace tenon {

/// Runs a `Loop` node's body again and again.
class LoopRunner {
 public:
  explicit LoopRunner(const RunContext& context) : body_(context) {}

  /// Appends the node's outputs to `results`, where they last until the next run. Returns the number of bytes copied.
  size_t run(const op::Loop& loop, std::span<const TensorHandle> operands, std::vector<TensorHandle>& results);

 private:
  struct Stack {
    TensorInfo entry;
    std::shared_ptr<std::byte> room;
    size_t capacity = 0;
    size_t size = 0;
    TensorInfo whole;
    OwnTensor result;

    void push(const TensorHandle& tensor, bool is_first);
    const TensorHandle& finish(int64_t count, const TensorInfo& declared);
  };

  GraphRunner body_;
  OwnTensor iteration_;
  std::array<std::vector<OwnTensor>, 2> outputs_;  // Each iteration reads one set, and writes the other.
  std::vector<Stack> stacks_;
  std::vector<TensorHandle> arguments_;  // empty between runs
};

}  // namespace tenon
