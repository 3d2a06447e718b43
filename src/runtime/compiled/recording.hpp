#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/compiled/cache.hpp"

namespace tenon::compiled {

/// What compiling a model leaves for its file, besides the weights in the `PackedStore`.
struct Recording {
  struct Saved {
    std::string backend;
    uint64_t partition;
    PackedConstants packed;
  };

  const Options& options;
  /// The specialized graph, if one plan runs the whole model.
  std::optional<Graph> head = {};
  std::vector<Saved> programs = {};

  void add_program(const NamedBackend& owner, const Graph& partition, const MemoryGroup& memory,
                   const Program& program) {
    std::optional<PackedConstants> packed = program.save();
    const std::optional<uint64_t> key = packed ? partition_key(partition, memory, options) : std::nullopt;
    if (key) programs.push_back({owner.id, *key, std::move(*packed)});
  }
};

}  // namespace tenon::compiled
