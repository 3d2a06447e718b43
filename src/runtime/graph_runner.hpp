#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/execution.hpp"
#include "runtime/model_state.hpp"

namespace tenon {

class LoopRunner;

/// What all the runners of one session share.
struct RunContext {
  ModelState& model;
  Arena arena;
  bool forbid_copies;
  Profiler* profiler = nullptr;  ///< of the run in hand, if it has one
};

/// A dense host tensor of the runtime's own, whose memory is kept while its shape stays.
class OwnTensor {
 public:
  const TensorHandle& sized_for(const TensorInfo& info);
  /// As last sized.
  const TensorHandle& handle() const { return handle_; }

 private:
  TensorHandle handle_{host_factory(), {}};
};

/// Runs a graph of any kind on one thread, stage by stage. While layouts and needed values stay as they were in the
/// last run, it allocates nothing and takes no lock.
class GraphRunner {
 public:
  /// Gives the memory for an output, once its shape is known.
  using Placer = std::function<TensorHandle(size_t index, const TensorInfo&)>;

  explicit GraphRunner(const RunContext& context);
  GraphRunner(GraphRunner&&) noexcept;
  ~GraphRunner();

  bool is_prepared_for(const std::shared_ptr<const Graph>& graph, std::span<const TensorHandle> inputs);
  /// The graph's first stage for these inputs. The reference lasts until the next call.
  const Stage& prepare(const std::shared_ptr<const Graph>& graph, std::span<const TensorHandle> inputs);

  /// Returns the number of bytes copied, and keeps no handle of the caller's.
  size_t run(const std::shared_ptr<const Graph>& graph, std::span<const TensorHandle> inputs, const Placer& place);

 private:
  const RunContext& context_;
  StageKey key_;
  std::vector<size_t> needed_;  // the inputs whose values are in the key
  std::vector<std::byte> needed_bytes_;
  std::shared_ptr<const Stage> stage_;
  std::unique_ptr<Execution> execution_;
  std::vector<OwnTensor> head_outputs_;
  std::vector<LoopRunner> loops_;
  std::unique_ptr<GraphRunner> rest_;
  // Empty between runs.
  std::vector<TensorHandle> tensors_;
  std::vector<TensorHandle> operands_;
};

/// Empties a list of handles however its scope ends.
class ClearOnExit {
 public:
  explicit ClearOnExit(std::vector<TensorHandle>& handles) : handles_(handles) {}
  ClearOnExit(const ClearOnExit&) = delete;
  ClearOnExit& operator=(const ClearOnExit&) = delete;
  ~ClearOnExit() { handles_.clear(); }

 private:
  std::vector<TensorHandle>& handles_;
};

}  // namespace tenon
