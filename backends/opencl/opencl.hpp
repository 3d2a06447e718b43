#pragma once

#include <functional>
#include <memory>
#include <string>

#include "opencl/generator/waves.hpp"
#include "tenon/backend/backend.hpp"

namespace tenon::opencl {

/// Throws if there is no such device as the options ask for.
std::unique_ptr<Backend> make_backend(const BackendOptions& options);

/// Lets one device run the kernels that others would get, and any that a tuner could choose.
struct Overrides {
  std::function<void(Traits&)> adjust = {};
  std::function<std::vector<Verdict>(std::span<const Job>)> judge = {};
  std::string preamble = {};  ///< goes before the source, to supply built-in functions that the device lacks
};

std::unique_ptr<Backend> make_backend(const BackendOptions& options, Overrides overrides);

}  // namespace tenon::opencl
