#include "runtime/specs.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "tenon/core/spelling.hpp"

namespace tenon {

Strides settled_strides(const TensorInfo& info, std::span<const int64_t> strides) {
  Strides settled(strides.begin(), strides.end());
  if (settled.size() != info.shape.size()) return settled;
  auto following = static_cast<int64_t>(size_of(info.type));
  for (size_t axis = settled.size(); axis-- > 0;) {
    if (info.shape[axis] == 1) settled[axis] = following;
    if (__builtin_mul_overflow(settled[axis], info.shape[axis], &following)) break;
  }
  return settled;
}

bool has_strides(const TensorHandle& handle, std::span<const int64_t> strides) {
  if (strides.empty()) return handle.is_dense();
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (handle.shape()[axis] != 1 && handle.strides()[axis] != strides[axis]) return false;
  }
  return true;
}

InputLayout layout_of(const TensorHandle& handle) {
  return {handle.shape(), handle.is_dense() ? Strides() : settled_strides(handle.info(), handle.strides())};
}

bool has_layout(const TensorHandle& handle, const InputLayout& layout) {
  return handle.shape() == layout.shape && has_strides(handle, layout.strides);
}

size_t find_name(std::span<const TensorSpec> specs, std::string_view name, std::string_view kind) {
  auto found = std::ranges::find(specs, name, &TensorSpec::name);
  if (found == specs.end() && !name.empty()) found = std::ranges::find(specs, name, &TensorSpec::alias);
  if (found != specs.end()) return found - specs.begin();
  std::string known;
  std::vector<std::string> names;
  for (const TensorSpec& spec : specs) {
    known += fmt::format("{}\"{}\"", known.empty() ? "" : ", ", spec.name);
    names.push_back(spec.name);
    if (!spec.alias.empty()) names.push_back(spec.alias);
  }
  fail(ErrorCode::invalid_argument, "the model has no {} \"{}\"; its {}s are: {}{}", kind, name, kind, known,
       did_you_mean(name, names));
}

const TensorSpec& spec_at(std::span<const TensorSpec> specs, size_t index, std::string_view kind) {
  if (index >= specs.size())
    fail(ErrorCode::invalid_argument, "there is no {} {}: the model has {}", kind, index, specs.size());
  return specs[index];
}

void require_fit(const TensorSpec& input, DataType type, std::span<const int64_t> shape) {
  const auto same = [](int64_t size, int64_t wanted) { return size == wanted || wanted == free_dim; };
  const Shape& declared = input.info.shape;
  if (type == input.info.type && is_fixed(shape) && (!is_ranked(declared) || std::ranges::equal(shape, declared, same)))
    return;
  fail(ErrorCode::invalid_argument, "the input \"{}\" must be {}, not {} {}", input.name, to_string(input.info),
       to_string(type), to_string(shape));
}

}  // namespace tenon
