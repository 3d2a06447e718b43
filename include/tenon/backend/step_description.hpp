#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace [[gnu::visibility("default")]] tenon {

/// One step of a compiled partition, for `inspect` and for profiles.
struct StepDescription {
  std::string kernel = {};         ///< what was chosen to run it, in the backend's own words
  std::vector<size_t> nodes = {};  ///< that it computes, as positions in the partition; each is in one step at most
  bool is_fallback = false;        ///< whether it runs `ref`'s plain loops for want of a kernel
};

}  // namespace tenon
