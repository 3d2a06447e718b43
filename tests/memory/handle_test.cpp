#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <numeric>
#include <random>
#include <semaphore>

#include "support/errors.hpp"
#include "support/handles.hpp"
#include "support/shared_buffer.hpp"
#include "tenon/memory/memory_group.hpp"

namespace tenon::testing {
namespace {

using enum MemorySource;

Floats counting(size_t count, float first = 0) {
  Floats values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

TensorHandle empty_handle(Shape shape, const Strides& strides = {}) {
  return {host_factory(), float_info(std::move(shape)), strides};
}
ExternalMemory memory_of(Floats& values) { return ExternalMemory::host(std::as_writable_bytes(std::span(values))); }

TEST(Handle, NeedsMemoryBeforeUse) {
  TensorHandle handle = empty_handle({2});
  EXPECT_TRUE(fails_with("has no memory", [&] { handle.map(); }));
  EXPECT_TRUE(fails_with("has no memory", [&] { handle.map_async(Access::read); }));
  EXPECT_TRUE(fails_with("has no memory", [&] { handle.export_memory(host); }));
  handle.allocate();
  EXPECT_TRUE(fails_with("has memory already", [&] { handle.allocate(); }));
  EXPECT_TRUE(fails_with("takes 8 bytes, not 4", [&] { fill(handle, {1}); }));
  handle.free();
  EXPECT_TRUE(fails_with("has no memory", [&] { contents(handle); }));
}

TEST(Handle, ChecksStrides) {
  EXPECT_EQ(empty_handle({2, 3}).strides(), (Strides{12, 4}));
  EXPECT_EQ(empty_handle({2, 3}, {32, 4}).extent(), 44);
  EXPECT_TRUE(empty_handle({1, 3}, {32, 4}).is_dense());
  EXPECT_TRUE(fails_with("one for each axis", [] { empty_handle({2, 3}, {4}); }));
  EXPECT_TRUE(fails_with("the last must be", [] { empty_handle({2, 3}, {32, 8}); }));
  EXPECT_TRUE(fails_with("leave room", [] { empty_handle({2, 3}, {8, 4}); }));
  EXPECT_TRUE(fails_with("positive multiple", [] { empty_handle({2, 3}, {14, 4}); }));
  EXPECT_TRUE(fails_with("positive multiple", [] { empty_handle({2, 3}, {-12, 4}); }));
  EXPECT_TRUE(fails_with("too large", [] { empty_handle({5, 3}, {int64_t{1} << 62, 4}); }));
}

TEST(Mapping, KeepsItsMemory) {
  TensorHandle handle = filled(host_factory(), {2}, {1, 2});
  handle.map(Access::write).values<float>()[1] = 5;
  const ConstMapping mapping = handle.map();
  handle.free();
  EXPECT_EQ(mapping.values<float>()[1], 5);
}

TEST(Handle, AdoptsOnlyAlignedMemory) {
  Floats values{1, 2, 3};
  TensorHandle handle = empty_handle({2});
  EXPECT_TRUE(fails_with("aligned", [&] { handle.adopt({values.data(), 1, 8}); }));
  EXPECT_FALSE(handle.has_memory());
  handle.adopt({values.data(), 4, 8});
  EXPECT_EQ(handle.map().values<float>()[0], 2);
}

TEST(Mapping, NeedNotBlock) {
  struct Busy : FakeFactory {
    Busy() : FakeFactory("busy", {}) {}
    std::byte* map(const Memory& memory, Access access) override {
      done.acquire();
      return FakeFactory::map(memory, access);
    }
    std::binary_semaphore done{0};
  };
  const auto device = std::make_shared<Busy>();
  TensorHandle handle = filled(device, {3}, {1, 2, 3});
  PendingMapping pending = handle.sub_tensor({1}, Shape{2}).map_async(Access::read);
  EXPECT_FALSE(pending.ready());
  handle.free();
  device->done.release();
  EXPECT_EQ(pending.wait().values<float>()[0], 3);
  EXPECT_TRUE(fails_with("handed over already", [&] { pending.wait(); }));
  EXPECT_TRUE(filled(host_factory(), {1}, {1}).map_async(Access::read).ready());
}

TEST(SubTensor, NestsAndKeepsItsParentAlive) {
  const TensorHandle inner =
      filled(host_factory(), {4, 4}, counting(16)).sub_tensor({3, 3}, Shape{1, 1}).sub_tensor({2, 1}, Shape{1, 2});
  EXPECT_EQ(contents(inner), (Floats{11, 15}));
  EXPECT_TRUE(inner.is_sub_tensor());
  const TensorHandle root = *inner.parent()->parent();
  EXPECT_FALSE(root.parent() || root.is_sub_tensor());
  EXPECT_EQ(inner.native().native, root.native().native);
  EXPECT_EQ(inner.native().offset, 44);
  EXPECT_EQ(inner.address(), static_cast<std::byte*>(root.native().native) + 44);
}

TEST(SubTensor, NestsDeeperThanTheStack) {
  constexpr int64_t depth = 200'000;
  TensorHandle window = empty_handle({depth + 1});
  for (int64_t size = depth; size > 0; --size) window = window.sub_tensor({size}, Shape{1});
  EXPECT_EQ(window.offset(), depth * sizeof(float));
}

TEST(SubTensor, FollowsItsParentsMemory) {
  TensorHandle whole = empty_handle({2, 2});
  TensorHandle column = whole.sub_tensor({2, 1}, Shape{0, 1});
  EXPECT_FALSE(column.has_memory());
  Floats values = counting(6);
  whole.import(memory_of(values));
  EXPECT_EQ(contents(column), (Floats{1, 3}));
  EXPECT_TRUE(fails_with("strides must stay", [&] { whole.import(memory_of(values), Strides{12, 4}); }));
  EXPECT_TRUE(fails_with("its parent's memory", [&] { column.import(memory_of(values)); }));
  EXPECT_TRUE(fails_with("its parent's memory", [&] { column.free(); }));
  whole.unimport();
  EXPECT_TRUE(fails_with("has no memory", [&] { column.map(); }));
}

TEST(SubTensor, StaysInsideItsParent) {
  const TensorHandle whole = empty_handle({2, 3});
  for (const Shape& origin : {Shape{0, 2}, Shape{-1, 0}, Shape{0}, Shape{0, INT64_MAX}}) {
    EXPECT_TRUE(fails_with("has no window", [&] { whole.sub_tensor({1, 2}, origin); }));
  }
  const TensorHandle rigid(fake_factory("rigid", {.sub_tensors = false}), float_info({2}));
  EXPECT_TRUE(fails_with("has no sub-tensors", [&] { rigid.sub_tensor({1}, Shape{0}); }));
}

TEST(SubTensor, TakesItsPartOfTheScales) {
  const TensorHandle whole(host_factory(), {DataType::int8, {3, 2}, {{1, 2, 3}, {0, 0, 0}, 0}});
  EXPECT_EQ(whole.sub_tensor({2, 2}, Shape{1, 0}).info().quantization, Quantization({2, 3}, {0, 0}, 0));
}

TEST(View, SharesTheBytes) {
  const TensorHandle whole = filled(host_factory(), {2, 3}, counting(6));
  EXPECT_EQ(contents(whole.view_as(float_info({3, 2})).sub_tensor({3, 1}, Shape{0, 1})), (Floats{1, 3, 5}));
  EXPECT_TRUE(fails_with("another size", [&] { whole.view_as(float_info({5})); }));
  EXPECT_TRUE(fails_with("no room", [&] { whole.view_at(8, float_info({5})); }));
  EXPECT_TRUE(fails_with("aligned", [&] { whole.view_at(2, float_info({1})); }));

  const TensorHandle padded = whole.sub_tensor({2, 2}, Shape{0, 0});
  EXPECT_EQ(padded.view_as({DataType::int32, {2, 2}, {0.5F, 0}}).strides(), (Strides{12, 4}));
  EXPECT_TRUE(fails_with("padded rows", [&] { padded.view_as(float_info({4})); }));
}

TEST(View, KeepsLaterImportsAligned) {
  Floats values(2);
  TensorHandle bytes(host_factory(), {DataType::uint8, {4}});
  const TensorHandle number = bytes.view_as(float_info({1}));
  EXPECT_TRUE(fails_with("aligned", [&] { bytes.import(std::as_writable_bytes(std::span(values)).subspan(1)); }));
}

TEST(Copy, MovesWindowsBetweenAnyMemory) {
  const std::vector<std::shared_ptr<TensorHandleFactory>> factories = {host_factory(), fake_factory("mapped"),
                                                                       fake_factory("sealed", {.mapping = false})};
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    Shape size;
    Shape from;
    Shape to;
    for (int axis = 0; axis < 3; ++axis) {
      size.push_back(random() % 4);
      from.push_back(random() % (4 - size.back()));
      to.push_back(random() % (4 - size.back()));
    }
    const TensorHandle source = filled(factories[round % 3], {3, 3, 3}, counting(27));
    const TensorHandle target =
        round % 10 == 0 ? source : filled(factories[round / 3 % 3], {3, 3, 3}, counting(27, 100));
    Floats expected = contents(target);
    for (int64_t index = 0; index < element_count(size); ++index) {
      const int64_t step = index / (size[1] * size[2]) * 9 + index / size[2] % size[1] * 3 + index % size[2];
      expected[to[0] * 9 + to[1] * 3 + to[2] + step] = static_cast<float>(from[0] * 9 + from[1] * 3 + from[2] + step);
    }
    target.sub_tensor(size, to).copy_from(source.sub_tensor(size, from));
    ASSERT_EQ(contents(target), expected) << "round " << round;
  }
  EXPECT_TRUE(fails_with("cannot be mapped", [&] { filled(factories[2], {1}, {1}).map(); }));
  EXPECT_TRUE(fails_with("cannot be copied from", [] { empty_handle({1}).copy_from(empty_handle({2})); }));
}

TEST(Import, TakesAnOffsetAndStrides) {
  Floats values = counting(7);
  TensorHandle handle = empty_handle({2, 2});
  handle.import({.object = values.data(), .offset = 4, .size = 24}, Strides{16, 4});
  EXPECT_EQ(contents(handle), (Floats{1, 2, 5, 6}));
  fill(handle, {-1, -2, -5, -6});
  EXPECT_EQ(values, (Floats{0, -1, -2, 3, 4, -5, -6}));
  handle.import(memory_of(values));
  EXPECT_EQ(contents(handle), (Floats{0, -1, -2, 3}));
}

TEST(Import, GivesItsReasonAndChangesNothing) {
  Floats values(4);
  TensorHandle handle = filled(host_factory(), {2}, {1, 2});
  const auto refuses = [&](std::string_view reason, const ExternalMemory& memory) {
    EXPECT_FALSE(handle.can_import(memory));
    EXPECT_NE(handle.import_refusal(memory)->find(reason), std::string::npos) << reason;
    EXPECT_TRUE(fails_with(reason, [&] { handle.import(memory, {}, [] { ADD_FAILURE(); }); }));
  };
  refuses("needs 8 bytes, not 7", {.object = values.data(), .size = 7});
  refuses("aligned", {.object = values.data(), .offset = 2, .size = 8});
  refuses("null pointer", {.size = 8});
  refuses("cannot import device memory", ExternalMemory::device(values.data(), 0, 8));
  refuses("cannot import protected", {.source = dma_buf_protected, .size = 8});
  refuses("cannot use the dma-buf", ExternalMemory::dma_buf(-1, 0, 8));
  EXPECT_TRUE(handle.can_import(memory_of(values)));
  EXPECT_TRUE(fails_with("no imported memory", [&] { handle.unimport(); }));
  EXPECT_EQ(contents(handle), (Floats{1, 2}));
}

TEST(Import, KnowsADescriptorThatCannotBeWritten) {
  const SharedBuffer buffer(64);
  const std::string path = "/proc/self/fd/" + std::to_string(buffer.from(0).descriptor);
  ExternalMemory memory = ExternalMemory::dma_buf(open(path.c_str(), O_RDONLY | O_CLOEXEC), 0, 64);
  TensorHandle handle = empty_handle({2});
  EXPECT_FALSE(handle.can_import(memory));
  EXPECT_TRUE(fails_with("read-only", [&] { handle.import(memory); }));
  memory.read_only = true;
  handle.import(memory);
  EXPECT_EQ(contents(handle), Floats(2));
  close(memory.descriptor);
}

TEST(Import, ReleasesOnceAfterTheLastUse) {
  Floats values(2);
  int released = 0;
  const auto count = [&] { ++released; };
  {
    TensorHandle handle = empty_handle({2});
    handle.import(memory_of(values), {}, count);
    handle.import(memory_of(values), {}, count);
    EXPECT_EQ(released, 1);
    {
      const ExportedMemory exported = handle.export_memory(host);
      {
        const ConstMapping mapping = handle.map();
        handle.unimport();
      }
      EXPECT_EQ(released, 1);
    }
    EXPECT_EQ(released, 2);
    handle.import(memory_of(values), {}, count);
  }
  EXPECT_EQ(released, 3);
}

TEST(Import, HonoursReadOnly) {
  Floats values = {7};
  TensorHandle handle = empty_handle({1});
  handle.import({.object = values.data(), .size = 4, .read_only = true});
  EXPECT_TRUE(fails_with("read-only", [&] { handle.map(Access::read_write); }));
  EXPECT_TRUE(fails_with("read-only", [&] { fill(handle, {1}); }));
  EXPECT_EQ(contents(handle), values);
}

TEST(Export, LetsAnotherFactoryShareAWindow) {
  const TensorHandle whole = filled(fake_factory("chip", {.exports = {host}}), {2, 2}, counting(4));
  const ExportedMemory exported = whole.sub_tensor({2, 1}, Shape{0, 1}).export_memory(host);
  TensorHandle column = empty_handle({2, 1});
  column.import(exported.memory, exported.strides);
  fill(column, {8, 9});
  EXPECT_EQ(contents(whole), (Floats{0, 8, 2, 9}));
  EXPECT_TRUE(fails_with("cannot be exported as dma-buf", [&] { whole.export_memory(dma_buf); }));
}

TEST(Handle, IsReleasedOnlyOnceUnused) {
  TensorHandle handle = filled(host_factory(), {2}, {1, 2});
  const auto survives = [&](const auto& /*user*/) { return !handle.release_if_unused() && handle.has_memory(); };
  EXPECT_TRUE(survives(TensorHandle(handle)));
  EXPECT_TRUE(survives(handle.sub_tensor({1}, Shape{0})));
  EXPECT_TRUE(survives(handle.map()));
  EXPECT_TRUE(survives(handle.export_memory(host)));
  EXPECT_TRUE(handle.release_if_unused());
  EXPECT_FALSE(handle.has_memory());
}

TEST(Group, SharesBytesBetweenLifetimesThatDoNotMeet) {
  MemoryGroup group(host_factory());
  TensorHandle first = empty_handle({16});
  TensorHandle second = empty_handle({2, 1}, {60, 4});
  TensorHandle third = empty_handle({16});
  first.manage(group);
  second.manage(group);
  first.allocate();
  third.manage(group);
  second.allocate();
  EXPECT_TRUE(fails_with("never allocated", [&] { group.plan(); }));
  third.allocate();
  group.plan();
  EXPECT_EQ(group.pool_bytes(), 128);
  EXPECT_FALSE(first.has_memory());
  group.acquire();
  EXPECT_TRUE(fails_with("release it first", [&] { group.acquire(); }));
  EXPECT_TRUE(first.overlaps(third));
  EXPECT_FALSE(second.overlaps(first) || second.overlaps(third));

  Floats values(16);
  EXPECT_TRUE(fails_with("is managed", [&] { first.import(memory_of(values)); }));
  EXPECT_TRUE(fails_with("is managed", [&] { first.free(); }));
  EXPECT_EQ(first.import_sources(), MemorySources{});
  group.release();
  EXPECT_FALSE(first.has_memory());
}

TEST(Group, HasTwinsWithPoolsOfTheirOwn) {
  MemoryGroup group(host_factory());
  TensorHandle handle = empty_handle({2});
  handle.manage(group);
  handle.allocate();
  group.plan([](std::span<const Lifetime> /*buffers*/) { return std::vector<size_t>{64}; });
  MemoryGroup twin = group.twin();
  EXPECT_TRUE(fails_with("acquire it first", [&] { twin.pool(); }));
  group.acquire(std::make_shared<SharedAllocator>(dma_buf));
  twin.acquire();
  const TensorHandle placed = handle.placed_in(twin.pool());
  fill(handle, {1, 2});
  fill(placed, {3, 4});
  EXPECT_EQ(contents(handle.placed_in(group.pool())), (Floats{1, 2}));
  EXPECT_EQ(handle.export_memory(dma_buf).memory.offset, group.pool().export_memory(dma_buf).memory.offset + 64);
  twin.release();
  EXPECT_FALSE(placed.has_memory());
  EXPECT_TRUE(handle.has_memory());
}

}  // namespace
}  // namespace tenon::testing
