// The passes that `simplify` and `specialize` are made of. Each takes time linear in the graph, and leaves alone
// whatever it knows too little about.
#pragma once

#include <algorithm>
#include <span>

#include "passes/passes.hpp"

namespace tenon::passes {

/// Which nodes with constant inputs to compute.
enum class Folding {
  /// Not `Dequantize` nor a large `Broadcast`, whose readers may yet take the smaller operand in their place.
  patient,
  everything,
};

/// Whether any node's operator is an `Op`.
template <class Op>
bool contains(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) { return node.as<Op>() != nullptr; });
}

/// Drops the nodes and values that no output depends on. Inputs stay.
void remove_dead(Graph& graph);

/// Turns nodes with constant inputs into constants, and frees each constant as its last reader goes.
void fold_constants(Graph& graph, const Evaluator& evaluate, Folding folding);

/// The result of a node with constant inputs, or no constant if it is to wait.
Constant fold(const Graph& graph, const Node& node, const Evaluator& evaluate, Folding folding);

/// Builds the graph again from inputs of these shapes, which folds shape arithmetic and lowers each `Deferred` node
/// whose needs are met.
Graph lower(const Graph& graph, const Arguments& arguments, const Context& context, Folding folding);

/// Also unrolls loops, and folds what a `Deferred` node waits for. Only those that need a run's values stay.
Graph lower_completely(const Graph& graph, const Arguments& arguments, const Context& context);

std::vector<Shape> input_shapes_of(const Graph& graph);

/// A builder that folds constants, and defines custom operators. It refers to `context`.
Builder folding_builder(const Context& context, Folding folding);

/// Makes the next `lower` put other nodes in the place of this one.
void lower_as(Node& node, op::Deferred::Lowering lowering);

/// Copies each output that is an input, a constant or an earlier output.
void separate_outputs(Graph& graph);

enum class Fitting {
  all,
  loops_with_constants,  ///< Other bodies stay the same objects, so that their plans serve again.
};

/// Moves constant operands into branches and loop bodies, and simplifies these, so that no shape repeats that work.
void fit_subgraphs(Graph& graph, const Context& context, Fitting fitting);

/// Spells out the short loops whose conditions fold.
Graph unroll_loops(Graph graph, const Context& context);

/// Whether a `Deferred` node needs a value that patient folding has left uncomputed.
bool waits_for_folding(const Graph& graph);

/// Cuts a lowered graph at its first `Deferred` and `Loop` nodes. The parts are not optimized.
Split split(const Graph& graph);

/// Drops nodes that change nothing, and joins neighbours that one node can stand for.
void remove_identities(Graph& graph);

/// Moves each `Transpose` toward the outputs, where that lets it meet its inverse or move fewer bytes.
void sink_transposes(Graph& graph);

/// Makes a `Reshape` of each `Transpose` that leaves the elements in order.
void transposes_to_reshapes(Graph& graph);

/// Turns float operators between `Dequantize` and `Quantize` nodes into their integer forms.
void fold_quantization(Graph& graph);

/// Moves a `Pad` of zeros into the window of the convolution or average that reads it.
void fold_pads(Graph& graph);

/// Moves the scaling and shifting of a convolution's or matrix product's channels into its weights and bias.
void fold_batch_norms(Graph& graph, DerivedConstants* derived);

/// Moves a `Resize` that enlarges a picture to after the float pointwise convolution that reads it.
void sink_resizes(Graph& graph, const Evaluator& evaluate);

/// Makes a float `ConvTranspose` with few output channels an ordinary convolution, with channels for each phase.
void gather_phases(Graph& graph, const Evaluator& evaluate);

/// Makes a float convolution over three axes a sum of convolutions over two.
void split_volumes(Graph& graph, const Evaluator& evaluate);

/// Drops the transposes around a float `Pool` whose neighbours both want its channels first.
void pool_planes(Graph& graph);

/// Makes one `Transpose` of two that have only a `Reshape` between them.
void join_shuffles(Graph& graph);

/// Makes one node of each swish, hard-swish and GELU that is spelled out.
void fuse_activations(Graph& graph);

/// Likewise for layer, instance and RMS normalization.
void fuse_norms(Graph& graph);

/// Likewise for attention, once its shapes are fixed.
void fuse_attentions(Graph& graph, const Evaluator& evaluate);

/// Reorders the nodes if that lowers `unfused_peak_bytes`. A new order puts each node right after its operand's
/// maker, if it is that operand's only reader and waits for no other node. Its time is near linear.
void order_nodes(Graph& graph);

}  // namespace tenon::passes
