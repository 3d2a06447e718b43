#include "runtime/folding_limit.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "core/fail.hpp"
#include "ref/ref.hpp"
#include "runtime/macs.hpp"
#include "tenon/graph/geometry.hpp"

namespace tenon {
namespace {

// The unit is a multiply-accumulate.
constexpr double work_for_any_graph = 1 << 30;
constexpr double work_for_a_stored_byte = 256;
constexpr double work_of_a_node = 1024;
constexpr double work_of_an_element = 4;

double sum_of_prime_factors(int64_t number) {
  int64_t sum = 0;
  for (int64_t factor = 2; factor * factor <= number; ++factor) {
    for (; number % factor == 0; number /= factor) sum += factor;
  }
  return static_cast<double>(sum + number);
}

/// How many elements may be read for each that is written, apart from those in multiply-accumulates.
double reads_for_an_output(const Node& node, const Shape& input) {
  constexpr double widest_filter = 4;
  double reads = 1;
  if (const auto* pool = node.as<op::Pool>()) {
    for (size_t axis = 0; axis < pool->kernel.size(); ++axis)
      reads *= static_cast<double>(std::min(pool->kernel[axis], input[axis + 1]));
  }
  if (const auto* resize = node.as<op::Resize>(); resize && resize->method == op::Resize::Method::linear) {
    for (int axis = 0; axis < std::ssize(input); ++axis) reads *= resizes_axis(*resize, axis, input[axis]) ? 2 : 1;
  }
  if (const auto* fourier = node.as<op::Fourier>()) reads = sum_of_prime_factors(input[fourier->axis]);
  if (const auto* resample = node.as<op::Resample>()) reads = widest_filter * resample->stretch;
  if (node.as<op::Sample>()) reads = std::pow(widest_filter, input.size() - 2);
  return std::max(reads, 1.0);
}

double work_of(const Graph& graph, const Node& node) {
  const auto elements = [&](ValueId value) { return static_cast<double>(graph.info(value).element_count()); };
  double touched = elements(node.output());
  if (touched > 0) touched *= reads_for_an_output(node, graph.info(node.inputs[0]).shape);
  if (!is_any<op::Slice, op::Gather>(node.op)) {
    for (const ValueId input : node.inputs) touched += elements(input);
  }
  return work_of_a_node + touched * work_of_an_element + count_macs(graph, node);
}

}  // namespace

passes::Evaluator limited_evaluator(size_t stored_bytes) {
  const double limit = work_for_any_graph + work_for_a_stored_byte * static_cast<double>(stored_bytes);
  return [limit, done = std::make_shared<double>(0)](const Graph& built, const Node& node) {
    *done += work_of(built, node);
    if (*done > limit) {
      fail(ErrorCode::unsupported, "computing {} takes constant folding past its limit of {:.0f} operations",
           to_string(built.info(node.output())), limit);
    }
    return ref::evaluate(built, node);
  };
}

}  // namespace tenon
