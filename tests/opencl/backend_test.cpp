// What is particular to this backend. The tests in "backends" compare each of its operators with ref's.
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <limits>
#include <random>

#include "conformance/check.hpp"
#include "opencl/device.hpp"
#include "opencl/driver.hpp"
#include "opencl/networks.hpp"
#include "opencl/opencl.hpp"
#include "support/errors.hpp"
#include "tenon/runtime/model.hpp"

namespace tenon::opencl {
namespace {

using testing::fails_with;

TensorInfo int8(Shape shape, float scale = 0.05F, int32_t zero_point = 0) {
  return {DataType::int8, std::move(shape), {scale, zero_point}};
}

Tensor random_bytes(const TensorInfo& info, uint32_t seed) {
  Tensor tensor(info);
  std::mt19937 random(seed);
  std::ranges::generate(tensor.bytes(), [&] { return static_cast<std::byte>(random()); });
  return tensor;
}

bool same_bytes(const Tensor& a, const Tensor& b) { return std::ranges::equal(a.bytes(), b.bytes()); }

/// x + hard_swish(conv(relu(conv(x)))), with a free height.
Graph residual_block(int64_t channels) {
  Builder builder;
  const ValueId x = builder.input("x", int8({1, free_dim, 5, channels}, 0.05F, 3));
  const auto conv = [&](ValueId input, int64_t size, float scale) {
    const ValueId weights = builder.constant(random_bytes(int8({channels, size, size, channels}, 0.002F), size));
    return builder.add(op::Conv{{.padding = PaddingRule::same_upper}}, {input, weights}, int8({}, scale, -7).element());
  };
  const ValueId first = conv(x, 3, 0.1F);
  const ValueId second = conv(builder.add(op::Unary{UnaryFunction::clamp, 0, 6}, {first}), 1, 0.03F);
  const ValueId activated = builder.add(op::Unary{UnaryFunction::hard_swish}, {second});
  builder.output("y", builder.add(op::Binary{BinaryFunction::add}, {x, activated}));
  return builder.finish();
}

// A low picture has its reductions split, and a tall one has tiles, the last of them partial.
TEST(Fusion, KeepsEveryRounding) {
  for (const int64_t channels : {7, 32}) {
    const Model reference = load(residual_block(channels), {.backends = {"ref"}});
    const Model model = load(residual_block(channels), {.backends = {"opencl"}});
    for (const int64_t height : {2, 301}) {
      const Tensor x = random_bytes(int8({1, height, 5, channels}), 1);
      EXPECT_TRUE(same_bytes(model.run({x})[0], reference.run({x})[0])) << channels << " channels, height " << height;
    }
  }
}

TEST(Sessions, RunOnManyThreads) {
  const Model reference = load(residual_block(7), {.backends = {"ref"}});
  const Model model = load(residual_block(7), {.backends = {"opencl"}});
  const auto agrees = [&](uint32_t seed) {
    Session session = model.session();
    bool same = true;
    for (uint32_t run = 0; run < 8; ++run) {
      const Tensor x = random_bytes(int8({1, run % 4 < 2 ? 2 : 301, 5, 7}), seed + run);
      Tensor y(x.info());
      session.bind_input(0, x);
      session.bind_output(0, y.bytes());
      session.run();
      same = same && same_bytes(y, reference.run({x})[0]);
    }
    return same;
  };
  std::vector<std::future<bool>> threads;
  for (const uint32_t seed : {100, 200, 300}) threads.push_back(std::async(std::launch::async, agrees, seed));
  for (std::future<bool>& thread : threads) EXPECT_TRUE(thread.get());
}

TEST(Sessions, RunWhileTheNextFramesUploadIsHeldUp) {
  Network net;
  const conformance::Case test = net.finish({net.apply(UnaryFunction::neg, net.input({8}))});
  const Model model = load(test.graph, {.backends = {"opencl"}});
  const auto on_device = [&] {
    TensorHandle handle(model.factory("opencl"), test.inputs[0].info());
    handle.allocate();
    return handle;
  };
  const TensorHandle current = on_device();
  const TensorHandle next = on_device();
  const TensorHandle result = on_device();
  Session session = model.session();
  session.bind_input(0, current);
  session.bind_output(0, result);
  current.copy_from(test.inputs[0].bytes());
  session.run();

  const cl::CommandQueue transfers(static_cast<cl_command_queue>(model.factory("opencl")->context()), true);
  cl::UserEvent gate(transfers.getInfo<CL_QUEUE_CONTEXT>());
  const std::vector<cl::Event> waits{gate};
  ASSERT_EQ(transfers.enqueueBarrierWithWaitList(&waits), CL_SUCCESS);
  std::future<void> uploading = std::async(std::launch::async, [&] { next.copy_from(test.inputs[0].bytes()); });
  std::future<void> running = session.run_async();
  EXPECT_EQ(running.wait_for(std::chrono::minutes(1)), std::future_status::ready);
  gate.setStatus(CL_COMPLETE);
  running.get();
  uploading.get();

  session.bind_input(0, next);
  session.run();
  Tensor y(result.info());
  result.copy_to(y.bytes());
  EXPECT_TRUE(same_bytes(y, conformance::reference_outputs(test)[0]));
}

TEST(Executor, FollowsTheFramesMemory) {
  const TensorInfo info = {DataType::float32, {1}};
  const std::unique_ptr<Backend> backend = make_backend({});
  MemoryGroup memory(backend->factory());
  Network net;
  const Graph graph = net.finish({net.apply(UnaryFunction::neg, net.input(info.shape))}).graph;
  const std::unique_ptr<Program> program = backend->compile(graph, memory);
  memory.plan();
  const TensorHandle pool = memory.make_pool();
  const std::unique_ptr<Executor> executor = program->instantiate();
  for (const float value : {1.0F, 2.0F, 3.0F}) {
    TensorHandle x(backend->factory(), info);
    TensorHandle y(backend->factory(), info);
    x.allocate();
    y.allocate();
    x.map(Access::write).values<float>()[0] = value;
    executor->run({{&x, 1}, {&y, 1}, pool});
    EXPECT_EQ(y.map(Access::read).values<float>()[0], -value);
  }
}

TEST(Products, AddABiasAtTheEndOfItsRange) {
  constexpr int32_t largest = std::numeric_limits<int32_t>::max();
  Builder builder;
  const ValueId x = builder.input("x", int8({1, 1}, 1));
  const ValueId weights = builder.constant(Tensor({1, 2}, std::vector<int8_t>{100, -100}, {1, 0}));
  const ValueId bias = builder.constant(Tensor({2}, std::vector<int32_t>{largest, -largest}));
  builder.output("y", builder.add(op::MatMul{}, {x, weights, bias}, int8({}, 0x1p25F).element()));
  const Tensor input({1, 1}, std::vector<int8_t>{100});
  const Tensor y = load(builder.finish(), {.backends = {"opencl"}}).run({input})[0];
  EXPECT_TRUE(std::ranges::equal(y.values<int8_t>(), std::vector<int8_t>{64, -64}));
}

TEST(Products, SumBeyond32Bits) {
  constexpr int64_t depth = 1 << 18;
  Builder builder;
  const ValueId weights = builder.constant(Tensor({depth, 1}, std::vector<int8_t>(depth, -128), {1, 0}));
  builder.output(
      "y", builder.add(op::MatMul{}, {builder.input("x", int8({1, depth}, 1)), weights}, int8({}, 0x1p26F).element()));
  const Tensor input({1, depth}, std::vector<int8_t>(depth, -128));
  EXPECT_EQ(load(builder.finish(), {.backends = {"opencl"}}).run({input})[0].values<int8_t>()[0], 64);
}

// A GPU runs them in one wave, and each splits its sums across a barrier.
TEST(Products, RunSideBySide) {
  Network net;
  const ValueId x = net.input({1, 1, 1, 100});
  std::vector<ValueId> outputs;
  for (const int64_t channels : {16, 16, 8, 8}) {
    const ValueId bias = net.builder().constant(Tensor({channels}, std::vector<float>(channels, 0.5F)));
    const Tensor weights = random_bytes(int8({channels, 1, 1, 100}, 0.002F), outputs.size());
    outputs.push_back(net.compute(op::Conv{}, {x, net.builder().constant(weights), bias}));
  }
  const conformance::Case test = net.finish(outputs);
  EXPECT_EQ(conformance::find_fault(*make_backend({}), test, conformance::reference_outputs(test), {2e-5, 5e-5}),
            std::nullopt);
}

TEST(Faults, AreReportedAndThenForgotten) {
  Builder builder;
  const ValueId index = builder.add(
      op::Binary{BinaryFunction::div},
      {builder.constant(Tensor({1}, std::vector<int64_t>{4})), builder.input("divisor", {DataType::int64, {1}})});
  builder.output("y", builder.add(op::Gather{}, {builder.constant(Tensor({3}, std::vector<float>{5, 6, 7})), index}));
  Session session = load(builder.finish(), {.backends = {"opencl"}}).session();
  const auto run = [&](int64_t divisor) {
    const Tensor input({1}, std::vector{divisor});
    session.bind_input(0, input);
    session.run();
    return *static_cast<const float*>(session.output(0).data);
  };
  EXPECT_TRUE(fails_with("an index is outside an axis of size 3", [&] { run(1); }));
  EXPECT_EQ(run(2), 7);
  EXPECT_TRUE(fails_with("divided by zero", [&] { run(0); }));
  EXPECT_EQ(run(-2), 6);
}

TEST(Arena, HoldsOneTensorForARowOfElementwiseSteps) {
  Network net;
  ValueId x = net.input({64, 64});
  for (int step = 0; step < 40; ++step) x = net.apply(UnaryFunction::neg, x);
  const std::unique_ptr<Backend> backend = make_backend({});
  MemoryGroup memory(backend->factory());
  const std::unique_ptr<Program> program = backend->compile(net.finish({x}).graph, memory);
  memory.plan();
  EXPECT_GT(program->steps().size(), 2);
  EXPECT_EQ(memory.pool_bytes(), 64 * 64 * sizeof(float));
}

TEST(Profile, TimesEachKernelOnTheCallersQueueToo) {
  const conformance::Case test = squeeze_and_excite(false);
  const auto callers = Device::open();
  Session session =
      load(test.graph, {.backends = {"opencl"}, .options = {{"opencl.queue", NativeObject{callers->context()}}}})
          .session();
  session.bind_input(0, test.inputs[0]);
  Tensor y(session.output_info(0));
  session.bind_output(0, y.bytes());
  size_t nodes = 0;
  for (const Profile::Step& step : session.profile(3).steps) {
    if (step.backend != "opencl") continue;
    EXPECT_GT(step.seconds, 0) << step.kernel;
    nodes += step.nodes.size();
  }
  EXPECT_EQ(nodes, test.graph.nodes.size());
  session.run();
  EXPECT_EQ(conformance::difference(y, conformance::reference_outputs(test)[0], {2e-5, 5e-5}), std::nullopt);
}

TEST(Options, AreChecked) {
  const auto refused = [](std::string_view reason, const std::string& key, const std::string& value) {
    return fails_with(reason, [&] { make_backend({.own = {{key, value}}}); });
  };
  EXPECT_TRUE(refused("must be fp32 or fp16", "precision", "bf16"));
  EXPECT_TRUE(refused("power of two", "group_size", "48"));
  EXPECT_TRUE(refused("the device takes at most", "group_size", "1048576"));
}

}  // namespace
}  // namespace tenon::opencl
