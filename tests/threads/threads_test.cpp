// What several threads may do at once.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <latch>
#include <set>
#include <thread>

#include "conformance/case.hpp"
#include "support/errors.hpp"
#include "support/networks.hpp"
#include "support/runs.hpp"
#include "tenon/runtime/model.hpp"

namespace tenon::testing {
namespace {

/// Calls `work(index)` on that many threads, which start together.
void side_by_side(int count, const std::function<void(int)>& work) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) {
    threads.emplace_back([&, index] {
      start.arrive_and_wait();
      work(index);
    });
  }
}

/// A caller's pool that gives each task a new thread.
void thread_for_each(int count, const std::function<void(int)>& task) { side_by_side(count, task); }

std::optional<ErrorCode> code_of(const std::exception_ptr& error) try {
  if (error) std::rethrow_exception(error);
  return std::nullopt;
} catch (const Error& thrown) {
  return thrown.code();
}

Tensor ramp(Shape shape) {
  Tensor tensor(float_info(std::move(shape)));
  int count = 0;
  for (float& value : tensor.values<float>()) value = static_cast<float>(count++ % 17 - 8) / 8;
  return tensor;
}

/// Two convolutions, which are worth several threads from about 16 by 16 pixels.
Graph convolutions(int64_t size) {
  Builder builder;
  ValueId value = builder.input("x", float_info({1, size, size, 8}));
  value = builder.add(op::Conv{}, {value, builder.constant(ramp({32, 1, 1, 8}))});
  builder.output("y", builder.add(op::Conv{}, {value, builder.constant(ramp({8, 2, 2, 32}))}));
  return builder.finish();
}

std::vector<Tensor> picture(int64_t size) { return {ramp({1, size, size, 8})}; }

Bits on_one_thread(int64_t size) { return bits_of_run(load(convolutions(free_dim), {.threads = 1}), picture(size)); }

TEST(Model, GivesEightThreadsTheBitsThatItGivesOne) {
  const Bits expected = on_one_thread(24);
  for (const LoadOptions& options : {LoadOptions{.threads = 1}, LoadOptions{.threads = 8},
                                     LoadOptions{.threads = 3, .parallel_for = thread_for_each}}) {
    const Model model = load(convolutions(24), options);
    side_by_side(8, [&](int) {
      for (int round = 0; round < 3; ++round) EXPECT_TRUE(bits_of_run(model, picture(24)) == expected);
    });
  }
}

TEST(Model, CompilesMoreShapesThanItCachesForManyThreads) {
  constexpr int sizes = 20;
  std::vector<Bits> expected(sizes);
  for (int index = 0; index < sizes; ++index) expected[index] = on_one_thread(2 + index);
  const Model model = load(convolutions(free_dim), {.threads = 2});
  side_by_side(4, [&](int thread) {
    for (int turn = 0; turn < sizes; ++turn) {
      const int index = (turn * 3 + thread * 5) % sizes;
      EXPECT_TRUE(bits_of_run(model, picture(2 + index)) == expected[index]) << index;
    }
  });
}

TEST(Model, KeepsEachSessionsLoopsAndVariablesApart) {
  const Model model = load(counter());
  side_by_side(4, [&](int thread) {
    const Tensor count({}, std::vector<int64_t>{thread + 1});
    Session session = model.session();
    session.bind_input(0, count);
    for (int round = 0; round < 10; ++round) session.run();
    EXPECT_EQ(contents(session.output(0)), Floats{10.0F * static_cast<float>(thread + 1)});
  });
}

TEST(Model, LoadsBesideOthers) {
  const Graph shared = convolutions(8);
  const std::vector<Tensor> garment{Tensor({DataType::int8, {1, 28, 28, 1}})};
  std::vector<Bits> results(8);
  side_by_side(8, [&](int thread) {
    results[thread] = thread % 2 == 0 ? bits_of_run(load(std::filesystem::path(SAMPLE_MODEL)), garment)
                                      : bits_of_run(load(shared), picture(8));
  });
  const std::array expected{bits_of_run(load(std::filesystem::path(SAMPLE_MODEL)), garment), on_one_thread(8)};
  for (int thread = 0; thread < 8; ++thread) EXPECT_TRUE(results[thread] == expected[thread % 2]) << thread;
}

TEST(Model, LastsAsLongAsItsSessions) {
  const Bits expected = on_one_thread(24);
  std::optional<Model> model = load(convolutions(free_dim), {.threads = 2});
  std::array<std::optional<Session>, 3> sessions;
  for (std::optional<Session>& session : sessions) session = model->session();
  side_by_side(4, [&](int thread) {
    if (thread == 3) return model.reset();
    EXPECT_TRUE(bits_of_run(*sessions[thread], picture(24), 1) == expected);
    sessions[thread].reset();
  });
}

