#pragma once

#include <cstdint>

namespace tenon::cpu {

struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

/// One of `parts` nearly equal parts of [0, count).
inline Range part_of(int64_t count, int64_t part, int64_t parts) {
  if (parts == 1) return {0, count};  // spares small steps two divisions
  return {count * part / parts, count * (part + 1) / parts};
}

/// For estimates, whose products might overflow.
constexpr double real(int64_t count) { return static_cast<double>(count); }

constexpr int64_t divide_up(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return divide_up(value, multiple) * multiple; }

}  // namespace tenon::cpu
