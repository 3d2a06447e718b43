#include "opencl/driver.hpp"

#include <utility>

#include "core/fail.hpp"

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

}  // namespace

void check(cl_int status, std::string_view call, std::string_view detail) {
  if (status == CL_SUCCESS) return;
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE && detail.empty()) {
    detail = "the device is out of memory; release other models, or try smaller inputs or another backend";
  }
  const bool exhausted = status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
  fail(exhausted ? ErrorCode::out_of_memory : ErrorCode::backend, "OpenCL's {} failed with {} ({}){}{}", call,
       status_name(status), status, detail.empty() ? "" : ":\n", detail);
}

cl_int outcome_of(const cl::Event& command) {
  const cl_int status = command.wait();
  if (status == CL_SUCCESS) return status;
  // The wait tells only that the command failed, and the event tells why.
  const cl_int cause = command.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>();
  return cause < 0 ? cause : status;
}

cl::CommandQueue Driver::new_queue(cl_command_queue_properties properties) const {
  cl_int status = CL_SUCCESS;
  cl::CommandQueue made(context, device, properties, &status);
  check(status, "clCreateCommandQueue");
  return made;
}

bool Driver::offers(std::string_view extension) const {
  return (" " + query<CL_DEVICE_EXTENSIONS>(device) + " ").find(fmt::format(" {} ", extension)) != std::string::npos;
}

bool Driver::shares_host_memory() const {
  cl_bool unified = CL_FALSE;
  check(device.getInfo(CL_DEVICE_HOST_UNIFIED_MEMORY, &unified), "clGetDeviceInfo");
  return unified != CL_FALSE;
}

}  // namespace tenon::opencl
