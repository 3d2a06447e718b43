#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>

#include "backend/packed_store.hpp"
#include "core/shared_file.hpp"
#include "runtime/compiled/cache.hpp"

namespace tenon::compiled {

/// A compiled file, for as long as its model lasts. Each part is verified before any result depends on it, and parts
/// that none depends on are never read. But for `require_unchanged`, one thread uses it at a time.
class Reader {
 public:
  /// Content that starts on a cache line.
  struct Storage {
    std::span<const std::byte> content;
    std::shared_ptr<const void> owner;
    const SharedFile* file = nullptr;  ///< the owner, unless that is a copy
  };

  /// Hands `store` the packed weights, if they suit the backend that has it.
  Reader(Storage storage, const LoadOptions& options, std::shared_ptr<PackedStore> store);

  /// The graph as it was specialized for some input shapes, or null if the file has none that suits the options.
  /// Its ports are as the model declares them.
  const Graph* head() const { return head_ ? &*head_ : nullptr; }
  bool has_head_for(const std::vector<Shape>& input_shapes) const;
  /// For once the head is compiled: verifies its constants, but for those whose packed form took their place.
  void verify_head();

  /// Translates the source. Constants are borrowed, and the ports are sure to be like the head's.
  Graph read_source(const CustomOperators& customs) const;

  /// As `owned`, but what the file holds is borrowed from there.
  Constant lasting(const Constant& constant) const;
  /// Makes the file the owner of the constants that are borrowed from it, so that programs keep them without a copy.
  void share_constants(Graph& graph) const;

  /// The program from what the backend saved for this partition, or null.
  std::unique_ptr<Program> restore(const NamedBackend& owner, const Graph& partition, MemoryGroup& memory) const;

  void require_unchanged() const {
    if (storage_.file != nullptr) storage_.file->require_unchanged();
  }

 private:
  void offer_weights(std::vector<Cache::Weights> weights);
  void read_head(const Block& graph, std::span<const Block> blocks);

  Storage storage_;
  Container container_;
  std::shared_ptr<PackedStore> store_;
  std::string signature_;
  Options options_;
  bool is_cpu_alone_;
  std::optional<Graph> head_;
  std::map<uint64_t, std::span<const std::byte>> constants_;            // the head's, by checksum
  std::vector<Block> unverified_;                                       // of those
  std::map<std::string, std::map<uint64_t, Cache::Program>> programs_;  // by backend and partition
};

}  // namespace tenon::compiled
