#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "tenon/memory/tensor_handle.hpp"

namespace tenon {

/// Where a byte is, in terms that every factory shares.
struct Address {
  std::pair<uint64_t, uint64_t> space;  ///< zero for the process's own
  uint64_t position;
};

/// The memory that a root handle holds.
struct Backing {
  Memory memory;
  Address address;
  std::optional<ExternalMemory> origin = {};  ///< if it is imported
  bool needs_bracket = false;                 ///< whether `begin_use` has anything to do
  size_t start = 0;                           ///< of `memory` in the origin
};

struct [[gnu::visibility("hidden")]] TensorHandle::State {
  struct Managed {
    std::shared_ptr<int64_t> clock;  // the group's
    int64_t start;
    std::optional<int64_t> end = {};
    std::optional<size_t> offset = {};
  };

  State(std::shared_ptr<TensorHandleFactory> maker, TensorInfo tensor, std::span<const int64_t> layout);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

  std::string complaint(std::string_view what) const;
  [[noreturn]] void misuse(std::string_view what) const;
  /// Throws for a sub-tensor, a view or a managed handle, whose memory is not its own affair.
  void require_independent(std::string_view action) const;

  /// Makes this a part of `whole`, from its byte `start` on.
  void attach(std::shared_ptr<State> whole, size_t start);

  /// Takes memory that the factory allocated.
  void hold(Memory memory);
  /// The root's, or an error.
  const Backing& backed() const;
  /// This tensor's part of what the root imported.
  std::optional<ExternalMemory> origin() const;
  /// Whether the host reaches the bytes without the help of a device.
  bool is_host_visible() const;
  /// Throws unless the host may access the tensor in this way.
  void require_host_access(Access access) const;

  /// The strides that an import has if it brings these.
  std::span<const int64_t> import_layout(std::span<const int64_t> given) const;
  /// Why it cannot import `memory` for a layout of `needed` bytes.
  std::optional<std::string> import_refusal(ExternalMemory memory, std::span<const int64_t> layout,
                                            size_t needed) const;

  std::shared_ptr<TensorHandleFactory> factory;
  TensorInfo info;
  size_t byte_count;
  size_t extent;
  Strides strides;
  Strides made_strides;  // kept once an import has brought others

  std::optional<Backing> backing;
  std::optional<Managed> managed;

  // A sub-tensor or view looks its memory up in the root, so that it follows whatever happens to that.
  std::shared_ptr<State> parent;
  const State* root = this;
  size_t offset = 0;  // in the root
  bool is_window = false;
  std::atomic<int> children = 0;
  mutable std::atomic<size_t> alignment = size_of(info.type);  // of a root: the widest element that has viewed it
};

}  // namespace tenon
