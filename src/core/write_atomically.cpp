#include "tenon/core/write_atomically.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "core/fail.hpp"
#include "core/mapped_file.hpp"
#include "core/page_heap.hpp"
#include "core/watch.hpp"

namespace tenon {
namespace {

constexpr int collapse_advice = 25;  // MADV_COLLAPSE of Linux 6.1, which older headers lack

/// A file that is gone unless it is published. Where the system allows, it has no name till then, so that even a
/// process which is killed leaves nothing.
class DraftFile {
 public:
  explicit DraftFile(const std::filesystem::path& target)
      : target_(target), name_(target.parent_path() / fmt::format(".tenon-{:08x}", std::random_device()())) {
    // What was private stays so from the first byte on, since others could open a draft that has a name.
    struct stat old{};
    const bool replaces = stat(target.c_str(), &old) == 0;
    const mode_t mode = replaces ? old.st_mode & ACCESSPERMS : 0666;
    const std::filesystem::path folder = target.parent_path();
    int descriptor =
        access("/proc/self/fd", F_OK) == 0 ? open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode) : -1;
    has_name_ = descriptor < 0;
    if (has_name_) descriptor = open(name_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    if (descriptor < 0) fail_with_errno();
    descriptor_ = descriptor;
    if (replaces) fchmod(descriptor_, mode);  // The umask may have taken some of it away.
  }
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile() {
    close(descriptor_);
    if (has_name_) unlink(name_.c_str());
  }

  void append(std::span<const std::byte> bytes) const {
    checkpoint();
    while (!bytes.empty()) {
      const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) fail_with_errno();
      if (count > 0) bytes = bytes.subspan(count);
    }
  }

  /// Asks that the huge page's worth at `offset` be cached as one, which tmpfs does only on request. It is a hint.
  void join_pages(size_t offset) const {
    std::byte* const page = map_on_huge_page(descriptor_, offset, PageHeap::huge_page);
    if (page == nullptr) return;
    madvise(page, PageHeap::huge_page, collapse_advice);
    munmap(page, PageHeap::huge_page);
  }

  void publish() {
    if (fsync(descriptor_) != 0) fail_with_errno();
    const std::string link = fmt::format("/proc/self/fd/{}", descriptor_);
    if (!has_name_ && linkat(AT_FDCWD, link.c_str(), AT_FDCWD, name_.c_str(), AT_SYMLINK_FOLLOW) != 0)
      fail_with_errno();
    has_name_ = std::rename(name_.c_str(), target_.c_str()) != 0;
    if (has_name_) fail_with_errno();
  }

 private:
  std::filesystem::path target_;
  std::filesystem::path name_;
  int descriptor_;
  bool has_name_;
};

}  // namespace

void write_atomically(const std::filesystem::path& path, std::span<const std::span<const std::byte>> pieces) {
  // Renaming would replace a link, device or pipe itself.
  std::error_code error;
  const std::filesystem::path target = std::filesystem::weakly_canonical("." / path, error);
  if (error) fail(ErrorCode::io, "{}", error.message());
  if (const auto found = status(target, error); exists(found) && !is_regular_file(found))
    fail(ErrorCode::io, "this is not a regular file");

  DraftFile draft(target);
  // Written in whole huge pages, a file may be cached and then mapped in them.
  std::vector<std::byte> page;
  page.reserve(PageHeap::huge_page);
  size_t page_count = 0;
  for (std::span<const std::byte> piece : pieces) {
    while (!piece.empty()) {
      const std::span part = piece.first(std::min(piece.size(), PageHeap::huge_page - page.size()));
      page.insert(page.end(), part.begin(), part.end());
      piece = piece.subspan(part.size());
      if (page.size() < PageHeap::huge_page) continue;
      draft.append(page);
      draft.join_pages(page_count++ * PageHeap::huge_page);
      page.clear();
    }
  }
  draft.append(page);
  draft.publish();
}

}  // namespace tenon
