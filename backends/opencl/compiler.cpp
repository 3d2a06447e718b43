#include "opencl/compiler.hpp"

#include <algorithm>

#include "opencl/transfers.hpp"

namespace tenon::opencl {
namespace {

std::string build_options(const Traits& traits) {
  // Some drivers print their warnings, which a library must not do.
  return fmt::format("-w -cl-std={}{}", traits.subgroups || traits.khr_dot ? "CL3.0" : "CL1.2",
                     traits.exact_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

std::optional<cl::Program> from_binary(const Driver& driver, const std::string& options, const std::string& binary) {
  cl_int status = CL_SUCCESS;
  cl::Program program(driver.context, {driver.device}, {{binary.begin(), binary.end()}}, nullptr, &status);
  if (status != CL_SUCCESS || program.build(driver.device, options.c_str()) != CL_SUCCESS) return std::nullopt;
  return program;
}

/// A program has a binary for each device of its context. Only the one that it was built for is not empty.
void keep_binary(const cl::Program& program, const std::string& key, const DiskCache& cache) {
  for (const std::vector<unsigned char>& binary : program.getInfo<CL_PROGRAM_BINARIES>()) {
    if (!binary.empty()) cache.write(key, {reinterpret_cast<const char*>(binary.data()), binary.size()});
  }
}

}  // namespace

std::string cache_key(const Driver& driver, const Traits& traits) {
  const cl::Device& device = driver.device;
  return fmt::format("{}\n{}\n{}\n{}\n{}\n", query<CL_DEVICE_NAME>(device), query<CL_DEVICE_VERSION>(device),
                     query<CL_DRIVER_VERSION>(device),
                     cl::Platform(query<CL_DEVICE_PLATFORM>(device)).getInfo<CL_PLATFORM_VERSION>(),
                     build_options(traits));
}

cl::Program build(const Driver& driver, const Traits& traits, const std::string& source, const DiskCache& cache) {
  const std::string options = build_options(traits);
  const std::string key = "binary\n" + cache_key(driver, traits) + source;
  if (const std::optional<std::string> binary = cache.read(key)) {
    if (std::optional<cl::Program> program = from_binary(driver, options, *binary)) return std::move(*program);
  }
  cl_int status = CL_SUCCESS;
  cl::Program program(driver.context, source, false, &status);
  check(status, "clCreateProgramWithSource");
  status = program.build(driver.device, options.c_str());
  if (status != CL_SUCCESS) check(status, "clBuildProgram", program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(driver.device));
  if (cache.is_on()) keep_binary(program, key, cache);
  return program;
}

bool fits_groups(const Driver& driver, const cl::Program& program) {
  // NVIDIA's compiler always fits a kernel to its required size, and its driver answers 256 whatever that is.
  if (driver.offers("cl_nv_device_attribute_query")) return true;
  std::vector<cl::Kernel> kernels;
  check(cl::Program(program).createKernels(&kernels), "clCreateKernelsInProgram");
  return std::ranges::all_of(kernels, [&](const cl::Kernel& kernel) {
    return kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(driver.device) >=
           kernel.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(driver.device)[0];
  });
}

BoundKernel::BoundKernel(const cl::Program& program, const KernelCall& call, size_t buffer_count)
    : group_size_(call.group_size), groups_(call.groups), buffer_count_(buffer_count) {
  cl_int status = CL_SUCCESS;
  kernel_ = cl::Kernel(program, call.kernel.c_str(), &status);
  check(status, "clCreateKernel");
}

void BoundKernel::set_buffer(size_t buffer, const Memory& memory) {
  if (memory.offset % vector_alignment != 0) {
    fail(ErrorCode::invalid_argument, "a tensor starts at byte {} of its OpenCL buffer; use a multiple of {}",
         memory.offset, vector_alignment);
  }
  const cl_mem native = buffer_of(memory);
  check(kernel_.setArg(2 * buffer, sizeof(cl_mem), static_cast<const void*>(&native)), "clSetKernelArg");
  check(kernel_.setArg(2 * buffer + 1, cl_ulong{memory.offset}), "clSetKernelArg");
}

void BoundKernel::set_offsets(std::span<const cl_ulong> offsets) {
  check(kernel_.setArg(2 * buffer_count_, offsets.size_bytes(), offsets.data()), "clSetKernelArg");
}

void BoundKernel::enqueue(const cl::CommandQueue& queue, const std::vector<cl::Event>& waits, cl::Event* done) const {
  check(queue.enqueueNDRangeKernel(kernel_, cl::NullRange, groups_ * group_size_, group_size_, &waits, done),
        "clEnqueueNDRangeKernel");
}

double seconds_of(const cl::Event& event) {
  cl_ulong start = 0;
  cl_ulong end = 0;
  check(event.getProfilingInfo(CL_PROFILING_COMMAND_START, &start), "clGetEventProfilingInfo");
  check(event.getProfilingInfo(CL_PROFILING_COMMAND_END, &end), "clGetEventProfilingInfo");
  return static_cast<double>(std::max(start, end) - start) * 1e-9;
}

std::vector<double> wave_seconds(const cl::CommandQueue& queue, const cl::Event& launch, size_t waves, cl_mem status,
                                 size_t offset) {
  if (waves == 1) return {seconds_of(launch)};
  std::vector<uint64_t> times(waves + 1);
  read_directly(queue, {status, offset, std::span(times).size_bytes()}, reinterpret_cast<std::byte*>(times.data()));
  std::vector<double> seconds(waves);
  for (size_t wave = 0; wave < waves; ++wave)
    seconds[wave] = static_cast<double>(std::max(times[wave], times[wave + 1]) - times[wave]) * 1e-9;
  return seconds;
}

}  // namespace tenon::opencl
