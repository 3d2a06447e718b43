// The kernels that a GPU or a tuner would choose, against `ref`. The tests in "backends" see only this device's
// defaults.
//
// TENON_TEST_SCALE=N runs N times as many generated cases.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <regex>

#include "conformance/check.hpp"
#include "opencl/networks.hpp"
#include "opencl/opencl.hpp"

namespace tenon::opencl {
namespace {

using conformance::Case;
using conformance::Flavor;

constexpr conformance::Tolerance single{2e-5, 5e-5};
constexpr conformance::Tolerance half{1e-2, 2e-2};

/// Takes one of each job's choices by lot. Jobs of `favored` blocks win wherever there are any.
std::unique_ptr<Backend> backend_by_lot(uint64_t seed, size_t favored, const std::string& precision = "fp32") {
  const auto adjust = [=](Traits& traits) {
    traits.compute_units = std::max<int64_t>(traits.compute_units, 8);
    if (!traits.is_cpu) return;
    traits.group_size = 32;
    traits.fma = favored != 2;
    traits.fast_local_memory = true;
    traits.halves = favored == 3;  // without the extension, only the multiplication itself is in float32
  };
  const auto judge = [=](std::span<const Job> jobs) {
    std::mt19937 random(seed);
    std::vector<Verdict> verdicts;
    for (const Job& job : jobs)
      verdicts.push_back({random() % job.choices.size(), job.block_count == favored ? 0.0 : 1.0});
    return verdicts;
  };
  return make_backend({.own = {{"precision", precision}, {"cache", "off"}}}, {adjust, judge});
}

std::string fault_of(Backend& backend, const Case& test, conformance::Tolerance tolerance) {
  return conformance::find_fault(backend, test, conformance::reference_outputs(test), tolerance).value_or("");
}

std::string kernels_of(Backend& backend, const Case& test) {
  MemoryGroup memory(backend.factory());
  std::string kernels;
  for (const StepDescription& step : backend.compile(test.graph, memory)->steps()) kernels += step.kernel + "\n";
  return kernels;
}

uint64_t scale() {
  const char* text = std::getenv("TENON_TEST_SCALE");
  return text != nullptr ? std::stoull(text) : 1;
}

void expect_right(const Case& test, size_t blocks, std::string_view kernel, const std::string& precision = "fp32") {
  for (uint64_t seed = 0; seed < scale(); ++seed) {
    const std::unique_ptr<Backend> backend = backend_by_lot(seed, blocks, precision);
    const std::string kernels = kernels_of(*backend, test);
    EXPECT_NE(kernels.find(kernel), std::string::npos) << kernels;
    EXPECT_EQ(fault_of(*backend, test, precision == "fp32" ? single : half), "") << kernels;
  }
}

TEST(Kernels, RunAnInvertedResidualBlockAsOne) {
  expect_right(inverted_residual(false), 3, "expand + depthwise + project");
  expect_right(inverted_residual(true, 2), 3, "expand + depthwise + project");
  expect_right(inverted_residual(false, 2), 3, "expand + depthwise + project", "fp16");
}

/// Gives each job its slim choice of this number, on a device so small that every product is long.
std::unique_ptr<Backend> slim_backend(size_t number) {
  const auto adjust = [](Traits& traits) {
    traits.compute_units = 1;
    traits.slim_groups = true;
  };
  const auto judge = [=](std::span<const Job> jobs) {
    std::vector<Verdict> verdicts;
    for (const Job& job : jobs) {
      std::vector<uint64_t> slim;
      for (size_t choice = 0; choice < job.choices.size(); ++choice) {
        if (job.choices[choice].make().slim) slim.push_back(choice);
      }
      verdicts.push_back({slim.empty() ? 0 : slim[number % slim.size()], slim.empty() ? 1.0 : 0.0});
    }
    return verdicts;
  };
  return make_backend({.own = {{"cache", "off"}}}, {adjust, judge});
}

TEST(Kernels, MultiplyInSlimGroups) {
  Network net;
  const ValueId wide = net.apply(UnaryFunction::gelu, net.conv(net.input({1, 19, 17, 7}), 133, 3));
  const ValueId narrow = net.apply(BinaryFunction::add, net.conv(wide, 44), net.input({1, 19, 17, 44}));
  const Case test = net.finish({net.conv(narrow, 250, 3, 4)});
  std::string kernels;
  for (size_t number = 0; number < 5; ++number) {
    const std::unique_ptr<Backend> backend = slim_backend(number);
    kernels += kernels_of(*backend, test);
    EXPECT_EQ(fault_of(*backend, test, single), "") << kernels;
  }
  for (const std::string patch : {"128x32", "64x64", "32x128", "96x64", "48x128", "64x128"})
    EXPECT_TRUE(std::regex_search(kernels, std::regex("slim product \\w+, patch " + patch))) << patch << "\n"
                                                                                             << kernels;
}

TEST(Kernels, WriteNoConcatOrPadOverItsOwnOperand) {
  const std::vector<conformance::Family> families = conformance::chain_families();
  const conformance::Family& family = *std::ranges::find(families, "rearranged", &conformance::Family::name);
  const std::unique_ptr<Backend> backend = backend_by_lot(0, 1);
  for (uint64_t seed = 0; seed < 8; ++seed)
    EXPECT_EQ(fault_of(*backend, conformance::generate(family, Flavor::float32, seed), family.tolerance), "") << seed;
}

// The sums are too short to split, the tiles overhang, and the result takes the residual's bytes.
TEST(Kernels, LoadAWholeTileOfAResidualBeforeStoringIt) {
  for (const bool quantized : {false, true}) {
    Network net(quantized);
    const ValueId x = net.input({1, 13, 11, 4});
    const ValueId residual = net.conv(x, 20);
    const ValueId sum = net.apply(BinaryFunction::add, net.conv(net.conv(x, 4, 3), 20), residual);
    expect_right(net.finish({net.conv(sum, 4)}), 1, "1 parts");
  }
}

// The first is in the epilogue of a window that reads its other operand too, so it must not take that one's bytes.
TEST(Kernels, PickExtremesOfQuantizedBytesAsPlainIntegers) {
  for (const DataType type : {DataType::int8, DataType::uint8}) {
    Network net(true);
    Builder& builder = net.builder();
    const ElementType element{type, {0.03F, 9}};
    const auto plain = [&](ValueId value) { return builder.add(op::Retype{}, {value}); };
    const auto extreme = [&](BinaryFunction function, ValueId a, ValueId b) {
      return builder.add(op::Retype{element.quantization}, {builder.add(op::Binary{function}, {plain(a), plain(b)})});
    };
    const auto input = [&](Shape shape) { return builder.convert(net.input(std::move(shape)), element); };
    const ValueId x = input({1, 9, 7, 12});
    const op::Pool pool{op::Pool::Function::average, {3, 3}, {.padding = PaddingRule::same_upper}};
    const ValueId larger = extreme(BinaryFunction::max, builder.add(pool, {x}, element), x);
    const Case test = net.finish({extreme(BinaryFunction::min, builder.add(pool, {larger}, element), input({7, 1}))});
    EXPECT_EQ(fault_of(*backend_by_lot(0, 1), test, {}), "") << to_string(type);
  }
}

TEST(Kernels, RunTwoLayersOfItAsOne) {
  expect_right(inverted_residual(false, 2), 2, " + ");
  expect_right(inverted_residual(true), 2, " + ");
}

TEST(Kernels, RunASqueezeAndExciteGateAsOne) {
  expect_right(squeeze_and_excite(false), 3, "squeeze + excite");
  expect_right(squeeze_and_excite(true), 3, "squeeze + excite");
  expect_right(squeeze_and_excite(false), 2, "excite", "fp16");
}

TEST(Kernels, RunRepeatedLayers) {
  for (const std::string precision : {"fp32", "fp16"}) {
    const std::unique_ptr<Backend> backend = make_backend({.own = {{"precision", precision}, {"cache", "off"}}});
    EXPECT_EQ(fault_of(*backend, transformer(3), precision == "fp32" ? single : half), "") << precision;
  }
}

/// With a NaN among the second head's keys, a query that is masked whole, and one whose first keys are.
Case masked_attention(const op::Attention& attention, int64_t queries, int64_t keys, int64_t depth, int64_t columns) {
  Network net;
  const std::vector<ValueId> operands = {net.input({3, queries, depth}), net.input({3, keys, depth}),
                                         net.input({keys, columns}), net.input({queries, keys})};
  Case test = net.finish({net.compute(attention, operands)});
  test.inputs[1].values<float>()[keys * depth] = NAN;
  const std::span<float> mask = test.inputs[3].values<float>();
  for (size_t index = 0; index < mask.size(); index += 2) mask[index] = 0;
  std::ranges::fill(mask.first(2 * keys - 1), -INFINITY);
  std::ranges::fill(mask.last(keys), std::numeric_limits<float>::lowest());
  return test;
}

// Only NVIDIA's GPUs take the matrix instructions for these.
TEST(Kernels, AttendInHalfPrecision) {
  expect_right(masked_attention({0.2F}, 32, 64, 32, 32), 1, "attention", "fp16");
  expect_right(masked_attention({0.2F, true, true}, 19, 77, 40, 8), 1, "attention", "fp16");
  expect_right(masked_attention({0.1F, false, true}, 3, 9, 8, 72), 1, "attention", "fp16");
}

/// Each extension's function and macro, written from its specification. `error` is added to every result.
std::string supplied_dot_product(bool is_arms, int error) {
  const std::string arms = R"(
    #define cl_arm_integer_dot_product_int8 1
    #define arm_dot(a, b) (ERROR + (int)(a).x * (b).x + (int)(a).y * (b).y + (int)(a).z * (b).z + (int)(a).w * (b).w)
  )";
  const std::string khronos = R"(
    #define __opencl_c_integer_dot_product_input_4x8bit_packed 1
    #define BYTES(a, b, shift) ((int)(char)((a) >> shift) * (char)((b) >> shift))
    #define dot_4x8packed_ss_int(a, b) (ERROR + BYTES(a, b, 0) + BYTES(a, b, 8) + BYTES(a, b, 16) + BYTES(a, b, 24))
  )";
  return "#define ERROR " + std::to_string(error) + (is_arms ? arms : khronos);
}

