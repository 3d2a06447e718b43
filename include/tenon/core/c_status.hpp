// Between exceptions and the statuses of c_types.h, since no exception may cross a C boundary.
#pragma once

#include <algorithm>
#include <array>
#include <exception>
#include <new>

#include "tenon/core/c_types.h"
#include "tenon/core/error.hpp"

namespace [[gnu::visibility("default")]] tenon {

struct CodePair {
  ErrorCode error;
  int32_t status;
};

/// Any other is `ErrorCode::backend` and `TENON_BACKEND_FAILED`.
inline constexpr auto code_pairs = std::to_array<CodePair>({{ErrorCode::unsupported, TENON_UNSUPPORTED},
                                                            {ErrorCode::invalid_argument, TENON_INVALID_ARGUMENT},
                                                            {ErrorCode::invalid_model, TENON_INVALID_MODEL},
                                                            {ErrorCode::io, TENON_IO},
                                                            {ErrorCode::out_of_memory, TENON_OUT_OF_MEMORY},
                                                            {ErrorCode::timeout, TENON_TIMEOUT},
                                                            {ErrorCode::cancelled, TENON_CANCELLED}});

/// Within a `catch` block, the exception as a status.
inline TenonStatus caught_status() noexcept {
  thread_local std::exception_ptr last;  // keeps the message alive
  last = std::current_exception();
  try {
    throw;
  } catch (const Error& error) {
    const auto* pair = std::ranges::find(code_pairs, error.code(), &CodePair::error);
    return {pair == code_pairs.end() ? TENON_BACKEND_FAILED : pair->status, error.what()};
  } catch (const std::bad_alloc&) {
    return {TENON_OUT_OF_MEMORY, "there is not enough memory"};
  } catch (const std::exception& error) {
    return {TENON_BACKEND_FAILED, error.what()};
  } catch (...) {
    return {TENON_BACKEND_FAILED, "it threw something that is no std::exception"};
  }
}

/// Calls `function`, and lets no exception out.
template <class Function>
TenonStatus guard(const Function& function) noexcept {
  try {
    function();
    return {TENON_OK, nullptr};
  } catch (...) {
    return caught_status();
  }
}

}  // namespace tenon
