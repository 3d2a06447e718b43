// One subgraph's tensors, and what stands for each of them in the graph that is being built.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "formats/common/refusals.hpp"
#include "formats/common/surroundings.hpp"
#include "formats/tflite/complex.hpp"
#include "formats/tflite/subgraph.hpp"
#include "formats/tflite/translation.hpp"

namespace tenon::tflite {

/// Its container, and its name in that.
using VariableName = std::pair<std::string, std::string>;
/// What each variable holds at one point of a run. The values have no quantization: readers put their own on them.
using Variables = std::map<VariableName, ValueId>;

/// What a tensor holds: a value, two for a complex one, or a variable's name.
struct Operand {
  Parts parts = {};
  std::optional<VariableName> variable = {};
};
using Operands = std::vector<Operand>;

/// What all the subgraphs of one import share.
struct Import {
  std::function<Subgraph(size_t index)> subgraph;
  const formats::Surroundings& surroundings;
  formats::Refusals refusals = {};
  std::set<int64_t> initializers = {};  ///< the subgraphs that CALL_ONCE has run
  Variables kept = {};                  ///< the variables that last from run to run, as a run starts
};

class Scope {
 public:
  /// For the subgraph that a model runs.
  Scope(Import& import, size_t index, Builder& builder, Variables& variables);
  /// For a subgraph that `caller` calls, into the same builder or another.
  Scope(const Scope& caller, int64_t index, Builder& builder, Variables& variables);

  /// Adds the subgraph's nodes, with `arguments` for its inputs, and returns its outputs. Unsupported nodes go to the
  /// import's refusals, and leave a graph that is good only for finding more of them.
  Operands run(const Operands& arguments);

  const Subgraph& subgraph() const { return subgraph_; }
  Import& import() const { return import_; }
  Builder& builder() const { return builder_; }
  Variables& variables() const { return variables_; }
  /// The name of the node that is being added.
  const std::string& node_name() const { return node_name_; }
  bool is_outermost() const { return depth_ == 0; }

  /// Throws `unsupported` if Tenon cannot hold the tensor.
  const FileTensor& tensor(int32_t index) const;
  /// Stands in for a tensor that a refused node or input would have given.
  Operand stand_in(int32_t index);

 private:
  std::string describe(int32_t index) const;
  TensorInfo certain_info(int32_t index) const;
  Operand read(int32_t index);
  Operand first_value(int32_t index);
  void write(int32_t index, Operand operand);
  void update_state(int32_t index, ValueId value);

  void add_operator(size_t index);
  void translate_operator(const FileOperator& op);
  Operands read_inputs(const FileOperator& op);
  Operands add_custom(const FileOperator& op, std::string name);
  Operands add_builtin(const FileOperator& op, const Translation& translation);

  Import& import_;
  Builder& builder_;
  Variables& variables_;
  int depth_ = 0;
  std::string node_name_;
  Subgraph subgraph_;
  std::vector<std::optional<Operand>> operands_;  // for each tensor, once it is in the graph
  std::map<int32_t, ValueId> states_;             // by tensor, the builder's variable for a cell's state
};

/// The one value of a tensor. Throws if it is complex or a variable's name.
ValueId plain_value(const Operand& operand);

}  // namespace tenon::tflite
