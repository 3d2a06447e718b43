#include "memory/dma_buf.hpp"

#include <fcntl.h>
#include <linux/dma-buf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/fail.hpp"

namespace tenon {
namespace {

/// Of the last system call.
std::string failure(std::string_view action) {
  const std::string cause = std::generic_category().message(errno);
  return fmt::format("cannot {} the dma-buf: {}", action, cause);
}

// Before Linux 5.3 all dma-bufs share one empty inode, and tell their size only to a seek.
bool has_inode(const struct stat& status) { return status.st_size != 0; }

void synchronize(int descriptor, uint64_t phase, Access access) {
  dma_buf_sync request{phase};
  if (access != Access::write) request.flags |= DMA_BUF_SYNC_READ;
  if (access != Access::read) request.flags |= DMA_BUF_SYNC_WRITE;
  while (ioctl(descriptor, DMA_BUF_IOCTL_SYNC, &request) != 0) {
    if (errno == ENOTTY) return;  // a memfd, which only the processor touches
    if (errno != EINTR && errno != EAGAIN) throw Error(ErrorCode::backend, failure("synchronize"));
  }
}

}  // namespace

std::optional<std::string> dma_buf_refusal(const ExternalMemory& memory) {
  struct stat status{};
  if (fstat(memory.descriptor, &status) != 0) return failure("use");
  const off_t end = has_inode(status) ? status.st_size : lseek(memory.descriptor, 0, SEEK_END);
  if (end < 0) return failure("find the size of");
  if (memory.offset + memory.size <= static_cast<size_t>(end)) return std::nullopt;
  return fmt::format("the dma-buf has {} bytes, too few for {} at offset {}", end, memory.size, memory.offset);
}

std::optional<std::string> mapping_refusal(const ExternalMemory& memory) {
  const int mode = fcntl(memory.descriptor, F_GETFL) & O_ACCMODE;
  if (mode == O_WRONLY) return "cannot map the dma-buf, whose descriptor is not open for reading";
  if (memory.read_only) return std::nullopt;
  const int seals = fcntl(memory.descriptor, F_GET_SEALS);  // only a memfd has any
  if (mode == O_RDWR && (seals < 0 || (seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)) == 0)) return std::nullopt;
  return "cannot map the dma-buf for writing; it is read-only, so import it as that";
}

DmaBuf::DmaBuf(int descriptor) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) throw Error(ErrorCode::invalid_argument, failure("use"));
  descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (descriptor_ < 0) throw Error(ErrorCode::io, failure("duplicate the descriptor of"));
  identity_ = {status.st_dev, has_inode(status) ? status.st_ino : reinterpret_cast<uintptr_t>(this)};
}

DmaBuf::~DmaBuf() { close(descriptor_); }

Memory map_dma_buf(const ExternalMemory& memory) {
  // From the start, since some exporters ignore a mapping's offset.
  const size_t length = memory.offset + memory.size;
  void* start =
      mmap(nullptr, length, PROT_READ | (memory.read_only ? 0 : PROT_WRITE), MAP_SHARED, memory.descriptor, 0);
  if (start == MAP_FAILED) throw Error(ErrorCode::invalid_argument, failure("map"));
  return {start, memory.offset, memory.size, {start, [length](void* mapped) { munmap(mapped, length); }}};
}

void begin_cpu_access(int descriptor, Access access) { synchronize(descriptor, DMA_BUF_SYNC_START, access); }
void end_cpu_access(int descriptor, Access access) { synchronize(descriptor, DMA_BUF_SYNC_END, access); }

}  // namespace tenon
