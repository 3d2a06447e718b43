#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tenon/backend/backend.hpp"
#include "tenon/backend/buffer_table.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// A program that is a list of function calls on host memory.
class HostProgram final : public Program {
 public:
  /// Where a step's buffers are in this run: first its reads, then its writes, each in the order declared.
  using Operands = std::byte* const*;
  /// Sessions on many threads call it at once.
  using Step = std::function<void(Operands)>;

  /// Spells a kernel's name out when somebody asks, long after the graph has gone.
  using KernelName = std::function<std::string()>;

  /// The arguments are as for `BufferTable`.
  HostProgram(const Graph& partition, std::shared_ptr<TensorHandleFactory> factory, const CanStride& can_stride = {})
      : buffers_(partition, std::move(factory), can_stride) {}

  BufferTable& buffers() { return buffers_; }
  void add_step(std::span<const BufferId> reads, std::span<const BufferId> writes, Step step);
  /// Names the steps that were added since the last call, if there are any. They are described and timed as one.
  void name_kernel(KernelName name, bool is_fallback = false);

  std::unique_ptr<Executor> instantiate() const override;
  std::vector<StepDescription> steps() const override;

 private:
  class Runner;
  struct Call {
    Step step;
    size_t first_operand;
  };
  struct Kernel {
    KernelName name;
    size_t end;  // of its calls
    bool is_fallback;
  };

  /// The position in `steps()` of each call.
  std::vector<size_t> steps_of_calls() const;

  BufferTable buffers_;
  std::vector<Call> calls_;
  std::vector<Kernel> kernels_;
  std::vector<BufferId> operands_;
};

}  // namespace tenon
