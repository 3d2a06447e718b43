#include "opencl/device.hpp"

#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "core/fail.hpp"
#include "opencl/importer.hpp"
#include "opencl/timeline.hpp"
#include "opencl/transfers.hpp"

namespace tenon::opencl {
namespace {

Memory create_buffer(const Device& device, cl_mem_flags flags, size_t bytes, const std::byte* contents) {
  if (bytes > device.abilities().allocation_bytes) {
    fail(ErrorCode::out_of_memory,
         "cannot allocate {} bytes on {}, whose largest buffer has {}; a tensor or a whole arena must fit in one, so "
         "try smaller inputs or another backend",
         bytes, device.name(), device.abilities().allocation_bytes);
  }
  cl_int status = CL_SUCCESS;
  const auto buffer =
      std::make_shared<cl::Buffer>(device.driver().context, flags, bytes, const_cast<std::byte*>(contents), &status);
  check(status, "clCreateBuffer");
  return {buffer->get(), 0, bytes, buffer};
}

}  // namespace

Device::Device(Driver driver)
    : driver_(std::make_unique<Driver>(std::move(driver))),
      timeline_(std::make_unique<Timeline>()),
      name_(query<CL_DEVICE_NAME>(driver_->device)),
      abilities_(traits_of(*driver_)) {
  if (driver_->context() == nullptr) {
    cl_int status = CL_SUCCESS;
    driver_->context = cl::Context(driver_->device, nullptr, nullptr, nullptr, &status);
    check(status, "clCreateContext");
  }
  if (driver_->queue() == nullptr) driver_->queue = driver_->new_queue();
  importer_ = std::make_unique<Importer>(*driver_);
  transfers_ = std::make_unique<Transfers>(*driver_);
}

std::shared_ptr<Device> Device::open(const DeviceRequest& request) {
  static std::mutex mutex;
  static std::map<std::tuple<void*, void*, void*>, std::weak_ptr<Device>> devices;
  const std::scoped_lock lock(mutex);
  std::erase_if(devices, [](const auto& entry) { return entry.second.expired(); });
  Driver driver = find_device(request);
  std::weak_ptr<Device>& known = devices[{driver.device(), driver.context(), driver.queue()}];
  std::shared_ptr<Device> device = known.lock();
  if (!device) known = device = std::make_shared<Device>(std::move(driver));
  return device;
}

// A driver whose threads are still at work when the process exits may crash.
Device::~Device() { driver_->queue.finish(); }

Memory Device::upload(std::span<const std::byte> bytes) const {
  return create_buffer(*this, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, bytes.size(), bytes.data());
}

FactoryTraits Device::traits() const { return {.imports = importer_->sources(), .exports = {MemorySource::device}}; }

void* Device::context() const { return driver_->queue(); }

Memory Device::allocate(size_t bytes) { return create_buffer(*this, CL_MEM_READ_WRITE, bytes, nullptr); }

/// Makes sessions that use `memory` wait for all that the device's own queue has been given so far.
void Device::note_transfer(const Memory& memory) const {
  if (driver_->is_callers_queue) return;
  cl::Event done;
  check(driver_->queue.enqueueMarkerWithWaitList(nullptr, &done), "clEnqueueMarkerWithWaitList");
  check(driver_->queue.flush(), "clFlush");
  timeline_->add(std::move(done), driver_->queue(), {.writes = {buffer_of(memory)}});
}

std::byte* Device::map(const Memory& memory, Access access) {
  timeline_->await(memory, access);
  const cl_map_flags flags = (access != Access::write ? CL_MAP_READ : 0) | (access != Access::read ? CL_MAP_WRITE : 0);
  cl_int status = CL_SUCCESS;
  void* mapped = clEnqueueMapBuffer(driver_->queue(), buffer_of(memory), CL_TRUE, flags, memory.offset, memory.size, 0,
                                    nullptr, nullptr, &status);
  check(status, "clEnqueueMapBuffer");
  return static_cast<std::byte*>(mapped);
}

void Device::unmap(const Memory& memory, std::byte* mapped) noexcept {
  cl_int status = clEnqueueUnmapMemObject(driver_->queue(), buffer_of(memory), mapped, 0, nullptr, nullptr);
  if (status == CL_SUCCESS) status = driver_->queue.finish();
  if (status != CL_SUCCESS) timeline_->note_failure(status);
}

void Device::write(const Memory& memory, const std::byte* from) {
  timeline_->await(memory, Access::write);
  transfers_->write(memory, from);
}

void Device::read(const Memory& memory, std::byte* to) {
  timeline_->await(memory, Access::read);
  transfers_->read(memory, to);
}

void Device::finish() { timeline_->await_all(); }

std::optional<std::string> Device::import_refusal(const ExternalMemory& external) const {
  return importer_->refusal(external);
}

Memory Device::import(const ExternalMemory& external) { return importer_->import(external); }

ExternalMemory Device::export_memory(const Memory& memory, MemorySource /*source*/) {
  return ExternalMemory::device(memory.native, memory.offset, memory.size);
}

void Device::begin_use(const Memory& memory, const ExternalMemory& origin, Access access) {
  importer_->begin_use(memory, origin, access);
  note_transfer(memory);
}

void Device::end_use(const Memory& memory, const ExternalMemory& origin, Access access) {
  timeline_->await(memory, Access::read_write);
  importer_->end_use(memory, origin, access);
}

}  // namespace tenon::opencl
