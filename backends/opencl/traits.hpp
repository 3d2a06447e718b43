#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon::opencl {

inline constexpr int64_t slim_group_size = 128;

/// What kernels are fitted to: a device's limits and extensions, and the caller's choice of precision.
struct Traits {
  int64_t compute_units = 1;
  int64_t group_size = 1;  ///< of a work-group; a power of two
  int64_t registers = 64;  ///< the 32-bit words that a work-item can keep without spilling
  int64_t local_bytes = 0;
  int64_t parameter_bytes = 1024;
  uint64_t allocation_bytes = 0;
  bool exact_division = false;  ///< whether float32 division is correctly rounded
  bool fma = false;             ///< whether the hardware has a fused multiply-add
  bool is_cpu = false;
  bool fast_local_memory = false;  ///< whether it is memory of its own, and not a part of the caches
  bool slim_groups = false;        ///< whether a long product may have groups of `slim_group_size` instead

  bool ptx = false;        ///< NVIDIA's inline assembly, from compute capability 8.0 on
  bool subgroups = false;  ///< cl_khr_subgroup_shuffle
  bool khr_dot = false;    ///< cl_khr_integer_dot_product
  bool arm_dot = false;    ///< cl_arm_integer_dot_product_int8
  bool halves = false;     ///< cl_khr_fp16

  bool fp16 = false;  ///< whether float32 may be stored and multiplied in half precision

  /// Of a kernel. Each takes an offset, and at worst a buffer of its own with another.
  size_t most_arguments() const { return parameter_bytes / 24; }
};

}  // namespace tenon::opencl
