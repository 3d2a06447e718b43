// The proof has two halves. Following the rows through the graph for the batch shows that it does the same to each, and
// yields a graph of what that is. Shape arithmetic has folded by then, so any constant or attribute may stem from the
// number of rows. That graph must therefore be the one which the model has for a single row.
#include "passes/independent_rows.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "core/fail.hpp"
#include "passes/derived_constants.hpp"
#include "passes/operand_axis.hpp"
#include "passes/permutation.hpp"
#include "passes/steps.hpp"

namespace tenon::passes {
namespace {

/// Where a tensor holds the rows: index i along the axis belongs to row i / run % rows. An axis may join the rows with
/// others, such as the heads of an attention.
struct RowPlace {
  int axis = 0;
  int64_t run = 1;

  bool operator==(const RowPlace&) const = default;
};

/// Makes the graph of what a batch's graph does to each row.
class RowFollower {
 public:
  RowFollower(const Graph& batch, int64_t rows)
      : batch_(batch), rows_(rows), row_(batch), places_(batch.values.size()) {}

  Graph graph_of_a_row() && {
    for (const Port& port : batch_.inputs) {
      if (!settle(port.value, {}))
        fail(ErrorCode::unsupported, "the input \"{}\" has a scale for each row", port.spec.name);
    }
    for (Node& node : row_.nodes) {
      if (!(node.as<op::Reshape>() ? follow_reshape(node) : follow(node)))
        fail(ErrorCode::unsupported, "{} may mix the rows", describe(node));
      const auto shrink = [&](auto& specific) {
        if constexpr (requires { specific.shape; }) specific.shape = row_.info(node.output()).shape;
      };
      std::visit(shrink, node.op);
    }
    for (Port& port : row_.outputs) {
      const Shape& shape = batch_.info(port.value).shape;
      if (shape.empty() || shape[0] != rows_ || !take_row(port.value, {}))
        fail(ErrorCode::unsupported, "the first axis of the output \"{}\" is not the rows", port.spec.name);
    }
    return std::move(row_);
  }

 private:
  std::optional<TensorInfo> info_of_a_row(ValueId value, int axis) const {
    TensorInfo info = batch_.info(value);
    if (info.quantization.per_axis() && info.quantization.axis() == axis) return {};
    info.shape[axis] /= rows_;
    return info;
  }

  bool settle(ValueId value, RowPlace place) {
    const std::optional<TensorInfo> info = info_of_a_row(value, place.axis);
    if (!info) return false;
    row_.values[value].info = *info;
    places_[value] = place;
    return true;
  }

  /// Whether `value` holds the rows at that place. So does a constant that has the same for each, such as a first state
  /// of zeros, and `value` then becomes one row's part of it.
  bool take_row(ValueId& value, RowPlace place) {
    if (places_[value]) return places_[value] == place;
    const std::optional<TensorInfo> info = info_of_a_row(value, place.axis);
    if (!info) return false;
    Tensor part(*info);
    const std::span<const std::byte> all = batch_.constant(value).bytes();
    const size_t piece = place.run * dense_strides(info->shape)[place.axis] * size_of(info->type);
    for (size_t done = 0; done < part.bytes().size(); done += piece) {
      const std::byte* first = &all[done * rows_];
      if (std::memcmp(first, first + piece, piece * (rows_ - 1)) != 0) return false;
      std::memcpy(&part.bytes()[done], first, piece);
    }
    value = static_cast<ValueId>(row_.values.size());
    row_.values.push_back({*info, Constant(std::move(part))});
    return true;
  }

  /// The distance from one row's elements to the next one's stays, and must fall within one axis again.
  bool follow_reshape(Node& node) {
    const std::optional<RowPlace> from = places_[node.inputs[0]];
    const Shape& shape = batch_.info(node.output()).shape;
    if (!from || element_count(shape) == 0) return false;
    const int64_t distance = from->run * dense_strides(batch_.info(node.inputs[0]).shape)[from->axis];
    const std::vector<int64_t> strides = dense_strides(shape);
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (distance % strides[axis] == 0 && shape[axis] * strides[axis] % (distance * rows_) == 0)
        return settle(node.output(), {axis, distance / strides[axis]});
    }
    return false;
  }

  /// Where the first operand with rows would put them.
  std::optional<RowPlace> result_place(const Node& node) const {
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      const std::optional<RowPlace>& place = places_[node.inputs[operand]];
      for (int axis = 0; place && axis < batch_.info(node.output()).rank(); ++axis) {
        if (operand_axis(batch_, node, operand, axis) == place->axis) return RowPlace{axis, place->run};
      }
    }
    return {};
  }

