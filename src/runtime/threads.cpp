#include "tenon/runtime/threads.hpp"

#include "core/fail.hpp"
#include "core/thread_pool.hpp"
#include "core/usable_resources.hpp"

namespace tenon {

ParallelFor make_thread_pool(int threads) {
  if (threads < 0) fail(ErrorCode::invalid_argument, "threads must be positive, or 0 for all cores, not {}", threads);
  const auto pool = std::make_shared<ThreadPool>(threads == 0 ? usable_cores() : threads);
  return [pool](int count, const std::function<void(int)>& task) { pool->run(count, task); };
}

}  // namespace tenon
