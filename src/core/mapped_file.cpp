#include "core/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "core/fail.hpp"
#include "core/page_heap.hpp"

namespace tenon {
namespace {

// Up to this size, a copy takes less time than making and ending a mapping.
constexpr size_t largest_copied = size_t{512} << 10;

[[noreturn]] void fail_with_errno() {
  const int cause = errno;
  throw Error(cause == ENOMEM ? ErrorCode::out_of_memory : ErrorCode::io, std::generic_category().message(cause));
}

struct Descriptor {
  int number;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
};

std::byte* copy_of(int file, size_t size) {
  const auto give_back = [size](std::byte* block) { PageHeap::shared().give_back(block, size); };
  std::unique_ptr<std::byte, decltype(give_back)> copy(PageHeap::shared().take(size), give_back);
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

MappedFile::MappedFile(const std::filesystem::path& path) {
  // Opening a named pipe would otherwise wait for a writer.
  const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status{};
  if (file.number < 0 || fstat(file.number, &status) != 0) fail_with_errno();
  if (S_ISDIR(status.st_mode)) fail(ErrorCode::io, "this is a folder, not a file");
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::io, "this is not a regular file");
  if (status.st_size == 0) return;

  const auto size = static_cast<size_t>(status.st_size);
  bytes_ = {size <= largest_copied ? copy_of(file.number, size) : mapping_of(file.number, size), size};
}

MappedFile::~MappedFile() {
  if (bytes_.size() > largest_copied) {
    munmap(bytes_.data(), bytes_.size());
  } else if (!bytes_.empty()) {
    PageHeap::shared().give_back(bytes_.data(), bytes_.size());
  }
}

}  // namespace tenon
