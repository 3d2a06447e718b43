// The harness itself: it must notice faults, and its cases must be able to show them.
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "conformance/check.hpp"
#include "ref/ref.hpp"
#include "tenon/graph/builder.hpp"
#include "tenon/graph/operator_fields.hpp"

namespace tenon::conformance {
namespace {

/// Runs one given function on three floats, whatever the graph says.
class ScriptedBackend final : public Backend {
 public:
  using Kernel = std::function<void(float* input, float* output)>;

  explicit ScriptedBackend(Kernel kernel) : kernel_(std::move(kernel)) {}

  std::string device() const override { return "a script"; }
  std::shared_ptr<TensorHandleFactory> factory() const override { return host_factory(); }
  std::optional<std::string> refusal(const Graph& /*graph*/, const Node& /*node*/) const override { return {}; }

  std::unique_ptr<Program> compile(const Graph& partition, MemoryGroup& memory) override {
    auto program = std::make_unique<HostProgram>(partition, memory.factory());
    program->add_step(partition.nodes[0].inputs, partition.nodes[0].outputs, [this](HostProgram::Operands operands) {
      kernel_(reinterpret_cast<float*>(operands[0]), reinterpret_cast<float*>(operands[1]));
    });
    program->buffers().manage(memory);
    return program;
  }

 private:
  Kernel kernel_;
};

/// What the harness says of a backend that should copy 0, 1, 2.
std::string verdict(ScriptedBackend::Kernel kernel) {
  Builder builder;
  const Tensor input({3}, std::vector<float>{0, 1, 2});
  builder.output("y", builder.add(op::Unary{UnaryFunction::abs}, {builder.input("x", input.info())}));
  const Case test{builder.finish(), {input}};
  ScriptedBackend backend(std::move(kernel));
  return find_fault(backend, test, reference_outputs(test), {1e-5, 0}).value_or("sound");
}

/// Copies, and then does `extra`.
std::string verdict_on_copy(const ScriptedBackend::Kernel& extra) {
  return verdict([&](float* x, float* y) {
    std::copy_n(x, 3, y);
    extra(x, y);
  });
}

TEST(Harness, PassesWhatIsWithinTolerance) {
  EXPECT_EQ(verdict_on_copy([](float*, float* y) { y[2] += 1e-6F; }), "sound");
}

TEST(Harness, NoticesWrongAndUnwrittenOutputs) {
  EXPECT_TRUE(verdict_on_copy([](float*, float* y) { y[2] += 1e-4F; }).starts_with("output 0: 1 of 3"));
  EXPECT_TRUE(verdict([](float* x, float* y) { std::copy_n(x + 1, 2, y + 1); }).starts_with("output 0: 1 of 3"));
}

TEST(Harness, NoticesSideEffects) {
  EXPECT_TRUE(verdict_on_copy([](float* x, float*) { x[0] = 5; }).starts_with("the run changed input 0"));
  float drift = 0;
  EXPECT_TRUE(verdict_on_copy([&](float*, float* y) { y[2] += drift += 1e-6F; }).starts_with("the second run"));
}

TEST(HarnessDeathTest, StrayAccessesHitGuardPages) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(verdict_on_copy([](volatile float* x, float*) { x[0] = x[3] * 0; }), "");
  EXPECT_DEATH(verdict_on_copy([](float*, volatile float* y) { y[-1] = 0; }), "");
}

TEST(Harness, HasCasesOfEveryOperatorWithOneRightResult) {
  std::set<std::string_view> missing(operator_names().begin(), operator_names().end());
  for (const Family& family : all_families()) {
    for (int seed = 0; seed < 20; ++seed) {
      const Case test = generate(family, family.flavors[seed % family.flavors.size()], seed);
      for (const Node& node : test.graph.nodes) missing.erase(operator_names()[node.op.index()]);
    }
  }
  EXPECT_EQ(missing, (std::set<std::string_view>{"Custom", "Deferred", "Loop", "Random"}));
}

/// If most results were saturated or zero, wrong sums would pass.
TEST(Harness, QuantizedResultsAreVaried) {
  for (const std::vector<Family>& families : {operator_families(), chain_families()}) {
    for (const Family& family : families) {
      if (std::ranges::count(family.flavors, Flavor::uint8) == 0) continue;
      int large = 0;
      int varied = 0;
      for (int seed = 0; seed < family.cases; ++seed) {
        const Tensor output = reference_outputs(generate(family, Flavor::uint8, seed)).back();
        const std::span<const std::byte> bytes = output.bytes();
        if (!output.info().quantization || bytes.size() < 64) continue;
        ++large;
        varied += std::set(bytes.begin(), bytes.end()).size() >= 8 ? 1 : 0;
      }
      EXPECT_GT(2 * varied, large) << family.name;
    }
  }
}

}  // namespace
}  // namespace tenon::conformance
