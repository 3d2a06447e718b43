#include <gtest/gtest.h>

#include <chrono>
#include <thread>

#include "runtime/spies.hpp"
#include "support/errors.hpp"
#include "support/networks.hpp"
#include "tenon/runtime/model.hpp"

namespace tenon::testing {
namespace {

using namespace std::chrono_literals;

class Stopping : public ::testing::Test {
 protected:
  void SetUp() override {
    session_.bind_input(0, count_);
    EXPECT_EQ(count_on(3), Floats{3});
    count_.values<int64_t>()[0] = int64_t{1} << 62;
  }

  // The run that was stopped has left the variable alone.
  void TearDown() override { EXPECT_EQ(count_on(2), Floats{5}); }

  Session& session() { return session_; }

 private:
  Floats count_on(int64_t count) {
    count_.values<int64_t>()[0] = count;
    session_.run();
    return contents(session_.output(0));
  }

  Tensor count_{TensorInfo{DataType::int64}};
  Session session_ = load(counter()).session();
};

TEST_F(Stopping, ByTimeout) {
  EXPECT_TRUE(fails_with("timeout of 0.01 seconds", [&] { session().run({.timeout = 10ms}); }));
  EXPECT_TRUE(fails_with("has no value", [&] { session().output(0); }));
  try {
    session().run_async({.timeout = 10ms}).get();
    ADD_FAILURE() << "the run did not stop";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::timeout);
  }
}

TEST_F(Stopping, ByCancellingAnAsynchronousRun) {
  std::future<void> run = session().run_async();
  std::this_thread::sleep_for(10ms);
  session().cancel();
  EXPECT_TRUE(fails_with("cancelled", [&] { run.get(); }));
}

TEST_F(Stopping, ByCallback) {
  int questions = 0;
  EXPECT_TRUE(fails_with("cancelled", [&] { session().run({.should_stop = [&] { return ++questions == 2; }}); }));
  EXPECT_EQ(questions, 2);
}

TEST(Limits, AWatchedRunAllocatesNothingAndTakesNoLock) {
  Session session = load(three_steps({4}), {.threads = 1, .memory_limit = 1 << 20}).session();
  const Tensor x(float_info({4}));
  session.bind_input(0, x);
  const RunOptions options{.timeout = 1h, .should_stop = [] { return false; }};
  session.run(options);
  const int64_t before = count_allocations() + count_locks();
  session.run(options);
  EXPECT_EQ(count_allocations() + count_locks(), before);
}

TEST(Limits, TheCallersPoolCostsNoAllocationAndNoLock) {
  int jobs = 0;
  const auto pool = [&](int count, const std::function<void(int)>& task) {
    ++jobs;
    for (int index = 0; index < count; ++index) task(index);
  };
  Session session = load(three_steps({1 << 17}), {.threads = 4, .parallel_for = pool}).session();
  const Tensor x(float_info({1 << 17}));
  session.bind_input(0, x);
  session.run();
  jobs = 0;
  const int64_t before = count_allocations() + count_locks();
  session.run();
  EXPECT_EQ(count_allocations() + count_locks(), before);
  EXPECT_GT(jobs, 0);
}

TEST(Limits, AGraphHasOnlySoManyValues) {
  Builder builder;
  const Constant shared(Tensor(float_info({})));
  for (int value = 0; value < 1 << 21; ++value) builder.constant(float_info({}), shared);
  EXPECT_TRUE(fails_with("limit of 2097152 nodes and tensors", [&] { builder.scalar(1); }));
}

}  // namespace
}  // namespace tenon::testing
