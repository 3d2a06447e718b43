#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenon/runtime/model.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// What `compile` wrote.
struct CompileReport {
  size_t file_bytes = 0;
  size_t source_bytes = 0;  ///< of the model and its external data, which the file holds as they were
  size_t packed_bytes = 0;  ///< of the weights as the backends read them
  /// Whether the file holds the optimized graph. If not, each load translates the model again.
  bool has_graph = false;
  std::string instruction_set = {};  ///< for which `cpu` packed; empty if it is not among the backends
  /// For which the model was prepared. Nothing if none were given and the guess did not suit it.
  std::optional<std::vector<Shape>> input_shapes = {};
};

/// Writes a .tenon file, which `load` maps and runs without optimizing or packing anything. Where it cannot, as on
/// another processor, in another build of Tenon or with other options, it loads the source that the file holds.
///
/// `source` is any file that `load` takes. `output` appears whole or not at all. A model with free dimensions keeps
/// them, and is quickest to start with `input_shapes`, one for each input. By default, a free first dimension is taken
/// to be 1 and any other 224.
CompileReport compile(const std::filesystem::path& source, const std::filesystem::path& output,
                      const LoadOptions& options = {}, const std::vector<Shape>& input_shapes = {});

/// The .tflite or .onnx model within the content of a .tenon file, or all the content of any other.
std::span<const std::byte> source_model(std::span<const std::byte> content);

}  // namespace tenon
