// Gives the installed OpenCL driver the ways of importing memory that it lacks, as the Khronos texts describe them.
// The ICD loader puts it in front of that driver, which still runs the kernels.
//
// Where a text allows a cache, there is one, so that a missing hand-over gives wrong numbers. TENON_MOCK_DEVICE is:
//   khr       cl_khr_external_memory_dma_buf
//   arm       cl_arm_import_memory, for dma-bufs and protected ones
//   refusing  offers khr, and fails each import
//   caching   keeps a copy of every CL_MEM_USE_HOST_PTR buffer
//   discrete  does not share the host's memory, and fails a blocking copy, which on NVIDIA would hold up launches
//   absent    is not there
//   full      has no memory left, which shows only at a launch, as on drivers that allocate late
//   stalled   holds each launch behind a user event, which the extension function "takeGate" gives away
//
// The extension function "countPinned" tells how many buffers of CL_MEM_ALLOC_HOST_PTR have been made.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <span>
#include <string>

namespace {

struct Import {
  void* payload;
  size_t size;
  bool is_khr;
  bool read_only;
  bool acquired = false;
};

const cl_icd_dispatch* driver = nullptr;
cl_icd_dispatch mocked = {};
std::mutex imports_mutex;
std::map<cl_mem, Import> imports;
std::atomic<int> pinned_buffers = 0;
std::atomic<cl_event> gate = nullptr;

bool is(std::string_view device) {
  const char* chosen = std::getenv("TENON_MOCK_DEVICE");
  return chosen != nullptr && chosen == device;
}

cl_int answer(const void* value, size_t size, size_t room, void* result, size_t* result_size) {
  if (result != nullptr && room < size) return CL_INVALID_VALUE;
  if (result != nullptr) std::memcpy(result, value, size);
  if (result_size != nullptr) *result_size = size;
  return CL_SUCCESS;
}

cl_mem refuse(cl_int reason, cl_int* status) {
  *status = reason;
  return nullptr;
}

cl_int device_info(cl_device_id device, cl_device_info name, size_t room, void* result, size_t* size) {
  if (name == CL_DEVICE_HOST_UNIFIED_MEMORY && is("discrete")) {
    const cl_bool unified = CL_FALSE;
    return answer(&unified, sizeof(unified), room, result, size);
  }
  if (name != CL_DEVICE_EXTENSIONS) return driver->clGetDeviceInfo(device, name, room, result, size);
  std::string list = "cl_khr_byte_addressable_store";
  if (is("khr") || is("refusing")) list += " cl_khr_external_memory cl_khr_external_memory_dma_buf";
  if (is("arm")) list += " cl_arm_import_memory cl_arm_import_memory_dma_buf cl_arm_import_memory_protected";
  return answer(list.c_str(), list.size() + 1, room, result, size);
}

cl_mem import(cl_context context, cl_mem_flags flags, int descriptor, size_t size, bool is_khr, cl_int* status) {
  const bool read_only = (flags & CL_MEM_READ_ONLY) != 0;
  void* payload = mmap(nullptr, size, read_only ? PROT_READ : PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (payload == MAP_FAILED) return refuse(CL_INVALID_VALUE, status);
  cl_mem buffer = driver->clCreateBuffer(context, flags | (is_khr ? CL_MEM_COPY_HOST_PTR : CL_MEM_USE_HOST_PTR), size,
                                         payload, status);
  const std::scoped_lock lock(imports_mutex);
  imports[buffer] = {payload, size, is_khr, read_only};
  return buffer;
}

cl_mem create_with_properties(cl_context context, const cl_mem_properties* properties, cl_mem_flags flags, size_t size,
                              void* host, cl_int* status) {
  if (!is("khr") || properties[0] != CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR || properties[2] != 0) {
    return refuse(CL_INVALID_PROPERTY, status);
  }
  if ((flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR)) != 0)
    return refuse(CL_INVALID_VALUE, status);
  if (host != nullptr) return refuse(CL_INVALID_HOST_PTR, status);
  const auto descriptor = static_cast<int>(properties[1]);
  cl_mem buffer = import(context, flags, descriptor, size, true, status);
  if (buffer != nullptr) close(descriptor);  // it is the driver's now
  return buffer;
}

template <bool Acquires>
cl_int hand_over(cl_command_queue queue, cl_uint count, const cl_mem* buffers, cl_uint waits, const cl_event* events,
                 cl_event* event) {
  const std::scoped_lock lock(imports_mutex);
  for (cl_mem buffer : std::span(buffers, count)) {
    const auto found = imports.find(buffer);
    if (found == imports.end() || !found->second.is_khr) return CL_INVALID_MEM_OBJECT;
    Import& imported = found->second;
    if (imported.acquired == Acquires) return CL_INVALID_OPERATION;
    imported.acquired = Acquires;
    if (Acquires)
      driver->clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, imported.size, imported.payload, waits, events, event);
    if (!Acquires && !imported.read_only)
      driver->clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, imported.size, imported.payload, waits, events, event);
  }
  return CL_SUCCESS;
}

