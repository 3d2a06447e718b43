// Times one model on the opencl backend, with its tensors on the device. gpu_race.py runs it.
//
//   gpu_runner MODEL FOLDER BATCH [KEY=VALUE...]
//
// It reads the inputs from FOLDER/0.bin and so on, where free sizes are BATCH, and leaves the first output in
// FOLDER/output.bin. The keys are the backend's options. It takes the first GPU, or else the first device, and prints
// its name on the first line. The other lines have a name, a tab and microseconds:
//
//   start       from the context's creation to the first result
//   run         the median run
//   on host     a run whose inputs and first output are in ordinary host memory
//   upload      the inputs' way from ordinary host memory to the device
//   in turn     a frame whose inputs are uploaded before its run
//   overlapped  a frame whose inputs are uploaded during the run before
//
// and then each step.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <functional>
#include <stdexcept>

#include "tenon/runtime/model.hpp"

namespace {

using Clock = std::chrono::steady_clock;

double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

cl_device_id choose_device() {
  std::array<cl_platform_id, 16> platforms{};
  cl_uint count = 0;
  if (clGetPlatformIDs(platforms.size(), platforms.data(), &count) != CL_SUCCESS) count = 0;
  for (const cl_device_type type : {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
    for (cl_platform_id platform : std::span(platforms).first(std::min<size_t>(count, platforms.size()))) {
      cl_device_id device = nullptr;
      if (clGetDeviceIDs(platform, type, 1, &device, nullptr) == CL_SUCCESS) return device;
    }
  }
  throw std::runtime_error("there is no OpenCL device");
}

std::string name_of(cl_device_id device) {
  std::array<char, 1024> name{};
  clGetDeviceInfo(device, CL_DEVICE_NAME, name.size() - 1, name.data(), nullptr);
  return name.data();
}

tenon::TensorHandle allocated(const tenon::Model& model, const tenon::TensorInfo& info) {
  tenon::TensorHandle handle(model.factory("opencl"), info);
  handle.allocate();
  return handle;
}

/// One set of a model's inputs, on the host and on the device.
class Inputs {
 public:
  Inputs(const tenon::Model& model, const std::filesystem::path& folder, int64_t batch) {
    for (size_t index = 0; index < model.inputs().size(); ++index) {
      tenon::TensorInfo info = model.inputs()[index].info;
      std::ranges::replace(info.shape, tenon::free_dim, batch);
      std::vector<char>& bytes = bytes_.emplace_back(info.byte_count());
      const std::filesystem::path file = folder / (std::to_string(index) + ".bin");
      if (!std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
        throw std::runtime_error("cannot read " + to_string(info) + " from " + file.string());
      }
      handles_.push_back(allocated(model, info));
    }
    upload();
  }

  void upload() const {
    for (size_t index = 0; index < handles_.size(); ++index) {
      handles_[index].copy_from(std::as_bytes(std::span(bytes_[index])));
    }
  }

  void bind_on_host(tenon::Session& session) const {
    for (size_t index = 0; index < handles_.size(); ++index) {
      const tenon::TensorInfo& info = handles_[index].info();
      session.bind_input(index, tenon::TensorView{info.type, info.shape, bytes_[index].data()});
    }
  }

  void bind(tenon::Session& session) const {
    for (size_t index = 0; index < handles_.size(); ++index) session.bind_input(index, handles_[index]);
  }

 private:
  std::vector<std::vector<char>> bytes_;
  std::vector<tenon::TensorHandle> handles_;
};

double median_time(const std::function<void()>& work) {
  constexpr double warm_up = 1e5;
  constexpr double duration = 3e5;
  const Clock::time_point first = Clock::now();
  while (microseconds_since(first) < warm_up) work();
  std::vector<double> times;
  while (times.empty() || microseconds_since(first) < warm_up + duration) {
    const Clock::time_point start = Clock::now();
    work();
    times.push_back(microseconds_since(start));
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void time_frames(tenon::Session& session, Inputs current, Inputs next) {
  // These alternate between two frames, since one alone may stay in the host's caches.
  const auto upload = [&] {
    current.upload();
    std::swap(current, next);
  };
  const auto in_turn = [&] {
    current.bind(session);
    current.upload();
    session.run();
    std::swap(current, next);
  };
  const auto overlapped = [&] {
    current.bind(session);
    std::future<void> running = session.run_async();
    next.upload();
    running.get();
    std::swap(current, next);
  };
  std::printf("upload\t%.1f\n", median_time(upload));
  std::printf("in turn\t%.1f\n", median_time(in_turn));
  std::printf("overlapped\t%.1f\n", median_time(overlapped));
}

void run(const std::vector<std::string>& arguments) {
  if (arguments.size() < 3) throw std::runtime_error("usage: gpu_runner MODEL FOLDER BATCH [KEY=VALUE...]");
  const std::filesystem::path folder = arguments[1];
  tenon::LoadOptions options{.backends = {"opencl"}};
  for (const std::string& option : std::span(arguments).subspan(3)) {
    options.options["opencl." + option.substr(0, option.find('='))] = option.substr(option.find('=') + 1);
  }
  const int64_t batch = std::stoll(arguments[2]);
  cl_device_id device = choose_device();
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  if (context == nullptr) throw std::runtime_error("cannot create a context on " + name_of(device));
  options.options["opencl.context"] = tenon::NativeObject{context};
  std::printf("%s\n", name_of(device).c_str());

  const Clock::time_point start = Clock::now();
  const tenon::Model model = tenon::load(arguments[0], options);
  tenon::Session session = model.session();
  const Inputs inputs(model, folder, batch);
  inputs.bind(session);
  const tenon::TensorHandle output = allocated(model, session.output_info(0));
  session.bind_output(0, output);
  session.run();
  std::vector<char> result(output.byte_count());
  output.copy_to(std::as_writable_bytes(std::span(result)));
  std::printf("start\t%.0f\n", microseconds_since(start));

  std::printf("run\t%.1f\n", median_time([&] { session.run(); }));
  inputs.bind_on_host(session);
  session.bind_output(0, std::as_writable_bytes(std::span(result)));
  std::printf("on host\t%.1f\n", median_time([&] { session.run(); }));
  session.bind_output(0, output);
  time_frames(session, inputs, Inputs(model, folder, batch));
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
