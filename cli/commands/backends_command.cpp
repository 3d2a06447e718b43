#include <algorithm>

#include "commands.hpp"
#include "messages.hpp"
#include "tenon/core/spelling.hpp"

namespace tenon::cli {

std::vector<BackendStatus> execute(const BackendsCommand& command) {
  std::vector<BackendStatus> all = list_backends(command.load.backend_paths);
  if (command.load.backends.empty()) return all;
  std::vector<std::string> ids(all.size());
  std::ranges::transform(all, ids.begin(), &BackendStatus::id);
  std::vector<BackendStatus> chosen;
  for (const std::string& id : command.load.backends) {
    const auto found = std::ranges::find(all, backend_id(id), &BackendStatus::id);
    if (found == all.end())
      fail("there is no backend \"{}\"; `tenon backends` lists them all{}", id, did_you_mean(id, ids));
    chosen.push_back(*found);
  }
  return chosen;
}

conformance::Report execute(const CheckCommand& command) {
  return conformance::check_backend(command.load, command.effort);
}

}  // namespace tenon::cli
