#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "opencl/driver.hpp"

namespace tenon::opencl {

/// The buffers that some commands use.
struct Uses {
  std::vector<cl_mem> reads = {};
  std::vector<cl_mem> writes = {};
};

/// The work that a context's queues have been given. It makes each command wait for the earlier ones on its buffers
/// alone, so that sessions overlap, and so do one frame's upload and another's run. Any thread may use it.
class Timeline {
 public:
  /// Notes commands that end with `done`. Their queue must have been flushed.
  void add(cl::Event done, cl_command_queue queue, Uses uses);
  /// What commands with these uses must wait for. Work on `queue` itself is ahead of them in any case.
  std::vector<cl::Event> conflicts(const Uses& uses, cl_command_queue queue = nullptr);

  /// These block the host. A failure may have lost anybody's results, so every later wait reports it too.
  void await(const Memory& memory, Access access);
  void await_all();
  /// For a call that cannot throw.
  void note_failure(cl_int status) { failure_ = status; }

 private:
  struct Work {
    cl::Event done;
    cl_command_queue queue;
    Uses uses;
  };

  void await(const std::vector<cl::Event>& events);

  std::mutex mutex_;
  std::vector<Work> works_;
  std::atomic<cl_int> failure_ = CL_SUCCESS;
};

}  // namespace tenon::opencl
