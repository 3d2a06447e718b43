// Each way in which the planar kernel goes through a picture, which generated cases reach only by luck.
#include <gtest/gtest.h>

#include "conformance/check.hpp"
#include "conformance/layers.hpp"
#include "cpu/cpu.hpp"

namespace tenon {
namespace {

struct Geometry {
  const char* name;
  Shape planes;
  conformance::Sliding sliding;
  int64_t outputs;
  int64_t groups;
};

conformance::Case case_of(const Geometry& geometry) {
  conformance::Draft draft(conformance::Flavor::float32, 1);
  draft.avoid_extremes();
  ValueId x = draft.add(op::Transpose{{0, 2, 3, 1}}, {draft.input(geometry.planes)});
  const auto& [kernel, window] = geometry.sliding;
  const auto constant = [&](const Shape& shape) {
    return draft.constant(
        conformance::tabulate({DataType::float32, shape}, [&](int64_t) { return draft.real(-0.2F, 0.2F); }));
  };
  const ValueId weights = constant({geometry.outputs, kernel[0], kernel[1], geometry.planes[1] / geometry.groups});
  x = draft.add(op::Conv{window, geometry.groups}, {x, weights, constant({geometry.outputs})});
  draft.output(draft.add(op::Transpose{{0, 3, 1, 2}}, {draft.add(op::Unary{UnaryFunction::tanh}, {x})}));
  return draft.finish();
}

TEST(CpuPlanes, AgreeWithRef) {
  constexpr PaddingRule same = PaddingRule::same_upper;
  const std::vector<Geometry> geometries{
      {"a row in pieces", {2, 6, 70, 131}, {{1, 1}, {}}, 14, 2},
      {"stacked in place", {1, 2, 25, 99}, {{5, 3}, {}}, 2, 1},
      {"stacked with a stride", {1, 3, 93, 191}, {{7, 7}, {.strides = {2, 2}, .padding = same}}, 9, 3},
      {"stacked with dilation", {2, 3, 61, 47}, {{3, 3}, {.dilations = {3, 2}, .padding = same}}, 3, 3},
      {"rows skipped", {1, 4, 31, 127}, {{1, 1}, {.strides = {2, 2}}}, 12, 2},
      {"a stride past any shuffle", {1, 2, 40, 190}, {{5, 5}, {.strides = {3, 3}, .padding = same}}, 34, 2},
  };
  for (const Geometry& geometry : geometries) {
    const conformance::Case test = case_of(geometry);
    const std::vector<Tensor> expected = reference_outputs(test);
    for (const std::string_view set : cpu::instruction_sets()) {
      const std::unique_ptr<Backend> backend = cpu::make_backend({.threads = 2}, set);
      MemoryGroup memory(backend->factory());
      EXPECT_EQ(backend->compile(test.graph, memory)->steps().front().kernel, "planar") << geometry.name << ", " << set;
      EXPECT_EQ(find_fault(*backend, test, expected, {2e-5, 5e-5}, {.optional_features = true}).value_or(""), "")
          << geometry.name << ", " << set;
    }
  }
}

}  // namespace
}  // namespace tenon
