#include <gtest/gtest.h>

#include <cmath>

#include "backends/targets.hpp"
#include "conformance/check.hpp"
#include "tenon/graph/builder.hpp"

namespace tenon::conformance {
namespace {

// Backends gather each output's taps, and must not multiply the weight by a zero for a tap that meets no input.
TEST(ConvTranspose, KeepsAnInfiniteWeightToWhatItReaches) {
  for (const int64_t stride : {1, 2, 3}) {
    Builder builder;
    const ValueId x = builder.input("x", {DataType::float32, {1, 3, 1}});
    const ValueId weights = builder.constant(Tensor({1, 4, 1}, std::vector<float>{INFINITY, 2, 1, NAN}));
    builder.output("y", builder.add(op::ConvTranspose{{.strides = {stride}}}, {x, weights}));
    Case test{builder.finish(), {}};
    test.inputs.push_back(Tensor({1, 3, 1}, std::vector<float>{1, 2, 3}));
    const std::vector<Tensor> expected = reference_outputs(test);
    for (const Target& target : targets()) {
      const std::unique_ptr<Backend> backend = target.make();
      if (target.may_refuse && backend->refusal(test.graph, test.graph.nodes[0])) continue;
      EXPECT_EQ(find_fault(*backend, test, expected, {}).value_or(""), "") << target.name << ", stride " << stride;
    }
  }
}

}  // namespace
}  // namespace tenon::conformance