TEST(DotProducts, OfEachExtensionAgreeWithRef) {
  Network net(true);
  const Case test = net.finish({net.conv(net.input({1, 5, 6, 20}), 10, 3)});
  for (const bool is_arms : {false, true}) {
    const auto adjust = [=](Traits& traits) { (is_arms ? traits.arm_dot : traits.khr_dot) = true; };
    const auto agrees = [&](int error) {
      const BackendOptions options{.own = {{"extensions", "off"}, {"cache", "off"}}};
      return fault_of(*make_backend(options, {adjust, {}, supplied_dot_product(is_arms, error)}), test, {}).empty();
    };
    EXPECT_TRUE(agrees(0)) << is_arms;
    EXPECT_FALSE(agrees(100)) << "the extension's function was not called";
  }
}

struct Generated {
  std::string family;
  Flavor flavor;
  std::string precision = "fp32";
};

std::string name_of(const Generated& test) {
  return test.family + "_" + std::string(to_string(test.flavor)) + "_" + test.precision;
}

void PrintTo(const Generated& test, std::ostream* stream) { *stream << name_of(test); }

class GeneratedKernels : public ::testing::TestWithParam<Generated> {};

INSTANTIATE_TEST_SUITE_P(
    ByLot, GeneratedKernels,
    ::testing::Values(
        Generated{"conv", Flavor::float32}, Generated{"conv", Flavor::int8}, Generated{"grouped_conv", Flavor::uint8},
        Generated{"depthwise_conv", Flavor::float32}, Generated{"depthwise_conv", Flavor::int16},
        Generated{"matmul", Flavor::float32}, Generated{"matmul", Flavor::int8}, Generated{"pool", Flavor::float32},
        Generated{"reduce", Flavor::float32}, Generated{"reduce", Flavor::uint8}, Generated{"softmax", Flavor::float32},
        Generated{"softmax", Flavor::int8}, Generated{"norm", Flavor::float32}, Generated{"attention", Flavor::float32},
        Generated{"bottleneck", Flavor::float32}, Generated{"bottleneck", Flavor::int8},
        Generated{"gated_conv", Flavor::uint8}, Generated{"shared_bytes", Flavor::float32},
        Generated{"conv_epilogue", Flavor::float32, "fp16"}, Generated{"bottleneck", Flavor::float32, "fp16"},
        Generated{"shared_bytes", Flavor::float32, "fp16"}),
    [](const auto& test) { return name_of(test.param); });

TEST_P(GeneratedKernels, AgreeWithRef) {
  const auto& [name, flavor, precision] = GetParam();
  const std::vector<conformance::Family> families = conformance::all_families();
  const auto family = std::ranges::find(families, name, &conformance::Family::name);
  ASSERT_NE(family, families.end());
  uint64_t accepted = 0;
  for (uint64_t seed = 0; accepted < scale(); ++seed) {
    ASSERT_LT(seed, 20 * scale()) << "too many cases were refused";
    const Case test = conformance::generate(*family, flavor, 1000 + seed);
    const std::unique_ptr<Backend> backend = backend_by_lot(seed, 3 - seed % 3, precision);
    if (conformance::refusal(*backend, test)) continue;
    ++accepted;
    ASSERT_EQ(fault_of(*backend, test, precision == "fp32" ? family->tolerance : half), "")
        << to_string(test) << kernels_of(*backend, test);
  }
}

}  // namespace
}  // namespace tenon::opencl
