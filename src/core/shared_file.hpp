#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <atomic>
#include <memory>
#include <span>

#include "core/mapped_file.hpp"
#include "core/memory_budget.hpp"

namespace tenon {

/// A file that stays mapped for as long as a model lasts, in pages that all processes share.
///
/// Writing to the file would change those pages, and cutting it short would end the process. So this takes a read
/// lease: whoever opens the file for writing then waits until a thread here has put a copy in the mapping's place.
/// Where the system gives no lease, as for another user's file, `require_unchanged` is all there is.
class SharedFile {
 public:
  /// The file must not be empty. A copy would draw on `budget`.
  SharedFile(OpenFile file, std::shared_ptr<MemoryBudget> budget);
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;
  ~SharedFile();

  std::span<const std::byte> bytes() const { return {start_, file_.size()}; }

  /// Throws if the bytes may no longer be what they were. Any thread may call it.
  void require_unchanged() const;

 private:
  enum class State { mapped, copied, lost };

  void start_guard();
  void guard();
  void leave_file();
  bool take_from_budget();

  OpenFile file_;
  std::shared_ptr<MemoryBudget> budget_;
  std::byte* start_;
  std::atomic<State> state_ = State::mapped;
  size_t budgeted_ = 0;
  pid_t guarded_process_ = 0;  // A child after `fork` has the mapping, but not the thread.
  pthread_t guard_{};
  std::atomic<bool> is_closing_ = false;
};

}  // namespace tenon
