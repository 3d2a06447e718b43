#include "opencl/transfers.hpp"

#include <cstring>
#include <utility>

namespace tenon::opencl {
namespace {

constexpr size_t largest_staged_copy = 1 << 20;

}  // namespace

PinnedBytes::PinnedBytes(const cl::Context& context, cl::CommandQueue queue, size_t size) : queue_(std::move(queue)) {
  cl_int status = CL_SUCCESS;
  buffer_ = cl::Buffer(context, CL_MEM_ALLOC_HOST_PTR, size, nullptr, &status);
  check(status, "clCreateBuffer");
  void* mapped =
      queue_.enqueueMapBuffer(buffer_, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size, nullptr, nullptr, &status);
  check(status, "clEnqueueMapBuffer");
  bytes_ = {static_cast<std::byte*>(mapped), size};
}

PinnedBytes::~PinnedBytes() {
  queue_.enqueueUnmapMemObject(buffer_, bytes_.data());
  queue_.finish();
}

void write_directly(const cl::CommandQueue& queue, const Memory& memory, const std::byte* from) {
  cl::Event done;
  const cl_int status =
      clEnqueueWriteBuffer(queue(), buffer_of(memory), CL_FALSE, memory.offset, memory.size, from, 0, nullptr, &done());
  check(status == CL_SUCCESS ? outcome_of(done) : status, "clEnqueueWriteBuffer");
}

void read_directly(const cl::CommandQueue& queue, const Memory& memory, std::byte* to) {
  cl::Event done;
  const cl_int status =
      clEnqueueReadBuffer(queue(), buffer_of(memory), CL_FALSE, memory.offset, memory.size, to, 0, nullptr, &done());
  check(status == CL_SUCCESS ? outcome_of(done) : status, "clEnqueueReadBuffer");
}

Transfers::Transfers(const Driver& driver)
    : driver_(driver), stage_size_(driver.shares_host_memory() ? 0 : largest_staged_copy) {}

void Transfers::write(const Memory& memory, const std::byte* from) {
  std::unique_ptr<PinnedBytes> stage = take_stage(memory.size);
  if (!stage) return write_directly(driver_.queue, memory, from);
  std::memcpy(stage->bytes().data(), from, memory.size);
  write_directly(driver_.queue, memory, stage->bytes().data());
  put_back(std::move(stage));
}

void Transfers::read(const Memory& memory, std::byte* to) {
  std::unique_ptr<PinnedBytes> stage = take_stage(memory.size);
  if (!stage) return read_directly(driver_.queue, memory, to);
  read_directly(driver_.queue, memory, stage->bytes().data());
  std::memcpy(to, stage->bytes().data(), memory.size);
  put_back(std::move(stage));
}

std::unique_ptr<PinnedBytes> Transfers::take_stage(size_t size) {
  if (size > stage_size_) return nullptr;
  if (const std::scoped_lock lock(mutex_); !idle_stages_.empty()) {
    std::unique_ptr<PinnedBytes> stage = std::move(idle_stages_.back());
    idle_stages_.pop_back();
    return stage;
  }
  return std::make_unique<PinnedBytes>(driver_.context, driver_.queue, stage_size_);
}

void Transfers::put_back(std::unique_ptr<PinnedBytes> stage) {
  const std::scoped_lock lock(mutex_);
  idle_stages_.push_back(std::move(stage));
}

}  // namespace tenon::opencl
