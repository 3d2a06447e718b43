#pragma once

#include <memory>

#include "opencl/compiler.hpp"
#include "opencl/schedule.hpp"

namespace tenon::opencl {

/// `kernels` defines those of the schedule. `device` must outlive the result.
std::unique_ptr<Program> make_program(const Device& device, cl::Program kernels, Schedule schedule);

}  // namespace tenon::opencl
