#include "runtime/macs.hpp"

namespace tenon {
namespace {

double product(std::span<const int64_t> sizes) {
  double result = 1;
  for (const int64_t size : sizes) result *= static_cast<double>(size);
  return result;
}

}  // namespace

double count_macs(const Graph& graph, const Node& node) {
  const auto input = [&](size_t index) { return std::span(graph.info(node.inputs[index]).shape); };
  const auto rows = [](std::span<const int64_t> shape) { return product(shape.first(shape.size() - 1)); };
  const std::span output(graph.info(node.output()).shape);

  if (node.as<op::Conv>()) return rows(output) * product(input(1));
  if (node.as<op::ConvTranspose>()) return rows(input(0)) * product(input(1));
  if (node.as<op::MatMul>()) return product(output) * product(input(0).last(1));
  if (node.as<op::Attention>()) {
    const auto keys = static_cast<double>(input(1)[input(1).size() - 2]);
    return rows(output) * keys * static_cast<double>(input(0).back() + output.back());
  }
  if (const auto* layer = node.as<op::Recurrent>()) {
    const double projection = layer->projects ? product(input(node.inputs.size() - 2)) : 0;
    return rows(input(0)) * (product(input(1)) + projection);
  }
  if (node.as<op::FixedPointLstm>()) return rows(input(0)) * (product(input(1)) + product(input(2)));
  return 0;
}

}  // namespace tenon
