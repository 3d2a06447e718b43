// The section of a compiled file that saves time. Only the build that wrote it reads it, so it may change freely.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/compiled/container.hpp"
#include "tenon/runtime/backends.hpp"

namespace tenon::compiled {

struct Cache {
  /// An entry of the `PackedStore`.
  struct Weights {
    uint64_t constant = 0;
    std::string format;
    Block block;

    static auto members(auto& self) { return std::tie(self.constant, self.format, self.block); }
  };

  /// What a plug-in's program saved.
  struct Program {
    std::string backend;
    uint64_t partition = 0;  ///< its `partition_key`
    std::string format;
    std::string instruction_set;
    Block block;

    static auto members(auto& self) {
      return std::tie(self.backend, self.partition, self.format, self.instruction_set, self.block);
    }
  };

  std::string signature;
  std::optional<Block> graph;
  std::vector<Block> constants;  ///< the graph's
  std::string instruction_set;
  std::vector<Weights> weights;
  std::vector<Program> programs;

  static auto members(auto& self) {
    return std::tie(self.signature, self.graph, self.constants, self.instruction_set, self.weights, self.programs);
  }
};

std::vector<std::byte> encode_cache(const Cache& cache);
/// An empty cache, unless this very build wrote the bytes.
Cache decode_cache(std::span<const std::byte> bytes);

/// A checksum of all that a backend's program depends on, or nothing if the partition holds code.
std::optional<uint64_t> partition_key(const Graph& partition, const MemoryGroup& memory, const Options& options);

}  // namespace tenon::compiled
