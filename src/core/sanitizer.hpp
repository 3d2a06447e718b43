// What Tenon's own allocators must tell AddressSanitizer, which by itself sees only the bounds of what `new` gives.
#pragma once

#include <cstddef>

#if defined(__SANITIZE_ADDRESS__)
#define TENON_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define TENON_ADDRESS_SANITIZER
#endif
#endif

#ifdef TENON_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace tenon {

#ifdef TENON_ADDRESS_SANITIZER
inline constexpr bool has_address_sanitizer = true;
/// Makes any access to these bytes a fault, until they are permitted again.
inline void forbid_access(const std::byte* start, size_t size) { __asan_poison_memory_region(start, size); }
inline void permit_access(const std::byte* start, size_t size) { __asan_unpoison_memory_region(start, size); }
#else
inline constexpr bool has_address_sanitizer = false;
inline void forbid_access(const std::byte* /*start*/, size_t /*size*/) {}
inline void permit_access(const std::byte* /*start*/, size_t /*size*/) {}
#endif

}  // namespace tenon
