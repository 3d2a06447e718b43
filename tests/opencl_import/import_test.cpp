#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <future>
#include <numeric>
#include <thread>

#include "support/errors.hpp"
#include "support/networks.hpp"
#include "support/shared_buffer.hpp"
#include "tenon/runtime/model.hpp"

namespace tenon::testing {
namespace {

using enum MemorySource;

/// By default y = -|x|, on one of the mock driver's devices, or on the installed driver as it is.
Model load_on(const char* mock, LoadOptions options = {},
              Graph graph = chain({4}, {UnaryFunction::abs, UnaryFunction::neg})) {
  setenv("OPENCL_LAYERS", TENON_MOCK_DRIVER, 1);
  setenv("TENON_MOCK_DEVICE", mock, 1);
  options.backends = {"opencl"};
  return load(std::move(graph), options);
}

TensorHandle imported(std::shared_ptr<TensorHandleFactory> factory, const ExternalMemory& memory) {
  TensorHandle handle(std::move(factory), float_info({4}));
  handle.import(memory);
  return handle;
}

/// Runs twice on new values in the same bindings, which a stale cache would miss. Returns the bytes copied.
size_t run_twice(const Model& model, const TensorHandle& x, const TensorHandle& y) {
  Session session = model.session();
  session.bind_input(0, x);
  session.bind_output(0, y);
  for (const float value : {1.0F, 2.0F}) {
    fill(x, Floats(4, value));
    session.run();
    EXPECT_EQ(contents(y), Floats(4, -value));
  }
  return session.stats().bytes_copied;
}

TensorHandle zeros(std::shared_ptr<TensorHandleFactory> factory) { return filled(std::move(factory), {4}, Floats(4)); }

TEST(HostImport, NeedsSharedMemoryAndAlignment) {
  EXPECT_EQ(run_twice(load_on("discrete"), zeros(host_factory()), zeros(host_factory())), 32);
  const Model model = load_on("");
  if (!model.factory("opencl")->traits().imports.contains(host)) GTEST_SKIP() << "the device has memory of its own";
  EXPECT_EQ(run_twice(model, zeros(host_factory()), zeros(host_factory())), 0);
  const TensorHandle crooked = filled(host_factory(), {5}, Floats(5)).sub_tensor({4}, Shape{1});
  EXPECT_EQ(run_twice(model, crooked, zeros(host_factory())), 16);
  Session strict = model.session({.forbid_copies = true});
  strict.bind_input(0, crooked);
  EXPECT_TRUE(fails_with("multiple of 64", [&] { strict.run(); }));
}

TEST(HostImport, LeavesAnInputsPagesAlone) {
  const SharedBuffer buffer(4096);
  std::ranges::fill(buffer.floats(), 5.0F);
  ASSERT_EQ(mprotect(buffer.floats().data(), 4096, PROT_READ), 0);
  const Shape shape = {4};
  EXPECT_EQ(contents(load_on("").run({{DataType::float32, shape, buffer.floats().data()}})[0]), Floats(4, -5));
}

TEST(HostImport, SurvivesADriversCache) {
  const Model model = load_on("caching");
  Tensor x(float_info({4}));
  Tensor y(float_info({4}));
  const auto wrap = [&](Tensor& tensor) {
    return imported(model.factory("opencl"), ExternalMemory::host(tensor.bytes()));
  };
  EXPECT_EQ(run_twice(model, wrap(x), wrap(y)), 0);
  EXPECT_EQ(contents(y), Floats(4, -2));
}

class DmaBufImport : public ::testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Mock, DmaBufImport, ::testing::Values("khr", "arm"));

TEST_P(DmaBufImport, RunsInPlaceAndLeaksNoDescriptor) {
  const Model model = load_on(GetParam());
  run_twice(model, zeros(host_factory()), zeros(host_factory()));
  const SharedBuffer input(4096);
  const SharedBuffer output(4096);
  const auto before = count_descriptors();
  for (const auto& factory : {model.factory("opencl"), host_factory()}) {
    output.floats()[8] = 0;
    EXPECT_EQ(run_twice(model, imported(factory, input.from(16)), imported(factory, output.from(32))), 0);
    EXPECT_EQ(output.floats()[8], -2);
  }
  EXPECT_EQ(count_descriptors(), before);
}

TEST_P(DmaBufImport, HoldsTwoTensorsInOneBuffer) {
  const Model model = load_on(GetParam());
  TensorHandle whole(model.factory("opencl"), float_info({8}));
  whole.import(SharedBuffer(4096).from(0));
  EXPECT_EQ(run_twice(model, whole.sub_tensor({4}, Shape{0}), whole.sub_tensor({4}, Shape{4})), 0);
}

TEST_P(DmaBufImport, ServesAsTheArena) {
  const auto allocator = std::make_shared<SharedAllocator>(dma_buf);
  const Model model = load_on(GetParam(), {.allocators = {{"opencl", allocator}}});
  const SharedBuffer buffer(4096);
  EXPECT_EQ(run_twice(model, imported(host_factory(), buffer.from(4)), imported(host_factory(), buffer.from(36))), 32);
}

TEST(DmaBufImport, IsNeverMadeThroughTheHostsMapping) {
  const SharedBuffer buffer(4096);
  for (const char* mock : {"caching", "refusing"}) {
    const Model model = load_on(mock);
    const auto before = count_descriptors();
    EXPECT_THROW(TensorHandle(model.factory("opencl"), float_info({4})).import(buffer.from(0)), Error);
    EXPECT_EQ(count_descriptors(), before);
    EXPECT_EQ(run_twice(model, imported(host_factory(), buffer.from(0)), zeros(model.factory("opencl"))), 16);
  }
}

TEST(ProtectedImport, NeedsTheArmExtension) {
  const LoadOptions options = {.allocators = {{"opencl", std::make_shared<SharedAllocator>(dma_buf_protected)}},
                               .protected_mode = true};
  EXPECT_TRUE(fails_with("cannot work in protected memory", [&] { load_on("khr", options); }));
  const Model model = load_on("arm", options);
  const SharedBuffer buffer(4096);
  buffer.floats()[0] = 3;
  Session session = model.session();
  session.bind_input(0, imported(model.factory("opencl"), buffer.from(0, dma_buf_protected)));
  session.bind_output(0, imported(model.factory("opencl"), buffer.from(16, dma_buf_protected)));
  session.run();
  EXPECT_EQ(buffer.floats()[4], -3);
}

template <class Value>
Value queue_info(const Model& model, cl_command_queue_info name) {
  Value value{};
  clGetCommandQueueInfo(static_cast<cl_command_queue>(model.factory("opencl")->context()), name, sizeof(Value),
                        static_cast<void*>(&value), nullptr);
  return value;
}

TEST(DeviceImport, TakesTheCallersBuffer) {
  const Model model = load_on("");
  const auto make = [](cl_context context, cl_mem_flags flags) {
    return std::shared_ptr<_cl_mem>(clCreateBuffer(context, flags, 32, nullptr, nullptr), clReleaseMemObject);
  };
  const auto import = [&](const std::shared_ptr<_cl_mem>& buffer, size_t offset) {
    return imported(model.factory("opencl"), ExternalMemory::device(buffer.get(), offset, 16));
  };
  auto* context = queue_info<cl_context>(model, CL_QUEUE_CONTEXT);
  const std::shared_ptr<_cl_mem> buffer = make(context, CL_MEM_READ_WRITE);
  EXPECT_EQ(import(buffer, 16).native().native, buffer.get());
  EXPECT_EQ(run_twice(model, import(buffer, 0), import(buffer, 16)), 0);
  EXPECT_TRUE(fails_with("has 32 bytes", [&] { import(buffer, 32); }));
  EXPECT_TRUE(fails_with("imported as read-only", [&] { import(make(context, CL_MEM_READ_ONLY), 0); }));

  auto* device_id = queue_info<cl_device_id>(model, CL_QUEUE_DEVICE);
  const std::shared_ptr<_cl_context> other(clCreateContext(nullptr, 1, &device_id, nullptr, nullptr, nullptr),
                                           clReleaseContext);
  EXPECT_TRUE(fails_with("another context", [&] { import(make(other.get(), CL_MEM_READ_WRITE), 0); }));
}

TEST(DeviceImport, PassesTensorsBetweenModels) {
  const Model first = load_on("discrete");
  const Model second = load_on("discrete");
  EXPECT_EQ(run_twice(second, zeros(first.factory("opencl")), zeros(first.factory("opencl"))), 0);
  EXPECT_EQ(
      run_twice(load(chain({4}, {UnaryFunction::neg})), zeros(first.factory("opencl")), zeros(first.factory("opencl"))),
      32);
}

template <class Result>
auto mock_function(const char* name) {
  cl_platform_id platform = nullptr;
  EXPECT_EQ(clGetPlatformIDs(1, &platform, nullptr), CL_SUCCESS);
  return reinterpret_cast<Result (*)()>(clGetExtensionFunctionAddressForPlatform(platform, name));
}

TEST(Upload, OverlapsAnAsynchronousRun) {
  const Model model = load_on("stalled");
  const auto factory = model.factory("opencl");
  const auto take_gate = mock_function<cl_event>("takeGate");
  const std::array frames = {filled(factory, {4}, Floats(4, 1)), zeros(factory)};
  const TensorHandle y = zeros(factory);
  Session session = model.session();
  session.bind_output(0, y);
  for (int frame = 1; frame <= 3; ++frame) {
    session.bind_input(0, frames[(frame - 1) % 2]);
    std::future<void> running = session.run_async();
    const auto has_ended = [&] { return running.wait_for(std::chrono::milliseconds(1)) == std::future_status::ready; };
    cl_event gate = nullptr;
    while (gate == nullptr && !has_ended()) gate = take_gate();
    ASSERT_NE(gate, nullptr);

    const Floats next(4, static_cast<float>(frame + 1));
    frames[frame % 2].copy_from(std::as_bytes(std::span(next)));
    EXPECT_EQ(contents(frames[frame % 2]), next);
    EXPECT_FALSE(has_ended());
    clSetUserEventStatus(gate, CL_COMPLETE);
    clReleaseEvent(gate);
    running.get();
    EXPECT_EQ(contents(y), Floats(4, static_cast<float>(-frame)));
  }
}

TEST(Copies, OfAnySizeArriveWholeOnManyThreads) {
  const auto factory = load_on("discrete").factory("opencl");
  const auto arrive = [&](float first) {
    constexpr int64_t in_mebibyte = 1 << 18;
    for (const int64_t count : {in_mebibyte, int64_t{1}, in_mebibyte + 1, int64_t{999}, 3 * in_mebibyte}) {
      Floats expected(count + 2, -1);
      const TensorHandle whole = filled(factory, {count + 2}, expected);
      const TensorHandle inside = whole.sub_tensor({count}, Shape{1});
      const std::span<float> values = std::span(expected).subspan(1, count);
      std::iota(values.begin(), values.end(), first);
      inside.copy_from(std::as_bytes(values));
      Floats copy(count);
      inside.copy_to(std::as_writable_bytes(std::span(copy)));
      EXPECT_TRUE(std::ranges::equal(copy, values)) << count;
      EXPECT_TRUE(std::ranges::equal(whole.map(Access::read).values<float>(), expected)) << count;
    }
  };
  std::vector<std::jthread> threads;
  for (const float first : {0.0F, 1e6F, 2e6F, 3e6F}) threads.emplace_back(arrive, first);
}

TEST(Copies, ThatAreSmallShareOnePinnedBuffer) {
  const auto factory = load_on("discrete").factory("opencl");
  const auto count_pinned = mock_function<int>("countPinned");
  const int before = count_pinned();
  const auto pinned_after_copies = [&](int64_t count) {
    Floats values(count);
    const TensorHandle handle = filled(factory, {count}, values);
    handle.copy_from(std::as_bytes(std::span(values)));
    handle.copy_to(std::as_writable_bytes(std::span(values)));
    return count_pinned() - before;
  };
  EXPECT_EQ(pinned_after_copies(1 << 20), 0);
  EXPECT_EQ(pinned_after_copies(1000), 1);
  EXPECT_EQ(pinned_after_copies(10), 1);
}

TEST(Copies, OfFaultsDoNotBlockTheDriver) {
  Builder builder;
  const ValueId table = builder.constant(Tensor({2}, Floats{5, 6}));
  builder.output("y", builder.add(op::Gather{}, {table, builder.input("index", {DataType::int32, {1}})}));
  const Model model = load_on("discrete", {}, builder.finish());
  const auto pick = [&](int32_t index) { return contents(model.run({Tensor({1}, std::vector{index})})[0]); };
  EXPECT_TRUE(fails_with("check the model's inputs", [&] { pick(2); }));
  EXPECT_EQ(pick(1), Floats{6});
}

TEST(Device, ThatIsAbsentIsAnError) {
  EXPECT_TRUE(fails_with("no OpenCL driver has a device", [] { load_on("absent"); }));
}

TEST(Device, ThatIsFullIsAnErrorUntilThereIsRoom) {
  const Model model = load_on("full");
  const auto run = [&] { run_twice(model, zeros(host_factory()), zeros(host_factory())); };
  EXPECT_TRUE(fails_with("the device is out of memory", run));
  setenv("TENON_MOCK_DEVICE", "", 1);
  run();
}

}  // namespace
}  // namespace tenon::testing
