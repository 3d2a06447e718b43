// For moving an ONNX model whose weights lie in other files.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tenon/runtime/model.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// The content of files, by their locations as the model gives them: relative to its own folder.
using ExternalData = std::map<std::string, std::span<const std::byte>, std::less<>>;

/// As `load`, and sets `locations` to those of the other files that it read.
Model load(const std::filesystem::path& file, const LoadOptions& options, std::vector<std::string>& locations);

/// As `load` from memory, where `external_data` stands in for those files. It is not read again once this returns.
Model load(std::span<const std::byte> content, const LoadOptions& options, const ExternalData& external_data);

}  // namespace tenon
