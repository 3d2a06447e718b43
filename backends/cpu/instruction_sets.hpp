#pragma once

#include <string_view>

#include "cpu/kernels/kernels.hpp"

namespace tenon::cpu {

/// The best set that the processor has, leaving out those better than `cap` unless that is empty.
std::string_view best_instruction_set(std::string_view cap);

/// Throws unless `instruction_set` is among `instruction_sets()`.
const Kernels& kernels_for(std::string_view instruction_set);

}  // namespace tenon::cpu
