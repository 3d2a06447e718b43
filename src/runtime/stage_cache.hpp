#pragma once

#include <list>
#include <memory>
#include <utility>

#include "passes/derived_constants.hpp"
#include "runtime/stage.hpp"

namespace tenon {

/// A model's most recently used stages, of all its graphs.
class StageCache {
 public:
  /// Null if there is none.
  std::shared_ptr<const Stage> find(const StageKey& key);
  std::shared_ptr<const Stage> add(StageKey key, Stage stage);

  /// What the stages share. It lasts about as long as they do.
  passes::DerivedConstants& constants() { return constants_; }

 private:
  size_t capacity() const;

  std::list<std::pair<StageKey, std::shared_ptr<const Stage>>> stages_;  // most recently used first
  bool has_several_graphs_ = false;
  passes::DerivedConstants constants_;
};

}  // namespace tenon
