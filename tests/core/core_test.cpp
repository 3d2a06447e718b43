#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <csignal>
#include <thread>

#include "core/thread_pool.hpp"
#include "support/errors.hpp"
#include "tenon/core/tensor.hpp"
#include "tenon/core/write_atomically.hpp"

namespace tenon {
namespace {

using testing::fails_with;

Half half_from_bits(int bits) { return std::bit_cast<Half>(static_cast<uint16_t>(bits)); }

TEST(Half, HoldsTheValuesThatTheStandardDefines) {
  for (int bits = 0; bits < 0x7C00; ++bits) {
    const int exponent = bits >> 10;
    const auto fraction = static_cast<float>(bits & 0x3FF);
    const float value = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    ASSERT_EQ(static_cast<float>(half_from_bits(bits)), value);
    ASSERT_EQ(Half(-value).bits, bits | 0x8000);
  }
  EXPECT_TRUE(std::isnan(static_cast<float>(Half(NAN))));
  EXPECT_EQ(static_cast<float>(Half(65520.0F)), INFINITY);
}

TEST(Half, RoundsToTheNearestAndTiesToEven) {
  for (int bits = 0; bits < 0x7BFF; ++bits) {
    const float halfway = (static_cast<float>(half_from_bits(bits)) + static_cast<float>(half_from_bits(bits + 1))) / 2;
    ASSERT_EQ(Half(halfway).bits, bits + bits % 2);
    ASSERT_EQ(Half(std::nextafter(halfway, 0.0F)).bits, bits);
    ASSERT_EQ(Half(std::nextafter(halfway, INFINITY)).bits, bits + 1);
  }
}

TEST(Tensor, RefusesWhatDoesNotFit) {
  EXPECT_TRUE(fails_with("takes 24 bytes, not 8", [] { Tensor({2, 3}, std::vector<float>{1, 2}); }));
  EXPECT_TRUE(fails_with("holds float32, not int32", [] { Tensor({1}, std::vector<float>{1}).values<int32_t>(); }));
  EXPECT_TRUE(fails_with("2^48", [] { element_count(Shape{int64_t{1} << 40, 0, int64_t{1} << 40}); }));
  EXPECT_TRUE(fails_with("positive and finite", [] { Quantization(0, 0); }));
}

TEST(ThreadPool, RunsEachTaskOnceForSeveralCallersAtOnce) {
  ThreadPool pool(3);
  std::atomic<int> faults = 0;
  const auto call_often = [&] {
    for (int round = 0; round < 2000; ++round) {
      std::vector<int> calls(round % 7);
      pool.run(static_cast<int>(calls.size()), [&](int index) { ++calls[index]; });
      for (const int count : calls) faults += count != 1;
    }
  };
  std::thread other(call_often);
  call_often();
  other.join();
  EXPECT_EQ(faults, 0);
}

TEST(ThreadPool, WakesWorkersThatHaveGoneToSleep) {
  ThreadPool pool(2);
  pool.run(2, [](int) {});
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  // Each task waits for the other, so one thread alone would never finish.
  std::atomic<int> arrived = 0;
  pool.run(2, [&](int) {
    ++arrived;
    while (arrived < 2) std::this_thread::yield();
  });
  EXPECT_EQ(arrived, 2);
}

TEST(ThreadPoolDeathTest, WorksAndEndsInAChildProcess) {
  auto pool = std::make_unique<ThreadPool>(3);
  pool->run(3, [](int) {});
  const auto in_child = [&] {
    std::atomic<int> calls = 0;
    pool->run(5, [&](int) { ++calls; });
    ThreadPool other(3);
    other.run(3, [](int) {});  // its threads take the handles that the parent's had
    pool.reset();
    std::_Exit(calls);
  };
  EXPECT_EXIT(in_child(), ::testing::ExitedWithCode(5), "");
}

TEST(WriteAtomicallyDeathTest, TheDraftOfAPrivateFileIsPrivateFromItsFirstByte) {
  const std::string path = ::testing::TempDir() + "private-" + std::to_string(getpid());
  const std::array pieces{std::as_bytes(std::span(path))};
  write_atomically(path, pieces);
  chmod(path.c_str(), 0600);
  // The first write passes the limit, and the signal's handler ends the process with the draft's permissions.
  const auto in_child = [&] {
    static const int draft = dup(STDERR_FILENO);  // the lowest number that is free
    close(draft);
    std::signal(SIGXFSZ, [](int) {
      struct stat status{};
      fstat(draft, &status);
      _exit(static_cast<int>(status.st_mode & 0377));
    });
    umask(0);
    const rlimit no_bytes{0, 0};
    setrlimit(RLIMIT_FSIZE, &no_bytes);
    write_atomically(path, pieces);
  };
  EXPECT_EXIT(in_child(), ::testing::ExitedWithCode(S_IWUSR), "");
  unlink(path.c_str());
}

}  // namespace
}  // namespace tenon
