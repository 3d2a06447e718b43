#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tenon/runtime/backends.hpp"
#include "tenon/runtime/model.hpp"

namespace tenon {

/// A kind of working memory. Each has one pool in an arena.
struct MemoryKind {
  std::shared_ptr<TensorHandleFactory> factory;
  std::shared_ptr<Allocator> allocator = {};  ///< null if the factory allocates

  bool operator==(const MemoryKind&) const = default;
};

/// What a model's options settle about its memory.
struct MemoryPolicy {
  /// Throws if the options ask for something that the backends cannot do.
  MemoryPolicy(std::span<const NamedBackend> backends, const LoadOptions& options);

  std::vector<std::vector<MemoryKind>> choices;  ///< for each backend, at least one, in its order of preference
  /// Where two backends that export nothing to each other may meet. None in protected mode.
  std::optional<MemoryKind> host;
  bool protected_mode;
  size_t arena_limit;
  PlanningStrategy planner;
};

}  // namespace tenon
