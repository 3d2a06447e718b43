#include "core/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <new>
#include <string>
#include <system_error>

#include "core/fail.hpp"
#include "core/page_heap.hpp"
#include "core/sanitizer.hpp"

namespace tenon {
namespace {

bool is_copied(size_t size) { return has_address_sanitizer || size <= MappedFile::largest_copied; }

std::byte* take_copy(size_t size) {
  return has_address_sanitizer ? new (std::nothrow) std::byte[size] : PageHeap::shared().take(size);
}

void free_copy(std::byte* copy, size_t size) {
  has_address_sanitizer ? delete[] copy : PageHeap::shared().give_back(copy, size);
}

std::byte* copy_of(int file, size_t size) {
  const auto give_back = [size](std::byte* block) { free_copy(block, size); };
  std::unique_ptr<std::byte, decltype(give_back)> copy(take_copy(size), give_back);
  if (!copy) fail(ErrorCode::out_of_memory, "cannot allocate {} bytes", size);
  for (size_t done = 0; done < size;) {
    const ssize_t count = read(file, copy.get() + done, size - done);
    if (count == 0) fail(ErrorCode::io, "the file ends before the {} bytes that it is said to have", size);
    if (count < 0 && errno != EINTR) fail_with_errno();
    if (count > 0) done += count;
  }
  return copy.release();
}

std::byte* mapping_of(int file, size_t size) {
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
  if (start == MAP_FAILED) fail_with_errno();
  return static_cast<std::byte*>(start);
}

}  // namespace

void fail_with_errno() {
  const int cause = errno;
  throw Error(cause == ENOMEM ? ErrorCode::out_of_memory : ErrorCode::io, std::generic_category().message(cause));
}

std::byte* map_on_huge_page(int file, size_t offset, size_t size) {
  // Finds a free place. Should another thread take it meanwhile, the file lands elsewhere and is only slower to read.
  size_t room = size + PageHeap::huge_page;
  void* place = mmap(nullptr, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (place == MAP_FAILED) return nullptr;
  munmap(place, room);
  std::align(PageHeap::huge_page, size, place, room);
  void* const start = mmap(place, size, PROT_READ, MAP_PRIVATE, file, static_cast<off_t>(offset));
  return start == MAP_FAILED ? nullptr : static_cast<std::byte*>(start);
}

// Opening a named pipe would otherwise wait for a writer.
OpenFile::OpenFile(const std::filesystem::path& path)
    : OpenFile(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0 || fstat(descriptor_, &status_) != 0) fail_with_errno();
  if (S_ISDIR(status_.st_mode)) fail(ErrorCode::io, "this is a folder, not a file");
  if (!S_ISREG(status_.st_mode)) fail(ErrorCode::io, "this is not a regular file");
}

OpenFile::~OpenFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool OpenFile::starts_with(std::string_view text) const {
  std::string start(text.size(), '\0');
  return pread(descriptor_, start.data(), start.size(), 0) == std::ssize(text) && start == text;
}

bool OpenFile::is_unchanged() const {
  struct stat now{};
  return fstat(descriptor_, &now) == 0 && now.st_size == status_.st_size &&
         now.st_mtim.tv_sec == status_.st_mtim.tv_sec && now.st_mtim.tv_nsec == status_.st_mtim.tv_nsec;
}

MappedFile::MappedFile(const OpenFile& file) {
  const size_t size = file.size();
  if (size == 0) return;
  bytes_ = {is_copied(size) ? copy_of(file.descriptor(), size) : mapping_of(file.descriptor(), size), size};
}

MappedFile::~MappedFile() {
  if (!is_copied(bytes_.size())) {
    munmap(bytes_.data(), bytes_.size());
  } else if (!bytes_.empty()) {
    free_copy(bytes_.data(), bytes_.size());
  }
}

}  // namespace tenon
