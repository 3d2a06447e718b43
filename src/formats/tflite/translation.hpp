// From TFLite's operators to the graph's. Each file in operators/ has a table, with a row for each of its operators.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "formats/common/arithmetic.hpp"
#include "formats/common/defer.hpp"
#include "formats/tflite/node.hpp"
#include "tenon/graph/builder.hpp"

namespace tenon::tflite {

using formats::combine;
using formats::combine_with;
using formats::Need;
using formats::reshaped;
using Values = std::vector<ValueId>;

/// Stands among a node's inputs for an optional one that is left out.
inline constexpr ValueId absent = std::numeric_limits<ValueId>::max();

/// A node that is being translated.
struct Call {
  Builder& builder;
  const NodeDescription& node;
  Values inputs;

  bool has(size_t input) const { return input < inputs.size() && inputs[input] != absent; }
  /// A copy, which stays valid while nodes are added.
  TensorInfo info(size_t input) const { return builder.info(inputs[input]); }
  /// The elements of a constant input, which must be integers.
  std::vector<int64_t> integers(size_t input) const;
  /// The type that the model declares for the first output.
  ElementType result() const { return node.outputs.front().element(); }

  int64_t integer(std::string_view option) const { return static_cast<int64_t>(real(option)); }
  bool flag(std::string_view option) const { return integer(option) != 0; }
  double real(std::string_view option) const { return node.options.numbers.at(option); }
  const std::vector<int64_t>& list(std::string_view option) const { return node.options.lists.at(option); }
};

/// Adds a node's equivalent, and returns its outputs. One that only moves stored values need not mind the declared
/// quantization, which is put on them afterwards.
using Translate = Values (*)(const Call&);

struct InputCount {
  static constexpr size_t any = std::numeric_limits<size_t>::max();
  size_t least;
  size_t most = least;
};

struct Translation {
  std::string_view type;
  Translate translate;
  InputCount inputs;
  std::vector<Need> needs = {};  ///< of each input, before `translate` can run; the last serves all further inputs
  OptionLayout options = {};
  /// The inputs that it updates in place. Their new values follow its outputs, in the node's description too. Only an
  /// operator with state may have `absent` inputs.
  std::vector<size_t> states = {};
};

using Family = std::vector<Translation>;
Family complex_family();
Family convolution_family();
Family detection_family();
Family elementwise_family();
Family indexing_family();
Family layout_family();
Family random_family();
Family recurrent_family();
Family reduction_family();
Family scatter_family();
Family selection_family();
Family spatial_family();

/// Throws `unsupported` if a flag or an enumeration has a value that the layout does not allow.
void check_choices(const Options& options, const OptionLayout& layout);

/// Throws `unsupported` if there is none.
const Translation& find_translation(std::string_view type);

/// Adds `node`, and returns its outputs, which have the declared types. `inputs` does not end in `absent`.
Values translate(Builder& builder, const NodeDescription& node, Values inputs);

/// Runs `translate` as soon as `needs` are met: now, or when the model is given its inputs.
Values when_known(const Call& call, const std::vector<Need>& needs, Translate translate);

constexpr OptionField byte_option(std::string_view name, int choices = 256) {
  return {name, OptionField::Kind::byte, 0, choices};
}
constexpr OptionField integer_option(std::string_view name, int otherwise = 0) {
  return {name, OptionField::Kind::integer, otherwise};
}
constexpr OptionField real_option(std::string_view name) { return {name, OptionField::Kind::real}; }
constexpr OptionField list_option(std::string_view name) { return {name, OptionField::Kind::integers}; }

/// None, or one of three kinds of ReLU.
inline constexpr OptionField activation_option = byte_option("fused_activation_function", 4);
/// For operators that have the field, but on which LiteRT applies no activation.
inline constexpr OptionField no_activation_option = byte_option(activation_option.name, 1);
/// SAME or VALID.
inline constexpr OptionField padding_option = byte_option("padding", 2);

/// The node's fused activation.
op::Unary activation_function(const Call& call);

/// `x` after the node's fused activation.
Values activated(const Call& call, ValueId x);

/// The window that the options give for 2 or 3 spatial axes.
Window read_window(const Call& call, int spatial_rank);

/// Weights of any type as float32.
ValueId real_weights(Builder& builder, ValueId weights);
/// The same values, left in the type that they are stored in.
ValueId scaled_weights(Builder& builder, ValueId weights);

/// Indices of any integer type, as int32 or int64.
ValueId as_indices(Builder& builder, ValueId indices);

/// Throws unless the input has that many dimensions.
void require_rank(const Call& call, size_t input, int rank);

/// The same bytes under another quantization, or under none.
ValueId retype(Builder& builder, ValueId x, const Quantization& quantization = {});

}  // namespace tenon::tflite
