#include "opencl/device.hpp"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "opencl/driver.hpp"
#include "opencl/importer.hpp"

namespace tenon::opencl {
namespace {

std::string_view status_name(cl_int status) {
#define NAMED(status) {status, #status}
  static constexpr std::pair<cl_int, std::string_view> names[] = {
      NAMED(CL_DEVICE_NOT_FOUND),
      NAMED(CL_DEVICE_NOT_AVAILABLE),
      NAMED(CL_COMPILER_NOT_AVAILABLE),
      NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
      NAMED(CL_OUT_OF_RESOURCES),
      NAMED(CL_OUT_OF_HOST_MEMORY),
      NAMED(CL_MEM_COPY_OVERLAP),
      NAMED(CL_BUILD_PROGRAM_FAILURE),
      NAMED(CL_MAP_FAILURE),
      NAMED(CL_MISALIGNED_SUB_BUFFER_OFFSET),
      NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
      NAMED(CL_COMPILE_PROGRAM_FAILURE),
      NAMED(CL_KERNEL_ARG_INFO_NOT_AVAILABLE),
      NAMED(CL_INVALID_VALUE),
      NAMED(CL_INVALID_DEVICE_TYPE),
      NAMED(CL_INVALID_PLATFORM),
      NAMED(CL_INVALID_DEVICE),
      NAMED(CL_INVALID_CONTEXT),
      NAMED(CL_INVALID_QUEUE_PROPERTIES),
      NAMED(CL_INVALID_COMMAND_QUEUE),
      NAMED(CL_INVALID_HOST_PTR),
      NAMED(CL_INVALID_MEM_OBJECT),
      NAMED(CL_INVALID_BINARY),
      NAMED(CL_INVALID_BUILD_OPTIONS),
      NAMED(CL_INVALID_PROGRAM),
      NAMED(CL_INVALID_PROGRAM_EXECUTABLE),
      NAMED(CL_INVALID_KERNEL_NAME),
      NAMED(CL_INVALID_KERNEL_DEFINITION),
      NAMED(CL_INVALID_KERNEL),
      NAMED(CL_INVALID_ARG_INDEX),
      NAMED(CL_INVALID_ARG_VALUE),
      NAMED(CL_INVALID_ARG_SIZE),
      NAMED(CL_INVALID_KERNEL_ARGS),
      NAMED(CL_INVALID_WORK_DIMENSION),
      NAMED(CL_INVALID_WORK_GROUP_SIZE),
      NAMED(CL_INVALID_WORK_ITEM_SIZE),
      NAMED(CL_INVALID_GLOBAL_OFFSET),
      NAMED(CL_INVALID_EVENT_WAIT_LIST),
      NAMED(CL_INVALID_EVENT),
      NAMED(CL_INVALID_OPERATION),
      NAMED(CL_INVALID_BUFFER_SIZE),
      NAMED(CL_INVALID_GLOBAL_WORK_SIZE),
      NAMED(CL_INVALID_PROPERTY),
      NAMED(CL_INVALID_COMPILER_OPTIONS),
  };
#undef NAMED
  for (const auto& [code, name] : names) {
    if (code == status) return name;
  }
  return "the driver's own status";
}

cl::Device choose_device() {
  std::vector<cl::Platform> platforms;
  const cl_int status = cl::Platform::get(&platforms);
  if (status != CL_PLATFORM_NOT_FOUND_KHR) check(status, "clGetPlatformIDs");
  if (platforms.empty()) {
    fail(ErrorCode::backend,
         "no OpenCL driver is installed; install your GPU's (or pocl-opencl-icd, which uses the CPU), or name the "
         "folder of its .icd file in OCL_ICD_VENDORS");
  }
  for (const cl_device_type type : {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
    for (const cl::Platform& platform : platforms) {
      std::vector<cl::Device> devices;
      const cl_int found = platform.getDevices(type, &devices);
      if (found != CL_DEVICE_NOT_FOUND) check(found, "clGetDeviceIDs");
      for (const cl::Device& device : devices) {
        if (query<CL_DEVICE_AVAILABLE>(device) && query<CL_DEVICE_COMPILER_AVAILABLE>(device)) return device;
      }
    }
  }
  fail(ErrorCode::backend, "no OpenCL driver has a device to offer; `clinfo` shows what the drivers see");
}

Limits limits_of(const cl::Device& device) {
  const std::vector<size_t> sizes = query<CL_DEVICE_MAX_WORK_ITEM_SIZES>(device);
  return {
      .compute_units = query<CL_DEVICE_MAX_COMPUTE_UNITS>(device),
      .group_size = static_cast<int64_t>(std::min({query<CL_DEVICE_MAX_WORK_GROUP_SIZE>(device), sizes[0], sizes[1]})),
      .local_bytes = query<CL_DEVICE_LOCAL_MEM_SIZE>(device),
      .allocation_bytes = query<CL_DEVICE_MAX_MEM_ALLOC_SIZE>(device),
      .exact_division = (query<CL_DEVICE_SINGLE_FP_CONFIG>(device) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
  };
}

Memory create_buffer(const Device& device, cl_mem_flags flags, size_t bytes, const std::byte* contents) {
  if (bytes > device.limits().allocation_bytes) {
    fail(ErrorCode::out_of_memory, "cannot allocate {} bytes on {}, whose largest buffer has {}", bytes, device.name(),
         device.limits().allocation_bytes);
  }
  cl_int status = CL_SUCCESS;
  const auto buffer =
      std::make_shared<cl::Buffer>(device.driver().context, flags, bytes, const_cast<std::byte*>(contents), &status);
  check(status, "clCreateBuffer");
  return {buffer->get(), 0, bytes, buffer};
}

}  // namespace

void check(cl_int status, std::string_view call, std::string_view detail) {
  if (status == CL_SUCCESS) return;
  const bool exhausted = status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
  fail(exhausted ? ErrorCode::out_of_memory : ErrorCode::backend, "OpenCL's {} failed with {} ({}){}{}", call,
       status_name(status), status, detail.empty() ? "" : ":\n", detail);
}

Device::Device() : driver_(std::make_unique<Driver>()) {
  driver_->device = choose_device();
  name_ = query<CL_DEVICE_NAME>(driver_->device);
  limits_ = limits_of(driver_->device);
  cl_int status = CL_SUCCESS;
  driver_->context = cl::Context(driver_->device, nullptr, nullptr, nullptr, &status);
  check(status, "clCreateContext");
  driver_->queue = cl::CommandQueue(driver_->context, driver_->device, 0, &status);
  check(status, "clCreateCommandQueue");
  importer_ = std::make_unique<Importer>(*driver_);
}

std::shared_ptr<Device> Device::shared() {
  static std::mutex mutex;
  static std::weak_ptr<Device> open;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Device> device = open.lock();
  if (!device) open = device = std::make_shared<Device>();
  return device;
}

// A driver whose threads are still at work when the process exits may crash.
Device::~Device() { driver_->queue.finish(); }

Memory Device::upload(std::span<const std::byte> bytes) const {
  return create_buffer(*this, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes.size(), bytes.data());
}

FactoryTraits Device::traits() const { return {.imports = importer_->sources(), .exports = {MemorySource::device}}; }

void* Device::context() const { return driver_->queue(); }

Memory Device::allocate(size_t bytes) { return create_buffer(*this, CL_MEM_READ_WRITE, bytes, nullptr); }

std::byte* Device::map(const Memory& memory, Access access) {
  check(driver_->failed_unmap, "clEnqueueUnmapMemObject");
  const cl_map_flags flags = (access != Access::write ? CL_MAP_READ : 0) | (access != Access::read ? CL_MAP_WRITE : 0);
  cl_int status = CL_SUCCESS;
  void* mapped = clEnqueueMapBuffer(driver_->queue(), buffer_of(memory), CL_TRUE, flags, memory.offset, memory.size, 0,
                                    nullptr, nullptr, &status);
  check(status, "clEnqueueMapBuffer");
  return static_cast<std::byte*>(mapped);
}

void Device::unmap(const Memory& memory, std::byte* mapped) noexcept {
  const cl_int status = clEnqueueUnmapMemObject(driver_->queue(), buffer_of(memory), mapped, 0, nullptr, nullptr);
  if (status != CL_SUCCESS) driver_->failed_unmap = status;
}

void Device::write(const Memory& memory, const std::byte* from) {
  check(clEnqueueWriteBuffer(driver_->queue(), buffer_of(memory), CL_TRUE, memory.offset, memory.size, from, 0, nullptr,
                             nullptr),
        "clEnqueueWriteBuffer");
}

void Device::read(const Memory& memory, std::byte* to) {
  check(driver_->failed_unmap, "clEnqueueUnmapMemObject");
  check(clEnqueueReadBuffer(driver_->queue(), buffer_of(memory), CL_TRUE, memory.offset, memory.size, to, 0, nullptr,
                            nullptr),
        "clEnqueueReadBuffer");
}

void Device::finish() {
  check(driver_->failed_unmap, "clEnqueueUnmapMemObject");
  check(driver_->queue.finish(), "clFinish");
}

std::optional<std::string> Device::import_refusal(const ExternalMemory& external) const {
  return importer_->refusal(external);
}

Memory Device::import(const ExternalMemory& external) { return importer_->import(external); }

ExternalMemory Device::export_memory(const Memory& memory, MemorySource /*source*/) {
  return ExternalMemory::device(memory.native, memory.offset, memory.size);
}

void Device::begin_use(const Memory& memory, const ExternalMemory& origin, Access access) {
  importer_->begin_use(memory, origin, access);
}

void Device::end_use(const Memory& memory, const ExternalMemory& origin, Access access) {
  importer_->end_use(memory, origin, access);
}

}  // namespace tenon::opencl
