#include "formats/tflite/translation.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>

#include "formats/common/error_codes.hpp"

namespace tenon::tflite {
namespace {

std::unordered_map<std::string_view, Translation> all_translations() {
  std::unordered_map<std::string_view, Translation> table;
  for (const auto family :
       {complex_family, convolution_family, detection_family, elementwise_family, indexing_family, layout_family,
        random_family, recurrent_family, reduction_family, scatter_family, selection_family, spatial_family}) {
    for (const Translation& translation : family()) table.emplace(translation.type, translation);
  }
  return table;
}

std::string_view why_missing(std::string_view type) {
  if (type.starts_with("CUSTOM Flex")) return "it needs TensorFlow itself; convert the model without SELECT_TF_OPS";
  if (type.starts_with(custom_prefix)) return "the application has registered no custom operator of this name";
  if (type.starts_with("STABLEHLO_")) return "StableHLO is not supported; convert the model to built-in operators";
  if (type.starts_with("HASHTABLE")) return "hash tables are not supported";
  return "Tenon does not have this operator";
}

Values with_declared_types(Builder& builder, const NodeDescription& node, Values outputs) {
  if (outputs.size() != node.outputs.size()) {
    fail(invalid, "it has {} outputs, but should have {}", node.outputs.size(), outputs.size());
  }
  for (size_t index = 0; index < outputs.size(); ++index) {
    const TensorInfo& declared = node.outputs[index];
    const DataType type = builder.info(outputs[index]).type;
    if (type != declared.type) {
      fail(invalid, "it gives {}, but its output is declared as {}", to_string(type), to_string(declared.type));
    }
    outputs[index] = retype(builder, outputs[index], declared.quantization);
  }
  return outputs;
}

}  // namespace

std::vector<int64_t> Call::integers(size_t input) const {
  const DataType type = builder.info(inputs[input]).type;
  if (!is_integer(type)) fail(invalid, "input {} must hold integers, but holds {}", input, to_string(type));
  return builder.integers(inputs[input]);
}

void check_choices(const Options& options, const OptionLayout& layout) {
  for (const OptionField& field : layout.fields) {
    if (field.kind != OptionField::Kind::byte) continue;
    const double value = options.numbers.at(field.name);
    if (value >= field.choices) fail(ErrorCode::unsupported, "{} {} is not supported", field.name, value);
  }
}

const Translation& find_translation(std::string_view type) {
  static const std::unordered_map<std::string_view, Translation> table = all_translations();
  const auto found = table.find(type);
  if (found != table.end()) return found->second;
  throw Error(ErrorCode::unsupported, std::string(why_missing(type)));
}

Values translate(Builder& builder, const NodeDescription& node, Values inputs) {
  const Translation& translation = find_translation(node.type);
  check_choices(node.options, translation.options);
  if (inputs.size() < translation.inputs.least || inputs.size() > translation.inputs.most) {
    fail(invalid, "it cannot have {} inputs", inputs.size());
  }
  if (translation.states.empty() && std::ranges::count(inputs, absent) > 0) {
    fail(invalid, "an input that it needs is left out");
  }
  if (node.outputs.size() <= translation.states.size()) fail(invalid, "it has no output");
  return when_known({builder, node, std::move(inputs)}, translation.needs, translation.translate);
}

Values when_known(const Call& call, const std::vector<Need>& needs, Translate translate) {
  if (needs.empty()) return with_declared_types(call.builder, call.node, translate(call));
  op::Deferred deferred{needs, {}, call.node.type};
  deferred.needs.resize(call.inputs.size(), needs.back());
  deferred.lower = [node = std::make_shared<NodeDescription>(call.node), translate](Builder& builder,
                                                                                    formats::Inputs inputs) {
    return with_declared_types(builder, *node, translate({builder, *node, {inputs.begin(), inputs.end()}}));
  };
  return call.builder.defer(std::move(deferred), call.inputs, call.node.outputs);
}

op::Unary activation_function(const Call& call) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr auto clamp = UnaryFunction::clamp;
  constexpr auto functions = std::to_array<op::Unary>(
      {{clamp, -infinity, infinity}, {clamp, 0, infinity}, {clamp, -1, 1}, {clamp, 0, 6}, {UnaryFunction::tanh}});
  return functions[call.integer(activation_option.name)];
}

Values activated(const Call& call, ValueId x) {
  return {call.flag(activation_option.name) ? call.builder.add(activation_function(call), {x}) : x};
}

Window read_window(const Call& call, int spatial_rank) {
  Window window{.padding = call.integer(padding_option.name) == 0 ? PaddingRule::same_upper : PaddingRule::given};
  constexpr auto fields = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"stride_d", "dilation_d_factor"}, {"stride_h", "dilation_h_factor"}, {"stride_w", "dilation_w_factor"}});
  window.strides.reserve(spatial_rank);
  window.dilations.reserve(spatial_rank);
  for (const auto& [stride, dilation] : std::span(fields).last(spatial_rank)) {
    window.strides.push_back(call.integer(stride));
    window.dilations.push_back(call.node.options.numbers.contains(dilation) ? call.integer(dilation) : 1);
    if (window.strides.back() < 1 || window.dilations.back() < 1) {
      fail(invalid, "strides and dilations must be positive");
    }
  }
  return window;
}

ValueId scaled_weights(Builder& builder, ValueId weights) {
  const TensorInfo info = builder.info(weights);
  if (is_integer(info.type) && !info.quantization) fail(invalid, "the integer weights have no scale");
  // Early converters labelled signed dynamic-range weights as uint8, and LiteRT still reads them as signed.
  if (info.type == DataType::uint8) {
    const ValueId as_signed = builder.convert(retype(builder, weights), {DataType::int8});
    weights = retype(builder, as_signed, {info.quantization.scale(), 0});
  }
  return weights;
}

ValueId real_weights(Builder& builder, ValueId weights) {
  return builder.convert(scaled_weights(builder, weights), {DataType::float32});
}

ValueId as_indices(Builder& builder, ValueId indices) {
  const DataType type = builder.info(indices).type;
  if (!is_integer(type)) fail(invalid, "indices cannot be {}", to_string(type));
  return builder.convert(retype(builder, indices), {type == DataType::int32 ? type : DataType::int64});
}

void require_rank(const Call& call, size_t input, int rank) {
  const Shape shape = call.info(input).shape;
  if (!is_ranked(shape) || std::cmp_not_equal(shape.size(), rank)) {
    fail(invalid, "input {} must have {} dimensions, but is {}", input, rank, to_string(shape));
  }
}

ValueId retype(Builder& builder, ValueId x, const Quantization& quantization) {
  return builder.info(x).quantization == quantization ? x : builder.add(op::Retype{quantization}, {x});
}

}  // namespace tenon::tflite
