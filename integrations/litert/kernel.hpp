#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "abi.hpp"
#include "piece.hpp"
#include "settings.hpp"

namespace tenon::litert {

/// Runs one partition on LiteRT's tensors, in place.
///
/// Its model is first loaded for fixed shapes, which takes the least memory. When LiteRT resizes an input, the model is
/// loaded again with the axes that changed left free, and further sizes along them cost only a plan.
class Kernel {
 public:
  Kernel(Piece piece, std::shared_ptr<Settings> settings, Arena arena);

  /// Sizes the outputs for the inputs' present shapes, or makes them dynamic where only a run can tell.
  void prepare(abi::Context& context);
  void invoke(abi::Context& context);

 private:
  Graph translate_for(const std::vector<Shape>& shapes) const;
  void load_for(std::vector<Shape> shapes, int interpreter_threads);
  std::vector<Shape> infer_outputs(std::vector<Shape> shapes);
  void bind_inputs(const abi::Context& context);
  bool bind_output(abi::Context& context, size_t place);
  void copy_output(abi::Context& context, size_t place) const;

  Piece piece_;
  std::shared_ptr<Settings> settings_;
  Arena arena_;
  std::optional<Model> model_;
  std::optional<Session> session_;
  std::optional<std::vector<Shape>> input_shapes_;  // for which it is prepared
  std::vector<Shape> output_shapes_;
  // Resource variables are kept here, as the model's last inputs and outputs, so that they outlast the model.
  std::vector<Tensor> variables_;
  std::vector<Tensor> next_variables_;
  std::vector<size_t> unbound_;  // the outputs that the present run has to copy
};

}  // namespace tenon::litert
