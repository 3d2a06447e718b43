#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "tenon/backend/aliases.hpp"
#include "tenon/backend/backend.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// A value of the partition, or a scratch buffer.
using BufferId = uint32_t;

/// Where a buffer's first byte is.
struct Location {
  enum class Kind { none, input, output, pool, constant };
  Kind kind = Kind::none;  ///< `none` for a value that no step touches, as one inside a fused block
  size_t index = 0;        ///< into the frame's inputs or outputs, or into `constants()`
  size_t offset = 0;       ///< in that handle
  size_t reach = 0;        ///< in the pool, the most bytes that it may have from there on

  /// The frame's handle that holds the buffer, for a kind of `input`, `output` or `pool`.
  const TensorHandle& handle_in(const Frame& frame) const {
    return kind == Kind::pool ? frame.pool : (kind == Kind::input ? frame.inputs : frame.outputs)[index];
  }
};

/// Gives a partition's tensors their places, from the reads and writes of the steps that a backend made of it.
class BufferTable {
 public:
  /// `factory` is that of the memory group. The partition must last until `manage`.
  BufferTable(const Graph& partition, std::shared_ptr<TensorHandleFactory> factory, const CanStride& can_stride = {});

  const Aliases& aliases() const { return aliases_; }
  /// Whether `node` needs no step, since its output is in its input's bytes.
  bool is_alias(const Node& node) const { return aliases_.is_alias(node); }

  /// A buffer that holds nothing between steps. List it among its step's writes.
  BufferId add_scratch(size_t bytes);

  /// Declares the next step. Leave out the constants that it has packed for itself.
  void add_step(std::span<const BufferId> reads, std::span<const BufferId> writes);
  /// Declares that the latest step is right even if `output` is in the very bytes of `input`. That happens if
  /// both are whole buffers of one size in the pool, and no later step needs the input.
  void allow_overwrite(BufferId input, BufferId output);

  /// Declares every lifetime in `memory`, after the last step.
  void manage(MemoryGroup& memory);

  size_t size() const { return buffers_.size(); }
  /// Valid once the group is planned.
  Location locate(BufferId buffer) const;
  /// The constants that steps read. They are owned.
  std::span<const Constant> constants() const { return constants_; }

  /// Each step with its nodes, and no kernel yet. Its nodes are those that lead to its writes from what earlier steps
  /// made, so fusion needs no notice.
  std::vector<StepDescription> steps() const;

 private:
  struct Buffer {
    BufferId root;  // the buffer whose bytes these are; all below `bytes` is kept there
    size_t bytes = 0;
    Location location = {};
    int first_step = -1;
    int last_step = -1;
    std::optional<BufferId> overwrites = {};
    std::optional<TensorHandle> handle = {};
  };

  void touch(BufferId buffer);
  void claim_makers(ValueId value);
  void overwrite_dead_inputs();

  const Graph* partition_;
  Aliases aliases_;
  std::vector<Buffer> buffers_;
  std::vector<Constant> constants_;
  std::vector<BufferId> latest_reads_;
  std::vector<std::pair<BufferId, BufferId>> overwritable_;
  std::vector<const Node*> unclaimed_makers_;  // by value
  std::vector<const Node*> claiming_;
  std::vector<std::pair<int, uint32_t>> claims_;  // a step, and one of its nodes
  int step_count_ = 0;
};

}  // namespace tenon
