// What a file holds, as far as that can be told without the model.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "codecs/codecs.hpp"
#include "pictures/picture.hpp"
#include "tenon/core/tensor.hpp"
#include "tenon/graph/graph.hpp"

namespace tenon::cli {

/// Numbers that are still to be read, in the type that the model wants.
struct Text {
  std::string content;
};

struct InputFile {
  std::variant<Tensor, Text, Picture, Sound> content;
  std::string name = {};  ///< of the tensor that it is meant for
  /// If not, a name that is none of the model's is passed over: files carry names from elsewhere.
  bool must_match = false;
  std::string path = {};
};

/// Tells the format by the content. An .npz file gives one for each of its arrays.
std::vector<InputFile> parse_input_file(std::string content);

/// FILE, or NAME=FILE.
struct FileArgument {
  explicit FileArgument(const std::string& argument);

  std::optional<std::string> name;
  std::string path;
};

std::vector<InputFile> read_input_files(std::span<const FileArgument> arguments);

/// Their names and types, for a message. `kind` is "input" or "output".
std::string describe_specs(std::span<const TensorSpec> specs, std::string_view kind);

/// The position of the one with this name. Throws if there is none.
size_t position_of(std::span<const TensorSpec> specs, std::string_view name, std::string_view kind);

/// The file for each of `specs`. Those without a name fill, in order, the places that the others leave.
std::vector<const InputFile*> assign_files(std::span<const TensorSpec> specs, std::span<const InputFile> files,
                                           std::string_view kind);

}  // namespace tenon::cli
