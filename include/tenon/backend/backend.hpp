// The one interface between the runtime and a device.
//
//   once per model   a Backend is made
//   once per shape   refusal() for each node, then compile() for each partition gives a Program
//   once per session instantiate() gives an Executor
//   every run        Executor::run()
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenon/backend/options.hpp"
#include "tenon/backend/step_description.hpp"
#include "tenon/graph/graph.hpp"
#include "tenon/memory/memory_group.hpp"
#include "tenon/memory/tensor_handle.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// The memory of one run of one partition, all from its memory group's factory. It may differ from run to run.
struct Frame {
  std::span<const TensorHandle> inputs;   ///< in the partition's order; never to be written
  std::span<const TensorHandle> outputs;  ///< likewise; none overlaps an input
  const TensorHandle& pool;               ///< holds the handles that `compile` managed, at their `pool_offset`
};

/// A program's packed constants, free of pointers, so that another process can use them.
struct PackedConstants {
  std::string format;           ///< names the layout of `bytes`, and changes with it
  std::string instruction_set;  ///< or the kind of device, for which they were packed
  std::vector<std::byte> bytes;
};

/// What one session needs in order to run a program. One thread uses it at a time, and its program outlives it.
class Executor {
 public:
  virtual ~Executor() = default;

  /// May return before the device is done, provided that the factory's `map`, `read` and `finish` wait for it.
  virtual void run(const Frame& frame) = 0;

  /// Runs, and gives the seconds that each of its program's `steps` took, or nothing if it cannot tell.
  virtual std::vector<double> profile(const Frame& frame) {
    run(frame);
    return {};
  }
};

/// A compiled partition. It is immutable, sessions on many threads share it, and its backend outlives it.
class Program {
 public:
  virtual ~Program() = default;

  /// Called once the memory group is planned.
  virtual std::unique_ptr<Executor> instantiate() const = 0;

  /// In the order in which they run, if it can tell. Loading never asks, so this is the place to spell out names.
  virtual std::vector<StepDescription> steps() const { return {}; }

  /// For `Backend::restore`, if that would save time.
  virtual std::optional<PackedConstants> save() const { return std::nullopt; }
};

/// A device, as one model uses it. The runtime never calls two of these functions at once.
class Backend {
 public:
  virtual ~Backend() = default;

  /// The device in a few words, such as "AVX2, 2 threads".
  virtual std::string device() const = 0;

  /// The keys that it reads in its `BackendOptions`. The runtime refuses any other.
  virtual std::vector<std::string> option_keys() const { return {}; }

  /// Where this backend's tensors live. Between backends with the same factory, tensors pass without a copy.
  virtual std::shared_ptr<TensorHandleFactory> factory() const = 0;
  /// Every factory that it can work with, in order of preference from `factory()` on. The runtime takes the one
  /// that copies least, and hands `compile` a group of that one.
  virtual std::vector<std::shared_ptr<TensorHandleFactory>> factories() const { return {factory()}; }

  /// Why the backend cannot run `node`, or nothing if it can. Every shape is fixed.
  /// In a plug-in, `graph` holds only this node and its operands.
  virtual std::optional<std::string> refusal(const Graph& graph, const Node& node) const = 0;

  /// Whether the partition can read this input in place when its rows are padded to `strides`, in bytes. If so,
  /// `compile` finds them in the input's port. If not, the runtime makes a dense copy.
  virtual bool reads_strided(const Graph& /*partition*/, size_t /*input*/, std::span<const int64_t> /*strides*/) const {
    return false;
  }

  /// Compiles a graph of accepted nodes, each of whose outputs is a different value that a node makes.
  ///
  /// The backend declares its intermediate tensors and scratch as handles managed in `memory`; `BufferTable` does
  /// this for it. The graph ends with this call, and constants may be borrowed: pack them, or keep `owned()` ones.
  virtual std::unique_ptr<Program> compile(const Graph& partition, MemoryGroup& memory) = 0;

  /// As `compile`, with what an earlier program for this partition saved. If the tags do not suit this backend, it
  /// returns null and leaves `memory` alone. The bytes may come from a file: check their size.
  virtual std::unique_ptr<Program> restore(const Graph& /*partition*/, MemoryGroup& /*memory*/,
                                           const PackedConstants& /*packed*/) {
    return nullptr;
  }
};

}  // namespace tenon
