#pragma once

#include <new>
#include <stdexcept>

namespace tenon {

/// These throw an `Error` that was made beforehand, since there may be no memory left for a message.
[[noreturn]] void fail_for_lack_of_memory();
[[noreturn]] void fail_for_endless_list();

/// Calls `work`. However that runs out of memory, it is an `Error`.
template <class Work>
decltype(auto) reporting_memory(const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    fail_for_lack_of_memory();
  } catch (const std::length_error&) {
    fail_for_endless_list();
  }
}

}  // namespace tenon
