#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenon/backend/options.hpp"
#include "tenon/core/tensor.hpp"
#include "tenon/graph/graph.hpp"
#include "tenon/memory/planner.hpp"
#include "tenon/runtime/observer.hpp"
#include "tenon/runtime/session.hpp"

namespace [[gnu::visibility("default")]] tenon {

struct LoadOptions {
  /// Each node goes to the first of these that accepts it, unless it is cheap and moving its tensors there is not.
  /// No other backend is used. Arm NN's `CpuRef`, `CpuAcc` and `GpuAcc` stand for `ref`, `cpu` and `opencl`.
  std::vector<std::string> backends = {"cpu"};
  /// 0 takes the cores that the process's affinity and control group allow.
  int threads = 0;
  /// Absolute paths of folders with plug-ins, searched before TENON_BACKEND_PATH and the installed ones.
  std::vector<std::filesystem::path> backend_paths = {};
  /// Which of a .tflite file's signatures to load; its inputs and outputs then go by the signature's names. By default
  /// the file's main graph is loaded, under its tensors' names. Either way, the other name is the `alias`.
  std::string signature = {};

  /// By input name, the strides of the padded frames to come. A model of fixed shapes is compiled only as it loads,
  /// so it makes a dense copy of frames with any other strides. Other models need no such notice.
  std::map<std::string, Strides> input_strides = {};
  /// A plan whose arena would be larger is an error.
  size_t arena_limit = std::numeric_limits<size_t>::max();
  /// The bytes of host memory that the model and all its sessions may hold at once: weights in every form, computed
  /// constants, arenas and outputs. What would pass it is an error, and is never allocated. By default it is what the
  /// machine has, or the process's control group if that has less.
  std::optional<size_t> memory_limit = {};
  /// By backend id, where its part of the arena comes from.
  std::map<std::string, std::shared_ptr<Allocator>> allocators = {};
  /// Keeps every tensor from the host's sight. Each backend must import protected memory and have an allocator of
  /// it, outputs must be bound to it, and nothing is copied.
  bool protected_mode = false;
  /// Packs each arena in place of `plan_offsets`; see `MemoryGroup::plan`.
  PlanningStrategy planner = {};
  /// Is shown the inner tensors of every run. The model is compiled for that, so no other model pays for it.
  Observer observer = {};
  /// Whether each `PlanDescription` has its `details`.
  bool detailed_plans = false;
  /// The operators that the model has and that Tenon does not define.
  CustomOperators custom_operators = {};
  /// The backends' own, such as {{"opencl.precision", "fp16"}, {"opencl.queue", NativeObject{queue}}}. A key that is
  /// not one of a listed backend's is an error.
  Options options = {};

  /// The caller's own thread pool. `cpu` then starts no thread, and splits each step into `threads` tasks at most.
  /// Results are the same to the bit. It is called during runs, never from one of its own tasks, and must stay valid as
  /// long as the model or any of its sessions. If it throws, which ends the run, none of its tasks may still be
  /// running.
  ParallelFor parallel_for = {};
  /// These stop the load as `RunOptions` stop a run. They have no bearing on the model's runs.
  std::optional<std::chrono::duration<double>> timeout = {};
  std::function<bool()> should_stop = {};
};

/// A loaded network. Copies share it, any thread may use it, and it lasts as long as any of its sessions.
///
/// A model whose inputs have fixed shapes is compiled as it loads. Any other is compiled for each set of input
/// shapes when it first meets them.
class Model {
 public:
  explicit Model(std::shared_ptr<ModelState> state) : state_(std::move(state)) {}

  /// In the file's order.
  std::span<const TensorSpec> inputs() const;
  std::span<const TensorSpec> outputs() const;

  Session session(SessionOptions options = {}) const;

  /// The plan for dense inputs of these shapes. A model whose inputs are fixed needs none. Of a model that runs in
  /// stages, this is the first, as far as no input's value matters, and says so in `is_partial`.
  PlanDescription describe(const std::vector<Shape>& input_shapes = {}) const;

  /// Returns only if the graph proves that the rows of inputs of these shapes may share a run: each output then has as
  /// many, and each row gets what a run of its own would give it, but for rounding. Rows lie along the first axis, and
  /// there must be at least 2. Otherwise the `Error` says what stands in the way. It runs and compiles nothing.
  void prove_independent_rows(const std::vector<Shape>& input_shapes) const;

  /// The preferred factory of one of the model's backends, for handles that it uses directly.
  std::shared_ptr<TensorHandleFactory> factory(std::string_view backend) const;

  /// Runs once, on inputs in the model's order. A `Session` saves this call's allocations.
  std::vector<Tensor> run(const std::vector<TensorView>& inputs) const;

 private:
  std::shared_ptr<ModelState> state_;
};

/// Loads a .tflite, .onnx or .tenon file, told apart by content. Only a .tenon file is still read once this returns.
Model load(const std::filesystem::path& file, const LoadOptions& options = {});

/// Loads such a file's content from memory, which is not read again once this returns.
Model load(std::span<const std::byte> content, const LoadOptions& options = {});

/// Loads a graph from a `Builder`.
Model load(Graph graph, const LoadOptions& options = {});

}  // namespace tenon
