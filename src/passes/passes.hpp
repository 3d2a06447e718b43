#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tenon/graph/builder.hpp"
#include "tenon/graph/graph.hpp"

namespace tenon::passes {

class DerivedConstants;

/// Computes the result of a node whose inputs are all constant.
struct Evaluator : std::function<Tensor(const Graph&, const Node&)> {
  using function::function;

  DerivedConstants* derived = nullptr;  ///< where what is computed from weights is kept for other shapes
};

/// What the passes are handed from above.
struct Context {
  Evaluator evaluate;
  const CustomOperators* customs = nullptr;
};

/// What is known of each of a graph's inputs.
struct Arguments {
  std::vector<Shape> shapes;
  std::vector<Constant> values = {};  ///< Empty, or one for each input, with no constant where it is not known.
};

/// A graph in the order in which it can run. One list holds the tensors that pass between the parts: the graph's
/// inputs, then the head's outputs, then each loop's.
struct Split {
  /// Takes all the inputs. Without a `rest`, it is the whole graph; with one, it may have no nodes and no outputs.
  Graph head;
  std::vector<Node> loops = {};    ///< Their inputs and outputs are positions in the list.
  std::optional<Graph> rest = {};  ///< is simplified, and gives the graph's outputs
  std::vector<ValueId> rest_inputs = {};
};

/// Runs every pass that the graph's known shapes allow: once for each model, before any input shape is known.
Graph simplify(Graph graph, const Context& context);

/// The positions of the inputs whose values `specialize` can use.
std::vector<size_t> needed_inputs(const Graph& graph);

/// Gives a simplified graph's inputs fixed shapes, and makes a head that is ready for backends: every shape is fixed,
/// no node is `Deferred`, a `Loop` or dead, and each output is a different value that a node makes.
/// Constants that need no change keep their ids, so that their packed forms serve every shape.
Split specialize(const Graph& graph, const Arguments& arguments, const Context& context);
/// The same without a copy. If the result has a `rest`, the graph is left as it was.
Split specialize(Graph&& graph, const Arguments& arguments, const Context& context);

/// Whether one backend can run a node.
using Acceptor = std::function<bool(const Graph&, const Node&)>;

/// Spells out a head's composites in simpler operators, where that lets an earlier one of `backends` run them.
void decompose(Graph& graph, std::span<const Acceptor> backends, const Evaluator& evaluate);

}  // namespace tenon::passes
