#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "core/mapped_file.hpp"
#include "tenon/graph/custom_operator.hpp"

namespace tenon::formats {

/// The content of files, by the relative paths that a model gives.
using Neighbours = std::map<std::string, std::span<const std::byte>, std::less<>>;

/// What a model may refer to beyond its own bytes. It must last as long as they do.
class Surroundings {
 public:
  /// `model_file` is empty for a model in memory. A model whose neighbours are `held` reads no file.
  explicit Surroundings(std::filesystem::path model_file = {}, const CustomOperators* customs = nullptr,
                        const std::optional<Neighbours>& held = {})
      : model_file_(std::move(model_file)), customs_(customs), named_(held.value_or(Neighbours())), is_held_(held) {}

  /// The content of a file that the model names. With links resolved, it must lie in or below the model's folder.
  std::span<const std::byte> neighbour(std::string_view relative_path);
  /// Those that are held, or that the model has asked for so far.
  const Neighbours& named() const { return named_; }

  bool has_custom_operator(std::string_view name) const { return customs_ && customs_->contains(name); }

 private:
  std::filesystem::path model_file_;
  const CustomOperators* customs_;
  std::map<std::filesystem::path, MappedFile> neighbours_;
  Neighbours named_;
  bool is_held_;
};

}  // namespace tenon::formats
