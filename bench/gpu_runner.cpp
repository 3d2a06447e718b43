// Times one model on the opencl backend, with its tensors on the device. gpu_race.py runs it.
//
//   gpu_runner MODEL FOLDER BATCH [KEY=VALUE...]
//
// It reads the inputs from FOLDER/0.bin and so on, where free sizes are BATCH, and leaves the first output in
// FOLDER/output.bin. The keys are the backend's options. It prints lines of a name, a tab and microseconds: "start"
// from the context's creation to the first result, "run" for the median run, and then each step.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <stdexcept>

#include "tenon/runtime/model.hpp"

namespace {

using Clock = std::chrono::steady_clock;

double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

cl_context first_platforms_context() {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  if (clGetPlatformIDs(1, &platform, nullptr) != CL_SUCCESS ||
      clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr) != CL_SUCCESS) {
    throw std::runtime_error("there is no OpenCL device");
  }
  return clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
}

tenon::TensorHandle allocated(const tenon::Model& model, const tenon::TensorInfo& info) {
  tenon::TensorHandle handle(model.factory("opencl"), info);
  handle.allocate();
  return handle;
}

void bind_inputs(const tenon::Model& model, tenon::Session& session, const std::filesystem::path& folder,
                 int64_t batch) {
  for (size_t index = 0; index < model.inputs().size(); ++index) {
    tenon::TensorInfo info = model.inputs()[index].info;
    std::ranges::replace(info.shape, tenon::free_dim, batch);
    std::vector<char> bytes(info.byte_count());
    const std::filesystem::path file = folder / (std::to_string(index) + ".bin");
    if (!std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
      throw std::runtime_error("cannot read " + to_string(info) + " from " + file.string());
    }
    const tenon::TensorHandle handle = allocated(model, info);
    handle.copy_from(std::as_bytes(std::span(bytes)));
    session.bind_input(index, handle);
  }
}

double median_run(tenon::Session& session) {
  constexpr double warm_up = 1e5;
  constexpr double duration = 3e5;
  const Clock::time_point first = Clock::now();
  while (microseconds_since(first) < warm_up) session.run();
  std::vector<double> times;
  while (times.empty() || microseconds_since(first) < warm_up + duration) {
    const Clock::time_point start = Clock::now();
    session.run();
    times.push_back(microseconds_since(start));
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void run(const std::vector<std::string>& arguments) {
  if (arguments.size() < 3) throw std::runtime_error("usage: gpu_runner MODEL FOLDER BATCH [KEY=VALUE...]");
  const std::filesystem::path folder = arguments[1];
  tenon::LoadOptions options{.backends = {"opencl"}};
  for (const std::string& option : std::span(arguments).subspan(3)) {
    options.options["opencl." + option.substr(0, option.find('='))] = option.substr(option.find('=') + 1);
  }
  options.options["opencl.context"] = tenon::NativeObject{first_platforms_context()};

  const Clock::time_point start = Clock::now();
  const tenon::Model model = tenon::load(arguments[0], options);
  tenon::Session session = model.session();
  bind_inputs(model, session, folder, std::stoll(arguments[2]));
  const tenon::TensorHandle output = allocated(model, session.output_info(0));
  session.bind_output(0, output);
  session.run();
  std::vector<char> result(output.byte_count());
  output.copy_to(std::as_writable_bytes(std::span(result)));
  std::printf("start\t%.0f\n", microseconds_since(start));

  std::printf("run\t%.1f\n", median_run(session));
  for (const tenon::Profile::Step& step : session.profile(21).steps) {
    std::printf("%s\t%.2f\n", step.kernel.c_str(), step.seconds * 1e6);
  }
  output.copy_to(std::as_writable_bytes(std::span(result)));
  std::ofstream(folder / "output.bin", std::ios::binary).write(result.data(), std::ssize(result));
}

}  // namespace

int main(int argc, char** argv) try {
  run({argv + 1, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpu_runner: %s\n", error.what());
  return 1;
}
