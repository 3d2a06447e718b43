#include <algorithm>
#include <bit>
#include <cctype>
#include <functional>
#include <iterator>

#include "core/fail.hpp"
#include "opencl/driver.hpp"

namespace tenon::opencl {
namespace {

std::vector<cl::Device> installed_devices() {
  std::vector<cl::Platform> platforms;
  const cl_int status = cl::Platform::get(&platforms);
  if (status != CL_PLATFORM_NOT_FOUND_KHR) check(status, "clGetPlatformIDs");
  if (platforms.empty()) {
    fail(ErrorCode::backend,
         "no OpenCL driver is installed; install your GPU's (or pocl-opencl-icd, which uses the CPU), or name the "
         "folder of its .icd file in OCL_ICD_VENDORS");
  }
  std::vector<cl::Device> all;
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> devices;
    const cl_int found = platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
    if (found != CL_DEVICE_NOT_FOUND) check(found, "clGetDeviceIDs");
    all.insert(all.end(), devices.begin(), devices.end());
  }
  return all;
}

bool is_of_type(const cl::Device& device, cl_device_type type) { return (query<CL_DEVICE_TYPE>(device) & type) != 0; }

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

bool matches(const cl::Device& device, int64_t number, const std::string& wanted) {
  if (const std::optional<int64_t> wanted_number = whole_number(wanted)) return number == *wanted_number;
  if (wanted == "gpu" || wanted == "cpu")
    return is_of_type(device, wanted == "gpu" ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU);
  return lower_case(query<CL_DEVICE_NAME>(device)).find(wanted) != std::string::npos;
}

cl::Device choose(std::vector<cl::Device> devices, const std::string& wanted) {
  std::erase_if(devices, [](const cl::Device& device) {
    return !query<CL_DEVICE_AVAILABLE>(device) || !query<CL_DEVICE_COMPILER_AVAILABLE>(device);
  });
  if (devices.empty())
    fail(ErrorCode::backend, "no OpenCL driver has a device to offer; `clinfo` shows what the drivers see");
  const auto is_gpu = [](const cl::Device& device) { return is_of_type(device, CL_DEVICE_TYPE_GPU); };
  std::vector<cl::Device> others;
  std::ranges::remove_copy_if(devices, std::back_inserter(others), is_gpu);
  std::erase_if(devices, std::not_fn(is_gpu));
  devices.insert(devices.end(), others.begin(), others.end());
  std::string list;
  for (int64_t number = 0; number < std::ssize(devices); ++number) {
    if (matches(devices[number], number, lower_case(wanted))) return devices[number];
    list += fmt::format("\n  {}: {}", number, query<CL_DEVICE_NAME>(devices[number]));
  }
  fail(ErrorCode::invalid_argument, "opencl.device is \"{}\", which matches none of these:{}", wanted, list);
}

Driver with_callers_queue(const DeviceRequest& request) {
  Driver driver{.device = {},
                .context = {},
                .queue = cl::CommandQueue(static_cast<cl_command_queue>(request.queue), true),
                .is_callers_queue = true};
  cl_command_queue_properties properties = 0;
  check(driver.queue.getInfo(CL_QUEUE_PROPERTIES, &properties), "clGetCommandQueueInfo");
  if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    fail(ErrorCode::invalid_argument, "opencl.queue must run its commands in order");
  }
  driver.context = driver.queue.getInfo<CL_QUEUE_CONTEXT>();
  if (request.context != nullptr && request.context != driver.context()) {
    fail(ErrorCode::invalid_argument, "opencl.queue is not of opencl.context; the queue alone is enough");
  }
  driver.device = choose({driver.queue.getInfo<CL_QUEUE_DEVICE>()}, request.device);
  return driver;
}

bool has_matrix_instructions(const Driver& driver) {
  constexpr cl_uint ampere = 8;
  return driver.offers("cl_nv_device_attribute_query") &&
         query<CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV>(driver.device) >= ampere;
}

}  // namespace

Driver find_device(const DeviceRequest& request) {
  if (request.queue != nullptr) return with_callers_queue(request);
  Driver driver;
  std::vector<cl::Device> devices;
  if (request.context != nullptr) {
    driver.context = cl::Context(static_cast<cl_context>(request.context), true);
    check(driver.context.getInfo(CL_CONTEXT_DEVICES, &devices), "clGetContextInfo");
  }
  driver.device = choose(request.context != nullptr ? devices : installed_devices(), request.device);
  return driver;
}

Traits traits_of(const Driver& driver) {
  const cl::Device& device = driver.device;
  const bool is_version_3 = query<CL_DEVICE_VERSION>(device) >= "OpenCL 3";
  constexpr int64_t reserved_local_bytes = 64;  // for the driver, and for a chain's ticket
  return {
      .compute_units = query<CL_DEVICE_MAX_COMPUTE_UNITS>(device),
      .group_size = static_cast<int64_t>(std::bit_floor(
          std::min(query<CL_DEVICE_MAX_WORK_GROUP_SIZE>(device), query<CL_DEVICE_MAX_WORK_ITEM_SIZES>(device)[0]))),
      .local_bytes = static_cast<int64_t>(query<CL_DEVICE_LOCAL_MEM_SIZE>(device)) - reserved_local_bytes,
      .parameter_bytes = static_cast<int64_t>(query<CL_DEVICE_MAX_PARAMETER_SIZE>(device)),
      .allocation_bytes = query<CL_DEVICE_MAX_MEM_ALLOC_SIZE>(device),
      .exact_division = (query<CL_DEVICE_SINGLE_FP_CONFIG>(device) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
      .fma = (query<CL_DEVICE_SINGLE_FP_CONFIG>(device) & CL_FP_FMA) != 0,
      .is_cpu = is_of_type(device, CL_DEVICE_TYPE_CPU) && !is_of_type(device, CL_DEVICE_TYPE_GPU),
      .fast_local_memory = query<CL_DEVICE_LOCAL_MEM_TYPE>(device) == CL_LOCAL,
      .ptx = has_matrix_instructions(driver),
      .subgroups = is_version_3 && driver.offers("cl_khr_subgroups") && driver.offers("cl_khr_subgroup_shuffle"),
      .khr_dot = is_version_3 && driver.offers("cl_khr_integer_dot_product"),
      .arm_dot = driver.offers("cl_arm_integer_dot_product_int8"),
      .halves = driver.offers("cl_khr_fp16"),
  };
}

}  // namespace tenon::opencl
