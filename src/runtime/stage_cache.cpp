#include "runtime/stage_cache.hpp"

#include <algorithm>
#include <string_view>

namespace tenon {
namespace {

std::string_view content(const Constant& constant) {
  return {reinterpret_cast<const char*>(constant.bytes().data()), constant.bytes().size()};
}

}  // namespace

bool StageKey::operator==(const StageKey& other) const {
  return graph == other.graph && layouts == other.layouts &&
         std::ranges::equal(values, other.values, {}, content, content);
}

// One run of a model with several graphs takes several stages.
size_t StageCache::capacity() const { return has_several_graphs_ ? 64 : 16; }

std::shared_ptr<const Stage> StageCache::find(const StageKey& key) {
  const auto found = std::ranges::find_if(stages_, [&](const auto& entry) { return entry.first == key; });
  if (found == stages_.end()) return nullptr;
  stages_.splice(stages_.begin(), stages_, found);
  return found->second;
}

std::shared_ptr<const Stage> StageCache::add(StageKey key, Stage stage) {
  has_several_graphs_ = has_several_graphs_ || (!stages_.empty() && stages_.front().first.graph != key.graph);
  stages_.emplace_front(std::move(key), std::make_shared<const Stage>(std::move(stage)));
  if (stages_.size() > capacity()) stages_.pop_back();
  constants_.age(capacity());
  return stages_.front().second;
}

}  // namespace tenon
