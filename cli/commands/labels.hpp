#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "arguments.hpp"
#include "tensor_values.hpp"

namespace tenon::cli {

struct RankedClass {
  size_t index;
  std::string label;  ///< empty without labels
  double score;       ///< dequantized
};

struct Labels {
  std::string source = {};  ///< for messages; empty if there are no `classes`
  std::vector<std::string> classes = {};
  std::optional<size_t> output = {};                  ///< that has their scores, if the model says
  std::vector<std::vector<std::string>> values = {};  ///< for each output, or none: what its values 0, 1, ... stand for
};

Labels labels_in_file(const std::string& path);

/// Those that a .tflite file carries, if any.
Labels labels_in_model(const Model& model, const Job& job);

/// The best `count` classes of the first output that has a score for each label. Without labels, any row will do.
std::vector<RankedClass> top_classes(std::span<const NamedTensor> outputs, const Labels& labels, size_t count);

/// The label of each element, or an empty one if it has none.
std::vector<std::string> label_values(const Tensor& tensor, std::span<const std::string> labels);

}  // namespace tenon::cli
