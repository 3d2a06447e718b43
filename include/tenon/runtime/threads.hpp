#pragma once

#include "tenon/backend/options.hpp"

namespace [[gnu::visibility("default")]] tenon {

/// A pool of Tenon's own for `LoadOptions::parallel_for`, so that several models share one set of threads. `threads` is
/// as in `LoadOptions`, and counts the caller's. A run that finds the pool busy does that step on its own thread.
ParallelFor make_thread_pool(int threads);

}  // namespace tenon
