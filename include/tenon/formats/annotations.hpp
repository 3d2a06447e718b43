#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace [[gnu::visibility("default")]] tenon {

/// What a .tflite file's metadata says of one input or output. The files are in a zip archive at the model's end.
struct Annotation {
  std::optional<uint32_t> sample_rate = {};  ///< in Hz, of sound
  std::string axis_labels = {};              ///< the file that names each position, as of class scores
  std::string value_labels = {};             ///< the file that names each value, as of detected classes
};

/// Of the main graph, in the model's order. The lists are empty for a file without such metadata, of any format.
struct Annotations {
  std::vector<Annotation> inputs;
  std::vector<Annotation> outputs;
};

/// `content` is aligned to 8.
Annotations read_annotations(std::span<const std::byte> content);
Annotations read_annotations(const std::filesystem::path& model);

}  // namespace tenon
