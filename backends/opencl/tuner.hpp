#pragma once

#include <span>
#include <vector>

#include "opencl/device.hpp"
#include "opencl/generator/waves.hpp"

namespace tenon::opencl {

/// Builds and times every choice of every job on the device, in a chain if a model would run it in one. Gives the
/// default verdicts if, all together, those are quicker than the winners.
std::vector<Verdict> measure(const Device& device, const Scene& scene, std::span<const Job> jobs);

}  // namespace tenon::opencl
