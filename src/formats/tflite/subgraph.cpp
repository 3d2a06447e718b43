#include "formats/tflite/subgraph.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "formats/common/defer.hpp"
#include "formats/common/error_codes.hpp"
#include "formats/tflite/stored_constant.hpp"

namespace tenon::tflite {
namespace {

Quantization checked_quantization(ParsedQuantization parsed, DataType type, const Shape& shape) {
  if (parsed.has_details) fail(unsupported, "block-wise, multi-axis and custom quantization are not supported");
  std::vector<float>& scales = parsed.scales;
  // A lone scale of 0 is LiteRT's way to say "none", and converters leave parameters behind on floats.
  if (scales.empty() || (scales.size() == 1 && scales.front() == 0) || !is_integer(type)) return {};
  // A channel whose weights are all zero may have scale 0; the least positive one gives the same results.
  std::ranges::replace(scales, 0.0F, std::numeric_limits<float>::min());

  std::vector<int32_t> zero_points;
  zero_points.reserve(scales.size());
  for (const int64_t zero_point : parsed.zero_points) {
    if (!std::in_range<int32_t>(zero_point)) fail(invalid, "the zero point {} is out of range", zero_point);
    zero_points.push_back(static_cast<int32_t>(zero_point));
  }
  if (zero_points.size() == 1) zero_points.assign(scales.size(), int32_t{zero_points.front()});
  if (zero_points.size() != scales.size()) {
    fail(invalid, "there are {} scales, but {} zero points", scales.size(), zero_points.size());
  }
  if (scales.size() == 1) return {std::move(scales), std::move(zero_points), 0};

  const int32_t axis = parsed.axis;
  if (static_cast<size_t>(axis) >= shape.size() || std::cmp_not_equal(shape[axis], scales.size())) {
    fail(invalid, "{} scales do not fit axis {} of {}", scales.size(), axis, to_string(shape));
  }
  return {std::move(scales), std::move(zero_points), axis};
}

template <class T>
const T& parsed_option(const ParsedOperator& op, std::string_view name) {
  const auto found = op.options.find(name);
  const T* value = found == op.options.end() ? nullptr : std::get_if<T>(&found->second);
  if (value == nullptr) fail(unsupported, "the option {} is missing, or of the wrong kind", name);
  return *value;
}

double parsed_integer(const ParsedOperator& op, const OptionField& field) {
  const double value = parsed_option<double>(op, field.name);
  const double least = field.kind == OptionField::Kind::byte ? 0 : std::numeric_limits<int32_t>::min();
  const bool is_in_range = value >= least && value <= std::numeric_limits<int32_t>::max();  // false for NaN
  if (!is_in_range) fail(unsupported, "{} {} is not supported", field.name, value);
  return value;
}

Options parsed_options(const ParsedOperator& op, const OptionLayout& layout) {
  Options options;
  options.custom.assign(op.custom_options.begin(), op.custom_options.end());
  for (const OptionField& field : layout.fields) {
    using Kind = OptionField::Kind;
    switch (field.kind) {
      case Kind::byte:
      case Kind::integer: options.numbers[field.name] = parsed_integer(op, field); break;
      case Kind::real: options.numbers[field.name] = parsed_option<double>(op, field.name); break;
      case Kind::integers: options.lists[field.name] = parsed_option<std::vector<int64_t>>(op, field.name); break;
      case Kind::reals: options.real_lists[field.name] = parsed_option<std::vector<float>>(op, field.name); break;
      case Kind::text: options.texts[field.name] = parsed_option<std::string>(op, field.name); break;
      case Kind::retired: break;
    }
  }
  for (const auto& option : op.options) {
    if (std::ranges::count(layout.fields, option.first, &OptionField::name) == 0) {
      fail(unsupported, "the option {} is unknown", option.first);
    }
  }
  return options;
}

}  // namespace

FileTensor describe_tensor(ParsedTensor parsed) {
  const StoredType stored = stored_type(parsed.type);
  FileTensor tensor{parsed.name, {stored.type, std::move(parsed.shape)}, {}, stored.encoding, parsed.is_variable, {},
                    {}};
  TensorInfo& info = tensor.info;
  info.quantization = checked_quantization(std::move(parsed.quantization), info.type, info.shape);
  if (tensor.is_variable) {
    if (!parsed.data.empty() || !is_fixed(info.shape)) fail(invalid, "a variable must have a fixed shape and no data");
    tensor.certain_shape = info.shape;
  } else if (!parsed.data.empty() || parsed.sparsity) {
    tensor.data = read_constant(info, stored.encoding, parsed.data, parsed.sparsity);
  } else if (is_packed(stored.encoding)) {
    fail(unsupported, "elements of fewer than 8 bits are supported only in constants");
  } else if (!parsed.signature.empty()) {
    info.shape = tensor.certain_shape = std::move(parsed.signature);
  } else if (is_ranked(info.shape) && (!info.shape.empty() || parsed.has_rank)) {
    tensor.certain_shape = formats::free_shape(info.shape.size());
  } else {
    tensor.certain_shape = {unknown_rank};
  }
  return tensor;
}

std::vector<int32_t> checked_indices(std::vector<int32_t> indices, const Subgraph& subgraph, int32_t least) {
  for (const int32_t index : indices) {
    if (index < least || std::cmp_greater_equal(index, subgraph.tensors.size())) {
      fail(invalid, "there is no tensor {}: the model has {}", index, subgraph.tensors.size());
    }
  }
  return indices;
}

Subgraph describe_subgraph(const ParsedSubgraph& parsed) {
  Subgraph result;
  for (const ParsedTensor& tensor : parsed.tensors) {
    try {
      result.tensors.push_back(describe_tensor(tensor));
    } catch (const Error& error) {
      fail_in(fmt::format("tensor \"{}\"", tensor.name), error);
    }
  }
  result.inputs = checked_indices(parsed.inputs, result);
  result.outputs = checked_indices(parsed.outputs, result);
  for (const ParsedOperator& op : parsed.operators) {
    result.operators.push_back({operator_type(op.code, op.custom_name), op.version,
                                checked_indices(op.inputs, result, omitted), checked_indices(op.outputs, result),
                                [&op](const OptionLayout& layout) { return parsed_options(op, layout); }});
  }
  return result;
}

}  // namespace tenon::tflite