TEST(Session, RefusesEveryCallThatMeetsARun) {
  std::function<void()> meanwhile;
  const auto pool = [&](int count, const std::function<void(int)>& task) {
    side_by_side(1, [&](int) { meanwhile(); });
    thread_for_each(count, task);
  };
  const Model model = load(convolutions(24), {.threads = 2, .parallel_for = pool});
  Session session = model.session();
  Tensor other = ramp({1, 24, 24, 8});
  const TensorHandle handle(host_factory(), other.info());
  const std::function<void()> calls[] = {[&] { session.bind_input(0, other); },
                                         [&] { session.bind_input(0, handle); },
                                         [&] { session.bind_output(0, other.bytes()); },
                                         [&] { session.bind_output(0, handle); },
                                         [&] { session.unbind(); },
                                         [&] { session.output_info(0); },
                                         [&] { session.describe(); },
                                         [&] { session.is_prepared(); },
                                         [&] { session.prepare(); },
                                         [&] { session.run(); },
                                         [&] { session.run_async(); },
                                         [&] { session.profile(); },
                                         [&] { session.reset(); },
                                         [&] { session.output(0); },
                                         [&] { session.stats(); }};
  int meetings = 0;
  meanwhile = [&] {
    for (const auto& call : calls) EXPECT_TRUE(fails_with("still running", call)) << &call - calls;
    EXPECT_EQ(session.input_index("x") + session.output_index("y"), 0);
    ++meetings;
  };
  EXPECT_TRUE(bits_of_run(session, picture(24), 1) == on_one_thread(24));
  EXPECT_GT(meetings, 0);
}

TEST(Session, CountsEachRunThatItAcceptsFromTwoThreads) {
  const Tensor one({}, std::vector<int64_t>{1});
  Session session = load(counter()).session();
  side_by_side(2, [&](int) {
    for (int accepted = 0; accepted < 200;) {
      try {
        session.bind_input(0, one);
        session.run();
        ++accepted;
      } catch (const Error& error) {
        ASSERT_TRUE(std::string_view(error.what()).starts_with("the session is still running")) << error.what();
        std::this_thread::yield();
      }
    }
  });
  EXPECT_EQ(contents(session.output(0)), Floats{400});
}

TEST(Session, IsCancelledFromAnotherThread) {
  const Tensor for_ever({}, std::vector<int64_t>{int64_t{1} << 62});
  Session session = load(counter()).session();
  session.bind_input(0, for_ever);
  std::latch running(1);
  const auto announce = [&] {
    if (!running.try_wait()) running.count_down();
    return false;
  };
  side_by_side(2, [&](int thread) {
    if (thread == 0) {
      EXPECT_TRUE(fails_with("cancelled", [&] { session.run({.should_stop = announce}); }));
    } else {
      running.wait();
      session.cancel();
    }
  });
}

TEST(Session, IsCancelledWithinALongStepOnOtherThreads) {
  const Tensor x(float_info({1, 511, 511, 1}));
  Builder builder;
  builder.output("y",
                 builder.add(op::Conv{}, {builder.input("x", x.info()), builder.constant(ramp({1, 256, 256, 1}))}));
  std::optional<Session> session;
  const auto pool = [&](int count, const std::function<void(int)>& task) {
    session->cancel();
    thread_for_each(count, task);
  };
  session = load(builder.finish(), {.threads = 2, .parallel_for = pool}).session();
  Floats y(size_t{256} * 256, 1);
  session->bind_input(0, x);
  session->bind_output(0, std::as_writable_bytes(std::span(y)));
  EXPECT_TRUE(fails_with("cancelled", [&] { session->run(); }));
  EXPECT_EQ(std::ranges::count(y, 1), y.size());
}

/// A session of `counter` that adds 1 in each run.
class Asynchronous : public ::testing::Test {
 protected:
  void SetUp() override { session->bind_input(0, first_count); }

  // NOLINTBEGIN(*-non-private-member-variables-in-classes)
  std::latch finished{1};
  std::unique_ptr<Session> session = std::make_unique<Session>(load(counter()).session());
  // NOLINTEND(*-non-private-member-variables-in-classes)

 private:
  static inline const Tensor first_count{{}, std::vector<int64_t>{1}};
};

TEST_F(Asynchronous, RunsFreeTheSessionBeforeTheirFuturesAreReady) {
  for (int round = 1; round <= 50; ++round) {
    session->run_async().get();
    ASSERT_EQ(contents(session->output(0)), Floats{static_cast<float>(round)});
  }
}

TEST_F(Asynchronous, CallbackIsGivenTheError) {
  EXPECT_TRUE(fails_with("is empty", [&] { session->run_async({}, {}); }));
  std::optional<ErrorCode> code;
  session->unbind();
  session->run_async({}, [&](const std::exception_ptr& error) { code = code_of(error); });
  session.reset();
  EXPECT_EQ(code, ErrorCode::invalid_argument);
}

TEST_F(Asynchronous, CallbackStartsTheNextRunAndDestroysTheSession) {
  Floats seen;
  const Session::Completion done = [&](const std::exception_ptr& error) {
    EXPECT_FALSE(error);
    seen.push_back(contents(session->output(0)).at(0));
    if (seen.size() < 3) return session->run_async({}, done);
    session.reset();
    finished.count_down();
  };
  session->run_async({}, done);
  finished.wait();
  EXPECT_EQ(seen, (Floats{1, 2, 3}));
}

