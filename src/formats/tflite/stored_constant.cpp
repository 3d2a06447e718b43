#include "formats/tflite/stored_constant.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "core/memory_budget.hpp"
#include "formats/common/error_codes.hpp"

namespace tenon::tflite {
namespace {

void require_size(const TensorInfo& info, size_t needed, std::span<const std::byte> data) {
  if (data.size() != needed) {
    fail(invalid, "{} takes {} bytes, but its buffer has {}", to_string(info), needed, data.size());
  }
}

Constant unpack(const TensorInfo& info, Encoding encoding, std::span<const std::byte> data) {
  const size_t bits = encoding == Encoding::int2 ? 2 : 4;
  const size_t in_a_byte = 8 / bits;
  require_size(info, (info.byte_count() + in_a_byte - 1) / in_a_byte, data);
  const int sign = encoding == Encoding::uint4 ? 0 : 1 << (bits - 1);
  Tensor tensor(info);
  size_t index = 0;
  for (int8_t& element : tensor.values<int8_t>()) {
    const int stored = std::to_integer<int>(data[index / in_a_byte] >> (index % in_a_byte * bits)) & ((1 << bits) - 1);
    element = static_cast<int8_t>((stored ^ sign) - sign);
    ++index;
  }
  return Constant(std::move(tensor));
}

Constant read_dense(const TensorInfo& info, Encoding encoding, std::span<const std::byte> data) {
  if (is_packed(encoding)) return unpack(info, encoding, data);
  require_size(info, info.byte_count(), data);
  if (info.type == DataType::boolean &&
      std::ranges::any_of(data, [](std::byte value) { return value > std::byte{1}; })) {
    fail(invalid, "a boolean is neither 0 nor 1");
  }
  return Constant::borrow(data);
}

struct Axis {
  int64_t size;
  int64_t stride;
};

/// The tensor's own axes, which count blocks where it has any, and then the axes within a block.
std::vector<Axis> blocked_axes(const Shape& shape, const std::vector<int32_t>& order,
                               const std::vector<int32_t>& blocked, const std::vector<SparseLevel>& levels) {
  std::vector<int32_t> every_axis(shape.size() + blocked.size());
  std::iota(every_axis.begin(), every_axis.end(), 0);
  if (blocked.size() > shape.size() || levels.size() != order.size() ||
      !std::ranges::is_permutation(order, every_axis)) {
    fail(invalid, "the sparse axes do not fit {}", to_string(shape));
  }
  std::vector<Axis> axes;
  for (const int64_t stride : dense_strides(shape)) axes.push_back({shape[axes.size()], stride});
  for (const int32_t axis : blocked) {
    const auto level = std::ranges::find(order, std::ssize(axes)) - order.begin();
    const int64_t size = levels[level].dense_size;
    if (static_cast<size_t>(axis) >= shape.size() || size < 1 || axes[axis].size % size != 0) {
      fail(invalid, "blocks of {} do not fit axis {} of {}", size, axis, to_string(shape));
    }
    const Axis whole = axes[axis];
    axes[axis] = {whole.size / size, whole.stride * size};
    axes.push_back({size, whole.stride});
  }
  return axes;
}

/// Given where each stored slice starts, gives where its stored parts along the next axis start.
std::vector<int64_t> descend(const std::vector<int64_t>& starts, const SparseLevel& level, Axis axis) {
  std::vector<int64_t> parts;
  if (!level.is_compressed) {
    require_room(starts.size() * axis.size, sizeof(int64_t));
    for (const int64_t start : starts) {
      for (int64_t index = 0; index < axis.size; ++index) parts.push_back(start + index * axis.stride);
    }
    return parts;
  }
  const std::vector<int64_t>& segments = level.segments;
  const std::vector<int64_t>& indices = level.indices;
  if (segments.size() != starts.size() + 1 || !std::ranges::is_sorted(segments) || segments.front() != 0 ||
      segments.back() != std::ssize(indices)) {
    fail(invalid, "a sparse axis's segments do not fit its indices");
  }
  for (size_t slice = 0; slice < starts.size(); ++slice) {
    if (segments[slice + 1] - segments[slice] > axis.size) fail(invalid, "a sparse axis has too many indices");
    for (int64_t at = segments[slice]; at < segments[slice + 1]; ++at) {
      if (indices[at] < 0 || indices[at] >= axis.size)
        fail(invalid, "the sparse index {} is out of range", indices[at]);
      parts.push_back(starts[slice] + indices[at] * axis.stride);
    }
  }
  return parts;
}

Constant read_sparse(const TensorInfo& info, Encoding encoding, std::span<const std::byte> data,
                     const Sparsity& sparsity) {
  if (encoding == Encoding::complex || info.element_count() == 0) fail(invalid, "it cannot be sparse");
  const auto& [order, block_map, levels] = sparsity;
  const std::vector<Axis> axes = blocked_axes(info.shape, order, block_map, levels);
  std::vector<int64_t> places{0};
  for (size_t level = 0; level < levels.size(); ++level) places = descend(places, levels[level], axes[order[level]]);

  const Constant stored = read_dense({info.type, {std::ssize(places)}}, encoding, data);
  const size_t size = size_of(info.type);
  Tensor dense(info);
  for (size_t at = 0; at < places.size(); ++at) {
    std::ranges::copy(stored.bytes().subspan(at * size, size), &dense.bytes()[places[at] * size]);
  }
  return Constant(std::move(dense));
}

}  // namespace

Constant read_constant(TensorInfo info, Encoding encoding, std::span<const std::byte> data,
                       const std::optional<Sparsity>& sparsity) {
  if (!is_fixed(info.shape)) fail(invalid, "a constant cannot have the shape {}", to_string(info.shape));
  if (encoding == Encoding::resource) fail(ErrorCode::unsupported, "a constant resource is not supported");
  if (encoding == Encoding::complex) info.shape.push_back(2);
  return sparsity ? read_sparse(info, encoding, data, *sparsity) : read_dense(info, encoding, data);
}

}  // namespace tenon::tflite
