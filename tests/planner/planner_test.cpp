#include "tenon/memory/planner.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <random>

#include "support/errors.hpp"
#include "tenon/tenon.hpp"

namespace tenon::testing {
namespace {

using Buffers = std::vector<Lifetime>;
using Offsets = std::vector<size_t>;

bool never() { return false; }
bool at_once() { return true; }

/// Some order of dropping the buffers onto each other gives every layout in which none could move down.
size_t smallest_arena_by_brute_force(const Buffers& buffers, int64_t duration) {
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  size_t smallest = std::numeric_limits<size_t>::max();
  std::vector<size_t> tops;
  do {
    tops.assign(duration, 0);
    for (const size_t index : order) {
      const auto [start, end, size] = buffers[index];
      const std::span below = std::span(tops).subspan(start, end - start);
      std::ranges::fill(below, std::ranges::max(below) + size);
    }
    smallest = std::min(smallest, std::ranges::max(tops));
  } while (std::ranges::next_permutation(order).found);
  return smallest;
}

/// Exactly `load` bytes live at every moment, but nothing says that they fit in as many.
Buffers evenly_loaded(std::mt19937& random, int64_t duration, size_t load, size_t largest) {
  Buffers buffers;
  std::vector<size_t> room(duration, load);
  for (int64_t time = 0; time < duration; ++time) {
    while (room[time] > 0) {
      const Lifetime buffer{time, std::min<int64_t>(time + 1 + random() % 3, duration),
                            std::min<size_t>(room[time], 1 + random() % largest)};
      for (int64_t moment = time; moment < buffer.end; ++moment) room[moment] -= buffer.size;
      buffers.push_back(buffer);
    }
  }
  return buffers;
}

/// Buffers that are cut from an arena of `capacity`, which they fill at every moment.
Buffers cut_from_arena(std::mt19937& random, int64_t duration, size_t capacity) {
  Buffers done;
  Buffers stack{{0, duration, capacity}};
  for (int64_t time = 1; time < duration; ++time) {
    auto place = stack.begin() + random() % stack.size();
    size_t room = 0;
    for (int count = 0; count < 2 && place != stack.end(); ++count, place = stack.erase(place)) {
      done.push_back({place->start, time, place->size});
      room += place->size;
    }
    for (size_t pieces = stack.size() < 6 ? 3 : 2; pieces > 0 && room > 0; --pieces) {
      const size_t size = pieces == 1 ? room : 1 + random() % room;
      place = stack.insert(place, {time, duration, size});
      room -= size;
    }
  }
  done.insert(done.end(), stack.begin(), stack.end());
  std::ranges::shuffle(done, random);
  return done;
}

// Five bytes live at once, yet no layout is that small.
const Buffers awkward{{0, 3, 3}, {0, 2, 2}, {2, 4, 1}, {2, 5, 1}, {3, 5, 2}, {3, 4, 1}, {4, 6, 2}, {5, 6, 3}};

TEST(Search, AgreesWithBruteForce) {
  std::mt19937 random(1);
  for (int round = 0; round < 300;) {
    const Buffers buffers = evenly_loaded(random, 5, 7, 5);
    if (buffers.size() > 8) continue;
    const size_t smallest = smallest_arena_by_brute_force(buffers, 5);
    const SearchResult result = search_offsets(buffers, std::nullopt, never);
    ASSERT_EQ(verify_plan(buffers, result.offsets).arena_bytes, smallest) << round;
    ASSERT_EQ(result.arena_bytes, smallest) << round;
    ASSERT_EQ(result.lower_bound, smallest) << round;
    ++round;
  }
}

TEST(Search, ProvesThatThePeakIsOutOfReach) {
  const SearchResult result = search_offsets(awkward, 5, never);
  EXPECT_EQ(verify_plan(awkward, result.offsets).peak_live_bytes, 5);
  EXPECT_EQ(result.lower_bound, 6);
  EXPECT_EQ(smallest_arena_by_brute_force(awkward, 6), 6);
}

TEST(Search, FindsPerfectPackingsThatGreedyLayoutsMiss) {
  std::mt19937 random(2);
  int missed = 0;
  for (int round = 0; round < 500; ++round) {
    const size_t capacity = round % 2 == 0 ? 24 : 100'000;
    Buffers buffers = cut_from_arena(random, 20, capacity);
    buffers.resize(buffers.size() - round % 4);
    missed += search_offsets(buffers, capacity, at_once).arena_bytes > capacity ? 1 : 0;
    ASSERT_LE(verify_plan(buffers, search_offsets(buffers, capacity, never).offsets).arena_bytes, capacity) << round;
  }
  EXPECT_GT(missed, 250);
}

TEST(Search, GivesASoundPlanAndNoFalseProofWhenStopped) {
  std::mt19937 random(3);
  const Buffers buffers = cut_from_arena(random, 100, 1 << 20);
  const SearchResult result = search_offsets(buffers, std::nullopt, at_once);
  EXPECT_EQ(verify_plan(buffers, result.offsets).arena_bytes, result.arena_bytes);
  EXPECT_GT(result.arena_bytes, 1 << 20);
  EXPECT_EQ(result.lower_bound, 1 << 20);
}

TEST(PlanOffsets, ReachesThePeakOfAChain) {
  std::mt19937 random(4);
  for (int round = 0; round < 100; ++round) {
    Buffers buffers;
    for (int64_t time = 0; time < 30; ++time) buffers.push_back({time, time + 2, 64 * (1 + random() % 1000)});
    const Offsets offsets = plan_offsets(buffers);
    const PlanSizes sizes = verify_plan(buffers, offsets, 64);
    ASSERT_EQ(sizes.arena_bytes, sizes.peak_live_bytes) << round;
    ASSERT_EQ(plan_offsets(buffers), offsets) << round;
  }
}

TEST(PlanOffsets, ComesCloseToAPeakThatIsOutOfReach) {
  const Buffers buffers{{0, 9, 65536},   {2, 5, 65536},    {3, 4, 51008},  {4, 5, 51008},
                        {5, 10, 32768},  {6, 7, 69760},    {7, 13, 32768}, {9, 10, 97856},
                        {10, 14, 16384}, {12, 13, 136960}, {13, 16, 256},  {14, 16, 64}};
  const PlanSizes sizes = verify_plan(buffers, plan_offsets(buffers), 64);
  EXPECT_GT(search_offsets(buffers, {}, {}).lower_bound, sizes.peak_live_bytes);
  EXPECT_LE(sizes.arena_bytes, sizes.peak_live_bytes + sizes.peak_live_bytes / 256);
}

TEST(PlanOffsets, CopesWithThousandsThatLiveAtOnce) {
  std::mt19937 random(5);
  Buffers buffers;
  for (int64_t time = 0; time < 100'000; ++time) {
    buffers.push_back({time, time + 1 + static_cast<int64_t>(random() % 10'000), 1 + random() % 1000});
  }
  const PlanSizes sizes = verify_plan(buffers, plan_offsets(buffers));
  EXPECT_LT(sizes.arena_bytes, sizes.peak_live_bytes + sizes.peak_live_bytes / 10);
}

TEST(PlanOffsets, TakesOddBuffers) {
  EXPECT_TRUE(plan_offsets({}).empty());
  constexpr int64_t last = std::numeric_limits<int64_t>::max();
  const Buffers buffers{{0, 9, 0}, {-last, last, 8}, {4, 4, 8}, {-3, -1, 8}, {-1, last, 8}};
  EXPECT_EQ(verify_plan(buffers, plan_offsets(buffers)).arena_bytes, 16);
  EXPECT_TRUE(fails_with("2^63", [] { plan_offsets(Buffers{{0, 1, last}, {0, 1, last}}); }));
}

TEST(Verifier, AgreesWithComparingEveryPair) {
  std::mt19937 random(6);
  for (int round = 0; round < 2000; ++round) {
    Buffers buffers;
    Offsets offsets;
    bool clashes = false;
    for (size_t count = 0; count < 5; ++count) {
      const auto start = static_cast<int64_t>(random() % 8);
      const Lifetime added{start, start + 1 + static_cast<int64_t>(random() % 3), 1 + random() % 3};
      const size_t offset = random() % 8;
      for (size_t other = 0; other < count; ++other) {
        clashes |= start < buffers[other].end && buffers[other].start < added.end &&
                   offset < offsets[other] + buffers[other].size && offsets[other] < offset + added.size;
      }
      buffers.push_back(added);
      offsets.push_back(offset);
    }
    ASSERT_EQ(bool{fails_with("overlaps", [&] { verify_plan(buffers, offsets); })}, clashes) << round;
  }
}

TEST(Verifier, RefusesMalformedPlans) {
  const Buffers one{{0, 1, 64}};
  EXPECT_TRUE(fails_with("0 offsets for 1 buffers", [&] { verify_plan(one, {}); }));
  EXPECT_TRUE(fails_with("no multiple of 64", [&] { verify_plan(one, Offsets{32}, 64); }));
  EXPECT_TRUE(fails_with("2^63", [&] { verify_plan(one, Offsets{std::numeric_limits<size_t>::max() - 63}); }));
}

TEST(Strategy, OfTheCallerIsUsedAndVerified) {
  Builder builder;
  ValueId value = builder.input("x", {.shape = {4, 4}});
  for (int count = 0; count < 4; ++count) value = builder.add(op::MatMul{}, {value, value});
  builder.output("y", value);
  const auto all_at_zero = [](std::span<const Lifetime> buffers) { return Offsets(buffers.size()); };
  EXPECT_TRUE(fails_with("overlaps", [&] { load(builder.graph(), {.planner = all_at_zero}); }));
  EXPECT_NO_THROW(load(builder.graph(), {.planner = plan_offsets}));
}

}  // namespace
}  // namespace tenon::testing
