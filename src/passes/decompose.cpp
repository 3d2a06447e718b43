// Each composite in simpler operators.
#include <algorithm>
#include <vector>

#include "passes/steps.hpp"

namespace tenon::passes {
namespace {

using Values = std::vector<ValueId>;
using Inputs = std::span<const ValueId>;
using Reduction = op::Reduce::Function;

/// A recurrent layer is unrolled, which makes no sense beyond this many steps.
constexpr int64_t most_steps = 256;

/// Short words for arithmetic in one float type.
struct Writer {
  Builder& b;
  DataType type;

  ValueId number(double value) const { return b.scalar(value, type); }
  ValueId plus(ValueId x, ValueId y) const { return b.add(op::Binary{BinaryFunction::add}, {x, y}); }
  ValueId minus(ValueId x, ValueId y) const { return b.add(op::Binary{BinaryFunction::sub}, {x, y}); }
  ValueId times(ValueId x, ValueId y) const { return b.add(op::Binary{BinaryFunction::mul}, {x, y}); }
  ValueId of(UnaryFunction function, ValueId x) const { return b.add(op::Unary{function}, {x}); }
  ValueId clip(ValueId x, double limit) const {
    return limit > 0 ? b.add(op::Unary{UnaryFunction::clamp, -limit, limit}, {x}) : x;
  }

  /// `count` entries from `start` along one axis.
  ValueId part(ValueId x, int axis, int64_t start, int64_t count) const {
    op::Slice slice{{}, {}, b.info(x).shape};
    slice.starts.assign(slice.shape.size(), 0);
    slice.steps.assign(slice.shape.size(), 1);
    slice.starts[axis] = start;
    slice.shape[axis] = count;
    return b.add(std::move(slice), {x});
  }
};

ValueId norm_in_parts(const Writer& w, const op::Norm& norm, Inputs in) {
  const auto mean = [&](ValueId x) { return w.b.add(op::Reduce{Reduction::mean, norm.axes, true}, {x}); };
  const ValueId d = norm.centered ? w.minus(in[0], mean(in[0])) : in[0];
  const ValueId y = w.times(d, w.of(UnaryFunction::rsqrt, w.plus(mean(w.times(d, d)), w.number(norm.epsilon))));
  const ValueId scaled = in.size() > 1 ? w.times(y, in[1]) : y;
  return in.size() > 2 ? w.plus(scaled, in[2]) : scaled;
}

ValueId softmax_in_parts(const Writer& w, const op::Softmax& softmax, ValueId x) {
  const auto along = [&](Reduction function, ValueId y) {
    return w.b.add(op::Reduce{function, {softmax.axis}, true}, {y});
  };
  const ValueId scaled = softmax.beta == 1 ? x : w.times(x, w.number(softmax.beta));
  const ValueId exponents = w.minus(scaled, along(Reduction::max, scaled));
  const ValueId powers = w.of(UnaryFunction::exp, exponents);
  const ValueId total = along(Reduction::sum, powers);
  return softmax.log ? w.minus(exponents, w.of(UnaryFunction::log, total))
                     : w.times(powers, w.of(UnaryFunction::reciprocal, total));
}

ValueId attention_in_parts(const Writer& w, const op::Attention& attention, Inputs in) {
  const auto if_equal = [&](ValueId x, ValueId y, ValueId then, ValueId otherwise) {
    return w.b.add(op::Select{}, {w.b.add(op::Binary{BinaryFunction::equal}, {x, y}), then, otherwise});
  };
  ValueId scores = w.times(w.b.add(op::MatMul{true}, {in[0], in[1]}), w.number(attention.scale));
  if (in.size() > 3)
    scores = attention.mask_replaces ? if_equal(in[3], w.number(0), scores, in[3]) : w.plus(scores, in[3]);
  ValueId weights = w.b.add(op::Softmax{}, {scores});
  if (attention.zeroes_nans) weights = if_equal(weights, weights, weights, w.number(0));
  return w.b.add(op::MatMul{}, {weights, in[2]});
}

/// The steps of a layer without lengths, on tensors of [1, batch, size]. The names are those of `op::Recurrent`.
class UnrolledLayer {
 public:
  UnrolledLayer(const Writer& writer, const op::Recurrent& layer, Inputs inputs)
      : w_(writer),
        layer_(layer),
        in_(inputs),
        batch_(w_.b.info(in_[0]).shape[1]),
        cells_(w_.b.info(in_[layer.cell == Cell::lstm ? 3 : 2]).shape[1]),
        h_(for_each_entry(in_[2])),
        c_(layer.cell == Cell::lstm ? for_each_entry(in_[3]) : h_) {}

  Values run() {
    Values states(w_.b.info(in_[0]).shape[0]);
    for (int64_t count = 0; count < std::ssize(states); ++count) {
      const int64_t step = layer_.reverse ? std::ssize(states) - 1 - count : count;
      const ValueId x = w_.part(in_[0], 0, step, 1);
      states[step] = h_ = layer_.cell == Cell::gru    ? gru(x)
                          : layer_.cell == Cell::lstm ? lstm(x)
                                                      : activate(layer_.candidate, w_.plus(x, through(h_, in_[1])));
    }
    const auto last = [&](ValueId state) {
      return w_.b.add(op::Reshape{{batch_, w_.b.info(state).shape[2]}}, {state});
    };
    Values results{w_.b.add(op::Concat{0}, states), last(h_)};
    if (layer_.cell == Cell::lstm) results.push_back(last(c_));
    return results;
  }

