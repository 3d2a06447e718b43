#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenon/core/tensor_info.hpp"
#include "tenon/memory/factory.hpp"
#include "tenon/memory/mapping.hpp"

namespace [[gnu::visibility("default")]] tenon {

class MemoryGroup;

/// The distance in bytes between neighbours along each axis, slowest first. The last is the element's size, and the
/// others are multiples of it that leave room for the axes after them. Empty stands for dense.
using Strides = std::vector<int64_t>;

struct ExportedMemory {
  ExternalMemory memory;
  Strides strides;
  std::shared_ptr<const void> owner;  ///< keeps the memory, and its descriptor, valid
};

/// A tensor in one factory's memory: the only form in which tensors enter and leave a backend.
///
/// A handle starts without memory, and gets it in one of three ways: `allocate`; `manage` and then `allocate`, to
/// share a group's pool; or `import`. A sub-tensor or a view has whatever its parent has. Misuse throws an `Error`.
///
/// Copies refer to the same handle. Threading: many threads may call the const functions, or one the others.
class TensorHandle {
 public:
  /// Called exactly once after a successful import, when no handle, mapping or export uses the memory any more.
  /// It must not throw.
  using Release = std::function<void()>;

  TensorHandle(std::shared_ptr<TensorHandleFactory> factory, TensorInfo info, std::span<const int64_t> strides = {});

  const TensorInfo& info() const;
  const Shape& shape() const { return info().shape; }
  /// One for each axis, even when dense.
  const Strides& strides() const;
  bool is_dense() const { return extent() == byte_count(); }
  /// Of the elements alone.
  size_t byte_count() const;
  /// From the first byte to the last, with any padding between.
  size_t extent() const;
  const std::shared_ptr<TensorHandleFactory>& factory() const;

  /// Opens a lifetime in `group`.
  void manage(MemoryGroup& group);
  /// Closes a managed handle's lifetime. Gives any other handle memory of its own.
  void allocate();
  /// Gives the handle memory from the caller's allocator.
  void allocate(const std::shared_ptr<Allocator>& allocator);
  /// Takes memory that came from the handle's factory, instead of any earlier memory.
  void adopt(Memory memory);
  /// Gives back the handle's own or imported memory, which its sub-tensors and views lose too.
  void free();
  /// Frees, unless there is a copy of this handle, or a sub-tensor, view, mapping or export. Tells whether it did.
  bool release_if_unused();

  bool has_memory() const;
  /// The backend's own object, and the tensor's extent in it.
  Memory native() const;
  /// The first byte, if `native` is an address, as in host memory. It does not keep the memory, and so costs less.
  std::byte* address() const;
  bool is_read_only() const;
  bool is_protected() const;
  /// Whether the two extents meet, even through different imports of one buffer.
  bool overlaps(const TensorHandle& other) const;

  /// A window of `shape` whose first element is this handle's at `origin`. It keeps this handle alive.
  TensorHandle sub_tensor(Shape shape, std::span<const int64_t> origin) const;
  /// The same bytes as another tensor. Padded rows allow a new type of the same size or a new quantization only.
  TensorHandle view_as(TensorInfo info) const;
  /// A tensor that starts `offset` bytes into this dense one.
  TensorHandle view_at(size_t offset, TensorInfo info, std::span<const int64_t> strides = {}) const;
  /// What a sub-tensor or view was made from.
  std::optional<TensorHandle> parent() const;
  bool is_sub_tensor() const;
  /// Of the first element in the handle that has no parent, in bytes.
  size_t offset() const;

  /// Where a managed handle lies in its group's pool, once the group is planned.
  size_t pool_offset() const;
  /// A view of this managed handle's place in `pool`: that of a twin of its group, or an import of that.
  TensorHandle placed_in(const TensorHandle& pool) const;

  /// Both wait for the device's work on the tensor.
  Mapping map(Access access) const;
  ConstMapping map() const { return ConstMapping(map(Access::read)); }
  /// Returns at once. Give the device no more work on the tensor until the mapping has ended.
  PendingMapping map_async(Access access) const;

  /// Both take exactly the tensor's elements, dense, and leave padding alone.
  void copy_from(std::span<const std::byte> bytes) const;
  void copy_to(std::span<std::byte> bytes) const;
  /// From a tensor of the same type and shape, whatever its factory and strides.
  void copy_from(const TensorHandle& source) const;

  MemorySources import_sources() const;
  /// Why `import` would fail, or nothing. It imports nothing, so a driver may still fail where it finds no reason.
  std::optional<std::string> import_refusal(const ExternalMemory& memory, std::span<const int64_t> strides = {}) const;
  bool can_import(const ExternalMemory& memory, std::span<const int64_t> strides = {}) const {
    return !import_refusal(memory, strides);
  }
  /// Uses `memory` in place, instead of any earlier memory; or throws, and changes nothing. It must be aligned to
  /// the element's size. Without `strides`, those that the handle was made with apply. A descriptor stays the
  /// caller's, who may close it at once.
  void import(const ExternalMemory& memory, std::span<const int64_t> strides = {}, Release release = {});
  void import(std::span<std::byte> bytes) { import(ExternalMemory::host(bytes)); }
  void unimport();

  /// Imported memory is exported as what it was.
  MemorySources export_sources() const;
  /// Waits for the device's work.
  ExportedMemory export_memory(MemorySource source) const;

  /// These bracket a backend's work on the tensor, which matters if it is imported. Sessions call them for each run.
  void begin_use(Access access) const;
  void end_use(Access access) const;

 private:
  friend class MemoryGroup;
  struct State;
  explicit TensorHandle(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace tenon