cl_mem import_arm(cl_context context, cl_mem_flags flags, const cl_import_properties_arm* properties, void* memory,
                  size_t size, cl_int* status) {
  bool is_dma_buf = false;
  for (; properties[0] != 0; properties += 2) {
    if (properties[0] == CL_IMPORT_TYPE_ARM) {
      is_dma_buf = properties[1] == CL_IMPORT_TYPE_DMA_BUF_ARM;
    } else if (properties[0] != CL_IMPORT_TYPE_PROTECTED_ARM || properties[1] != CL_TRUE) {
      return refuse(CL_INVALID_PROPERTY, status);
    }
  }
  if (!is_dma_buf) return refuse(CL_INVALID_PROPERTY, status);
  return import(context, flags, *static_cast<int*>(memory), size, false, status);
}

cl_event take_gate() { return gate.exchange(nullptr); }
int count_pinned() { return pinned_buffers; }

void* extension_function(cl_platform_id platform, const char* name) {
  const std::map<std::string_view, void*> functions = {
      {"clEnqueueAcquireExternalMemObjectsKHR", reinterpret_cast<void*>(hand_over<true>)},
      {"clEnqueueReleaseExternalMemObjectsKHR", reinterpret_cast<void*>(hand_over<false>)},
      {"takeGate", reinterpret_cast<void*>(take_gate)},
      {"countPinned", reinterpret_cast<void*>(count_pinned)},
      {"clImportMemoryARM", reinterpret_cast<void*>(import_arm)}};
  return functions.contains(name) ? functions.at(name)
                                  : driver->clGetExtensionFunctionAddressForPlatform(platform, name);
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void* host, cl_int* status) {
  if (is("caching") && (flags & CL_MEM_USE_HOST_PTR) != 0) flags ^= CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;
  cl_mem buffer = driver->clCreateBuffer(context, flags, size, host, status);
  if ((flags & CL_MEM_ALLOC_HOST_PTR) != 0) ++pinned_buffers;
  const std::scoped_lock lock(imports_mutex);
  imports.erase(buffer);  // an earlier one may have had this address
  return buffer;
}

cl_int device_ids(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id* devices, cl_uint* count) {
  return is("absent") ? CL_DEVICE_NOT_FOUND : driver->clGetDeviceIDs(platform, type, room, devices, count);
}

template <class... Arguments>
cl_int launch(cl_command_queue queue, Arguments... arguments) {
  if (is("full")) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  if (!is("stalled")) return driver->clEnqueueNDRangeKernel(queue, arguments...);
  cl_context context = nullptr;
  driver->clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), static_cast<void*>(&context), nullptr);
  cl_event closed = driver->clCreateUserEvent(context, nullptr);
  driver->clEnqueueBarrierWithWaitList(queue, 1, &closed, nullptr);
  const cl_int status = driver->clEnqueueNDRangeKernel(queue, arguments...);
  gate = closed;
  return status;
}

// The Arm text forbids these on imported buffers, and the Khronos one unless they are acquired.
bool is_off_limits(cl_mem buffer) {
  const std::scoped_lock lock(imports_mutex);
  return imports.contains(buffer) && !imports.at(buffer).acquired;
}

template <auto Call, class... Arguments>
cl_int guarded(cl_command_queue queue, cl_mem buffer, cl_bool blocking, Arguments... arguments) {
  if (is_off_limits(buffer) || (blocking && is("discrete"))) return CL_INVALID_OPERATION;
  return (driver->*Call)(queue, buffer, blocking, arguments...);
}

void* map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags, size_t offset,
                 size_t size, cl_uint waits, const cl_event* events, cl_event* event, cl_int* status) {
  if (is_off_limits(buffer)) return refuse(CL_INVALID_OPERATION, status);
  return driver->clEnqueueMapBuffer(queue, buffer, blocking, flags, offset, size, waits, events, event, status);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the loader's names
[[gnu::visibility("default")]] cl_int clGetLayerInfo(cl_layer_info name, size_t room, void* result, size_t* size) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  return name == CL_LAYER_API_VERSION ? answer(&version, sizeof(version), room, result, size) : CL_INVALID_VALUE;
}

[[gnu::visibility("default")]] cl_int clInitLayer(cl_uint /*entries*/, const cl_icd_dispatch* target,
                                                  cl_uint* own_entries, const cl_icd_dispatch** own) {
  driver = target;
  mocked.clGetDeviceIDs = device_ids;
  mocked.clEnqueueNDRangeKernel = launch;
  mocked.clGetDeviceInfo = device_info;
  mocked.clGetExtensionFunctionAddressForPlatform = extension_function;
  mocked.clCreateBuffer = create_buffer;
  mocked.clCreateBufferWithProperties = create_with_properties;
  mocked.clEnqueueReadBuffer = guarded<&cl_icd_dispatch::clEnqueueReadBuffer>;
  mocked.clEnqueueWriteBuffer = guarded<&cl_icd_dispatch::clEnqueueWriteBuffer>;
  mocked.clEnqueueMapBuffer = map_buffer;
  *own = &mocked;
  *own_entries = sizeof(mocked) / sizeof(void*);
  return CL_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
