#include "core/halves.hpp"

#include <bit>
#include <cstring>
#include <utility>

namespace tenon {
namespace {

constexpr uint32_t exponent_gap = uint32_t{127 - 15} << 23;  // between the two formats' biases
constexpr uint32_t float_infinity = 0x7F800000;
constexpr uint16_t half_infinity = 0x7C00;
constexpr uint16_t half_quiet_nan = 0x7E00;
constexpr uint16_t half_sign = 0x8000;

uint16_t magnitude_as_half(uint32_t bits) {
  const auto magnitude = std::bit_cast<float>(bits);
  if (bits > float_infinity) return half_quiet_nan;
  if (magnitude >= 65520.0F) return half_infinity;
  // Floats just above 0.5 are spaced as subnormal halves are, so the addition does the rounding.
  if (magnitude < 0x1p-14F) return std::bit_cast<uint32_t>(magnitude + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  const uint32_t odd = (bits >> 13) & 1;
  return (bits - exponent_gap + 0xFFF + odd) >> 13;
}

}  // namespace

Half::Half(float value) {
  const auto all = std::bit_cast<uint32_t>(value);
  bits = ((all >> 16) & half_sign) | magnitude_as_half(all & 0x7FFFFFFF);
}

// Masks stand for branches here, so that a loop of these turns into vector code.
Half::operator float() const {
  const int32_t magnitude = bits & ~half_sign;
  const uint32_t is_special = -static_cast<uint32_t>(magnitude >= half_infinity);
  const uint32_t is_subnormal = -static_cast<uint32_t>(magnitude < 0x400);
  const uint32_t normal = ((magnitude << 13) + exponent_gap) | (is_special & float_infinity);
  const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  const uint32_t sign = static_cast<uint32_t>(bits & half_sign) << 16;
  return std::bit_cast<float>(sign | (normal & ~is_subnormal) | (subnormal & is_subnormal));
}

Tensor widen_halves(Shape shape, std::span<const std::byte> halves) {
  Tensor floats(TensorInfo{DataType::float32, std::move(shape)});
  const std::byte* next = halves.data();
  for (float& value : floats.values<float>()) {
    Half half;
    std::memcpy(&half.bits, next, sizeof(half.bits));
    next += sizeof(half.bits);
    value = static_cast<float>(half);
  }
  return floats;
}

}  // namespace tenon
