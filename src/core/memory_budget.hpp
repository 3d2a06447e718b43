#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

namespace tenon {

/// Counts the memory of one model and its sessions against their limit. Any thread may use it.
class MemoryBudget : public std::enable_shared_from_this<MemoryBudget> {
 public:
  /// While it lasts, `allocate_bytes` on this thread draws on the budget.
  class Scope {
   public:
    explicit Scope(MemoryBudget& budget);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    MemoryBudget* outer_;
  };

  /// Without a limit, it has what the machine and the process's control groups have.
  explicit MemoryBudget(std::optional<size_t> limit) : limit_(limit) {}

  /// That of this thread's innermost `Scope`, or null.
  static MemoryBudget* current();

  bool allows(size_t total) const;
  /// Throws the error that says that `what` needs more than the limit.
  [[noreturn]] void refuse(std::string_view what, size_t bytes) const;

  /// Throws, and takes nothing, if that would pass the limit.
  void take(size_t bytes);
  void give_back(size_t bytes) { used_ -= bytes; }

  /// The size of the model's files. They are not counted, but tell how much work the model may fairly ask for.
  size_t stored_bytes() const { return stored_bytes_; }
  /// Only while the model loads.
  void add_stored_bytes(size_t bytes) { stored_bytes_ += bytes; }

 private:
  size_t limit() const;

  std::optional<size_t> limit_;
  std::atomic<size_t> used_ = 0;
  size_t stored_bytes_ = 0;
};

/// Before a list that does not come from `allocate_bytes` grows to a length that a model chose: throws unless the
/// current budget has room for it.
void require_room(size_t count, size_t element_size);

}  // namespace tenon
