#include "opencl/generator/packing.hpp"

#include <algorithm>

#include "tenon/graph/integer_rules.hpp"

namespace tenon::opencl {
namespace {

int64_t slot_count(const Product& product) { return product.batches * product.batch_slots(); }

// A weight's place is the sum of an offset for its term and one for its slot.
int64_t term_offset(const Product& product, int64_t term) {
  const int64_t run = product.has_matrices() ? product.step_terms() : product.pack_terms() / 4;
  return term / run * run * slot_count(product) + term % run;
}

int64_t slot_offset(const Product& product, int64_t slot) {
  if (!product.has_matrices()) return slot * product.pack_terms() / 4;
  // Of 16 columns, each of two instructions takes a half of every quad.
  const int64_t instruction = slot % 4 / 2;
  const int64_t column = slot % 16 / 4 * 2 + slot % 2;
  return ((slot / 16 * 2 + instruction) * 8 + column) * product.step_terms();
}

/// Calls `visit(term, slot, weight)` for each weight, less its zero point, in an order that suits the caches.
template <class From, class Visit>
void for_each_weight(const Value& weights, const Product& product, bool depth_last, const Visit& visit) {
  constexpr int64_t block = 16;
  const std::span<const From> from = weights.constant.values<From>();
  const int64_t channels = product.batches * product.columns;
  const int64_t channel_stride = depth_last ? product.depth : 1;
  const int64_t term_stride = depth_last ? 1 : channels;
  for (int64_t first = 0; first < channels; first += block) {
    const int64_t count = std::min(block, channels - first);
    std::array<int64_t, block> slots{};
    std::array<From, block> zeros{};
    for (int64_t at = 0; at < count; ++at) {
      slots[at] = (first + at) / product.columns * product.batch_slots() + (first + at) % product.columns;
      zeros[at] = static_cast<From>(weights.info.quantization.zero_point(first + at));
    }
    for (int64_t term = 0; term < product.depth; ++term) {
      for (int64_t at = 0; at < count; ++at) {
        visit(term, slots[at], from[(first + at) * channel_stride + term * term_stride] - zeros[at]);
      }
    }
  }
}

template <class Visit>
void for_each_weight(const Value& weights, const Product& product, bool depth_last, const Visit& visit) {
  if (weights.info.type == DataType::float32) return for_each_weight<float>(weights, product, depth_last, visit);
  if (weights.info.type == DataType::int8) return for_each_weight<int8_t>(weights, product, depth_last, visit);
  for_each_weight<uint8_t>(weights, product, depth_last, visit);
}

template <class To>
void pack(const Value& weights, const Product& product, bool depth_last, std::span<std::byte> bytes) {
  std::vector<int64_t> terms(product.depth);
  std::vector<int64_t> slots(slot_count(product));
  for (int64_t term = 0; term < product.depth; ++term) terms[term] = term_offset(product, term);
  for (int64_t slot = 0; slot < std::ssize(slots); ++slot) slots[slot] = slot_offset(product, slot);
  To* const to = reinterpret_cast<To*>(bytes.data());
  for_each_weight(weights, product, depth_last, [&](int64_t term, int64_t slot, auto weight) {
    to[terms[term] + slots[slot]] = static_cast<To>(static_cast<float>(weight));
  });
}

std::string format_of(std::string_view what, const Value& weights, const Product& product, bool depth_last) {
  std::string format = fmt::format("{} of {} {} {} {} {} {}, less", what, to_string(weights.info.type), product.batches,
                                   product.columns, product.depth, static_cast<int>(product.arithmetic), depth_last);
  for (const int32_t zero : weights.info.quantization.zero_points()) format += " " + std::to_string(zero);
  return format;
}

}  // namespace

DataType centered_type(const TensorInfo& weights) {
  const auto is_middle = [&](int32_t zero) { return zero == range_of(weights.type).low + 128; };
  return std::ranges::all_of(weights.quantization.zero_points(), is_middle) ? DataType::int8 : DataType::int16;
}

Packed packed_weights(const Value& weights, const Product& product, bool depth_last, DataType type) {
  const int64_t count = (round_up(product.depth, product.step_terms()) + product.step_terms()) * slot_count(product);
  if (count > index_limit) refuse("its packed weights are too large for 32-bit indices");
  const auto packer = type == DataType::float32   ? pack<float>
                      : type == DataType::float16 ? pack<Half>
                      : type == DataType::int8    ? pack<int8_t>
                                                  : pack<int16_t>;
  return {count * size_of(type), [=](std::span<std::byte> to) { packer(weights, product, depth_last, to); },
          weights.constant, format_of(to_string(type), weights, product, depth_last)};
}

Packed column_sums(const Value& weights, const Product& product, bool depth_last) {
  const auto add_up = [=](std::span<std::byte> to) {
    auto* const sums = reinterpret_cast<int32_t*>(to.data());
    for_each_weight(weights, product, depth_last,
                    [&](int64_t /*term*/, int64_t slot, auto weight) { sums[slot] += static_cast<int32_t>(weight); });
  };
  return {slot_count(product) * sizeof(int32_t), add_up, weights.constant,
          format_of("sums", weights, product, depth_last)};
}

}  // namespace tenon::opencl
