#pragma once

#include <string>

#include "opencl/disk_cache.hpp"
#include "opencl/driver.hpp"
#include "opencl/generator/program_source.hpp"

namespace tenon::opencl {

/// All that a compiled program or a measured time depends on, beside its source.
std::string cache_key(const Driver& driver, const Traits& traits);

/// From the binary in `cache` if the driver takes it, or else from `source`. A failure's message has the driver's log.
cl::Program build(const Driver& driver, const Traits& traits, const std::string& source, const DiskCache& cache);

/// Whether the device can run each of the program's kernels in groups of the size that it requires.
bool fits_groups(const Driver& driver, const cl::Program& program);

/// A kernel of `ProgramSource`, with arguments of its own.
class BoundKernel {
 public:
  BoundKernel(const cl::Program& program, const KernelCall& call, size_t buffer_count);

  void set_buffer(size_t buffer, const Memory& memory);
  void set_offsets(std::span<const cl_ulong> offsets);
  void enqueue(const cl::CommandQueue& queue, const std::vector<cl::Event>& waits = {},
               cl::Event* done = nullptr) const;

 private:
  cl::Kernel kernel_;
  size_t group_size_;
  size_t groups_;
  size_t buffer_count_;
};

/// The time that a finished command took on a profiling queue.
double seconds_of(const cl::Event& event);

/// That of each of a launch's waves. A chain has noted its times at `offset` in `status`.
std::vector<double> wave_seconds(const cl::CommandQueue& queue, const cl::Event& launch, size_t waves, cl_mem status,
                                 size_t offset);

}  // namespace tenon::opencl
