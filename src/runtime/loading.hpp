// What loading a model and compiling it to a file have in common.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "core/out_of_memory.hpp"
#include "core/watch.hpp"
#include "tenon/runtime/backends.hpp"

namespace tenon {

/// The frame of each public way to load.
template <class Load>
auto watched(const LoadOptions& options, const Load& work) {
  return reporting_memory([&] {
    std::atomic<bool> never_cancelled = false;
    Watch watch(never_cancelled, options.timeout, options.should_stop);
    return watch.over("load", work);
  });
}

/// As the public one, with a store for the built-in backends' packed weights.
std::vector<NamedBackend> start_backends(const LoadOptions& options, const std::shared_ptr<PackedStore>& store);

}  // namespace tenon
