// Each family of operators has a file in this folder, which ends in its part of the table.
//
// A translation reads its attributes first, and then adds nodes. What must wait for a rank, a shape or a value goes
// through `defer`, which lowers at once if it can; work on weights stays outside it, to be done once for each model.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/common/defer.hpp"
#include "formats/common/lowerings.hpp"
#include "formats/onnx/call.hpp"
#include "formats/onnx/operators/term.hpp"

namespace tenon::onnx {

using formats::Awaited;
using formats::defer;
using formats::elements_like;
using formats::free_shape;
using formats::Inputs;
using formats::Need;
using formats::rank_like;
using formats::resolve_axes;
using formats::resolve_axis;

/// A node's outputs. Those that a translation leaves off the end are refused if the node names them.
struct Results {
  Results(ValueId value) : values{value} {}
  Results(Term term) : values{term.id} {}
  Results(std::vector<ValueId> list) : values(std::move(list)) {}
  Results(std::initializer_list<Term> terms) {
    for (const Term& term : terms) values.push_back(term.id);
  }

  std::vector<ValueId> values;
};

/// A node's inputs, in a lowering that has waited for them.
struct Operands {
  Builder& builder;
  std::vector<std::optional<ValueId>> values;

  bool has(size_t index) const { return index < values.size() && values[index]; }
  /// Throws if it is absent.
  Term operator[](size_t index) const;
  /// The one element of an input whose value was waited for.
  int64_t integer(size_t index) const { return formats::single_integer(builder, (*this)[index].id); }
  double real(size_t index) const { return formats::single_real(builder, (*this)[index].id); }
};

using Composition = std::function<Results(const Operands&)>;

/// The first inputs of `call`, each with its need. Those that are absent stay so.
std::vector<std::optional<Awaited>> awaited(Call& call, const std::vector<Need>& needs);

/// `defer` for operators that have optional inputs, or several outputs. `results` is what is known of those.
Results compose(Builder& builder, const std::vector<std::optional<Awaited>>& inputs,
                const std::vector<TensorInfo>& results, Composition composition);
inline Results compose(Call& call, const std::vector<Need>& needs, const std::vector<TensorInfo>& results,
                       Composition composition) {
  return compose(call.builder, awaited(call, needs), results, std::move(composition));
}

inline Term operand(Call& call, size_t index) { return {call.builder, call.input(index)}; }
/// All that is known of a result with the elements of the first input, and with this many axes.
inline TensorInfo result_of_rank(Call& call, size_t rank) {
  return elements_like(call.builder, call.input(0), free_shape(rank));
}

using Translator = std::function<Results(Call&)>;

inline constexpr std::string_view microsoft_domain = "com.microsoft";

struct Translation {
  std::string_view name;
  Translator translate;
  std::string_view domain = {};
};

using Family = std::vector<Translation>;

Family activation_operators();
Family attention_operators();
Family control_flow_operators();
Family convolution_operators();
Family einsum_operators();
Family elementwise_operators();
Family fused_layer_operators();
Family indexing_operators();
Family integer_product_operators();
Family loss_operators();
Family matrix_operators();
Family movement_operators();
Family normalization_operators();
Family packing_operators();
Family pooling_operators();
Family quantized_operators();
Family random_operators();
Family recurrent_operators();
Family reduction_operators();
Family resize_operators();
Family sampling_operators();
Family selection_operators();
Family shape_operators();
Family signal_operators();

/// Every family's entries.
const std::map<OperatorKey, Translation>& translations();

/// For a node whose operator the application defines.
Results translate_custom(Call& call);

/// Throws `unsupported` if the operator, its domain or that version of the domain is not known.
const Translation& find_translation(const OperatorKey& key, int64_t opset);

}  // namespace tenon::onnx
