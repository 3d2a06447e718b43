#include "tenon/core/tensor_info.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/held_room.hpp"

namespace tenon {

Quantization::Quantization(float scale, int32_t zero_point) : Quantization({scale}, {zero_point}, 0) {}

Quantization::Quantization(std::vector<float> scales, std::vector<int32_t> zero_points, int axis) {
  if (scales.empty() || scales.size() != zero_points.size()) {
    fail(ErrorCode::invalid_model, "quantization has {} scales and {} zero points", scales.size(), zero_points.size());
  }
  for (const float scale : scales) {
    if (!(scale > 0) || std::isinf(scale)) {
      fail(ErrorCode::invalid_model, "a quantization scale must be positive and finite, not {}", scale);
    }
  }
  if (scales.size() == 1) axis = 0;
  // Each of a file's nodes can make its own copy of one long list.
  struct Counted : Parameters {
    HeldRoom room;
  };
  HeldRoom room = scales.size() > 1 ? hold_room(scales.size(), sizeof(float) + sizeof(int32_t)) : nullptr;
  parameters_ = std::make_shared<Counted>(Counted{{std::move(scales), std::move(zero_points), axis}, std::move(room)});
}

bool Quantization::operator==(const Quantization& other) const {
  return parameters_ == other.parameters_ || (axis() == other.axis() && std::ranges::equal(scales(), other.scales()) &&
                                              std::ranges::equal(zero_points(), other.zero_points()));
}

size_t TensorInfo::byte_count() const { return static_cast<size_t>(element_count()) * size_of(type); }

std::string to_string(const TensorInfo& info) {
  return fmt::format("{} {}", to_string(info.type), to_string(info.shape));
}

}  // namespace tenon
