#pragma once

#include <set>
#include <span>
#include <string>
#include <unordered_map>

#include "opencl/generator/waves.hpp"

namespace tenon::opencl {

/// The bytes of a chain's counters, which must be zero before its first launch.
inline constexpr size_t chain_counter_bytes = 256;

struct KernelCall {
  std::string kernel;
  int64_t groups;
  int64_t group_size;
};

/// The text of one program, in which routines and kernels that are alike appear once.
class ProgramSource {
 public:
  explicit ProgramSource(const Traits& traits);

  /// Adds a kernel that runs the waves in turn. `buffers` numbers the buffer of each argument of each routine, from 0.
  /// A chain has two more arguments: its counters, and a `ulong` for the time at which each wave starts and the last
  /// ends.
  ///
  /// The kernel takes each buffer with an offset in bytes, and then a further `ulong` offset for each argument.
  /// Those come as one structure, since drivers take time over each parameter at each launch.
  KernelCall add(std::span<const Wave> waves, std::span<const size_t> buffers);
  const std::string& text() const { return text_; }

 private:
  class KernelWriter;

  int64_t group_size_of(const Routine& routine) const;
  const std::string& name_of(const Routine& routine);

  Traits traits_;
  std::string text_;
  std::unordered_map<std::string, std::string> routines_;
  std::unordered_map<std::string, std::string> kernels_;
  std::set<size_t> offset_counts_;
};

}  // namespace tenon::opencl
