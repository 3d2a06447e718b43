// Neither the threads, the order of tasks nor padding between the input's rows may change a bit of the result, in float
// either. And no layout makes a kernel stray from its tensors.
#include <gtest/gtest.h>

#include <algorithm>
#include <list>
#include <numeric>
#include <random>

#include "conformance/check.hpp"
#include "conformance/guarded_bytes.hpp"
#include "conformance/layers.hpp"
#include "cpu/cpu.hpp"
#include "support/runs.hpp"

namespace tenon {
namespace {

using conformance::Case;
using conformance::GuardedBytes;
using testing::Bits;
using testing::bits_of_run;

void for_each_case(int most_seeds, const std::function<void(const Case&, const conformance::Family&)>& visit) {
  for (const conformance::Family& family : conformance::all_families()) {
    for (const conformance::Flavor flavor : family.flavors) {
      for (int seed = 0; seed < std::min(family.cases, most_seeds) && !::testing::Test::HasFailure(); ++seed) {
        visit(generate(family, flavor, seed), family);
      }
    }
  }
}

/// With the inputs and outputs bound to memory that borders on guard pages, and a first picture's rows padded.
Bits bits_between_guards(const Case& test, GuardedBytes::Edge edge) {
  constexpr int64_t padding = 24;
  std::list<GuardedBytes> memory;
  std::vector<TensorHandle> inputs;
  LoadOptions options{.threads = 3};
  for (const Tensor& input : test.inputs) {
    const TensorInfo& info = input.info();
    const auto size = static_cast<int64_t>(size_of(info.type));
    Strides strides;
    if (inputs.empty() && info.rank() == 4 && info.element_count() > 0) {
      const int64_t row = info.shape[2] * info.shape[3] * size + padding;
      strides = {info.shape[1] * row, row, info.shape[3] * size, size};
      options.input_strides[test.graph.inputs[0].spec.name] = strides;
    }
    TensorHandle& handle = inputs.emplace_back(host_factory(), info, strides);
    const std::span<std::byte> bytes = memory.emplace_back(handle.extent(), size, edge).bytes();
    std::ranges::fill(bytes, std::byte{0x7F});
    handle.import(bytes);
    handle.copy_from(input.bytes());
  }
  Session session = load(test.graph, options).session();
  for (size_t index = 0; index < inputs.size(); ++index) session.bind_input(index, inputs[index]);
  std::vector<std::span<std::byte>> outputs;
  for (size_t index = 0; index < test.graph.outputs.size(); ++index) {
    const TensorInfo& info = session.output_info(index);
    outputs.push_back(memory.emplace_back(info.byte_count(), size_of(info.type), edge).bytes());
    session.bind_output(index, outputs.back());
  }
  return bits_of_run(session, {}, outputs.size());
}

TEST(CpuLayouts, GiveTheSameBits) {
  std::mt19937 random(1);
  int jobs = 0;
  bool is_in_job = false;
  // Tasks that waited for each other would hang here.
  const auto one_by_one = [&](int count, const std::function<void(int)>& task) {
    EXPECT_FALSE(std::exchange(is_in_job, true));
    EXPECT_LE(count, 8);
    std::vector<int> order(count);
    std::iota(order.rbegin(), order.rend(), 0);
    if (++jobs % 2 == 0) std::ranges::shuffle(order, random);
    for (const int index : order) task(index);
    is_in_job = false;
  };
  for_each_case(20, [&](const Case& test, const conformance::Family&) {
    const auto bits_with = [&](const LoadOptions& options) {
      return bits_of_run(load(test.graph, options), test.inputs);
    };
    const Bits expected = bits_with({.threads = 1});
    EXPECT_TRUE(bits_with({.threads = 8, .parallel_for = one_by_one}) == expected) << "in any order:\n"
                                                                                   << to_string(test);
    for (const GuardedBytes::Edge edge : {GuardedBytes::Edge::start, GuardedBytes::Edge::end}) {
      EXPECT_TRUE(bits_between_guards(test, edge) == expected) << "padded, on 3 threads:\n" << to_string(test);
    }
  });
  EXPECT_GT(jobs, 100);
}

/// Two threads get half of the columns each, and cut the chain elsewhere than one does.
TEST(CpuLayouts, KeepTheOrderOfSumsWhenThreadsChangeTheKernel) {
  for (const int64_t columns : {32, 48, 96}) {
    conformance::Draft draft(conformance::Flavor::float32, 1);
    draft.avoid_extremes();
    draft.output(draft.add(op::Reduce{op::Reduce::Function::sum, {0}}, {draft.input({20000, columns})}));
    const conformance::Sliding same{{3, 3}, {.padding = PaddingRule::same_upper}};
    draft.output(add_depthwise(draft, add_conv(draft, draft.input({1, 4, 256, 4}), same, 3), same));
    const Case test = draft.finish();
    const auto bits_on = [&](int threads) { return bits_of_run(load(test.graph, {.threads = threads}), test.inputs); };
    const Bits alone = bits_on(1);
    const Bits shared = bits_on(2);
    EXPECT_TRUE(shared[0] == alone[0]) << "the sums of " << columns << " columns";
    EXPECT_TRUE(shared[1] == alone[1]) << "the depthwise layer";
  }
}

TEST(CpuLayouts, KeepEachInstructionSetWithinPaddedInputs) {
  for_each_case(10, [](const Case& test, const conformance::Family& family) {
    const std::vector<Tensor> expected = reference_outputs(test);
    for (const std::string_view set : cpu::instruction_sets()) {
      const auto fault =
          find_fault(*cpu::make_backend({}, set), test, expected, family.tolerance, {.optional_features = true});
      EXPECT_EQ(fault.value_or(""), "") << set << ":\n" << to_string(test);
    }
  });
}

}  // namespace
}  // namespace tenon