  bool follow(Node& node) {
    const std::optional<RowPlace> place = result_place(node);
    if (!place) return false;
    const int64_t size = batch_.info(node.output()).shape[place->axis];
    std::vector<ValueId> inputs = node.inputs;
    for (size_t operand = 0; operand < inputs.size(); ++operand) {
      ValueId& input = inputs[operand];
      const std::optional<int> axis = operand_axis(batch_, node, operand, place->axis);
      if (!axis || (*axis == read_whole && places_[input])) return false;
      if (*axis == read_whole) continue;
      if (batch_.info(input).shape[*axis] != size || !take_row(input, {*axis, place->run})) return false;
    }
    node.inputs = std::move(inputs);
    for (const ValueId output : node.outputs) {
      const bool is_last_state = node.as<op::Recurrent>() && output != node.output();
      if (!settle(output, {is_last_state ? 0 : place->axis, place->run})) return false;
    }
    return true;
  }

  const Graph& batch_;
  int64_t rows_;
  Graph row_;
  std::vector<std::optional<RowPlace>> places_;  // The values without one are constants.
};

/// Gives two values the same number only if they have the same bytes whenever their graphs' inputs do.
class ValueNumbers {
 public:
  std::vector<size_t> of_outputs(const Graph& graph) {
    std::vector<size_t> numbers(graph.values.size());
    for (size_t index = 0; index < graph.inputs.size(); ++index)
      numbers[graph.inputs[index].value] = number(computed_, {"input", {index}});
    for (ValueId value = 0; value < numbers.size(); ++value) {
      if (graph.constant(value)) numbers[value] = number(constants_, graph.constant(value).bytes());
    }
    for (const Node& node : graph.nodes) {
      Computation computation{recipe_of(graph, node), {}};
      for (const ValueId input : node.inputs) computation.second.push_back(numbers[input]);
      for (const ValueId output : node.outputs) {
        computation.second.push_back(0);  // which tells the outputs apart
        numbers[output] = only_renames(graph, node) ? numbers[node.inputs[0]] : number(computed_, computation);
      }
    }
    std::vector<size_t> results;
    results.reserve(graph.outputs.size());
    for (const Port& port : graph.outputs) results.push_back(numbers[port.value]);
    return results;
  }

 private:
  using Computation = std::pair<std::string, std::vector<size_t>>;
  using Bytes = std::span<const std::byte>;

  /// Weights are mostly the very same bytes in both graphs, and are then not read.
  struct ByContent {
    bool operator()(Bytes a, Bytes b) const {
      if (a.size() != b.size() || a.empty()) return a.size() < b.size();
      return a.data() != b.data() && std::memcmp(a.data(), b.data(), a.size()) < 0;
    }
  };

  /// Translations leave out some of these nodes where there is one row.
  static bool only_renames(const Graph& graph, const Node& node) {
    if (node.as<op::Broadcast>())
      return graph.info(node.inputs[0]).element_count() == graph.info(node.output()).element_count();
    const auto* transpose = node.as<op::Transpose>();
    return transpose ? keeps_element_order(graph.info(node.inputs[0]).shape, transpose->permutation) : is_view(node.op);
  }

  template <class Map>
  size_t number(Map& known, const typename Map::key_type& key) {
    return known.emplace(key, computed_.size() + constants_.size()).first->second;
  }

  std::map<Computation, size_t> computed_;
  std::map<Bytes, size_t, ByContent> constants_;
};

/// Every value in it is a constant, or else depends on the inputs, or is made by a node that the proof refuses.
Graph folded_for(const Graph& graph, const std::vector<Shape>& input_shapes, const Context& context) {
  Graph result = lower_completely(graph, {input_shapes}, context);
  for (const Node& node : result.nodes) {
    if (is_any<op::Deferred, op::Loop, op::Custom>(node.op))
      fail(ErrorCode::unsupported, "the rows cannot be followed through {}", describe(node));
  }
  fold_constants(result, context.evaluate, Folding::everything);
  return result;
}

}  // namespace

void prove_independent_rows(const Graph& graph, std::vector<Shape> input_shapes, const Context& context) {
  if (!graph.variables.empty()) fail(ErrorCode::unsupported, "the model has state, which all rows would share");
  const Graph batch = folded_for(graph, input_shapes, context);
  const Graph each = RowFollower(batch, input_shapes[0][0]).graph_of_a_row();
  for (Shape& shape : input_shapes) shape[0] = 1;
  const Graph alone = folded_for(graph, input_shapes, context);

  ValueNumbers numbers;
  const std::vector<size_t> of_each = numbers.of_outputs(each);
  const std::vector<size_t> of_alone = numbers.of_outputs(alone);
  for (size_t index = 0; index < graph.outputs.size(); ++index) {
    const Port& port = each.outputs[index];
    if (of_each[index] != of_alone[index] || each.info(port.value) != alone.info(alone.outputs[index].value))
      fail(ErrorCode::unsupported, "the output \"{}\" may depend on the number of rows", port.spec.name);
  }
}

}  // namespace tenon::passes
