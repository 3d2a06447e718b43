#include "opencl/importer.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "core/fail.hpp"

namespace tenon::opencl {
namespace {

// Without coherent caches, a line that a tensor shares with other data could lose either's writes.
constexpr size_t cache_line = 64;

cl_mem_flags access_flags(const ExternalMemory& external) {
  return external.read_only ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
}

std::byte* host_address(const ExternalMemory& external) {
  return static_cast<std::byte*>(external.object) + external.offset;
}

template <class Value>
Value buffer_info(cl_mem buffer, cl_mem_info name) {
  Value value{};
  check(clGetMemObjectInfo(buffer, name, sizeof(Value), static_cast<void*>(&value), nullptr), "clGetMemObjectInfo");
  return value;
}

cl_mem retain_buffer(const ExternalMemory& external) {
  auto* buffer = static_cast<cl_mem>(external.object);
  check(clRetainMemObject(buffer), "clRetainMemObject");
  return buffer;
}

}  // namespace

Importer::Importer(const Driver& driver) : driver_(driver) {
  const auto find = [&]<class Function>(Function*& function, const char* name) {
    cl_platform_id platform = query<CL_DEVICE_PLATFORM>(driver.device);
    function = reinterpret_cast<Function*>(clGetExtensionFunctionAddressForPlatform(platform, name));
    if (!function) fail(ErrorCode::backend, "the OpenCL driver lists an extension, but lacks its function {}", name);
  };

  if (driver.shares_host_memory()) sources_.add(MemorySource::host);

  // It came with OpenCL 3.0, and linking to it would shut out older loaders.
  create_with_properties_ =
      reinterpret_cast<CreateWithProperties*>(dlsym(RTLD_DEFAULT, "clCreateBufferWithProperties"));
  if (driver.offers("cl_khr_external_memory_dma_buf") && create_with_properties_) {
    find(acquire_, "clEnqueueAcquireExternalMemObjectsKHR");
    find(release_, "clEnqueueReleaseExternalMemObjectsKHR");
    sources_.add(MemorySource::dma_buf);
  }
  if (driver.offers("cl_arm_import_memory_dma_buf")) {
    find(import_arm_, "clImportMemoryARM");
    sources_.add(MemorySource::dma_buf);
    if (driver.offers("cl_arm_import_memory_protected")) sources_.add(MemorySource::dma_buf_protected);
  }
}

std::optional<std::string> Importer::refusal(const ExternalMemory& external) const {
  if (external.source == MemorySource::host) {
    if (reinterpret_cast<uintptr_t>(host_address(external)) % cache_line == 0) return std::nullopt;
    return fmt::format("OpenCL needs host memory that starts on a multiple of {}", cache_line);
  }
  if (external.offset % vector_alignment != 0) {
    return fmt::format("OpenCL needs an offset that is a multiple of {}, not {}", vector_alignment, external.offset);
  }
  return external.source == MemorySource::device ? buffer_refusal(external) : std::nullopt;
}

Memory Importer::import(const ExternalMemory& external) const {
  const bool is_host = external.source == MemorySource::host;
  cl_mem buffer = is_host                                   ? wrap_host(external)
                  : external.source == MemorySource::device ? retain_buffer(external)
                  : is_khr(external)                        ? import_by_khr(external)
                                                            : import_by_arm(external);
  return {buffer, is_host ? 0 : external.offset, external.size, std::shared_ptr<_cl_mem>(buffer, clReleaseMemObject)};
}

cl_mem Importer::wrap_host(const ExternalMemory& external) const {
  cl_int status = CL_SUCCESS;
  cl_mem buffer = clCreateBuffer(driver_.context(), access_flags(external) | CL_MEM_USE_HOST_PTR, external.size,
                                 host_address(external), &status);
  check(status, "clCreateBuffer");
  return buffer;
}

std::optional<std::string> Importer::buffer_refusal(const ExternalMemory& external) const {
  auto* buffer = static_cast<cl_mem>(external.object);
  if (buffer_info<cl_context>(buffer, CL_MEM_CONTEXT) != driver_.context()) {
    return "the cl_mem is of another context; make it in that of the factory's queue";
  }
  if (buffer_info<cl_mem_object_type>(buffer, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER) {
    return "the cl_mem is not a buffer";
  }
  if (const auto size = buffer_info<size_t>(buffer, CL_MEM_SIZE); external.offset + external.size > size) {
    return fmt::format("the cl_mem has {} bytes, too few for {} at offset {}", size, external.size, external.offset);
  }
  const auto flags = buffer_info<cl_mem_flags>(buffer, CL_MEM_FLAGS);
  if ((flags & CL_MEM_WRITE_ONLY) != 0 || ((flags & CL_MEM_READ_ONLY) != 0 && !external.read_only)) {
    return "kernels must be free to read the cl_mem, and to write it unless it is imported as read-only";
  }
  return std::nullopt;
}

cl_mem Importer::import_by_khr(const ExternalMemory& external) const {
  // The driver owns the descriptor once the import has succeeded, so it gets one for itself.
  const int descriptor = fcntl(external.descriptor, F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) fail(ErrorCode::io, "cannot duplicate the descriptor of the dma-buf");
  const std::array<cl_ulong, 3> properties = {CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR, static_cast<cl_ulong>(descriptor),
                                              0};
  cl_int status = CL_SUCCESS;
  cl_mem buffer = create_with_properties_(driver_.context(), properties.data(), access_flags(external),
                                          external.offset + external.size, nullptr, &status);
  if (status != CL_SUCCESS) close(descriptor);
  check(status, "clCreateBufferWithProperties");
  return buffer;
}

cl_mem Importer::import_by_arm(const ExternalMemory& external) const {
  std::array<cl_import_properties_arm, 5> properties = {CL_IMPORT_TYPE_ARM, CL_IMPORT_TYPE_DMA_BUF_ARM};
  if (external.source == MemorySource::dma_buf_protected) {
    properties[2] = CL_IMPORT_TYPE_PROTECTED_ARM;
    properties[3] = CL_TRUE;
  }
  int descriptor = external.descriptor;  // stays ours
  cl_int status = CL_SUCCESS;
  cl_mem buffer = import_arm_(driver_.context(), access_flags(external), properties.data(), &descriptor,
                              external.offset + external.size, &status);
  check(status, "clImportMemoryARM");
  return buffer;
}

// A driver may cache a buffer of CL_MEM_USE_HOST_PTR. Writing or reading it at its own address is how the
// specification has the two brought into step, and moves nothing where there is no such cache.
void Importer::begin_use(const Memory& memory, const ExternalMemory& origin, Access access) {
  cl_mem buffer = buffer_of(memory);
  if (origin.source == MemorySource::host && access != Access::write) {
    check(clEnqueueWriteBuffer(driver_.queue(), buffer, CL_FALSE, memory.offset, memory.size,
                               host_address(origin) + memory.offset, 0, nullptr, nullptr),
          "clEnqueueWriteBuffer");
  } else if (is_khr(origin)) {
    const std::scoped_lock lock(mutex_);
    if (!open_brackets_.contains(buffer)) {
      check(acquire_(driver_.queue(), 1, &buffer, 0, nullptr, nullptr), "clEnqueueAcquireExternalMemObjectsKHR");
    }
    ++open_brackets_[buffer];
  }
}

void Importer::end_use(const Memory& memory, const ExternalMemory& origin, Access access) {
  cl_mem buffer = buffer_of(memory);
  if (origin.source == MemorySource::host && access != Access::read) {
    check(clEnqueueReadBuffer(driver_.queue(), buffer, CL_FALSE, memory.offset, memory.size,
                              host_address(origin) + memory.offset, 0, nullptr, nullptr),
          "clEnqueueReadBuffer");
  } else if (is_khr(origin)) {
    const std::scoped_lock lock(mutex_);
    if (--open_brackets_[buffer] <= 0) {
      open_brackets_.erase(buffer);
      check(release_(driver_.queue(), 1, &buffer, 0, nullptr, nullptr), "clEnqueueReleaseExternalMemObjectsKHR");
    }
  }
  check(driver_.queue.finish(), "clFinish");
}

}  // namespace tenon::opencl
