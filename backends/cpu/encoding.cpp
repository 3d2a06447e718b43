#include "cpu/encoding.hpp"

#include <limits>

#include "tenon/graph/integer_rules.hpp"
#include "tenon/graph/scalar_functions.hpp"

namespace tenon::cpu {

bool is_encodable(const TensorInfo& info) {
  if (!info.quantization) return info.type == DataType::float32;
  return size_of(info.type) == 1 && !info.quantization.per_axis();
}

Encoding encoding_of(const TensorInfo& info) {
  if (info.type == DataType::float32) return {};
  if (info.type == DataType::int16) return {Format::int16};
  return {info.type == DataType::int8 ? Format::int8 : Format::uint8, info.quantization.zero_point()};
}

Clamp full_range(const TensorInfo& info) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  if (!info.quantization) return {-infinity, infinity};
  const auto [low, high] = range_of(info.type);
  const int32_t zero_point = info.quantization.zero_point();
  return {static_cast<float>(low - zero_point), static_cast<float>(high - zero_point)};
}

int size_of(Format format) { return format == Format::real ? 4 : format == Format::int16 ? 2 : 1; }

std::optional<Clamp> followed_by_clamp(Clamp bounds, const Graph& graph, const Node& node) {
  const auto* unary = node.as<op::Unary>();
  if (unary == nullptr || unary->function != UnaryFunction::clamp) return {};
  const ElementType element = graph.info(node.inputs[0]).element();
  if (element != graph.info(node.output()).element()) return {};
  const auto clamped = [&](float bound) {
    if (!element.quantization) return static_cast<float>(apply(*unary, bound));
    const int32_t zero_point = element.quantization.zero_point();
    return static_cast<float>(apply(*unary, static_cast<int32_t>(bound) + zero_point, element, element) - zero_point);
  };
  return Clamp{clamped(bounds.low), clamped(bounds.high)};
}

}  // namespace tenon::cpu