TEST_F(Asynchronous, CallbackDestroysTheSessionWithARunStillToDo) {
  int completions = 0;
  session->run_async({}, [&](const std::exception_ptr&) {
    session->run_async({}, [&](const std::exception_ptr& error) { completions += error ? 0 : 1; });
    session.reset();
    EXPECT_EQ(completions, 1);
    finished.count_down();
  });
  finished.wait();
}

TEST_F(Asynchronous, DestroyingTheSessionEndsAnEndlessChain) {
  std::optional<ErrorCode> code;
  const Session::Completion done = [&, own = session.get()](const std::exception_ptr& error) {
    code = code_of(error);
    if (!code) own->run_async({}, done);
  };
  session->run_async({}, done);
  session.reset();
  EXPECT_EQ(code, ErrorCode::cancelled);
}

TEST_F(Asynchronous, RunsGoOnInAChildAfterFork) {
  session->run_async().get();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    session->run_async().get();
    const Floats total = contents(session->output(0));
    session.reset();
    _exit(total == Floats{2} ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(CallersPool, ThatThrowsEndsOnlyThatRun) {
  bool is_full = true;
  const auto pool = [&](int count, const std::function<void(int)>& task) {
    if (std::exchange(is_full, false)) throw Error(ErrorCode::backend, "the queue is full");
    thread_for_each(count, task);
  };
  Session session = load(convolutions(24), {.threads = 2, .parallel_for = pool}).session();
  EXPECT_TRUE(fails_with("the queue is full", [&] { bits_of_run(session, picture(24), 1); }));
  EXPECT_TRUE(bits_of_run(session, picture(24), 1) == on_one_thread(24));
}

/// Whether the case runs as several tasks. A thread for each makes any two that touch the same bytes a race, however
/// the system schedules them.
bool splits_into_tasks(const conformance::Case& test) {
  bool was_split = false;
  const auto pool = [&](int count, const std::function<void(int)>& task) {
    was_split = true;
    thread_for_each(count, task);
  };
  const Bits borrowed = bits_of_run(load(test.graph, {.threads = 4, .parallel_for = pool}), test.inputs);
  EXPECT_TRUE(!was_split || bits_of_run(load(test.graph, {.threads = 4}), test.inputs) == borrowed) << to_string(test);
  return was_split;
}

TEST(Kernels, ShareNoBytesBetweenTasks) {
  std::set<std::string_view> split;
  for (const conformance::Family& family : conformance::all_families()) {
    for (const conformance::Flavor flavor : family.flavors) {
      for (int seed = 0; seed < std::min(family.cases, 6); ++seed) {
        if (splits_into_tasks(generate(family, flavor, seed))) split.insert(family.name);
      }
    }
  }
  for (const char* name : {"large_chain", "wide_conv", "batched_matmul", "elementwise_chain"}) {
    EXPECT_TRUE(split.contains(name)) << name;
  }
}

/// One node, whose operands are inputs but for the one at `constant`.
conformance::Case one_node(const Operator& op, const std::vector<Shape>& shapes, std::optional<size_t> constant = {}) {
  Builder builder;
  std::vector<Tensor> inputs;
  std::vector<ValueId> operands;
  operands.reserve(shapes.size());
  for (const Shape& shape : shapes) {
    operands.push_back(operands.size() == constant
                           ? builder.constant(ramp(shape))
                           : builder.input(std::to_string(operands.size()), inputs.emplace_back(ramp(shape)).info()));
  }
  builder.output("y", builder.add_many(op, operands).front());
  return {builder.finish(), std::move(inputs)};
}

// The generated cases of these are too small for threads.
TEST(Kernels, OfLargeLayersShareNoBytesEither) {
  EXPECT_TRUE(splits_into_tasks(one_node(op::Recurrent{}, {{8, 9, 128}, {128, 32}, {9, 32}, {9, 32}}, 1)));
  EXPECT_TRUE(splits_into_tasks(one_node(op::Attention{}, {{3, 64, 32}, {3, 64, 32}, {3, 64, 32}})));
  EXPECT_TRUE(splits_into_tasks(one_node(op::Norm{{1}}, {{300, 300}})));
  EXPECT_TRUE(splits_into_tasks(one_node(op::Norm{{1, 2}}, {{1, 48, 48, 32}})));
  for (const int64_t size : {10, 34}) {
    const conformance::Case winograd = one_node(op::Conv{}, {{1, size, size, 64}, {64, 3, 3, 64}}, 1);
    Session session = load(winograd.graph, {.threads = 4}).session();
    session.bind_input(0, winograd.inputs[0]);
    EXPECT_NE(session.profile().steps.at(0).kernel.find("winograd"), std::string::npos) << size;
    EXPECT_TRUE(splits_into_tasks(winograd));
  }
}

}  // namespace
}  // namespace tenon::testing
