#pragma once

#include <cstddef>

namespace tenon {

/// How many cores the process's affinity and its control groups' CPU quotas allow; at least 1.
int usable_cores();

/// The bytes of memory that the machine has, or that the process's control groups allow if that is less.
size_t usable_memory();

}  // namespace tenon
