#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/backend/backend.hpp"
#include "tenon/runtime/model.hpp"

namespace [[gnu::visibility("default")]] tenon {

struct BackendStatus {
  std::string id;
  bool available;
  std::string detail;               ///< the device, or why the backend cannot be used
  std::filesystem::path file = {};  ///< the plug-in's; empty for a backend that is built in
};

/// Every backend that Tenon finds, after trying to start each. `backend_paths` is as in `LoadOptions`.
///
/// The first of an id is the one that models get. Any later one is listed as unavailable, and is not opened.
std::vector<BackendStatus> list_backends(std::span<const std::filesystem::path> backend_paths = {});

/// Tenon's id for one of Arm NN's backend names. Any other name is an id already.
std::string_view backend_id(std::string_view name);

struct NamedBackend {
  std::string id;
  std::unique_ptr<Backend> backend;
};

/// Starts each backend that `options` lists, in order. Throws if one is unknown or cannot start.
/// `load` does this itself; it is for testing a backend on its own.
std::vector<NamedBackend> start_backends(const LoadOptions& options);

}  // namespace tenon
