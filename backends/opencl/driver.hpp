// The OpenCL API. It is slow to compile, so only the files that call the driver include this.
#pragma once

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <string_view>

#include "opencl/settings.hpp"
#include "opencl/traits.hpp"
#include "tenon/memory/factory.hpp"

namespace tenon::opencl {

struct Driver {
  cl::Device device;
  cl::Context context;
  cl::CommandQueue queue;  ///< for transfers; if it is the caller's, for kernels too
  bool is_callers_queue = false;

  cl::CommandQueue new_queue(cl_command_queue_properties properties = 0) const;
  bool offers(std::string_view extension) const;
  bool shares_host_memory() const;
};

/// Unless `status` is success, throws an `Error` that names the call and the status, followed by `detail`.
void check(cl_int status, std::string_view call, std::string_view detail = {});

/// Waits for a command, and returns success or the cause of its failure.
cl_int outcome_of(const cl::Event& command);

template <cl_device_info Name>
auto query(const cl::Device& device) {
  cl_int status = CL_SUCCESS;
  auto value = device.getInfo<Name>(&status);
  check(status, "clGetDeviceInfo");
  return value;
}

// device_choice.cpp
/// The requested device, and the caller's context and queue if there are any. Throws if there is no such device.
Driver find_device(const DeviceRequest& request);
Traits traits_of(const Driver& driver);

inline constexpr size_t vector_alignment = 16;  // of a float4, the widest access to a tensor of the frame

inline cl_mem buffer_of(const Memory& memory) { return static_cast<cl_mem>(memory.native); }

}  // namespace tenon::opencl
