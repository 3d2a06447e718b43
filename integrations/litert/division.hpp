#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "abi.hpp"
#include "piece.hpp"
#include "tenon/runtime/backends.hpp"

namespace tenon::litert {

/// Divides one subgraph's nodes between Tenon and LiteRT. It is for use during the delegate's `prepare`.
class Division {
 public:
  /// `backends` is as for `can_run`.
  Division(abi::Context& context, std::span<const NamedBackend> backends);

  /// Tenon's, by LiteRT's indices.
  std::vector<int32_t> taken_nodes() const;

  /// The model for one of the partitions that LiteRT has made of those.
  Piece piece_for(const abi::Partition& partition) const;

 private:
  bool take_whole(abi::Context& context, std::span<const NamedBackend> backends);
  void find_weight_makers();
  bool has_shared_state() const;

  tflite::ParsedSubgraph subgraph_;
  std::vector<tflite::ParsedSubgraph> callees_;
  std::vector<int32_t> indices_;                   // LiteRT's, of each node
  std::unordered_map<int32_t, size_t> positions_;  // the inverse
  std::vector<bool> is_taken_;
  std::vector<bool> is_result_;  // for each tensor, whether the caller reads it
  // By tensor, the node that widens or densifies it from a constant. Each piece repeats those that it needs, so that
  // its weights are constants although LiteRT puts all such nodes into the first partition.
  std::map<int32_t, size_t> weight_makers_;
};

}  // namespace tenon::litert
