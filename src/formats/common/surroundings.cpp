#include "formats/common/surroundings.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/memory_budget.hpp"

namespace tenon::formats {
namespace {

namespace fs = std::filesystem;

bool lies_in(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

std::span<const std::byte> Surroundings::neighbour(std::string_view relative_path) {
  if (const auto known = named_.find(relative_path); known != named_.end()) return known->second;
  const std::string place = fmt::format("the external data in {:?}", relative_path);
  if (is_held_) fail(ErrorCode::invalid_model, "{} is not in the compiled file, or among the data given", place);
  if (model_file_.empty()) {
    fail(ErrorCode::invalid_argument, "{} cannot be found for a model in memory; load the model by its path", place);
  }
  try {
    const fs::path folder = fs::canonical(fs::absolute(model_file_).parent_path());
    // After a part that does not exist, "weakly" resolves no links, and a ".." can cancel that part.
    fs::path file = fs::weakly_canonical(folder / relative_path);
    if (fs::exists(file)) file = fs::canonical(file);
    // Download caches make both the model and its data links into one other folder.
    if (!lies_in(file, folder) && !lies_in(file, fs::canonical(model_file_).parent_path())) {
      fail(ErrorCode::invalid_model, "it lies outside the model's folder");
    }
    const auto [entry, is_new] = neighbours_.try_emplace(file, file);
    const std::span content = entry->second.bytes();
    if (MemoryBudget* budget = MemoryBudget::current(); budget && is_new) budget->add_stored_bytes(content.size());
    return named_[std::string(relative_path)] = content;
  } catch (const fs::filesystem_error& error) {
    fail(ErrorCode::invalid_model, "{}: {}", place, error.code().message());
  } catch (const Error& error) {
    fail_in(place, error);
  }
}

}  // namespace tenon::formats
