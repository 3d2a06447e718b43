#include "core/page_heap.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <span>
#include <thread>
#include <vector>

namespace tenon {
namespace {

constexpr size_t mebibyte = size_t{1} << 20;

struct Block {
  std::shared_ptr<std::byte> owner;
  std::span<std::byte> bytes;
  std::byte fill;

  bool is_intact() const { return std::ranges::count(bytes, fill) == std::ssize(bytes); }
};

std::shared_ptr<std::byte> allocate(PageHeap& heap, size_t size) {
  std::byte* const start = heap.take(size);
  if (start == nullptr) return nullptr;
  return {start, [&heap, size](std::byte* block) { heap.give_back(block, size); }};
}

Block filled(PageHeap& heap, size_t size, int fill = 1) {
  const std::shared_ptr<std::byte> owner = allocate(heap, size);
  const Block block{owner, {owner.get(), size}, static_cast<std::byte>(fill)};
  std::ranges::fill(block.bytes, block.fill);
  return block;
}

// Nothing is resident where nothing is mapped.
size_t resident_bytes(std::span<std::byte> bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  std::vector<unsigned char> states(bytes.size() / page);
  mincore(bytes.data() - reinterpret_cast<uintptr_t>(bytes.data()) % page, states.size() * page, states.data());
  return page * std::ranges::count_if(states, [](unsigned char state) { return state % 2 == 1; });
}

TEST(PageHeap, BlocksKeepTheirBytesWhileOthersComeAndGo) {
  PageHeap heap;
  std::mt19937 random(1);
  std::vector<Block> blocks(40);
  for (int round = 0; round < 600; ++round) {
    Block& block = blocks[random() % blocks.size()];
    ASSERT_TRUE(block.is_intact()) << "in round " << round;
    block = {};
    block = filled(heap, random() % (size_t{64} << random() % 19), 1 + round % 255);
    ASSERT_EQ(reinterpret_cast<uintptr_t>(block.bytes.data()) % 64, 0U);
  }
  EXPECT_TRUE(std::ranges::all_of(blocks, &Block::is_intact));
}

TEST(PageHeap, JoinsNeighbouringGapsAndUsesThemAgain) {
  PageHeap heap;
  std::vector<Block> blocks(4);
  for (Block& block : blocks) block = filled(heap, 4096);
  const std::byte* first = blocks[0].bytes.data();
  for (const int index : {0, 2, 1}) blocks[index] = {};
  EXPECT_EQ(allocate(heap, size_t{3} * 4096).get(), first);
}

TEST(PageHeap, GivesEmptyPagesBackToTheSystem) {
  PageHeap heap;
  std::vector<Block> blocks(160);
  for (Block& block : blocks) block = filled(heap, mebibyte / 10);
  const Block last = filled(heap, 100);
  const std::span<std::byte> all(blocks[0].bytes.data(), last.bytes.data());
  ASSERT_GT(resident_bytes(all), 15 * mebibyte);
  std::ranges::shuffle(blocks, std::mt19937(1));
  blocks.clear();
  EXPECT_LT(resident_bytes(all), 2 * PageHeap::huge_page + mebibyte / 2);

  const std::span<std::byte> large = filled(heap, 40 * mebibyte).bytes;
  EXPECT_EQ(resident_bytes(large), 0U);
}

TEST(PageHeap, GivesNullForMoreThanThereIs) {
  PageHeap heap;
  EXPECT_EQ(allocate(heap, size_t{1} << 60), nullptr);
  EXPECT_EQ(allocate(heap, ~size_t{0}), nullptr);
  EXPECT_TRUE(filled(heap, 100).is_intact());
}

TEST(PageHeapDeathTest, ServesAChildProcessWhateverOtherThreadsWereDoing) {
  std::atomic<bool> stopping = false;
  PageHeap& heap = PageHeap::shared();
  std::thread busy([&] {
    while (!stopping) allocate(heap, 4096);
  });
  const auto in_child = [&] {
    alarm(60);
    std::_Exit(filled(heap, 4096).is_intact() ? 5 : 6);
  };
  for (int round = 0; round < 10; ++round) EXPECT_EXIT(in_child(), ::testing::ExitedWithCode(5), "");
  stopping = true;
  busy.join();
}

}  // namespace
}  // namespace tenon
