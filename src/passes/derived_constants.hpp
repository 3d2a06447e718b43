#pragma once

#include <functional>
#include <span>
#include <string>
#include <unordered_map>

#include "tenon/graph/graph.hpp"

namespace tenon::passes {

/// The constants that specializing has made of late. Another shape gets the very same ones, so that weights which
/// could not be transformed as the model loaded are still transformed once, and backends find them packed already.
class DerivedConstants {
 public:
  /// Says that the constants made so far are the model's own, which keep their ids.
  void mark_loaded() { last_loaded_ = Constant::borrow({}).id(); }

  /// Whether a constant will be the same for other shapes, and is so large that `transform` pays.
  bool is_weight(const Constant& constant) const;
  /// `make()`, unless its result is known. That must follow from `recipe` and the bytes of `operands` alone.
  Constant transform(std::string recipe, std::span<const Constant> operands, const std::function<Constant()>& make);

  /// Replaces each new constant with an equal one that is known.
  void reuse_in(Graph& graph);

  /// Ends a round, and forgets what the last `kept_rounds` did not use.
  void age(size_t kept_rounds);
  void clear();

 private:
  struct Entry {
    Constant constant;
    size_t last_use = 0;
  };

  Constant canonical(const Constant& constant);

  uint64_t last_loaded_ = 0;
  size_t round_ = 0;
  std::unordered_map<uint64_t, Entry> by_id_;
  std::unordered_map<size_t, uint64_t> by_content_;  // from the hash of the bytes to the id
  std::unordered_map<std::string, Entry> by_recipe_;
};

/// A node's operator and attributes, and the types and shapes of its operands and result.
std::string recipe_of(const Graph& graph, const Node& node);

}  // namespace tenon::passes