 private:
  using Cell = op::Recurrent::Cell;

  ValueId for_each_entry(ValueId state) const {
    return w_.b.add(op::Broadcast{{1, batch_, w_.b.info(state).shape[1]}}, {state});
  }
  ValueId through(ValueId x, ValueId matrix) const { return w_.b.add(op::MatMul{true}, {x, matrix}); }
  ValueId of_gate(ValueId all, int64_t gate) const { return w_.part(all, 2, gate * cells_, cells_); }
  ValueId activate(const op::Unary& function, ValueId x) const {
    return w_.b.add(function, {w_.clip(x, layer_.gate_clip)});
  }

  ValueId gru(ValueId x) {
    const ValueId products = through(h_, in_[1]);
    const ValueId gates = activate(layer_.gate, w_.plus(x, products));
    const ValueId z = of_gate(gates, 0);
    const ValueId s = of_gate(gates, 1);
    const ValueId recurrent = layer_.resets_after ? w_.times(s, w_.plus(of_gate(products, 2), in_[3]))
                                                  : w_.plus(of_gate(through(w_.times(s, h_), in_[1]), 2), in_[3]);
    const ValueId u = activate(layer_.candidate, w_.plus(of_gate(x, 2), recurrent));
    return w_.plus(u, w_.times(z, w_.minus(h_, u)));
  }

  ValueId lstm(ValueId x) {
    const ValueId all = w_.plus(x, through(h_, in_[1]));
    const auto gate = [&](int64_t index) {
      ValueId a = of_gate(all, index);
      if (layer_.has_peepholes && index != 2)
        a = w_.plus(a, w_.times(c_, w_.part(in_[4], 0, std::min<int64_t>(index, 2), 1)));
      if (const size_t at = layer_.has_peepholes ? 5 : 4; layer_.normalizes) {
        a = w_.b.add(op::Norm{{2}, 1e-8F}, {a, w_.part(in_[at], 0, index, 1), w_.part(in_[at + 1], 0, index, 1)});
      }
      return activate(index == 2 ? layer_.candidate : layer_.gate, a);
    };
    c_ = w_.clip(w_.plus(w_.times(gate(1), c_), w_.times(gate(0), gate(2))), layer_.cell_clip);
    const ValueId h = w_.times(gate(3), w_.b.add(layer_.output, {c_}));
    return layer_.projects ? w_.clip(w_.plus(through(h, in_[in_.size() - 2]), in_.back()), layer_.projection_clip) : h;
  }

  const Writer& w_;
  const op::Recurrent& layer_;
  Inputs in_;
  int64_t batch_;
  int64_t cells_;
  ValueId h_;
  ValueId c_;
};

bool has_parts(const Graph& graph, const Node& node) {
  const TensorInfo& output = graph.info(node.output());
  if (!is_float(output.type) || output.element_count() == 0) return false;
  if (const auto* layer = node.as<op::Recurrent>()) return !layer->has_lengths && output.shape[0] <= most_steps;
  const auto* unary = node.as<op::Unary>();
  return unary ? unary->function == UnaryFunction::swish : is_any<op::Norm, op::Softmax, op::Attention>(node.op);
}

Values in_parts(Builder& builder, const Operator& op, Inputs in) {
  const Writer w{builder, builder.info(in[0]).type};
  if (const auto* layer = std::get_if<op::Recurrent>(&op)) return UnrolledLayer(w, *layer, in).run();
  if (const auto* norm = std::get_if<op::Norm>(&op)) return {norm_in_parts(w, *norm, in)};
  if (const auto* softmax = std::get_if<op::Softmax>(&op)) return {softmax_in_parts(w, *softmax, in[0])};
  if (const auto* attention = std::get_if<op::Attention>(&op)) return {attention_in_parts(w, *attention, in)};
  return {w.times(in[0], w.of(UnaryFunction::sigmoid, in[0]))};
}

bool accepts_parts(const Graph& graph, const Node& node, const Acceptor& accepts, const Context& context) {
  Builder builder = folding_builder(context, Folding::everything);
  Values inputs;
  for (const ValueId input : node.inputs) {
    const Value& value = graph.values[input];
    inputs.push_back(value.constant ? builder.constant(value.info, value.constant) : builder.input("", value.info));
  }
  in_parts(builder, node.op, inputs);
  const Graph& parts = builder.graph();
  return std::ranges::all_of(parts.nodes, [&](const Node& part) {
    return accepts(parts, part) || (has_parts(parts, part) && accepts_parts(parts, part, accepts, context));
  });
}

bool is_better_in_parts(const Graph& graph, const Node& node, std::span<const Acceptor> backends,
                        const Context& context) {
  for (const Acceptor& accepts : backends) {
    if (accepts(graph, node)) return false;
    if (accepts_parts(graph, node, accepts, context)) return true;
  }
  return false;
}

}  // namespace

void decompose(Graph& graph, std::span<const Acceptor> backends, const Evaluator& evaluate) {
  const Context context{evaluate};
  // The parts of one composite may be composites again, though simpler ones.
  while (true) {
    bool changed = false;
    for (Node& node : graph.nodes) {
      if (!has_parts(graph, node) || !is_better_in_parts(graph, node, backends, context)) continue;
      lower_as(node, [op = node.op](Builder& builder, Inputs in) { return in_parts(builder, op, in); });
      changed = true;
    }
    if (!changed) break;
    graph = lower(graph, {input_shapes_of(graph)}, context, Folding::everything);
    separate_outputs(graph);
  }
}

}  // namespace tenon::passes
