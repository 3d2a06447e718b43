#include "core/shared_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <utility>

#include "core/fail.hpp"

namespace tenon {
namespace {

// It goes to the guard's thread alone and needs no handler. Should it ever go astray, a process ignores it by default.
constexpr int lease_signal = SIGURG;

}  // namespace

SharedFile::SharedFile(OpenFile file, std::shared_ptr<MemoryBudget> budget)
    : file_(std::move(file)),
      budget_(std::move(budget)),
      start_(map_on_huge_page(file_.descriptor(), 0, file_.size())) {
  if (start_ == nullptr) fail_with_errno();
  madvise(start_, file_.size(), MADV_HUGEPAGE);
  if (fcntl(file_.descriptor(), F_SETSIG, lease_signal) != 0 || fcntl(file_.descriptor(), F_SETLEASE, F_RDLCK) != 0)
    return;
  if (file_.is_unchanged()) start_guard();
  if (guarded_process_ == 0) fcntl(file_.descriptor(), F_SETLEASE, F_UNLCK);
}

SharedFile::~SharedFile() {
  if (guarded_process_ == getpid()) {
    is_closing_ = true;
    pthread_kill(guard_, lease_signal);
    pthread_join(guard_, nullptr);
  }
  munmap(start_, file_.size());
  budget_->give_back(budgeted_);
}

void SharedFile::start_guard() {
  // A thread starts with its maker's mask, so this one never takes a signal that is meant for the application.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const auto run = [](void* self) -> void* {
    static_cast<SharedFile*>(self)->guard();
    return nullptr;
  };
  if (pthread_create(&guard_, nullptr, run, this) == 0) guarded_process_ = getpid();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void SharedFile::guard() {
  const f_owner_ex owner{F_OWNER_TID, gettid()};
  fcntl(file_.descriptor(), F_SETOWN_EX, &owner);
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, lease_signal);
  while (!is_closing_ && fcntl(file_.descriptor(), F_GETLEASE) == F_RDLCK) sigwaitinfo(&awaited, nullptr);
  if (!is_closing_) leave_file();
  fcntl(file_.descriptor(), F_SETLEASE, F_UNLCK);
}

// Other threads may be reading the bytes meanwhile: the system swaps the pages under them in one step.
void SharedFile::leave_file() {
  const size_t size = file_.size();
  void* const copy = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (copy == MAP_FAILED) return;
  // A writer waits only so long, and a process that was stopped may come too late.
  if (file_.is_unchanged() && take_from_budget()) {
    madvise(copy, size, MADV_HUGEPAGE);
    std::memcpy(copy, start_, size);
  }
  // Without a copy, zeros let a run in progress get as far as its error.
  if (budgeted_ == 0 || !file_.is_unchanged()) state_ = State::lost;
  if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start_) == MAP_FAILED) {
    munmap(copy, size);
  } else if (state_ != State::lost) {
    state_ = State::copied;
  }
}

bool SharedFile::take_from_budget() try {
  budget_->take(file_.size());
  budgeted_ = file_.size();
  return true;
} catch (const std::exception&) {
  return false;
}

void SharedFile::require_unchanged() const {
  // In this order, since the copy is made before the file changes.
  const bool is_unchanged = file_.is_unchanged();
  const State state = state_;
  if (state == State::copied || (state == State::mapped && is_unchanged)) return;
  fail(ErrorCode::io,
       "the model's compiled file was written to while in use; load it again, and in future rename a new file over it");
}

}  // namespace tenon
