#include "opencl/device.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "opencl/compiler.hpp"
#include "opencl/opencl.hpp"
#include "opencl/timeline.hpp"
#include "support/errors.hpp"

namespace tenon::opencl {
namespace {

using testing::fails_with;
using Bytes = std::vector<uint8_t>;

Bytes read(Device& device, const Memory& memory) {
  Bytes bytes(memory.size);
  device.read(memory, reinterpret_cast<std::byte*>(bytes.data()));
  return bytes;
}

void write(Device& device, const Memory& memory, const Bytes& bytes) {
  device.write(memory, reinterpret_cast<const std::byte*>(bytes.data()));
}

TEST(Device, CopiesAtAnOffset) {
  Device device(find_device({}));
  const Memory memory = device.allocate(6);
  write(device, memory, {1, 2, 3, 4, 5, 6});
  write(device, memory.slice(3, 2), {40, 50});
  EXPECT_EQ(read(device, memory), (Bytes{1, 2, 3, 40, 50, 6}));
  EXPECT_EQ(read(device, memory.slice(1, 3)), (Bytes{2, 3, 40}));
}

TEST(Device, MapsAtAnOffset) {
  const auto device = Device::open();
  const Memory memory = device->allocate(4);
  write(*device, memory, {1, 2, 3, 4});
  Mapping(device, memory.slice(1, 2), Access::write).values<uint8_t>()[1] = 30;
  Mapping(device, memory.slice(3, 1), Access::read_write).values<uint8_t>()[0] *= 10;
  const Mapping mapping(device, memory, Access::read);
  EXPECT_TRUE(std::ranges::equal(mapping.values<uint8_t>(), Bytes{1, 2, 30, 40}));
}

TEST(Device, HoldsHandlesThatOutliveTheBackend) {
  TensorHandle handle(make_backend({})->factory(), {DataType::float32, {3}});
  handle.allocate();
  const std::vector<float> values = {1.5F, -2, 3};
  handle.copy_from(std::as_bytes(std::span(values)));
  EXPECT_TRUE(std::ranges::equal(handle.map(Access::read).values<float>(), values));
}

TEST(Device, RefusesMoreThanItsLargestBuffer) {
  Device device(find_device({}));
  EXPECT_TRUE(fails_with("largest buffer", [&] { device.allocate(device.abilities().allocation_bytes + 1); }));
}

TEST(Device, NamesTheFailedCallAndItsStatus) {
  Device device(find_device({}));
  const Memory past_the_end = device.allocate(4).slice(2, 4);
  EXPECT_TRUE(fails_with("clEnqueueReadBuffer failed with CL_INVALID_VALUE", [&] { read(device, past_the_end); }));
}

TEST(Device, ShowsTheLogOfAFailedBuild) {
  const auto device = Device::open();
  const auto compile = [&] { build(device->driver(), {}, "kernel void k() { misspelt = 1; }", DiskCache("")); };
  EXPECT_TRUE(fails_with("clBuildProgram failed with CL_BUILD_PROGRAM_FAILURE", compile));
  EXPECT_TRUE(fails_with("misspelt", compile));
}

TEST(Device, IsChosenByNumberOrName) {
  const auto usual = Device::open();
  EXPECT_EQ(Device::open({"0"}), usual);
  EXPECT_EQ(Device::open({usual->name().substr(1)}), usual);
  EXPECT_EQ(Device::open({usual->abilities().is_cpu ? "CPU" : "GPU"}), usual);
  EXPECT_TRUE(fails_with("matches none of these:\n  0: " + usual->name(), [] { Device::open({"abacus"}); }));
}

TEST(Device, TakesTheCallersContextOrQueue) {
  const Device callers(find_device({}));
  const Driver& driver = callers.driver();
  EXPECT_EQ(Device::open({.context = driver.context()})->driver().context(), driver.context());
  EXPECT_EQ(Device::open({.queue = driver.queue()})->context(), driver.queue());
  const auto other = Device::open();
  EXPECT_TRUE(
      fails_with("is not of opencl.context", [&] { Device::open({"", other->driver().context(), driver.queue()}); }));
  const cl::CommandQueue unordered = driver.new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  EXPECT_TRUE(fails_with("in order", [&] { Device::open({.queue = unordered()}); }));
}

TEST(Timeline, MakesWorkWaitOnlyForItsOwnBuffers) {
  const auto device = Device::open();
  const Memory read = device->allocate(4);
  const Memory written = device->allocate(4);
  const Memory other = device->allocate(4);
  cl::UserEvent run(device->driver().context);
  Timeline& timeline = device->timeline();
  timeline.add(run, device->driver().queue(), {{buffer_of(read)}, {buffer_of(written)}});
  EXPECT_EQ(timeline.conflicts({.reads = {buffer_of(read)}, .writes = {buffer_of(other)}}).size(), 0);
  EXPECT_EQ(timeline.conflicts({.reads = {buffer_of(written)}}).size(), 1);
  EXPECT_EQ(timeline.conflicts({.writes = {buffer_of(read)}}).size(), 1);
  // The next frame's upload returns while the run has not ended.
  write(*device, other, {1, 2, 3, 4});
  run.setStatus(CL_COMPLETE);
  device->finish();
  EXPECT_EQ(timeline.conflicts({.reads = {buffer_of(written)}}).size(), 0);
}

// The loader looks for drivers once in a process, so this needs a new one.
TEST(DeviceDeathTest, SaysThatThereIsNoDriver) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto open_without_drivers = [] {
    const std::filesystem::path folder = std::filesystem::path(::testing::TempDir()) / "tenon_no_opencl_drivers";
    std::filesystem::create_directories(folder);
    setenv("OCL_ICD_VENDORS", folder.c_str(), 1);
    unsetenv("OCL_ICD_FILENAMES");
    const bool explained = fails_with("no OpenCL driver is installed", [] { make_backend({}); });
    std::filesystem::remove(folder);
    std::exit(explained ? 0 : 1);
  };
  EXPECT_EXIT(open_without_drivers(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace tenon::opencl
