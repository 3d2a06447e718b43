#include "formats/onnx/operators/layers.hpp"

#include <algorithm>
#include <numeric>

#include "formats/common/error_codes.hpp"

namespace tenon::onnx {
namespace {

/// Rotates the axes after the batch so that `first` leads them.
ValueId rotate_axes(Builder& builder, ValueId x, int rank, int first) {
  if (rank <= 2) return x;
  std::vector<int> permutation = axes_between(0, rank);
  std::rotate(permutation.begin() + 1, permutation.begin() + first, permutation.end());
  return builder.add(op::Transpose{std::move(permutation)}, {x});
}

}  // namespace

TensorInfo result_like(const Builder& builder, ValueId x, const ResultType& result) {
  const TensorInfo like = rank_like(builder, x);
  return result ? TensorInfo{result->type, like.shape, result->quantization} : like;
}

ValueId to_channels_last(Builder& builder, ValueId x, int rank) { return rotate_axes(builder, x, rank, 2); }

ValueId to_channels_first(Builder& builder, ValueId x, int rank) { return rotate_axes(builder, x, rank, rank - 1); }

Shape spatial_sizes(Term x) {
  const Shape shape = x.shape();
  if (shape.size() < 3) fail(invalid, "{} has no spatial axis", to_string(shape));
  return {shape.begin() + 2, shape.end()};
}

std::vector<int> axes_between(int first, int end) {
  std::vector<int> axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

std::vector<int64_t> read_sizes(Call& call, std::string_view name) {
  std::vector<int64_t> sizes = call.integers(name);
  for (const int64_t size : sizes) {
    if (size < 0 || !std::in_range<int32_t>(size)) fail(invalid, "\"{}\" cannot hold {}", name, size);
  }
  return sizes;
}

Window read_window(Call& call) {
  Window window{.strides = read_sizes(call, "strides"), .dilations = read_sizes(call, "dilations")};
  const auto rule = call.choice<std::optional<PaddingRule>>("auto_pad", {{"NOTSET", std::nullopt},
                                                                         {"", std::nullopt},
                                                                         {"VALID", PaddingRule::given},
                                                                         {"SAME_UPPER", PaddingRule::same_upper},
                                                                         {"SAME_LOWER", PaddingRule::same_lower}});
  const std::vector<int64_t> pads = read_sizes(call, "pads");
  if (pads.size() % 2 != 0) fail(invalid, "\"pads\" has an odd number of entries");
  if (rule) {
    if (std::ranges::count(pads, 0) != std::ssize(pads)) fail(invalid, "\"pads\" and \"auto_pad\" are both given");
    window.padding = *rule;
  } else {
    const auto middle = pads.begin() + std::ssize(pads) / 2;
    window.pads_before.assign(pads.begin(), middle);
    window.pads_after.assign(middle, pads.end());
  }
  return window;
}

}  // namespace tenon::onnx
