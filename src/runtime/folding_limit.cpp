#include "runtime/folding_limit.hpp"

#include <algorithm>
#include <memory>

#include "core/fail.hpp"
#include "ref/ref.hpp"
#include "runtime/macs.hpp"

namespace tenon {
namespace {

// The unit is a multiply-accumulate.
constexpr double work_for_any_graph = 1 << 30;
constexpr double work_for_a_stored_byte = 256;
constexpr double work_of_a_node = 1024;
constexpr double work_of_an_element = 4;

double work_of(const Graph& graph, const Node& node) {
  const auto elements = [&](ValueId value) { return static_cast<double>(graph.info(value).element_count()); };
  double touched = elements(node.output());
  if (const auto* pool = node.as<op::Pool>()) {
    const Shape& input = graph.info(node.inputs[0]).shape;
    for (size_t axis = 0; axis < pool->kernel.size(); ++axis)
      touched *= static_cast<double>(std::min(pool->kernel[axis], input[axis + 1]));
  }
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
