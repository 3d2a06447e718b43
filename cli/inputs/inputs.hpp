// The tensors to run a model on, in the model's order.
#pragma once

#include <span>
#include <vector>

#include "arguments.hpp"
#include "inputs/input_file.hpp"
#include "tenon/formats/annotations.hpp"

namespace tenon::cli {

/// What the job's model file says of each input and output: as many as the model has.
Annotations annotations_of(const Model& model, const Job& job);

/// The model's inputs, with the shapes that the job gives them.
std::vector<TensorSpec> narrowed_inputs(const Model& model, const Job& job);

/// Their shapes, in which a free first dimension becomes 1. Any other is an error.
std::vector<Shape> planned_shapes(const Model& model, const Job& job);

/// There must be one file for each input.
std::vector<Tensor> fit_inputs(const Model& model, const Job& job, std::span<const InputFile> files);

/// From the job's files. If it has none they are random, the same on every call, and of the planned shapes.
std::vector<Tensor> given_or_random_inputs(const Model& model, const Job& job);

/// A new session that reads `inputs`.
Session session_on(const Model& model, std::span<const Tensor> inputs);

}  // namespace tenon::cli
